//! The memory that a function's code counts in.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use breakeven_module::{Immediates, ModuleInfo, Op};
use breakeven_runtime::FuncRecord;

use super::{Callee, Counts, Profile};

/// A function's counters. Threads may lose each other's updates.
///
/// Code that counts holds their address, so they must outlive it, and it is good for this process alone.
#[derive(Debug)]
pub struct Counters {
    /// By the offset of the code that each counts.
    counts: Box<[(u32, AtomicU32)]>,
    /// By the offset of each indirect call.
    calls: Box<[(u32, [Bucket; Self::BUCKETS])]>,
}

/// The calls of the functions whose references agree in a few bits.
#[derive(Debug, Default)]
#[repr(C)]
pub(crate) struct Bucket {
    pub calls: AtomicU32,
    /// The latest one's reference, less that of the instance's first function.
    pub callee: AtomicU32,
}

impl Counters {
    const BUCKETS: usize = 16;
    /// The bits of a reference that are the offset of its bucket.
    pub(crate) const BUCKET_MASK: i32 = ((Self::BUCKETS - 1) * size_of::<Bucket>()) as i32;

    /// Counters for a function that has been validated.
    pub fn new(info: &ModuleInfo, func: u32) -> Self {
        let mut reader = info.reader(info.facts(func).code_start);
        let (mut counts, mut calls) = (vec![(reader.offset(), AtomicU32::new(0))], Vec::new());
        // For each open block, whether control may reach its end by a branch.
        let mut is_joined = vec![false];
        while !is_joined.is_empty() {
            let (offset, op) = (reader.offset(), reader.op());
            let mut immediates = reader;
            reader.skip_immediates(op);
            let mut join = |depth: u32| {
                let index = is_joined.len() - 1 - depth as usize;
                is_joined[index] = true;
            };
            match op.info().immediates {
                Immediates::Label => join(immediates.u32()),
                Immediates::Cast => join(immediates.br_on_cast().label),
                Immediates::Labels => (0..=immediates.u32()).for_each(|_| join(immediates.u32())),
                Immediates::TryTable => {
                    immediates.block_type();
                    (0..immediates.u32()).for_each(|_| join(immediates.catch().label));
                    is_joined.push(true);
                }
                Immediates::Block => is_joined.push(op == Op::If),
                _ => {}
            }
            let is_counted = match op {
                Op::End => is_joined.pop() == Some(true) && !is_joined.is_empty(),
                Op::If | Op::Else | Op::Loop | Op::BrIf => true,
                Op::BrOnNull | Op::BrOnNonNull | Op::BrOnCast | Op::BrOnCastFail => true,
                _ => false,
            };
            if is_counted {
                counts.push((reader.offset(), AtomicU32::new(0)));
            } else if matches!(op, Op::CallIndirect | Op::CallRef) {
                calls.push((offset, Default::default()));
            }
        }
        Self {
            counts: counts.into(),
            calls: calls.into(),
        }
    }

    /// The first offset with a counter from this one on, and the counter's address.
    pub(crate) fn next_counter(&self, offset: u32) -> (u32, usize) {
        let next = (self.counts).get(self.counts.partition_point(|it| it.0 < offset));
        next.map_or((u32::MAX, 0), |it| {
            (it.0, it.1.as_ptr().expose_provenance())
        })
    }

    /// The address of the buckets of the indirect call at an offset, if that has any.
    pub(crate) fn buckets(&self, offset: u32) -> Option<usize> {
        let index = self.calls.binary_search_by_key(&offset, |it| it.0).ok()?;
        Some(self.calls[index].1.as_ptr().expose_provenance())
    }

    /// Fills them with numbers from `random`. Code must be right whatever its profile says, so tests do this.
    pub fn scramble(&self, info: &ModuleInfo, mut random: impl FnMut() -> u32) {
        for (_, count) in &self.counts {
            count.store([0, 1, 20, 400, 500, 9000][random() as usize % 6], Relaxed);
        }
        self.counts[0].1.store(1000, Relaxed);
        let funcs = info.escaping_funcs.len().max(1) as u32;
        for (_, buckets) in &self.calls {
            for (bucket, calls) in buckets.iter().zip([6, 3, 1]) {
                bucket.calls.store(calls, Relaxed);
                (bucket.callee).store(random() % funcs * FuncRecord::SIZE, Relaxed);
            }
        }
    }

    /// How many blocks of code have been counted.
    pub fn total(&self) -> u64 {
        let counts = self.counts.iter().map(|(_, count)| count.load(Relaxed));
        counts.map(u64::from).sum()
    }

    /// What has been counted so far.
    pub fn read(&self, info: &ModuleInfo) -> Profile {
        let counts = self.counts.iter();
        let counts = counts.map(|(offset, count)| (*offset, count.load(Relaxed) as f32));
        let mut callees = Vec::new();
        for (call, buckets) in &self.calls {
            let calls = buckets.each_ref().map(|it| it.calls.load(Relaxed) as f32);
            let (total, first): (f32, _) = (calls.iter().sum(), callees.len());
            for (bucket, count) in buckets.iter().zip(calls).filter(|&(_, count)| count > 0.0) {
                let position = bucket.callee.load(Relaxed) / FuncRecord::SIZE;
                callees.extend(
                    info.escaping_funcs
                        .get(position as usize)
                        .map(|&func| Callee {
                            call: *call,
                            func,
                            share: count / total,
                        }),
                );
            }
            callees[first..].sort_by(|a, b| b.share.total_cmp(&a.share));
        }
        Profile {
            counts: Counts(counts.collect()),
            callees,
        }
    }
}
