//! `poll_oneoff`: waiting for clocks and descriptors.

use smallvec::SmallVec;

use super::Call;
use super::abi::{self, Rights, Snapshot};
use super::error::Result;
use crate::WasiCtx;
use crate::host::{self, Direction, Errno, PollSet, Pollable, Timers};

const CLOCK: u8 = 0;
const FD_READ: u8 = 1;
const FD_WRITE: u8 = 2;
const ABSOLUTE_TIME: u64 = 1;
/// The most subscriptions in one call, which bounds the time that it takes to read them.
const MAX_SUBSCRIPTIONS: u32 = 1 << 20;

/// A `subscription` record.
struct Subscription<'a>(&'a [[u8; 8]]);

impl Call<'_> {
    pub fn poll_oneoff(&mut self, subscriptions: u32, events: u32, count: u32, out: u32) -> Result {
        let (ctx, snapshot) = (&*self.ctx, self.snapshot);
        let words = snapshot.clock_fields() + 4;
        let size = u64::from(count) * 8 * words as u64;
        self.memory.range(subscriptions, size)?;
        self.memory.range(events, u64::from(count) * 32)?;
        if !(1..=MAX_SUBSCRIPTIONS).contains(&count) {
            return Err(Errno::Inval.into());
        }
        let records = self.memory.bytes(subscriptions, size)?;
        let each = || records.as_chunks().0.chunks_exact(words).map(Subscription);
        if each().any(|subscription| subscription.kind() > FD_WRITE) {
            return Err(Errno::Inval.into());
        }
        let start = || Ok(Timers::default());
        let happened =
            self.waiter
                .with_state(start, |waiter, timers| -> host::Result<SmallVec<[_; 4]>> {
                    let mut set = PollSet::default();
                    for subscription in each() {
                        // An error is an event at once.
                        set.add(
                            subscription
                                .pollable(ctx, snapshot, timers)
                                .unwrap_or(Pollable::Always),
                        );
                    }
                    set.wait(waiter)?;
                    let events = each().filter_map(|subscription| {
                        let (errno, ready) = match subscription.pollable(ctx, snapshot, timers) {
                            Ok(pollable) => set.readiness(pollable)?,
                            Err(errno) => Err(errno),
                        }
                        .map_or_else(
                            |errno| (errno, Default::default()),
                            |ready| (Errno::Success, ready),
                        );
                        let head = errno as u64 | u64::from(subscription.kind()) << 16;
                        Some([subscription.word(0), head, ready.bytes, ready.hangup.into()])
                    });
                    Ok(events.map(|event| event.map(u64::to_le_bytes)).collect())
                })?;
        // The events come last, since they may take the subscriptions' place.
        self.memory
            .write(events, happened.as_flattened().as_flattened())?;
        self.memory.write_size(out, happened.len())
    }
}

impl Subscription<'_> {
    fn word(&self, index: usize) -> u64 {
        u64::from_le_bytes(self.0[index])
    }

    fn kind(&self) -> u8 {
        self.word(1) as u8
    }

    fn pollable<'a>(
        &self,
        ctx: &'a WasiCtx,
        snapshot: Snapshot,
        timers: &mut Timers,
    ) -> Result<Pollable<'a>, Errno> {
        let (right, direction) = match self.kind() {
            CLOCK => {
                let field = |index| self.word(snapshot.clock_fields() + index);
                let (clock, absolute) =
                    (abi::clock(field(0) as u32)?, field(3) & ABSOLUTE_TIME != 0);
                return timers
                    .when(&ctx.clocks, clock, field(1), absolute)
                    .map(Pollable::Until);
            }
            FD_READ => (Rights::FD_READ, Direction::Read),
            _ => (Rights::FD_WRITE, Direction::Write),
        };
        let descriptor = ctx
            .descriptors
            .allowed(self.word(2) as u32, right | Rights::POLL_FD_READWRITE)?;
        descriptor.resource.pollable(direction)
    }
}
