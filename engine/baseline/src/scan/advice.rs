//! Weighs what the scan found by a profile, so that paths that are rarely taken have no say in registers.
//!
//! What is live stays as it is. Only the advice changes: which values are read soon or after a call, which
//! access comes next, and what each loop uses.

use super::{Access, Flow, Future, LocalSet, NONE, Scan, Step, Usage};
use crate::profile::Counts;

/// A way out of a branch is ignored if it is taken less than once in this many times,
const RARE: f32 = 8.0;
/// or this many, if it is one of a table's.
const RARE_CASE: f32 = 64.0;
/// An access or a call is ignored if it runs less than once in this many turns of its loop.
const RARE_IN_LOOP: f32 = 32.0;
/// How many of a loop's accesses are weighed, so that deep nests take linear time.
const SAMPLES: usize = 4096;

/// How often control comes to a step, and goes on from it.
#[derive(Clone, Copy)]
pub(super) struct Traffic {
    before: f32,
    after: f32,
}

impl Scan {
    /// Finds how often each step and access runs.
    pub(super) fn weigh(&mut self, counts: &Counts) {
        self.entries = counts.entries();
        let mut counts = counts.walk();
        for step in &self.steps {
            let before = counts.at(step.offset);
            let after = match step.flow {
                Flow::Fork | Flow::LoopHead => counts.following(),
                Flow::Label => counts.clone().at(step.offset + 1),
                _ => before,
            };
            self.traffic.push(Traffic { before, after });
            self.weights.resize(step.accesses as usize, before);
            if matches!(step.flow, Flow::Label | Flow::LoopHead) {
                self.scopes[step.scope as usize].count = after;
            }
        }
        // A table's share of a label is what the other ways there leave.
        let mut unexplained: Vec<_> = self.scopes.iter().map(|scope| scope.count).collect();
        let mut is_reachable = true;
        for (step, traffic) in self.steps.iter().zip(&self.traffic) {
            let count = match step.flow {
                Flow::Fork => (traffic.before - traffic.after).max(0.0),
                Flow::Jump | Flow::Label if is_reachable => traffic.before,
                _ => 0.0,
            };
            let scope = &mut self.scopes[step.scope as usize];
            scope.busiest = scope.busiest.max(count);
            unexplained[step.scope as usize] -= count;
            match step.flow {
                Flow::Jump | Flow::Exit => is_reachable = false,
                Flow::Label => is_reachable = true,
                _ => {}
            }
        }
        for (scope, count) in self.scopes.iter_mut().zip(unexplained) {
            scope.from_tables = count.max(0.0);
            scope.busiest = scope.busiest.max(count);
        }
    }

    /// Replaces the advice. The first pass is only to give the loops' heads theirs.
    pub(super) fn advise(&mut self, locals: &mut [impl AsMut<Usage>]) {
        let mut futures = vec![Future::default(); self.scopes.len()];
        self.measure_loops(locals);
        for _ in 0..if self.loops.is_empty() { 1 } else { 3 } {
            self.follow_hot_paths(locals, &mut futures);
        }
        for (scope, hot) in self.scopes.iter_mut().zip(futures) {
            (scope.future.soon, scope.future.across) = (hot.soon, hot.across);
        }
    }

    /// One backward pass, in which `live` holds the locals that a hot path reads.
    fn follow_hot_paths(&mut self, locals: &mut [impl AsMut<Usage>], futures: &mut [Future]) {
        // For each local, its next access that is not rare.
        let mut next_hot = vec![NONE; locals.len()];
        let mut untraced: LocalSet = !0;
        for usage in locals.iter_mut().map(AsMut::as_mut) {
            usage.next = NONE;
            untraced &= !(usage.bit * LocalSet::from(usage.is_traced));
        }
        let (mut future, mut end) = (Future::default(), self.access_count as usize);
        let mut turns = vec![self.entries];
        for index in (0..=self.steps.len()).rev() {
            let step = index.checked_sub(1).map(|index| self.steps[index]);
            let start = step.map_or(0, |step| step.accesses as usize);
            for at in (start..end).rev() {
                let access = &mut self.accesses[at];
                let local = usize::from(access.local);
                let usage = locals[local].as_mut();
                access.flags &= !(Access::SOON | Access::ACROSS);
                future.pass(access, usage.bit);
                access.next = std::mem::replace(&mut usage.next, at as u32);
                if self.weights[at] * RARE_IN_LOOP >= turns[turns.len() - 1] {
                    access.next = std::mem::replace(&mut next_hot[local], at as u32);
                }
            }
            end = start;
            let Some(Step { flow, scope, .. }) = step else {
                break;
            };
            let Traffic { before, after } = self.traffic[index - 1];
            let (label, target) = (&self.scopes[scope as usize], &mut futures[scope as usize]);
            match flow {
                Flow::Fork if after * RARE < before => future = *target,
                Flow::Fork if (before - after) * RARE >= before => future.join(*target),
                Flow::MayJump if label.count * RARE_CASE >= before => future.join(*target),
                Flow::Fork | Flow::MayJump => {}
                Flow::Jump => future = *target,
                Flow::Exit => future = Future::default(),
                Flow::Call => (future.soon, future.across) = (0, future.live & untraced),
                Flow::Label => *target = future,
                Flow::LoopEnd => turns.push(label.count),
                Flow::LoopHead => {
                    turns.pop();
                    let summary = &self.loops[label.loop_index as usize];
                    // Each way out of a loop is rare, but one is taken.
                    future.live |= label.future.live;
                    if summary.has_calls {
                        future.across |= label.future.live & summary.used & untraced;
                    }
                    *target = future;
                }
            }
        }
        (self.entry.soon, self.entry.across) = (future.soon, future.across);
    }

    /// Leaves out of each loop's summary what it rarely does.
    fn measure_loops(&mut self, locals: &mut [impl AsMut<Usage>]) {
        let (mut calls, mut open) = (0.0, Vec::new());
        for (step, traffic) in self.steps.iter().zip(&self.traffic) {
            match step.flow {
                Flow::Call => calls += f64::from(traffic.before),
                Flow::LoopHead => open.push((calls, step.accesses)),
                Flow::LoopEnd => {
                    let (earlier_calls, start) = open.pop().expect("a loop is open");
                    let scope = &self.scopes[step.scope as usize];
                    self.loops[scope.loop_index as usize].is_rare = scope.count <= self.entries;
                    if scope.count == 0.0 {
                        continue;
                    }
                    let least = scope.count / RARE_IN_LOOP;
                    let bit = |local| locals[usize::from(local)].as_mut().bit;
                    let uses = self.uses(start, step.accesses, bit);
                    let used = (0..LocalSet::BITS as usize).filter(|&bit| uses[bit] >= 4.0 * least);
                    let summary = &mut self.loops[scope.loop_index as usize];
                    summary.used = used.fold(0, |set, bit| set | 1 << bit);
                    summary.has_calls = (calls - earlier_calls) as f32 >= least;
                }
                _ => {}
            }
        }
    }

    /// About how often each tracked local is used by a range of accesses, by the position of its bit.
    pub fn uses(
        &self,
        start: u32,
        end: u32,
        mut bit: impl FnMut(u16) -> LocalSet,
    ) -> [f32; LocalSet::BITS as usize + 1] {
        // Without a profile a few tell as much.
        let samples = if self.weights.is_empty() {
            256
        } else {
            SAMPLES
        };
        let stride = ((end - start) as usize / samples) | 1;
        let mut uses = [0.0; LocalSet::BITS as usize + 1];
        for at in (start as usize..end as usize).step_by(stride) {
            let position = bit(self.accesses[at].local).trailing_zeros();
            uses[position as usize] += self.weight(at) * stride as f32;
        }
        uses
    }

    /// How often an access runs. Without a profile all count alike, and with one none counts for nothing.
    #[inline]
    pub(super) fn weight(&self, access: usize) -> f32 {
        self.weights.get(access).map_or(1.0, |count| count + 1e-3)
    }
}
