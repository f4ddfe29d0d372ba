//! Streams and events that wake a [`Waker`], where the rest have descriptors.
#![cfg_attr(not(feature = "http"), allow(dead_code))]

use std::any::Any;
use std::io::{PipeWriter, Write};
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Wake, Waker};

use breakeven_sys::io as sys;

use super::Watch;
use crate::host::{Channel, Errno, Handle};
use crate::p2::link::{Call, Result};

/// Something that a guest can wait for.
pub(in crate::p2) trait Event: Any + Send {
    fn poll_ready(&mut self, cx: &mut Context) -> Poll<()>;
}

/// What an input stream reads. It is ready when it has bytes or is over.
pub(in crate::p2) trait Source: Event {
    /// Up to `len` of the bytes that it has.
    fn take(&mut self, len: usize) -> std::result::Result<Vec<u8>, Errno>;
}

/// What an output stream writes to. It is ready when it has room or is over.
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

pub(in crate::p2) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The waker of all of one guest's events. It becomes a descriptor only once the guest has to wait.
#[derive(Default)]
pub(crate) struct Bell(Mutex<State>);

#[derive(Default)]
struct State {
    has_rung: bool,
    /// It holds one byte if the bell has rung, and otherwise none.
    pipe: Option<(Handle, PipeWriter)>,
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        let state = &mut *lock(&self.0);
        if !std::mem::replace(&mut state.has_rung, true)
            && let Some((_, writer)) = &mut state.pipe
        {
            state.has_rung = writer.write_all(&[0]).is_ok();
        }
    }
}

impl Bell {
    /// Forgets that it has rung. This comes before the events are looked at.
    pub(super) fn reset(&self) {
        let state = &mut *lock(&self.0);
        if std::mem::take(&mut state.has_rung)
            && let Some((reader, _)) = &state.pipe
        {
            state.has_rung = sys::read(reader, &mut [0]).is_err();
        }
    }

    /// What is readable once it has rung.
    pub(super) fn channel(&self) -> Result<Channel> {
        let state = &mut *lock(&self.0);
        let (reader, _) = match &mut state.pipe {
            Some(pipe) => pipe,
            none => {
                let (reader, mut writer) = std::io::pipe()?;
                if state.has_rung {
                    writer.write_all(&[0])?;
                }
                none.insert((OwnedFd::from(reader).into(), writer))
            }
        };
        Ok(Channel::shared(reader.clone()))
    }

    pub(in crate::p2) fn watch(self: &Arc<Self>, event: &mut dyn Event) -> Watch {
        let waker = Waker::from(Arc::clone(self));
        match event.poll_ready(&mut Context::from_waker(&waker)) {
            Poll::Ready(()) => Watch::Ready,
            Poll::Pending => Watch::Bell,
        }
    }
}

impl Call<'_> {
    /// Whether the event in a value of the table has happened. If not, the bell rings when it may have.
    pub(super) fn watch_event(&mut self, rep: u32, find: FindEvent) -> Result<Watch> {
        let event = self.table.get_any_mut(rep).ok().and_then(find);
        Ok(event.map_or(Watch::Ready, |event| self.ctx.bell.watch(event)))
    }

    /// Whether that event has happened. If not, it `waits` or says so.
    pub(in crate::p2) fn has_happened(
        &mut self,
        rep: u32,
        find: FindEvent,
        waits: bool,
    ) -> Result<bool> {
        loop {
            self.ctx.bell.reset();
            match self.watch_event(rep, find)? {
                Watch::Ready => return Ok(true),
                watch if waits => drop(self.wait_for_any(&[watch], true)?),
                _ => return Ok(false),
            }
        }
    }
}
