//! Waiting for the first of many things.

use std::collections::BTreeMap;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::time::Duration;

use breakeven_sys::io::event::PollFlags;

use super::clocks::Instant;
use super::wait::Few;
use super::{Channel, Direction, Errno, Result, Wait, Waiter};

#[derive(Clone, Copy)]
pub(crate) enum Pollable<'a> {
    Always,
    Until(Instant),
    Channel(&'a Channel, Direction),
}

impl Pollable<'_> {
    /// Waits until it is ready.
    #[cfg(feature = "p3")]
    pub fn wait(self, waiter: &mut Waiter) -> Result {
        let mut set = PollSet::default();
        set.add(self);
        set.wait(waiter)
    }
}

/// What is known of something that is ready.
#[derive(Clone, Copy, Default)]
pub(crate) struct Readiness {
    /// How many bytes can be read.
    pub bytes: u64,
    /// Whether the other end has gone. The read or write that follows reports what went wrong.
    pub hangup: bool,
}

/// Any number of pollables, in the space of one entry for each distinct descriptor. The system
/// refuses more entries than a process may have descriptors.
#[derive(Default)]
pub(crate) struct PollSet<'a> {
    channels: BTreeMap<RawFd, Watched<'a>>,
    earliest: Option<Instant>,
    has_ready: bool,
    /// When the wait ended, if there is a time to compare with it.
    ended: Option<Instant>,
}

struct Watched<'a> {
    channel: &'a Channel,
    wanted: PollFlags,
    seen: PollFlags,
    unread: Option<Result<u64, Errno>>,
}

impl<'a> PollSet<'a> {
    pub fn add(&mut self, pollable: Pollable<'a>) {
        match pollable {
            Pollable::Always => self.has_ready = true,
            Pollable::Until(time) => {
                self.earliest = Some(self.earliest.map_or(time, |other| other.min(time)));
            }
            Pollable::Channel(channel, direction) => {
                let entry = self.channels.entry(channel.as_fd().as_raw_fd());
                let watched = entry.or_insert(Watched {
                    channel,
                    wanted: PollFlags::empty(),
                    seen: PollFlags::empty(),
                    unread: None,
                });
                watched.wanted |= direction.events();
                if channel.is_disk() {
                    (watched.seen, self.has_ready) = (watched.wanted, true);
                }
            }
        }
    }

    /// Waits until something is ready.
    pub fn wait(&mut self, waiter: &mut Waiter) -> Result {
        let is_polled = |watched: &&mut Watched| !watched.channel.is_disk();
        let mut polled: Few<_> = self.channels.values_mut().filter(is_polled).collect();
        let sources = polled
            .iter()
            .map(|each| (each.channel.handle().clone(), each.wanted));
        let mut wait = Wait {
            sources: sources.collect(),
            ..Wait::default()
        };
        loop {
            let now = self.earliest.map(|_| Instant::now());
            wait.timeout = self.earliest.zip(now).map(|(time, now)| time.since(now));
            let is_over = self.has_ready || wait.timeout == Some(Duration::ZERO);
            let blocks = waiter.may_block() && !is_over;
            let seen = wait.block(if blocks {
                Duration::MAX
            } else {
                Duration::ZERO
            })?;
            if is_over || seen.iter().any(|events| !events.is_empty()) {
                polled
                    .iter_mut()
                    .zip(seen)
                    .for_each(|(each, seen)| each.seen = seen);
                self.ended = if blocks {
                    now.map(|_| Instant::now())
                } else {
                    now
                };
                return Ok(());
            }
            if !blocks {
                return waiter.wait(wait);
            }
        }
    }

    /// What became of a pollable that was added, or nothing if it is not ready.
    pub fn readiness(&mut self, pollable: Pollable) -> Option<Result<Readiness, Errno>> {
        let (channel, direction) = match pollable {
            Pollable::Until(time) if Some(time) > self.ended => return None,
            Pollable::Always | Pollable::Until(_) => return Some(Ok(Readiness::default())),
            Pollable::Channel(channel, direction) => (channel, direction),
        };
        let watched = self.channels.get_mut(&channel.as_fd().as_raw_fd())?;
        let hangup = watched.seen.intersects(PollFlags::HUP | PollFlags::ERR);
        let bytes = match direction {
            _ if watched.seen.contains(PollFlags::NVAL) => Err(Errno::BadF),
            _ if !hangup && !watched.seen.contains(direction.events()) => return None,
            Direction::Read => *watched.unread.get_or_insert_with(|| channel.unread()),
            Direction::Write => Ok(0),
        };
        Some(bytes.map(|bytes| Readiness { bytes, hangup }))
    }
}
