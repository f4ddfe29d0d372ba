//! Lets locals that are never live together share one, where there are too many to track.
//!
//! A local that is written before every read is dead outside an interval of the code: from its first access
//! to its last, or to the end of a loop that carries it. Locals of one type whose intervals do not meet
//! become the first of them, as in a linear-scan allocator.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use super::{Flow, LocalSet, NONE, Scan, Usage};

/// How many times over the function may be read to find which locals are written first.
const PASSES: usize = 64;

/// The accesses between which a local may be live.
#[derive(Clone, Copy)]
pub(super) struct Interval {
    first: u32,
    last: u32,
    /// The local that stands for it.
    shared: u16,
}

impl Scan {
    /// The local that stands for one of the function's own.
    pub fn shared(&self, local: u16) -> u16 {
        (self.intervals.get(usize::from(local))).map_or(local, |interval| interval.shared)
    }

    /// Whether the local that stands for one has that one's value, if any, just before an access.
    pub fn occupies(&self, local: u16, access: u32) -> bool {
        (self.intervals.get(usize::from(local)))
            .is_none_or(|interval| (interval.first..=interval.last).contains(&access))
    }

    pub(super) fn coalesce(&mut self, params: usize, locals: &mut [impl AsMut<Usage>]) {
        let accessed = self.find_intervals(locals.len());
        let may_share = |&local: &u16| {
            usize::from(local) >= params && locals[usize::from(local)].as_mut().can_die
        };
        let candidates: Vec<_> = accessed.iter().copied().filter(may_share).collect();
        let mut in_use = BTreeMap::<u8, BinaryHeap<_>>::new();
        for local in self.written_first(&candidates) {
            let (interval, usage) = (
                &mut self.intervals[usize::from(local)],
                locals[usize::from(local)].as_mut(),
            );
            let sharers = in_use.entry(usage.class).or_default();
            if let Some(&Reverse((last, shared))) = sharers.peek()
                && last < interval.first
            {
                sharers.pop();
                interval.shared = shared;
            }
            sharers.push(Reverse((interval.last, interval.shared)));
            usage.is_written_first = true;
        }
        for local in accessed {
            let interval = &mut self.intervals[usize::from(local)];
            if locals[usize::from(local)].as_mut().is_written_first {
                interval.first += 1;
            } else {
                (interval.first, interval.last) = (0, NONE);
            }
        }
        for access in &mut self.accesses[..self.access_count as usize] {
            access.local = self.intervals[usize::from(access.local)].shared;
        }
    }

    /// Gives each local its interval, and returns those that are accessed, in the order that they start.
    fn find_intervals(&mut self, locals: usize) -> Vec<u16> {
        self.intervals.extend((0..locals).map(|local| Interval {
            first: NONE,
            last: 0,
            shared: local as u16,
        }));
        let (mut accessed, mut start) = (Vec::new(), 0);
        // Each open loop's accesses.
        let mut loops: Vec<(u32, u32)> = Vec::new();
        for step in &self.steps {
            for index in start..step.accesses {
                let local = self.accesses[index as usize].local;
                let interval = &mut self.intervals[usize::from(local)];
                if interval.first == NONE {
                    interval.first = index;
                    accessed.push(local);
                }
                let around = loops.partition_point(|&(start, _)| start <= interval.first);
                let reach = loops.get(around).map_or(index, |&(_, end)| end);
                interval.last = interval.last.max(reach);
            }
            start = step.accesses;
            match step.flow {
                Flow::LoopHead => loops.push((start, self.scopes[step.scope as usize].end.access)),
                Flow::LoopEnd => _ = loops.pop(),
                _ => {}
            }
        }
        accessed
    }

    /// Those of some locals, in the same order, that no path reads before it writes them.
    ///
    /// They are followed a set at a time, through just the code that their intervals cover. A path that
    /// comes from before that has written none of them, and a branch back to a loop has written no fewer
    /// than its entry.
    fn written_first(&self, candidates: &[u16]) -> Vec<u16> {
        let mut first_branch = vec![usize::MAX; self.scopes.len()];
        for (index, step) in self.steps.iter().enumerate().rev() {
            if step.flow.is_branch() {
                first_branch[step.scope as usize] = index;
            }
        }
        let mut bits: Vec<LocalSet> = vec![0; self.intervals.len()];
        // For each label, the set that a branch last brought there, and its members that were unwritten.
        let mut arrivals: Vec<(usize, LocalSet)> = vec![(usize::MAX, 0); self.scopes.len()];
        let mut budget = PASSES * (self.steps.len() + self.access_count as usize);
        let mut found = Vec::new();

        for (set, members) in candidates.chunks(LocalSet::BITS as usize).enumerate() {
            let interval = |&local: &u16| self.intervals[usize::from(local)];
            let mut start = interval(&members[0]).first as usize;
            let last = members.iter().map(|local| interval(local).last).max();
            let from = (self.steps).partition_point(|step| step.accesses as usize <= start);
            let to = (self.steps).partition_point(|step| Some(step.accesses) <= last);
            let steps = &self.steps[from..self.steps.len().min(to + 1)];
            let work = steps.len() + steps.last().map_or(0, |it| it.accesses as usize - start);
            let Some(left) = budget.checked_sub(work) else {
                continue;
            };
            budget = left;

            for (position, &local) in members.iter().enumerate() {
                bits[usize::from(local)] = 1 << position;
            }
            let (mut unwritten, mut read_first): (LocalSet, LocalSet) = (!0, 0);
            for step in steps {
                for access in &self.accesses[start..step.accesses as usize] {
                    let bit = bits[usize::from(access.local)];
                    unwritten &= !(bit & access.if_written());
                    read_first |= bit & unwritten;
                }
                start = step.accesses as usize;
                let arrival = &mut arrivals[step.scope as usize];
                let arrived = if arrival.0 == set { arrival.1 } else { 0 };
                if step.flow.is_branch() {
                    *arrival = (set, arrived | unwritten);
                }
                match step.flow {
                    Flow::Jump | Flow::Exit => unwritten = 0,
                    Flow::Label if first_branch[step.scope as usize] < from => unwritten = !0,
                    Flow::Label => unwritten |= arrived,
                    _ => {}
                }
            }
            for &local in members {
                if std::mem::take(&mut bits[usize::from(local)]) & read_first == 0 {
                    found.push(local);
                }
            }
        }
        found
    }
}
