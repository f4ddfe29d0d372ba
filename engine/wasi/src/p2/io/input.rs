//! `input-stream`.

use std::any::Any;
use std::io::IoSliceMut;

use breakeven_component::Resource;

use super::woken::{Event, Source};
use super::{CLOSED, Pollable, Position, StreamError, Watch};
use crate::host::{self, Direction, Error, Waiter};
use crate::p2::WasiView;
use crate::p2::link::{Call, Handled, Interface, Only, Result};

/// The most that one read gives: a pipe's or a socket's worth, and more from a file.
const MOST_FROM_A_PIPE: u64 = 64 << 10;
const MOST_FROM_A_FILE: u64 = 1 << 20;

pub(in crate::p2) enum InputStream {
    Descriptor(Reading),
    #[cfg_attr(not(feature = "http"), expect(dead_code))]
    Source(Box<dyn Source>),
}

#[derive(Clone, Copy)]
pub(in crate::p2) struct Reading {
    fd: u32,
    position: Position,
    is_closed: bool,
}

impl Handled for InputStream {
    fn descriptor(&self) -> Option<u32> {
        match self {
            Self::Descriptor(reading) => Some(reading.fd),
            Self::Source(_) => None,
        }
    }
}

impl InputStream {
    pub fn new(fd: u32, position: Position) -> Self {
        Self::Descriptor(Reading {
            fd,
            position,
            is_closed: false,
        })
    }
}

fn find_source(value: &mut dyn Any) -> Option<&mut dyn Event> {
    match value.downcast_mut()? {
        InputStream::Source(source) => Some(&mut **source),
        InputStream::Descriptor(_) => None,
    }
}

pub(super) fn define<T: WasiView>(streams: &mut Interface<T>) -> breakeven::Result<()> {
    type Read = (Resource<InputStream>, u64);
    streams.resource::<InputStream>("input-stream")?;
    for (read, skip, waits) in [
        (".read", ".skip", false),
        (".blocking-read", ".blocking-skip", true),
    ] {
        streams.fallible::<StreamError, _, _>(read, move |call, (this, len): &Read| {
            call.read(this, *len, waits)
        })?;
        streams.fallible::<StreamError, _, _>(skip, move |call, (this, len): &Read| {
            Ok(call.read(this, *len, waits)?.len() as u64)
        })?;
    }
    streams.func(".subscribe", |call, (this,): &Only<InputStream>| {
        call.push_child(Pollable::Input(this.rep()), this)
    })
}

impl Call<'_> {
    pub(super) fn watch_input(&mut self, this: &Resource<InputStream>) -> Result<Watch> {
        Ok(match self.get(this)? {
            InputStream::Source(_) => self.watch_event(this.rep(), find_source)?,
            InputStream::Descriptor(reading) if reading.is_closed => Watch::Ready,
            InputStream::Descriptor(reading) => Watch::Descriptor(reading.fd, Direction::Read),
        })
    }

    /// Up to `len` bytes. If there are none yet, it `waits` or gives none.
    pub(super) fn read(
        &mut self,
        this: &Resource<InputStream>,
        len: u64,
        waits: bool,
    ) -> Result<Vec<u8>> {
        if let InputStream::Source(_) = self.get(this)? {
            self.has_happened(this.rep(), find_source, waits)?;
        }
        let mut reading = match self.get(this)? {
            InputStream::Source(source) => {
                return Ok(source.take(len.min(MOST_FROM_A_PIPE) as usize)?);
            }
            InputStream::Descriptor(reading) => *reading,
        };
        let outcome = self.read_descriptor(&mut reading, len, waits);
        *self.get(this)? = InputStream::Descriptor(reading);
        outcome
    }

    fn read_descriptor(&mut self, stream: &mut Reading, len: u64, waits: bool) -> Result<Vec<u8>> {
        let Reading {
            fd,
            position,
            is_closed,
        } = *stream;
        if is_closed {
            return Err(CLOSED.into());
        }
        if len == 0 {
            return Ok(Vec::new());
        }
        let most = match position {
            Position::At(_) => MOST_FROM_A_FILE,
            _ => MOST_FROM_A_PIPE,
        };
        let mut bytes = vec![0; len.min(most) as usize];
        let into = &mut [IoSliceMut::new(&mut bytes)];
        let outcome = match (&mut self.ctx.descriptors.get_mut(fd)?.resource, position) {
            (host::Resource::File(file), Position::At(offset)) => file.read_at(into, offset),
            (resource, _) if waits => resource.read(into, self.waiter),
            (resource, _) => resource.read(into, &mut Waiter::new(false)),
        };
        let errno = match outcome {
            Err(Error::Pending) if waits => return Err(Error::Pending.into()),
            Err(Error::Pending) => return Ok(Vec::new()),
            Err(Error::Errno(errno)) => errno,
            Ok(0) => CLOSED,
            Ok(size) => {
                if let Position::At(offset) = &mut stream.position {
                    *offset += size as u64;
                }
                bytes.truncate(size);
                return Ok(bytes);
            }
        };
        stream.is_closed = true;
        Err(errno.into())
    }
}
