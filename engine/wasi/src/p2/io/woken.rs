//! Streams and events that wake a [`Waker`], where the rest have descriptors.
#![cfg_attr(not(feature = "http"), allow(dead_code))]

use std::any::Any;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use super::input::{Input, MOST_FROM_A_PIPE};
use super::output::{Output, check_permit};
use super::{Io, Watch};
use crate::common::link::{Failure, Result};
use crate::host::Errno;

/// Something that a guest can wait for.
pub(in crate::p2) trait Event: Any + Send {
    fn poll_ready(&mut self, cx: &mut Context) -> Poll<()>;
}

/// An input that is ready when it has bytes or is over.
pub(in crate::p2) trait Source: Event {
    /// Up to `len` of the bytes that it has.
    fn take(&mut self, len: usize) -> std::result::Result<Vec<u8>, Errno>;
}

/// An output that is ready when it has room or is over. What it has taken counts as flushed.
pub(in crate::p2) trait Sink: Event {
    fn room(&mut self) -> std::result::Result<usize, Errno>;
    /// Takes all of the bytes, room or no.
    fn put(&mut self, bytes: &[u8]) -> std::result::Result<(), Errno>;
}

/// Finds the event in a value of the table.
pub(in crate::p2) type FindEvent = fn(&mut dyn Any) -> Option<&mut dyn Event>;

pub(in crate::p2) fn find_event<E: Event>(value: &mut dyn Any) -> Option<&mut dyn Event> {
    Some(value.downcast_mut::<E>()?)
}

impl Io<'_> {
    /// Whether an event has happened. If not, the guest's bell rings when it may have.
    pub(super) fn watch_event(&self, event: &mut dyn Event) -> Watch {
        let waker = Waker::from(Arc::clone(&self.ctx.bell));
        match event.poll_ready(&mut Context::from_waker(&waker)) {
            Poll::Ready(()) => Watch::Ready,
            Poll::Pending => Watch::Bell,
        }
    }

    /// Whether an event has happened. If not, it `waits` or says so.
    pub(in crate::p2) fn has_happened(
        &mut self,
        event: &mut dyn Event,
        waits: bool,
    ) -> Result<bool> {
        loop {
            self.ctx.bell.reset();
            match self.watch_event(event) {
                Watch::Ready => return Ok(true),
                watch if waits => drop(self.wait_for_any(&[watch], true)?),
                _ => return Ok(false),
            }
        }
    }
}

impl<S: Source> Input for S {
    fn watch(&mut self, io: &mut Io) -> Watch {
        io.watch_event(self)
    }

    fn read(&mut self, io: &mut Io, len: u64, waits: bool) -> Result<Vec<u8>> {
        io.has_happened(self, waits)?;
        Ok(self.take(len.min(MOST_FROM_A_PIPE) as usize)?)
    }
}

impl<S: Sink> Output for S {
    fn watch(&mut self, io: &mut Io) -> Result<Watch> {
        Ok(io.watch_event(self))
    }

    fn flush(&mut self, io: &mut Io, waits: bool) -> Result<u64> {
        if waits && self.room()? == 0 {
            io.has_happened(self, true)?;
        }
        Ok(self.room()? as u64)
    }

    fn write(&mut self, io: &mut Io, bytes: &[u8], waits: bool) -> Result {
        // Waiting for room comes first, so that no attempt is repeated after it has written.
        if self.flush(io, waits)? == 0 && !bytes.is_empty() {
            return Err(Failure::trap(
                "the guest wrote when `check-write` permits nothing",
            ));
        }
        if !waits {
            check_permit(bytes.len() as u64)?;
        }
        Ok(self.put(bytes)?)
    }
}
