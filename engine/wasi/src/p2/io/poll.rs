//! `pollable` and `poll`.

use breakeven_component::Resource;

#[cfg(feature = "http")]
use super::woken::FindEvent;
use crate::host::{self, Channel, Direction, Instant, PollSet};
use crate::p2::WasiView;
use crate::p2::link::{Call, Failure, Handled, Interface, Only, Result};
use crate::p2::sockets::{Lookup, TcpSocket};

/// What a guest has subscribed to: a time, or a handle by its number.
#[derive(Clone, Copy)]
pub(in crate::p2) enum Pollable {
    Always,
    Until(Instant),
    Descriptor(u32, Direction),
    Input(u32),
    Output(u32),
    Tcp(u32),
    Lookup(u32),
    #[cfg(feature = "http")]
    Event(u32, FindEvent),
}

impl Handled for Pollable {}

/// What a pollable waits for at the moment.
pub(in crate::p2) enum Watch {
    Ready,
    Until(Instant),
    Descriptor(u32, Direction),
    Readable(Channel),
    /// The guest's [`Bell`](super::Bell), after which it has to be looked at again.
    Bell,
}

pub(super) fn define<T: WasiView>(poll: &mut Interface<T>) -> breakeven::Result<()> {
    poll.resource::<Pollable>("pollable")?;
    poll.func(".ready", |call, (this,): &Only<Pollable>| {
        Ok(!call.poll(std::slice::from_ref(this), false)?.is_empty())
    })?;
    poll.action(".block", |call, (this,): &Only<Pollable>| {
        call.poll(std::slice::from_ref(this), true).map(drop)
    })?;
    poll.func("poll", |call, (handles,): &(Vec<Resource<Pollable>>,)| {
        if handles.is_empty() {
            return Err(Failure::trap("the guest polled an empty list"));
        }
        call.poll(handles, true)
    })
}

impl Call<'_> {
    fn watch(&mut self, handle: &Resource<Pollable>) -> Result<Watch> {
        Ok(match *self.get(handle)? {
            Pollable::Always => Watch::Ready,
            Pollable::Until(time) => Watch::Until(time),
            Pollable::Descriptor(fd, direction) => Watch::Descriptor(fd, direction),
            Pollable::Input(rep) => self.watch_input(&Resource::new_borrow(rep))?,
            Pollable::Output(rep) => self.watch_output(&Resource::new_borrow(rep))?,
            Pollable::Tcp(rep) => self.get::<TcpSocket>(&Resource::new_borrow(rep))?.watch(),
            Pollable::Lookup(rep) => self.get::<Lookup>(&Resource::new_borrow(rep))?.watch(),
            #[cfg(feature = "http")]
            Pollable::Event(rep, find) => self.watch_event(rep, find)?,
        })
    }

    /// The indices of those that are ready. If none is, it `waits` or gives none.
    fn poll(&mut self, handles: &[Resource<Pollable>], waits: bool) -> Result<Vec<u32>> {
        loop {
            self.ctx.bell.reset();
            let watches = handles.iter().map(|handle| self.watch(handle));
            let watches = watches.collect::<Result<Vec<_>>>()?;
            let mut ready = Vec::new();
            for index in self.wait_for_any(&watches, waits)? {
                // An output that has room may still have more to send than fits.
                let handle = &handles[index];
                let is_unsure = matches!(watches[index], Watch::Bell)
                    || matches!(self.get(handle)?, Pollable::Output(_));
                if !is_unsure || matches!(self.watch(handle)?, Watch::Ready) {
                    ready.push(index as u32);
                }
            }
            if !ready.is_empty() || !waits {
                return Ok(ready);
            }
            if !self.waiter.may_block() {
                self.waiter.pause()?;
            }
        }
    }

    pub(super) fn wait_for_any(&mut self, watches: &[Watch], waits: bool) -> Result<Vec<usize>> {
        let needs_bell = waits
            && watches.iter().any(|watch| matches!(watch, Watch::Bell))
            && !watches.iter().any(|watch| matches!(watch, Watch::Ready));
        let bell = needs_bell.then(|| self.ctx.bell.channel()).transpose()?;
        let pollables = watches.iter().map(|watch| match watch {
            Watch::Ready => Ok(host::Pollable::Always),
            Watch::Until(time) => Ok(host::Pollable::Until(*time)),
            Watch::Descriptor(fd, direction) => {
                self.ctx.descriptors.get(*fd)?.resource.pollable(*direction)
            }
            Watch::Readable(channel) => Ok(host::Pollable::Channel(channel, Direction::Read)),
            Watch::Bell => Ok(bell.as_ref().map_or(host::Pollable::Always, |bell| {
                host::Pollable::Channel(bell, Direction::Read)
            })),
        });
        let pollables = pollables.collect::<std::result::Result<Vec<_>, _>>()?;
        let mut set = PollSet::default();
        pollables.iter().for_each(|&pollable| set.add(pollable));
        if !waits {
            set.add(host::Pollable::Always);
        }
        set.wait(self.waiter)?;
        Ok((0..pollables.len())
            .filter(|&index| set.readiness(pollables[index]).is_some())
            .collect())
    }
}
