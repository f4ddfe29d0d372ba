//! Which locals are live where, in at most two backward passes however deeply loops nest.
//!
//! The first pass ignores the branches back to loops. A local that it misses at a loop's head can only
//! be read by way of the head of an enclosing loop, so adding what is live there makes each head's
//! set large enough. The second pass starts from those sets, and annotates everything else.

use super::{Access, Flow, Future, LocalSet, NONE, Scan, Step, Usage};

impl Future {
    #[inline]
    pub(super) fn join(&mut self, other: Self) {
        self.live |= other.live;
        self.soon |= other.soon;
        self.across |= other.across;
    }

    /// Gives an access its advice, and becomes the future before it.
    #[inline(always)]
    pub(super) fn pass(&mut self, access: &mut Access, bit: LocalSet) {
        access.flags |= (u8::from(bit & !self.soon == 0) * Access::SOON)
            | (u8::from(bit & self.across != 0) * Access::ACROSS);
        let killed = bit & access.if_written();
        self.live = (self.live | bit) & !killed;
        self.soon = (self.soon | bit) & !killed;
        self.across &= !killed;
    }
}

impl Scan {
    /// Gives the most used locals their bits.
    pub(super) fn track(&mut self, locals: &mut [impl AsMut<Usage>]) {
        const BITS: usize = LocalSet::BITS as usize;
        self.tracked.clear();
        self.tracked.extend(
            (0..locals.len() as u16).filter(|&local| locals[usize::from(local)].as_mut().can_die),
        );
        if self.tracked.len() > BITS {
            let mut uses = vec![0.0; locals.len()];
            for (at, access) in self.accesses[..self.access_count as usize]
                .iter()
                .enumerate()
            {
                uses[usize::from(access.local)] += self.weight(at);
            }
            let uses = |&local: &u16| -> f32 { uses[usize::from(local)] };
            (self.tracked).select_nth_unstable_by(BITS, |a, b| uses(b).total_cmp(&uses(a)));
            self.tracked.truncate(BITS);
        }
        for (position, &local) in self.tracked.iter().enumerate() {
            locals[usize::from(local)].as_mut().bit = 1 << position;
        }
    }

    pub(super) fn solve(&mut self, locals: &mut [impl AsMut<Usage>]) {
        if !self.loops.is_empty() {
            self.summarise_loops(locals);
            self.widen_loop_heads();
        }
        self.annotate(locals);
        for usage in locals.iter_mut().map(AsMut::as_mut) {
            usage.is_accessed = usage.next != NONE;
        }
    }

    /// The first pass. Here `soon` holds the locals that may reach a branch back to a loop unwritten.
    fn summarise_loops(&mut self, locals: &mut [impl AsMut<Usage>]) {
        for summary in &self.loops {
            self.scopes[summary.scope as usize].future.soon = !0;
        }
        let (mut future, mut used, mut written) = (Future::default(), 0, 0);
        let mut end = self.access_count as usize;
        for &Step {
            flow,
            scope,
            accesses,
            ..
        } in self.steps.iter().rev()
        {
            for &access in self.accesses[accesses as usize..end].iter().rev() {
                let bit = locals[usize::from(access.local)].as_mut().bit;
                let killed = bit & access.if_written();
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
    fn annotate(&mut self, locals: &mut [impl AsMut<Usage>]) {
        let mut future = Future::default();
        let (mut end, mut forks) = (self.access_count as usize, self.forks.len());
        for index in (0..self.steps.len()).rev() {
            let Step {
                flow,
                scope,
                accesses,
                ..
            } = self.steps[index];
            future = self.annotate_accesses(locals, accesses as usize..end, future);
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
        self.entry = self.annotate_accesses(locals, 0..end, future);
    }

    #[inline(always)]
    fn annotate_accesses(
        &mut self,
        locals: &mut [impl AsMut<Usage>],
        range: std::ops::Range<usize>,
        mut future: Future,
    ) -> Future {
        for (index, access) in range.clone().zip(&mut self.accesses[range]).rev() {
            let usage = locals[usize::from(access.local)].as_mut();
            let bit = usage.bit;
            access.next = std::mem::replace(&mut usage.next, index as u32);
            access.flags |= u8::from(bit & !future.live != 0) * Access::DEAD;
            future.pass(access, bit);
        }
        future
    }
}
