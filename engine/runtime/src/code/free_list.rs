//! The unused parts of a range of offsets.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// Ranges that neither overlap nor touch. Each operation takes logarithmic time.
#[derive(Debug, Default)]
pub(super) struct FreeList {
    /// Each range's end, by its start.
    ends: BTreeMap<usize, usize>,
    /// Each range's length and start.
    by_len: BTreeSet<(usize, usize)>,
}

impl FreeList {
    /// Takes `len` from the start of the smallest range that has as much.
    pub(super) fn take(&mut self, len: usize) -> Option<usize> {
        let &(_, start) = self.by_len.range((len, 0)..).next()?;
        self.take_at(start, len).then_some(start)
    }

    /// Takes `len` from the range that begins at `start`, if there is one with as much.
    pub(super) fn take_at(&mut self, start: usize, len: usize) -> bool {
        let Some(&end) = self.ends.get(&start).filter(|&&end| end - start >= len) else {
            return false;
        };
        self.remove(start..end);
        self.insert(start + len..end);
        true
    }

    /// Adds a range, and returns the one that it has become a part of.
    pub(super) fn give(&mut self, mut range: Range<usize>) -> Range<usize> {
        if let Some((&start, &end)) = self.ends.range(..range.start).next_back()
            && end == range.start
        {
            self.remove(start..end);
            range.start = start;
        }
        if let Some(&end) = self.ends.get(&range.end) {
            self.remove(range.end..end);
            range.end = end;
        }
        self.insert(range.clone());
        range
    }

    fn insert(&mut self, range: Range<usize>) {
        if !range.is_empty() {
            self.ends.insert(range.start, range.end);
            self.by_len.insert((range.len(), range.start));
        }
    }

    fn remove(&mut self, range: Range<usize>) {
        self.ends.remove(&range.start);
        self.by_len.remove(&(range.len(), range.start));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_best_fit_is_taken_and_neighbours_merge() {
        let mut free = FreeList::default();
        free.give(0..100);
        let taken = [30, 10, 20, 10].map(|len| free.take(len));
        assert_eq!(taken, [0, 30, 40, 60].map(Some));
        assert_eq!([free.give(0..30), free.give(40..60)], [0..30, 40..60]);
        assert_eq!([free.take(31), free.take(15)], [None, Some(40)]);
        assert!(!free.take_at(55, 6) && !free.take_at(56, 1) && free.take_at(55, 5));
        assert_eq!(free.give(30..70), 0..100);
        assert_eq!([free.take(100), free.take(1)], [Some(0), None]);
    }
}
