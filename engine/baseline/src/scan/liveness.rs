//! Which locals are live where, in at most two backward passes however deeply loops nest.
//!
//! The first pass ignores the branches back to loops. A local that it misses at a loop's head can only
//! be read by way of the head of an enclosing loop, so adding what is live there makes each head's
//! set large enough. The second pass starts from those sets, and annotates everything else.

use super::{Access, Flow, Future, LocalSet, Scan, Step};

impl Future {
    #[inline]
    fn join(&mut self, other: Self) {
        self.live |= other.live;
        self.soon |= other.soon;
        self.across |= other.across;
    }
}

/// All ones if the access writes its local, and otherwise zero.
#[inline]
fn if_written(access: Access) -> LocalSet {
    LocalSet::from(access.flags & Access::WRITE).wrapping_neg()
}

impl Scan {
    /// Gives the most used locals their bits.
    pub(super) fn track(&mut self, can_track: impl Fn(u16) -> bool) {
        const BITS: usize = LocalSet::BITS as usize;
        let usage = &mut self.usage;
        let is_candidate = |&local: &u16| usage[usize::from(local)].count > 0 && can_track(local);
        self.tracked.clear();
        self.tracked
            .extend((0..usage.len() as u16).filter(is_candidate));
        if self.tracked.len() > BITS {
            self.tracked
                .select_nth_unstable_by_key(BITS, |&local| !usage[usize::from(local)].count);
            self.tracked.truncate(BITS);
        }
        for (position, &local) in self.tracked.iter().enumerate() {
            usage[usize::from(local)].bit = 1 << position;
        }
    }

    pub(super) fn solve(&mut self) {
        if !self.loops.is_empty() {
            self.summarise_loops();
            self.widen_loop_heads();
        }
        self.annotate();
    }

    /// The first pass. Here `soon` holds the locals that may reach a branch back to a loop unwritten.
    fn summarise_loops(&mut self) {
        for summary in &self.loops {
            self.scopes[summary.scope as usize].future.soon = !0;
        }
        let (mut future, mut used, mut written) = (Future::default(), 0, 0);
        let mut end = self.accesses.len();
        for &Step {
            flow,
            scope,
            accesses,
        } in self.steps.iter().rev()
        {
            for &access in self.accesses[accesses as usize..end].iter().rev() {
                let bit = self.usage[usize::from(access.local)].bit;
                let killed = bit & if_written(access);
                future.live = (future.live | bit) & !killed;
                future.soon &= !killed;
                used |= bit;
                written |= killed;
            }
            end = accesses as usize;
            let scope = &mut self.scopes[scope as usize];
            match flow {
                Flow::Fork | Flow::MayJump => future.join(scope.future),
                Flow::Jump => future = scope.future,
                Flow::Exit => future = Future::default(),
                Flow::Call => {}
                Flow::Label => scope.future = future,
                // Until the pass reaches its head, a loop keeps the sets of the code after it.
                Flow::LoopEnd => {
                    let summary = &mut self.loops[scope.loop_index as usize];
                    (summary.used, summary.written, used, written) = (used, written, 0, 0);
                }
                Flow::LoopHead => {
                    scope.future = future;
                    let summary = &mut self.loops[scope.loop_index as usize];
                    used |= std::mem::replace(&mut summary.used, used);
                    written |= std::mem::replace(&mut summary.written, written);
                }
            }
        }
    }

    fn widen_loop_heads(&mut self) {
        for index in 0..self.loops.len() {
            let parent = self.loops.get(self.loops[index].parent as usize);
            let around = parent.map_or(0, |parent| parent.live_around);
            let summary = &mut self.loops[index];
            let future = &mut self.scopes[summary.scope as usize].future;
            let live = future.live | future.soon & around;
            let across = if summary.has_calls { live } else { 0 };
            *future = Future {
                live,
                soon: live & summary.used,
                across,
            };
            summary.live_around = around | live;
        }
    }

    /// The second pass.
    fn annotate(&mut self) {
        let mut future = Future::default();
        let (mut end, mut forks) = (self.accesses.len(), self.forks.len());
        for index in (0..self.steps.len()).rev() {
            let Step {
                flow,
                scope,
                accesses,
            } = self.steps[index];
            future = self.annotate_accesses(accesses as usize..end, future);
            end = accesses as usize;
            let target = &mut self.scopes[scope as usize].future;
            match flow {
                Flow::Fork => {
                    forks -= 1;
                    self.forks[forks] = target.live & !future.live;
                    future.join(*target);
                }
                Flow::MayJump => future.join(*target),
                Flow::Jump => future = *target,
                Flow::Exit => future = Future::default(),
                Flow::Call => (future.soon, future.across) = (0, future.live),
                Flow::Label | Flow::LoopHead => *target = future,
                Flow::LoopEnd => {}
            }
        }
        self.entry = self.annotate_accesses(0..end, future);
    }

    #[inline(always)]
    fn annotate_accesses(&mut self, range: std::ops::Range<usize>, mut future: Future) -> Future {
        for (index, access) in range.clone().zip(&mut self.accesses[range]).rev() {
            let usage = &mut self.usage[usize::from(access.local)];
            let bit = usage.bit;
            access.next = std::mem::replace(&mut usage.next, index as u32);
            access.flags |= (u8::from(bit & !future.live != 0) * Access::DEAD)
                | (u8::from(bit & !future.soon == 0) * Access::SOON)
                | (u8::from(bit & future.across != 0) * Access::ACROSS);
            let killed = bit & if_written(*access);
            future.live = (future.live | bit) & !killed;
            future.soon = (future.soon | bit) & !killed;
            future.across &= !killed;
        }
        future
    }
}
