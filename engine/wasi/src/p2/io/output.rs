//! `output-stream`.

use breakeven_component::Resource;

use super::descriptor::Writing;
use super::{InputStream, Io, Pollable, StreamError, Subscription, Watch};
use crate::WasiView;
use crate::common::Position;
use crate::common::link::{Call, Failure, Handled, Interface, Only, Result};
use crate::host::Error;

/// The most bytes that `check-write` permits.
pub(super) const PERMIT: u64 = 1 << 20;

/// What an output stream writes to. Where it would have to wait, each method `waits` or does what it can.
pub(in crate::p2) trait Output: Send {
    fn descriptor(&self) -> Option<u32> {
        None
    }

    fn watch(&mut self, io: &mut Io) -> Result<Watch>;

    /// Sends on what was written, and gives how much may be written next. It fails if the stream has.
    fn flush(&mut self, io: &mut Io, waits: bool) -> Result<u64>;

    fn write(&mut self, io: &mut Io, bytes: &[u8], waits: bool) -> Result;

    /// Takes bytes that `flush` has permitted, and is never pending.
    fn hold(&mut self, io: &mut Io, bytes: Vec<u8>) -> Result {
        self.write(io, &bytes, false)
    }

    /// Does with what it holds as `write` would have.
    fn settle(&mut self, _io: &mut Io, _waits: bool) -> Result {
        Ok(())
    }
}

/// A stream that a guest writes.
pub struct OutputStream(pub(in crate::p2) Box<dyn Output>);

impl Handled for OutputStream {
    fn descriptor(&self) -> Option<u32> {
        self.0.descriptor()
    }
}

impl OutputStream {
    pub(in crate::p2) fn new(fd: u32, position: Position) -> Self {
        Self(Box::new(Writing::new(fd, position)))
    }
}

type Handle = Resource<OutputStream>;

pub(super) fn define<T: WasiView>(streams: &mut Interface<T>) -> breakeven::Result<()> {
    streams.resource::<OutputStream>("output-stream")?;
    streams
        .fallible::<StreamError, _, _>(".check-write", |call, (this,): &Only<OutputStream>| {
            call.flush(this, false)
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
        call.push_child(Pollable(Subscription::Output(this.rep())), this)
    })
}

pub(super) fn check_permit(len: u64) -> Result {
    match len {
        ..=PERMIT => Ok(()),
        _ => Err(Failure::trap(format_args!(
            "the guest wrote {len} bytes, more than `check-write` permits"
        ))),
    }
}

impl Call<'_> {
    fn flush(&mut self, this: &Handle, waits: bool) -> Result<u64> {
        let (stream, mut io) = self.with(this)?;
        stream.0.flush(&mut io, waits)
    }

    fn write(&mut self, this: &Handle, bytes: &[u8], waits: bool) -> Result {
        let (stream, mut io) = self.with(this)?;
        stream.0.write(&mut io, bytes, waits)
    }

    fn splice(
        &mut self,
        this: &Handle,
        from: &Resource<InputStream>,
        len: u64,
        waits: bool,
    ) -> Result<u64> {
        // What an earlier attempt has read is held, and has its length noted.
        let size = match self.waiter.take_state::<usize>() {
            Some(size) => size,
            None => {
                let permit @ 1.. = self.flush(this, waits)? else {
                    return Ok(0);
                };
                let bytes = self.read(from, len.min(permit), waits)?;
                let (size, (stream, mut io)) = (bytes.len(), self.with(this)?);
                stream.0.hold(&mut io, bytes)?;
                size
            }
        };
        let (stream, mut io) = self.with(this)?;
        let settled = stream.0.settle(&mut io, waits);
        if let Err(Failure::Host(Error::Pending)) = settled {
            self.waiter.keep_state(size);
        }
        settled.map(|()| size as u64)
    }
}
