//! Streams and futures, which are both channels here. A channel has no buffer: values move straight from
//! the writer's memory to the reader's, once both have offered some. The host's end is polled
//! with the guest's buffer instead.

use std::sync::Arc;

use breakeven::{Result, StoreContextMut, bail, ensure};

use super::host::pump::{self, HostEnd};
use super::host::{Unshared, job};
use super::waitable::{self, Kind};
use super::{BLOCKED, ChannelId, JobId, WaitableId};
use crate::abi::{Context, Options, Place, Side, Transfer, copy_bytes};
use crate::plan::End;
use crate::runtime::State;
use crate::types::{AbiKind, Type};

/// The most elements in one read or write.
const MAX_ELEMENTS: u32 = (1 << 28) - 1;

/// What a stream's or a future's two ends share.
pub(crate) struct Channel<T: 'static> {
    /// The end whose read or write waits for the other's.
    pub(super) pending: Option<WaitableId>,
    /// Whether one end has been dropped.
    pub(super) is_closed: bool,
    /// The component instances that have its ends.
    pub(super) reader: Option<u32>,
    pub(super) writer: Option<u32>,
    /// The host's producer or consumer.
    pub(super) host: Option<Unshared<Box<dyn HostEnd<T>>>>,
    /// What polls that for the pending read or write, and whether the guest has cancelled it.
    pub(super) job: Option<JobId>,
    pub(super) is_cancelling: bool,
}

impl<T> Default for Channel<T> {
    fn default() -> Self {
        Self {
            pending: None,
            is_closed: false,
            reader: None,
            writer: None,
            host: None,
            job: None,
            is_cancelling: false,
        }
    }
}

pub(super) struct ChannelEnd {
    channel: ChannelId,
    /// The stream or future type, as its instance has it.
    pub ty: Type,
    end: End,
    state: EndState,
}

enum EndState {
    Idle,
    Copying(Buffer, Outcome),
    /// It has been told that the other end is gone, or it is a future that has been used.
    Done,
}

#[derive(Clone)]
pub(super) struct Buffer {
    pub options: Arc<Options>,
    pub address: u32,
    len: u32,
    /// How many elements have been copied.
    pub progress: u32,
}

/// The numbers are the canonical ABI's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    Completed,
    Dropped,
    Cancelled,
}

#[inline]
pub(super) fn is_future(ty: &Type) -> bool {
    matches!(ty, Type::Future(_))
}

#[inline]
fn noun(ty: &Type) -> &'static str {
    if is_future(ty) { "future" } else { "stream" }
}

#[inline]
pub(super) fn element(ty: &Type) -> Option<&Type> {
    let (Type::Future(payload) | Type::Stream(payload)) = ty else {
        unreachable!("it is a channel's type")
    };
    payload.ty()
}

impl Buffer {
    #[inline]
    pub fn remaining(&self) -> u32 {
        self.len - self.progress
    }

    #[inline]
    pub fn next(&self, element: &Type) -> Place {
        Place::address(
            self.address as usize + self.progress as usize * element.layout().size as usize,
        )
    }
}

impl ChannelEnd {
    #[inline]
    pub fn buffer(&mut self) -> &mut Buffer {
        let EndState::Copying(buffer, _) = &mut self.state else {
            unreachable!("it is copying")
        };
        buffer
    }

    /// Fails unless it can be used, saying that one `cannot` do so.
    #[inline]
    fn check_idle(&self, cannot: &str) -> Result<()> {
        match self.state {
            EndState::Idle => Ok(()),
            _ => self.refuse(cannot),
        }
    }

    #[cold]
    fn refuse(&self, cannot: &str) -> Result<()> {
        let noun = noun(&self.ty);
        let reason = match (&self.state, is_future(&self.ty), self.end) {
            (EndState::Idle | EndState::Copying(..), ..) => {
                bail!("cannot have concurrent operations active on a future/stream")
            }
            (EndState::Done, true, End::Readable) => "after previous read succeeded",
            (EndState::Done, true, End::Writable) => {
                "after previous write succeeded or readable end dropped"
            }
            (EndState::Done, false, End::Readable) => {
                "after being notified that the writable end dropped"
            }
            (EndState::Done, false, End::Writable) => {
                "after being notified that the readable end dropped"
            }
        };
        bail!("cannot {cannot} {noun} {reason}")
    }
}

impl<T> State<T> {
    fn add_end(&mut self, instance: u32, channel: ChannelId, ty: &Type, end: End) -> Result<u32> {
        match end {
            End::Readable => self.scheduler[channel].reader = Some(instance),
            End::Writable => self.scheduler[channel].writer = Some(instance),
        }
        let id = self.new_waitable(Kind::End(ChannelEnd {
            channel,
            ty: ty.clone(),
            end,
            state: EndState::Idle,
        }));
        self.add_waitable(instance, id)
    }

    /// Gives the readable end's handle, with the writable one's above it.
    pub(super) fn new_channel(&mut self, instance: u32, ty: &Type) -> Result<u64> {
        let channel = ChannelId(self.scheduler.channels.insert(Channel::default()) as u32);
        let readable = self.add_end(instance, channel, ty, End::Readable)?;
        Ok(u64::from(readable)
            | u64::from(self.add_end(instance, channel, ty, End::Writable)?) << 32)
    }

    #[inline]
    fn end_at(&mut self, instance: u32, index: u32, ty: &Type, end: End) -> Result<WaitableId> {
        let id = self.waitable(instance, index)?;
        let is_such = matches!(&self.scheduler[id].kind, Kind::End(found) if found.end == end && found.ty == *ty);
        ensure!(
            is_such,
            "handle index {index} is not the {} end of a {ty}",
            format!("{end:?}").to_lowercase()
        );
        Ok(id)
    }

    /// Lifts a stream or a future, and gives its index in the store.
    pub fn take_readable_end(&mut self, instance: u32, index: u32, ty: &Type) -> Result<u32> {
        let id = self.end_at(instance, index, ty, End::Readable)?;
        self.scheduler[id].end().check_idle("lift")?;
        ensure!(
            self.scheduler[id].set.is_none(),
            "cannot lift {} while it's in a waitable set",
            noun(ty)
        );
        let channel = self.scheduler[id].end().channel;
        self.remove_waitable(instance, id);
        self.scheduler[channel].reader = None;
        Ok(channel.0)
    }

    pub fn add_readable_end(&mut self, instance: u32, channel: u32, ty: &Type) -> Result<u32> {
        self.add_end(instance, ChannelId(channel), ty, End::Readable)
    }

    /// Gives an end's read or write its outcome, which it may not have been told yet.
    #[inline]
    pub(super) fn conclude(&mut self, id: WaitableId, outcome: Outcome) {
        if let EndState::Copying(_, concluded) = &mut self.scheduler[id].end().state {
            *concluded = outcome;
        }
        self.raise_event(id);
    }

    /// Ends a read or a write, whose buffer is the guest's again. Gives its event's code and payload.
    pub(super) fn report_copy(&mut self, id: WaitableId) -> (u32, u32) {
        let end = self.scheduler[id].end();
        let EndState::Copying(buffer, outcome) = std::mem::replace(&mut end.state, EndState::Idle)
        else {
            unreachable!("only a copy has an event");
        };
        let (is_future, channel) = (is_future(&end.ty), end.channel);
        if outcome == Outcome::Dropped || is_future && outcome == Outcome::Completed {
            end.state = EndState::Done;
        }
        let code = 2 + 2 * u32::from(is_future) + u32::from(end.end == End::Writable);
        self.scheduler[channel]
            .pending
            .take_if(|pending| *pending == id);
        (
            code,
            outcome as u32 | if is_future { 0 } else { buffer.progress << 4 },
        )
    }

    pub(super) fn drop_end(
        &mut self,
        instance: u32,
        index: u32,
        ty: &Type,
        end: End,
    ) -> Result<()> {
        let id = self.end_at(instance, index, ty, end)?;
        let ChannelEnd {
            channel, ref state, ..
        } = *self.scheduler[id].end();
        match (state, end) {
            (EndState::Copying(..), End::Readable) => bail!("cannot remove busy {}", noun(ty)),
            (EndState::Copying(..), End::Writable) => bail!("cannot drop busy {}", noun(ty)),
            (EndState::Idle, End::Writable) if is_future(ty) => {
                bail!("cannot drop future write end without first writing a value")
            }
            _ => self.remove_waitable(instance, id),
        }
        self.close(channel);
        Ok(())
    }

    /// Notes that one end is gone. If the other is the host's, that goes too.
    pub(super) fn close(&mut self, channel: ChannelId) {
        let shared = &mut self.scheduler[channel];
        if std::mem::replace(&mut shared.is_closed, true) || shared.host.is_some() {
            self.scheduler.channels.remove(channel.0 as usize);
        } else if let Some(other) = self.scheduler[channel].pending.take() {
            self.conclude(other, Outcome::Dropped);
        }
    }
}

/// A read or a write.
pub(super) fn copy<T>(
    store: &mut StoreContextMut<'_, T>,
    options: &Arc<Options>,
    ty: &Type,
    end: End,
    [index, address, len]: [u32; 3],
) -> Result<u32> {
    let (state, len) = (State::of(store), if is_future(ty) { 1 } else { len });
    if !options.is_async {
        state.check_may_block()?;
    }
    let id = state.end_at(options.instance, index, ty, end)?;
    state.scheduler[id]
        .end()
        .check_idle(if end == End::Readable {
            "read from"
        } else {
            "write to"
        })?;
    state.scheduler[id].check_usable(options)?;
    ensure!(
        len <= MAX_ELEMENTS,
        "a read or a write of {len} elements is over the limit of {MAX_ELEMENTS}"
    );
    if let Some(layout) = element(ty).map(Type::layout).filter(|_| len > 0) {
        let bytes = u64::from(len) * u64::from(layout.size);
        Place::checked(
            options.bytes(store),
            address.into(),
            bytes,
            layout.align,
            noun(ty),
        )?;
    }
    let buffer = Buffer {
        options: options.clone(),
        address,
        len,
        progress: 0,
    };
    State::of(store).scheduler[id].end().state = EndState::Copying(buffer, Outcome::Completed);
    offer(store, id, ty, end)?;
    outcome(store, options, id)
}

/// Meets the other end's buffer with this one's, or leaves it waiting.
fn offer<T>(store: &mut StoreContextMut<'_, T>, id: WaitableId, ty: &Type, end: End) -> Result<()> {
    let state = State::of(store);
    let channel = state.scheduler[id].end().channel;
    if state.scheduler[channel].is_closed {
        state.conclude(id, Outcome::Dropped);
        return Ok(());
    }
    let Some(other) = state.scheduler[channel].pending else {
        state.scheduler[channel].pending = Some(id);
        return match state.scheduler[channel].host {
            Some(_) => pump::serve(store, channel),
            None => Ok(()),
        };
    };
    let [own, theirs] = [id, other].map(|end| state.scheduler[end].end().buffer().clone());
    ensure!(
        own.options.instance != theirs.options.instance
            || element(ty).is_none_or(|ty| matches!(ty.shape(), AbiKind::Number)),
        "cannot read from and write to intra-component future or stream with a non-numeric payload"
    );
    if theirs.remaining() == 0 && !(end == End::Writable && own.len == 0 && theirs.len == 0) {
        state.scheduler[channel].pending = Some(id);
        state.conclude(other, Outcome::Completed);
        return Ok(());
    }
    let count = own.remaining().min(theirs.remaining());
    if count > 0 {
        if let Some(element) = element(ty) {
            let (from, to) = if end == End::Writable {
                (&own, &theirs)
            } else {
                (&theirs, &own)
            };
            transfer(store, element, from, to, count as usize)?;
        }
        let state = State::of(store);
        state.scheduler[id].end().buffer().progress += count;
        state.scheduler[other].end().buffer().progress += count;
        // A stream's buffer stays open to more until its owner hears of this.
        state.scheduler[channel].pending.take_if(|_| is_future(ty));
        state.conclude(other, Outcome::Completed);
    }
    State::of(store).conclude(id, Outcome::Completed);
    Ok(())
}

/// Moves `count` elements from a write's buffer to a read's.
fn transfer<T>(
    store: &mut StoreContextMut<'_, T>,
    element: &Type,
    from: &Buffer,
    to: &Buffer,
    count: usize,
) -> Result<()> {
    let [from, to] = [from, to].map(|buffer| (&*buffer.options, buffer.next(element)));
    if element.is_plain() {
        return copy_bytes(store, from, to, count * element.layout().size as usize);
    }
    let (mut source, mut target) = (Side::default(), Side::default());
    let cx = &mut Context::new(store, to.0, &mut target);
    Transfer::inward(cx, from.0, &mut source).elements(element, from.1, to.1, count)
}

/// What a built-in returns for a copy that it has started or cancelled.
fn outcome<T>(
    store: &mut StoreContextMut<'_, T>,
    options: &Options,
    id: WaitableId,
) -> Result<u32> {
    if !State::of(store).scheduler[id].has_event {
        if options.is_async {
            return Ok(BLOCKED);
        }
        waitable::wait_for(store, id)?;
    }
    Ok(State::of(store).take_event(id).payload)
}

/// Cancels a read or a write.
pub(super) fn cancel<T>(
    store: &mut StoreContextMut<'_, T>,
    options: &Options,
    ty: &Type,
    end: End,
    index: u32,
) -> Result<u32> {
    let state = State::of(store);
    if !options.is_async {
        state.check_may_block()?;
    }
    let id = state.end_at(options.instance, index, ty, end)?;
    let waitable = &mut state.scheduler[id];
    let is_copying =
        matches!(waitable.end().state, EndState::Copying(..)) && waitable.waiter.is_none();
    ensure!(
        is_copying,
        "a {} was cancelled with no async read or write under way",
        noun(ty)
    );
    waitable.check_usable(options)?;
    let is_over =
        is_future(ty) || matches!(waitable.end().state, EndState::Copying(_, Outcome::Dropped));
    let (has_ended, channel) = (waitable.has_event && is_over, waitable.end().channel);
    if let Some(work) = state.scheduler[channel].job {
        state.scheduler[channel].is_cancelling = true;
        job::poll(store, work)?;
    } else if !has_ended {
        state.conclude(id, Outcome::Cancelled);
    }
    outcome(store, options, id)
}
