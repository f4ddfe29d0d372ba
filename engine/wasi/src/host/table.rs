//! What a guest holds open, by number.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Weak;

use super::{Errno, Result};

/// The default limit where the process's own is high.
pub(crate) const MOST_BY_DEFAULT: usize = 16_384;

pub(crate) struct Table<T> {
    slots: Vec<Option<T>>,
    free: BinaryHeap<Reverse<u32>>,
    /// Entries that were removed while streams still used them. They count until those end.
    lingering: Vec<Weak<()>>,
    /// The most entries. The default takes a system call, and is found when it first matters.
    limit: Option<usize>,
}

impl<T> Table<T> {
    /// A table of `entries`, numbered from 0. By default it can grow to half as many as the process
    /// may have descriptors, so that a guest does not starve its host.
    pub fn new(entries: impl IntoIterator<Item = T>, limit: Option<usize>) -> Self {
        Self {
            slots: entries.into_iter().map(Some).collect(),
            free: BinaryHeap::new(),
            lingering: Vec::new(),
            limit,
        }
    }

    /// Adds what `open` makes under the lowest free number. It is not called if there is no room.
    pub fn insert_with<E: From<Errno>>(
        &mut self,
        open: impl FnOnce(&mut Self) -> Result<T, E>,
    ) -> Result<u32, E> {
        let default = || (breakeven_sys::limits::descriptors() / 2).min(MOST_BY_DEFAULT);
        let limit = *self.limit.get_or_insert_with(default);
        let room = limit.saturating_sub(self.slots.len() - self.free.len());
        if self.lingering.len() >= room {
            self.lingering.retain(|lease| lease.strong_count() > 0);
        }
        if self.lingering.len() >= room {
            return Err(Errno::MFile.into());
        }
        let entry = Some(open(self)?);
        if let Some(Reverse(number)) = self.free.pop() {
            self.slots[number as usize] = entry;
            return Ok(number);
        }
        self.slots.push(entry);
        Ok(self.slots.len() as u32 - 1)
    }

    pub fn remove(&mut self, number: u32) -> Result<T, Errno> {
        let slot = self.slots.get_mut(number as usize);
        let entry = slot.and_then(Option::take).ok_or(Errno::BadF)?;
        self.free.push(Reverse(number));
        Ok(entry)
    }

    /// Counts one more entry, for as long as anything holds the lease.
    pub fn keep_counting(&mut self, lease: Weak<()>) {
        self.lingering.push(lease);
    }

    #[inline]
    pub fn get(&self, number: u32) -> Result<&T, Errno> {
        let slot = self.slots.get(number as usize);
        slot.and_then(Option::as_ref).ok_or(Errno::BadF)
    }

    #[inline]
    pub fn get_mut(&mut self, number: u32) -> Result<&mut T, Errno> {
        let slot = self.slots.get_mut(number as usize);
        slot.and_then(Option::as_mut).ok_or(Errno::BadF)
    }
}
