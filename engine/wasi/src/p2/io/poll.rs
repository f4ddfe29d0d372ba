//! `pollable` and `poll`.

use breakeven_component::Resource;

use super::woken::FindEvent;
use super::{InputStream, Io, OutputStream};
use crate::WasiView;
use crate::common::link::{Call, Failure, Handled, Interface, Only, Result};
use crate::host::{self, Channel, Direction, Error, Instant, PollSet};
use crate::p2::sockets::{ResolveAddressStream, watch_tcp};

/// Something that a guest can wait for.
pub struct Pollable(pub(in crate::p2) Subscription);

/// A time, or a handle by its number.
#[derive(Clone, Copy)]
pub(in crate::p2) enum Subscription {
    Always,
    Until(Instant),
    Descriptor(u32, Direction),
    Input(u32),
    Output(u32),
    Tcp(u32),
    Lookup(u32),
    #[cfg_attr(not(feature = "http"), expect(dead_code))]
    Event(u32, FindEvent),
}

impl Handled for Pollable {}

/// What a pollable waits for at the moment.
pub(in crate::p2) enum Watch {
    Ready,
    Until(Instant),
    Descriptor(u32, Direction),
    Readable(Channel),
    /// The guest's [`Bell`](host::Bell), after which it has to be looked at again.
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
        Ok(match self.get(handle)?.0 {
            Subscription::Always => Watch::Ready,
            Subscription::Until(time) => Watch::Until(time),
            Subscription::Descriptor(fd, direction) => Watch::Descriptor(fd, direction),
            Subscription::Input(rep) => {
                let (stream, mut io) = self.with::<InputStream>(&Resource::new_borrow(rep))?;
                stream.0.watch(&mut io)
            }
            Subscription::Output(rep) => {
                let (stream, mut io) = self.with::<OutputStream>(&Resource::new_borrow(rep))?;
                stream.0.watch(&mut io)?
            }
            Subscription::Tcp(rep) => watch_tcp(self.get(&Resource::new_borrow(rep))?),
            Subscription::Lookup(rep) => self
                .get::<ResolveAddressStream>(&Resource::new_borrow(rep))?
                .watch(),
            Subscription::Event(rep, find) => {
                let io = Io {
                    ctx: self.ctx,
                    waiter: self.waiter,
                };
                let event = self.table.get_any_mut(rep).ok().and_then(find);
                event.map_or(Watch::Ready, |event| io.watch_event(event))
            }
        })
    }

    /// The indices of those that are ready. If none is, it `waits` or gives none.
    fn poll(&mut self, handles: &[Resource<Pollable>], waits: bool) -> Result<Vec<u32>> {
        loop {
            self.ctx.bell.reset();
            let watches = handles.iter().map(|handle| self.watch(handle));
            let watches = watches.collect::<Result<Vec<_>>>()?;
            let mut ready = Vec::new();
            for index in self.io().wait_for_any(&watches, waits)? {
                // An output that has room may still have more to send than fits.
                let handle = &handles[index];
                let is_unsure = matches!(watches[index], Watch::Bell)
                    || matches!(self.get(handle)?.0, Subscription::Output(_));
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
}

impl Io<'_> {
    /// The indices of those that are ready, or may be.
    pub(super) fn wait_for_any(&mut self, watches: &[Watch], waits: bool) -> Result<Vec<usize>> {
        let needs_bell = waits
            && watches.iter().any(|watch| matches!(watch, Watch::Bell))
            && !watches.iter().any(|watch| matches!(watch, Watch::Ready));
        let bell = (needs_bell && self.waiter.may_block()).then(|| self.ctx.bell.handle());
        let bell = bell.transpose()?.map(Channel::shared);
        let readable = |channel| host::Pollable::Channel(channel, Direction::Read);
        let mut pollables = Vec::with_capacity(watches.len());
        for (index, watch) in watches.iter().enumerate() {
            let pollable = match (watch, &bell) {
                (Watch::Ready, _) => host::Pollable::Always,
                (Watch::Until(time), _) => host::Pollable::Until(*time),
                (Watch::Descriptor(fd, direction), _) => self
                    .ctx
                    .descriptors
                    .get(*fd)?
                    .resource
                    .pollable(*direction)?,
                (Watch::Readable(channel), _) | (Watch::Bell, Some(channel)) => readable(channel),
                (Watch::Bell, None) => continue,
            };
            pollables.push((index, pollable));
        }
        let mut set = PollSet::default();
        pollables
            .iter()
            .for_each(|&(_, pollable)| set.add(pollable));
        if !waits {
            set.add(host::Pollable::Always);
        }
        let waited = set.wait(self.waiter);
        if needs_bell && waited == Err(Error::Pending) {
            self.waiter.listen_for(&self.ctx.bell);
        }
        waited?;
        pollables.retain(|&(_, pollable)| set.readiness(pollable).is_some());
        Ok(pollables.into_iter().map(|(index, _)| index).collect())
    }
}
