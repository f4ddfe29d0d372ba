//! `output-stream`.
//!
//! A write to a file or a standard stream is whole by the time that it returns, so a guest that exits
//! without flushing loses nothing. A write to a connection never waits: what the system does not take is
//! kept, and there is no permit for more until it has gone. A write to a [`Sink`] counts as flushed once the
//! sink has it.

use std::any::Any;
use std::io::IoSlice;

use breakeven_component::Resource;

use super::woken::{Event, Sink};
use super::{CLOSED, InputStream, Pollable, Position, StreamError, Watch};
use crate::I32Exit;
use crate::host::{self, Direction, Errno, Error, Finish, Waiter};
use crate::p2::WasiView;
use crate::p2::link::{Call, Failure, Handled, Interface, Only, Result};

/// The bytes that `check-write` permits.
const PERMIT: u64 = 1 << 20;

pub(in crate::p2) enum OutputStream {
    Descriptor(Writing),
    #[cfg_attr(not(feature = "http"), expect(dead_code))]
    Sink(Box<dyn Sink>),
}

#[derive(Clone, Copy)]
pub(in crate::p2) struct Writing {
    fd: u32,
    position: Position,
    state: State,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Open,
    /// The guest has not yet been told.
    Failed(Errno),
    Closed,
}

impl Handled for OutputStream {
    fn descriptor(&self) -> Option<u32> {
        match self {
            Self::Descriptor(writing) => Some(writing.fd),
            Self::Sink(_) => None,
        }
    }
}

impl OutputStream {
    pub fn new(fd: u32, position: Position) -> Self {
        Self::Descriptor(Writing {
            fd,
            position,
            state: State::Open,
        })
    }
}

fn find_sink(value: &mut dyn Any) -> Option<&mut dyn Event> {
    match value.downcast_mut()? {
        OutputStream::Sink(sink) => Some(&mut **sink),
        OutputStream::Descriptor(_) => None,
    }
}

type Handle = Resource<OutputStream>;

pub(super) fn define<T: WasiView>(streams: &mut Interface<T>) -> breakeven::Result<()> {
    streams.resource::<OutputStream>("output-stream")?;
    streams
        .fallible::<StreamError, _, _>(".check-write", |call, (this,): &Only<OutputStream>| {
            call.permit(this)
        })?;
    for (waits, [write, write_zeroes, flush, splice]) in [
        (false, [".write", ".write-zeroes", ".flush", ".splice"]),
        (
            true,
            [
                ".blocking-write-and-flush",
                ".blocking-write-zeroes-and-flush",
                ".blocking-flush",
                ".blocking-splice",
            ],
        ),
    ] {
        streams.fallible::<StreamError, _, _>(
            write,
            move |call, (this, bytes): &(Handle, Vec<u8>)| call.write(this, bytes, waits),
        )?;
        streams.fallible::<StreamError, _, _>(
            write_zeroes,
            move |call, (this, len): &(Handle, u64)| {
                check_permit(*len)?;
                call.write(this, &vec![0; *len as usize], waits)
            },
        )?;
        streams
            .fallible::<StreamError, _, _>(flush, move |call, (this,): &Only<OutputStream>| {
                call.flush(this, waits).map(drop)
            })?;
        streams.fallible::<StreamError, _, _>(
            splice,
            move |call, (this, from, len): &(Handle, Resource<InputStream>, u64)| {
                call.splice(this, from, *len, waits)
            },
        )?;
    }
    streams.func(".subscribe", |call, (this,): &Only<OutputStream>| {
        call.push_child(Pollable::Output(this.rep()), this)
    })
}

fn check_permit(len: u64) -> Result {
    match len {
        ..=PERMIT => Ok(()),
        _ => Err(Failure::trap(format_args!(
            "the guest wrote {len} bytes, more than `check-write` permits"
        ))),
    }
}

impl Call<'_> {
    fn writing(&mut self, this: &Handle) -> Result<&mut Writing> {
        match self.get(this)? {
            OutputStream::Descriptor(writing) => Ok(writing),
            OutputStream::Sink(_) => Err(Errno::BadF.into()),
        }
    }

    fn sink(&mut self, this: &Handle) -> Result<Option<&mut dyn Sink>> {
        Ok(match self.get(this)? {
            OutputStream::Sink(sink) => Some(&mut **sink),
            OutputStream::Descriptor(_) => None,
        })
    }

    fn permit(&mut self, this: &Handle) -> Result<u64> {
        if let Some(sink) = self.sink(this)? {
            return Ok(sink.room()? as u64);
        }
        Ok(if self.flush(this, false)? { PERMIT } else { 0 })
    }

    pub(super) fn watch_output(&mut self, this: &Handle) -> Result<Watch> {
        if self.sink(this)?.is_some() {
            return self.watch_event(this.rep(), find_sink);
        }
        Ok(match self.send_unsent(this, false)? {
            true => Watch::Ready,
            false => Watch::Descriptor(self.writing(this)?.fd, Direction::Write),
        })
    }

    /// Offers the system what is unsent, and says whether that is over, for good or ill.
    fn send_unsent(&mut self, this: &Handle, waits: bool) -> Result<bool> {
        let fd = self.writing(this)?.fd;
        loop {
            let unsent = &mut self.ctx.shares.of(fd).unsent;
            if unsent.is_empty() {
                return Ok(true);
            }
            let hasty = &mut Waiter::new(false);
            let waiter = if waits { &mut *self.waiter } else { hasty };
            let resource = &mut self.ctx.descriptors.get_mut(fd)?.resource;
            let written = match resource.write(&[IoSlice::new(unsent)], waiter) {
                // An embedder's writer may say so that it takes no more.
                Ok(0) => Err(Errno::Io.into()),
                written => written,
            };
            match written {
                Ok(size) => drop(unsent.drain(..size)),
                Err(Error::Pending) if waits => return Err(Error::Pending.into()),
                Err(Error::Pending) => return Ok(false),
                Err(Error::Errno(errno)) => {
                    unsent.clear();
                    self.writing(this)?.state = State::Failed(errno);
                }
            }
        }
    }

    /// Whether all that was written has gone. It fails if the stream has.
    fn flush(&mut self, this: &Handle, waits: bool) -> Result<bool> {
        if self.sink(this)?.is_some() {
            self.has_happened(this.rep(), find_sink, waits)?;
            return Ok(self.permit(this)? > 0);
        }
        let is_flushed = self.send_unsent(this, waits)?;
        let Writing { fd, state, .. } = *self.writing(this)?;
        let errno = match state {
            _ if self.ctx.shares.of(fd).has_sent_last => CLOSED,
            State::Open => return Ok(is_flushed),
            State::Failed(errno) => errno,
            State::Closed => CLOSED,
        };
        self.writing(this)?.state = State::Closed;
        // A guest is told once that nothing reads its standard output.
        if errno == CLOSED && fd < 3 {
            let was_told =
                std::mem::replace(&mut self.ctx.descriptors.get_mut(fd)?.is_broken, true);
            if was_told && self.ctx.exit_on_broken_pipe {
                return Err(Failure::Trap(I32Exit::BROKEN_PIPE.into()));
            }
        }
        Err(errno.into())
    }

    fn write(&mut self, this: &Handle, bytes: &[u8], waits: bool) -> Result {
        // Waiting for room comes first, so that no attempt is repeated after it has written.
        if self.sink(this)?.is_some() && !self.flush(this, waits)? && !bytes.is_empty() {
            return Err(Failure::trap(
                "the guest wrote when `check-write` permits nothing",
            ));
        }
        if let Some(sink) = self.sink(this)? {
            if !waits {
                check_permit(bytes.len() as u64)?;
            }
            return Ok(sink.put(bytes)?);
        }
        let Writing {
            fd,
            position,
            state,
        } = *self.writing(this)?;
        let resource = &mut self.ctx.descriptors.get_mut(fd)?.resource;
        match resource {
            _ if state != State::Open || self.ctx.shares.of(fd).has_sent_last => {}
            // An earlier attempt has kept the bytes.
            host::Resource::Connection(_) if self.waiter.is_resumed() => {}
            host::Resource::Connection(_) => {
                let unsent = &mut self.ctx.shares.of(fd).unsent;
                if !waits {
                    check_permit((unsent.len() + bytes.len()) as u64)?;
                }
                unsent.extend(bytes);
            }
            _ => match write_all(resource, position, bytes, self.waiter) {
                Ok(()) => {
                    if let Position::At(offset) = &mut self.writing(this)?.position {
                        *offset += bytes.len() as u64;
                    }
                }
                Err(Error::Errno(errno)) => self.writing(this)?.state = State::Failed(errno),
                Err(pending) => return Err(pending.into()),
            },
        }
        self.flush(this, waits).map(drop)
    }

    fn splice(
        &mut self,
        this: &Handle,
        from: &Resource<InputStream>,
        len: u64,
        waits: bool,
    ) -> Result<u64> {
        if self.sink(this)?.is_some() {
            self.flush(this, waits)?;
            let room = self.permit(this)?;
            let bytes = self.read(from, len.min(room), waits)?;
            return self.write(this, &bytes, false).map(|()| bytes.len() as u64);
        }
        let fd = self.writing(this)?.fd;
        // What an earlier attempt has read is unsent, and has its length noted.
        let size = match self.waiter.take_state::<usize>() {
            Some(size) => size,
            None if !self.flush(this, waits)? => return Ok(0),
            None => {
                let bytes = self.read(from, len.min(PERMIT), waits)?;
                let size = bytes.len();
                if let Position::Next = self.writing(this)?.position {
                    self.ctx.shares.of(fd).unsent = bytes;
                } else {
                    self.write(this, &bytes, waits)?;
                }
                size
            }
        };
        let resource = &self.ctx.descriptors.get(fd)?.resource;
        let waits = waits || !matches!(resource, host::Resource::Connection(_));
        let flushed = self.flush(this, waits);
        if let Err(Failure::Host(Error::Pending)) = flushed {
            self.waiter.keep_state(size);
        }
        flushed.map(|_| size as u64)
    }
}

fn write_all(
    resource: &mut host::Resource,
    position: Position,
    bytes: &[u8],
    waiter: &mut Waiter,
) -> host::Result {
    let appends = matches!(position, Position::End);
    if appends {
        resource.set_append(true)?;
    }
    // A transfer that fails midway only comes up short, so the cause is noted here.
    let mut cause = Errno::Io;
    let written = waiter.transfer(bytes.len(), Finish::WhenComplete, |waiter, part| {
        let (start, from) = (part.start as u64, &[IoSlice::new(&bytes[part])]);
        let outcome = match (&mut *resource, position) {
            (host::Resource::File(file), Position::At(offset)) => {
                file.write_at(from, offset.saturating_add(start))
            }
            (resource, _) => resource.write(from, waiter),
        };
        if let Err(Error::Errno(errno)) = outcome {
            cause = errno;
        }
        outcome
    });
    if appends {
        resource.set_append(false)?;
    }
    if written? < bytes.len() {
        return Err(cause.into());
    }
    Ok(())
}
