//! What a function was seen to do.
//!
//! Code that is compiled with [`Counters`] adds to them as it runs. A [`Profile`] is a reading of them.

mod counters;

pub(crate) use counters::Bucket;
pub use counters::Counters;

/// How often each part of a function ran, and what it called.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    pub(crate) counts: Counts,
    /// In the order of the code, and at each call the commonest first.
    pub(crate) callees: Vec<Callee>,
}

/// A function that an indirect call went to.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Callee {
    /// The call's offset.
    pub call: u32,
    pub func: u32,
    /// Its share of the calls made there.
    pub share: f32,
}

impl Profile {
    /// What the indirect call at an offset went to.
    pub(crate) fn callees(&self, call: u32) -> &[Callee] {
        let from = &self.callees[self.callees.partition_point(|callee| callee.call < call)..];
        &from[..from.partition_point(|callee| callee.call == call)]
    }
}

/// Offsets in ascending order, each with how often the code from there to the next ran.
///
/// One starts the code, and one follows each conditional branch, `else` and `loop`, and each `end` that a
/// branch goes to. They need not add up: the code may have been running when they were read.
#[derive(Clone, Debug, Default)]
pub(crate) struct Counts(pub Vec<(u32, f32)>);

impl Counts {
    /// How often the function was called.
    pub fn entries(&self) -> f32 {
        self.0[0].1
    }

    /// How many bytes of code ran in all, given where the code ends.
    pub fn work(&self, end: u32) -> f32 {
        let ends = self.0.iter().skip(1).map(|&(offset, _)| offset);
        (self.0.iter().zip(ends.chain([end])))
            .map(|(&(start, count), end)| (end - start) as f32 * count)
            .sum()
    }

    pub fn walk(&self) -> Walk<'_> {
        Walk(&self.0)
    }
}

/// Looks [`Counts`] up by offsets that never go down.
#[derive(Clone)]
pub(crate) struct Walk<'a>(&'a [(u32, f32)]);

impl Walk<'_> {
    /// How often the opcode at an offset ran.
    pub fn at(&mut self, offset: u32) -> f32 {
        while self.0.get(1).is_some_and(|next| next.0 <= offset) {
            self.0 = &self.0[1..];
        }
        self.0[0].1
    }

    /// Whether a count starts at the offset that was just looked up.
    pub fn starts_at(&self, offset: u32) -> bool {
        self.0[0].0 == offset
    }

    /// The count that follows the one that was just looked up.
    pub fn following(&self) -> f32 {
        self.0.get(1).unwrap_or(&self.0[0]).1
    }
}
