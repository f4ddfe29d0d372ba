//! `poll_oneoff`: waiting for clocks and descriptors.

use std::os::fd::BorrowedFd;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno as OsErrno;
use rustix::time::ClockId;

use super::Call;
use super::clock::{clock, now};
use crate::abi::{Filetype, Rights};
use crate::descriptor::{Descriptors, Resource};
use crate::error::{Errno, Result};

const CLOCK: u8 = 0;
const FD_READ: u8 = 1;
const FD_WRITE: u8 = 2;
const ABSOLUTE_TIME: u64 = 1;
/// The most subscriptions in one call, which bounds the host memory that it takes.
const MAX_SUBSCRIPTIONS: u32 = 1 << 20;

struct Subscription<'a> {
    userdata: u64,
    kind: u8,
    wait: Wait<'a>,
}

enum Wait<'a> {
    /// Until a clock reads this time.
    Until(ClockId, u64),
    /// Until the host says that its descriptor is ready.
    Host(BorrowedFd<'a>, PollFlags),
    /// Not at all: it is always ready, or in error.
    Over(Outcome),
}

#[derive(Clone, Copy)]
struct Outcome {
    errno: Errno,
    bytes: u64,
    hangup: bool,
}

const READY: Outcome = Outcome {
    errno: Errno::Success,
    bytes: 0,
    hangup: false,
};

impl Call<'_> {
    pub fn poll_oneoff(&mut self, subscriptions: u32, events: u32, count: u32, out: u32) -> Result {
        let records = self.memory.records::<48>(subscriptions, count)?;
        self.memory.records::<32>(events, count)?;
        if !(1..=MAX_SUBSCRIPTIONS).contains(&count) {
            return Err(Errno::Inval.into());
        }
        let subscriptions = records
            .iter()
            .map(|record| subscribe(&self.ctx.descriptors, record))
            .collect::<Result<Vec<_>, _>>()?;
        let happened = loop {
            let happened = wait_once(&subscriptions)?;
            if !happened.is_empty() {
                break happened;
            }
        };
        self.memory.write_words(events, happened.as_flattened())?;
        self.memory.write_size(out, happened.len())
    }
}

fn subscribe<'a>(
    descriptors: &'a Descriptors,
    record: &[u8; 48],
) -> Result<Subscription<'a>, Errno> {
    let word = |index: usize| u64::from_le_bytes(record.as_chunks().0[index]);
    let (kind, id) = (word(1) as u8, word(2) as u32);
    let wait = match kind {
        CLOCK => wait_for_clock(id, word(3), word(5) & ABSOLUTE_TIME != 0),
        FD_READ => wait_for_descriptor(descriptors, id, Rights::FD_READ, PollFlags::IN),
        FD_WRITE => wait_for_descriptor(descriptors, id, Rights::FD_WRITE, PollFlags::OUT),
        _ => return Err(Errno::Inval),
    };
    let wait = wait.unwrap_or_else(|errno| Wait::Over(Outcome { errno, ..READY }));
    Ok(Subscription {
        userdata: word(0),
        kind,
        wait,
    })
}

fn wait_for_clock(id: u32, time: u64, absolute: bool) -> Result<Wait<'static>, Errno> {
    match clock(id)? {
        clock @ (ClockId::Realtime | ClockId::Monotonic) if absolute => {
            Ok(Wait::Until(clock, time))
        }
        // A span of time is not moved by setting the calendar clock.
        ClockId::Realtime | ClockId::Monotonic => Ok(Wait::Until(
            ClockId::Monotonic,
            now(ClockId::Monotonic).saturating_add(time),
        )),
        // CPU time does not pass during a wait.
        _ => Err(Errno::NotSup),
    }
}

fn wait_for_descriptor(
    descriptors: &Descriptors,
    fd: u32,
    right: Rights,
    direction: PollFlags,
) -> Result<Wait<'_>, Errno> {
    match &descriptors
        .get(fd, right | Rights::POLL_FD_READWRITE)?
        .resource
    {
        Resource::Directory(_) => Err(Errno::BadF),
        Resource::File(file, Filetype::RegularFile) if right == Rights::FD_READ => {
            let bytes = file
                .metadata()?
                .len()
                .saturating_sub(rustix::fs::tell(file)?);
            Ok(Wait::Over(Outcome { bytes, ..READY }))
        }
        other => Ok(other
            .host_fd()
            .map_or(Wait::Over(READY), |fd| Wait::Host(fd, direction))),
    }
}

/// Waits for the first subscription, and returns an `event` record for each one that is due. There
/// are none if a signal cut the wait short.
fn wait_once(subscriptions: &[Subscription]) -> Result<Vec<[u64; 4]>> {
    let mut fds = Vec::new();
    let mut nanoseconds = u64::MAX;
    for subscription in subscriptions {
        match subscription.wait {
            Wait::Until(clock, time) => {
                nanoseconds = nanoseconds.min(time.saturating_sub(now(clock)))
            }
            Wait::Host(fd, direction) => fds.push(PollFd::from_borrowed_fd(fd, direction)),
            Wait::Over(_) => nanoseconds = 0,
        }
    }
    if nanoseconds > 0 || !fds.is_empty() {
        // Some hosts refuse a longer wait. The caller comes round again.
        let timeout = Duration::from_nanos(nanoseconds).min(Duration::from_secs(86_400));
        match rustix::event::poll(&mut fds, Timespec::try_from(timeout).ok().as_ref()) {
            Ok(_) | Err(OsErrno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
    let mut polled = fds.iter();
    let events = subscriptions.iter().filter_map(|subscription| {
        let outcome = match subscription.wait {
            Wait::Until(clock, time) => (now(clock) >= time).then_some(READY)?,
            Wait::Host(fd, direction) => host_outcome(fd, direction, polled.next()?.revents())?,
            Wait::Over(outcome) => outcome,
        };
        let head = outcome.errno as u64 | u64::from(subscription.kind) << 16;
        Some([
            subscription.userdata,
            head,
            outcome.bytes,
            outcome.hangup.into(),
        ])
    });
    Ok(events.collect())
}

fn host_outcome(fd: BorrowedFd, direction: PollFlags, seen: PollFlags) -> Option<Outcome> {
    if seen.is_empty() {
        return None;
    }
    Some(Outcome {
        errno: if seen.contains(PollFlags::NVAL) {
            Errno::BadF
        } else {
            Errno::Success
        },
        bytes: if direction == PollFlags::IN {
            rustix::io::ioctl_fionread(fd).unwrap_or(0)
        } else {
            0
        },
        // The read or write that follows reports what went wrong.
        hangup: seen.intersects(PollFlags::HUP | PollFlags::ERR),
    })
}
