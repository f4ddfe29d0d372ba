//! A folder's entries, by number.
//!
//! A listing is read whole at its start if the [`Budget`] allows, so that a number names the same
//! entry whatever happens to the folder. Past the budget it holds one batch at a time, and reads on
//! as it is asked. Either way a long folder read through a small buffer takes linear time, and a
//! guest that removes entries as it reads misses none.

use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use breakeven_sys::io as sys;
use breakeven_sys::io::DirReader;
use breakeven_sys::io::fs::AtFlags;

use super::{Errno, FileType, Metadata, Result, Waiter};

/// The bytes that the listings beneath one granted folder hold in all, beyond a batch each.
const BUDGET: usize = 8 << 20;
/// How many bytes of entries to ask the system for, within the budget and past it.
const LARGE_BATCH: usize = 16 << 10;
const SMALL_BATCH: usize = 1 << 10;
/// The batches that are read between two looks at the deadline.
const BATCHES_AT_A_TIME: u32 = 32;

/// Counts the bytes that a group of listings holds.
#[derive(Clone, Default)]
pub(super) struct Budget(Arc<AtomicUsize>);

pub(crate) struct Entry<'a> {
    pub name: &'a [u8],
    pub inode: u64,
    pub filetype: FileType,
}

struct Record {
    inode: u64,
    name_start: u32,
    name_len: u16,
    filetype: FileType,
}

pub(super) struct Listing {
    /// What has yet to be read.
    rest: Option<DirReader>,
    /// The number of the first record.
    first: u64,
    records: Vec<Record>,
    names: Vec<u8>,
    /// Whether it is still being read ahead of what is asked.
    is_reading_ahead: bool,
    budget: Budget,
    charged: usize,
}

impl Listing {
    pub fn start(dir: BorrowedFd, budget: &Budget) -> Result<Self, Errno> {
        let mut listing = Self {
            rest: Some(DirReader::start(dir)?),
            first: 0,
            records: Vec::new(),
            names: Vec::new(),
            is_reading_ahead: true,
            budget: budget.clone(),
            charged: 0,
        };
        let own = Metadata::of(dir)?.inode;
        let parent = inspect(dir, b"..").map_or(own, |parent| parent.inode);
        listing.push(b".", own, FileType::Directory);
        listing.push(b"..", parent, FileType::Directory);
        Ok(listing)
    }

    /// See [`Dir::list`](super::Dir::list).
    pub fn read(
        &mut self,
        dir: BorrowedFd,
        mut number: u64,
        waiter: &mut Waiter,
        mut take: impl FnMut(u64, Entry) -> bool,
    ) -> Result {
        if number < self.first {
            *self = Self::start(dir, &self.budget)?;
        }
        let mut batches = 0;
        while self.rest.is_some() {
            self.is_reading_ahead &= self.is_within_budget();
            if !self.is_reading_ahead && self.entry(number).is_some() {
                break;
            }
            if batches == BATCHES_AT_A_TIME {
                batches = 0;
                waiter.pause()?;
            }
            self.read_batch(dir)?;
            batches += 1;
        }
        loop {
            match self.entry(number) {
                Some(entry) => {
                    if !take(number, entry) {
                        return Ok(());
                    }
                    number += 1;
                }
                None if self.rest.is_some() => self.read_batch(dir)?,
                None => return Ok(()),
            }
        }
    }

    fn entry(&self, number: u64) -> Option<Entry<'_>> {
        let record = self
            .records
            .get(usize::try_from(number - self.first).ok()?)?;
        Some(Entry {
            name: &self.names[record.name_start as usize..][..record.name_len.into()],
            inode: record.inode,
            filetype: record.filetype,
        })
    }

    fn is_within_budget(&self) -> bool {
        self.budget.0.load(Relaxed) < BUDGET
    }

    /// Reads on. Past the budget, that forgets what came before, which the caller has gone beyond.
    fn read_batch(&mut self, dir: BorrowedFd) -> Result<(), Errno> {
        let Some(mut rest) = self.rest.take() else {
            return Ok(());
        };
        let mut size = LARGE_BATCH;
        if !self.is_reading_ahead && !self.is_within_budget() {
            self.first += self.records.len() as u64;
            (self.records, self.names, size) = (Vec::new(), Vec::new(), SMALL_BATCH);
        }
        let more = rest.read(dir, size, |name, inode, filetype| match (name, filetype) {
            (b"." | b"..", _) => {}
            // Some file systems keep no types in their folders.
            (_, FileType::Unknown) => {
                let filetype = inspect(dir, name).map_or(filetype, |found| found.filetype);
                self.push(name, inode, filetype);
            }
            _ => self.push(name, inode, filetype),
        });
        self.rest = (more != Ok(false)).then_some(rest);
        self.charge(size_of_val(&*self.records) + self.names.len());
        Ok(more.map(drop)?)
    }

    fn push(&mut self, name: &[u8], inode: u64, filetype: FileType) {
        self.records.push(Record {
            inode,
            name_start: self.names.len() as u32,
            name_len: name.len() as u16,
            filetype,
        });
        self.names.extend_from_slice(name);
    }

    fn charge(&mut self, bytes: usize) {
        self.budget
            .0
            .fetch_add(bytes.wrapping_sub(self.charged), Relaxed);
        self.charged = bytes;
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        self.charge(0);
    }
}

fn inspect(dir: BorrowedFd, name: &[u8]) -> Option<Metadata> {
    let stat = sys::fs::statat(dir, name, AtFlags::SYMLINK_NOFOLLOW);
    stat.ok().map(Metadata::from)
}
