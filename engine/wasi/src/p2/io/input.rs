//! `input-stream`.

use breakeven_component::Resource;

use super::descriptor::Reading;
use super::{Io, Pollable, StreamError, Subscription, Watch};
use crate::WasiView;
use crate::common::Position;
use crate::common::link::{Call, Handled, Interface, Only, Result};

/// The most that one read gives, but from a file: a pipe's or a socket's worth.
pub(super) const MOST_FROM_A_PIPE: u64 = 64 << 10;

/// What an input stream reads.
pub(in crate::p2) trait Input: Send {
    fn descriptor(&self) -> Option<u32> {
        None
    }

    fn watch(&mut self, io: &mut Io) -> Watch;

    /// Up to `len` bytes. If there are none yet, it `waits` or gives none.
    fn read(&mut self, io: &mut Io, len: u64, waits: bool) -> Result<Vec<u8>>;
}

/// A stream that a guest reads.
pub struct InputStream(pub(in crate::p2) Box<dyn Input>);

impl Handled for InputStream {
    fn descriptor(&self) -> Option<u32> {
        self.0.descriptor()
    }
}

impl InputStream {
    pub(in crate::p2) fn new(fd: u32, position: Position) -> Self {
        Self(Box::new(Reading::new(fd, position)))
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
        call.push_child(Pollable(Subscription::Input(this.rep())), this)
    })
}

impl Call<'_> {
    pub(super) fn read(
        &mut self,
        this: &Resource<InputStream>,
        len: u64,
        waits: bool,
    ) -> Result<Vec<u8>> {
        let (stream, mut io) = self.with(this)?;
        stream.0.read(&mut io, len, waits)
    }
}
