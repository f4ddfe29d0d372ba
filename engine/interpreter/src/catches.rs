//! A function's catch clauses, arranged so that a throw meets only those that guard it.

use std::collections::BTreeMap;
use std::iter::successors;

use breakeven_module::Handler;

#[derive(Default)]
pub struct Catches {
    /// Each clause, with the index of the one to try after it.
    clauses: Vec<(Handler, Option<usize>)>,
    /// The index of the clause to try first, from each offset up to the next.
    first: BTreeMap<u32, Option<usize>>,
}

impl Catches {
    /// Takes the clauses in the order of their ranges' ends.
    pub fn new(handlers: &[Handler]) -> Self {
        let mut catches = Self::default();
        // Backwards, each clause lies within or before all those that have been added.
        for (index, &handler) in handlers.iter().rev().enumerate() {
            let next = catches.first_at(handler.range.start);
            catches.first.entry(handler.range.end).or_insert(next);
            catches.first.insert(handler.range.start, Some(index));
            catches.clauses.push((handler, next));
        }
        catches
    }

    fn first_at(&self, offset: u32) -> Option<usize> {
        *self.first.range(..=offset).next_back()?.1
    }

    /// The clauses that guard the instruction at `offset`, in the order in which they are tried.
    pub fn guarding(&self, offset: u32) -> impl Iterator<Item = &Handler> {
        successors(self.first_at(offset), |&index| self.clauses[index].1)
            .map(|index| &self.clauses[index].0)
    }
}
