//! `wasi:io`: errors, streams and polling.

mod input;
mod output;
mod poll;
mod woken;

use breakeven_component::{ComponentType, Lower, Resource};

use super::WasiView;
use super::link::{Call, Definer, ErrorCode, Handled, Only, Result};
use crate::host::Errno;
pub(super) use input::InputStream;
pub(super) use output::OutputStream;
pub(super) use poll::{Pollable, Watch};
pub(crate) use woken::Bell;
#[cfg(feature = "http")]
pub(super) use woken::{Event, Sink, Source, find_event, lock};

/// Where in a descriptor a stream's next bytes are.
#[derive(Clone, Copy)]
pub(super) enum Position {
    /// Wherever the system is, as in a pipe.
    Next,
    At(u64),
    End,
}

/// Why a stream failed.
pub(super) struct IoError(pub Errno);

impl Handled for IoError {}

/// What a stream fails with once it is over.
pub(super) const CLOSED: Errno = Errno::Pipe;

#[derive(ComponentType, Lower)]
#[component(variant)]
enum StreamError {
    #[component(name = "last-operation-failed")]
    LastOperationFailed(Resource<IoError>),
    #[component(name = "closed")]
    Closed,
}

impl ErrorCode for StreamError {
    fn new(errno: Errno, call: &mut Call) -> Result<Self> {
        match errno {
            CLOSED => Ok(Self::Closed),
            _ => call.push(IoError(errno)).map(Self::LastOperationFailed),
        }
    }
}

pub(super) fn define<T: WasiView>(definer: &mut Definer<T>) -> breakeven::Result<()> {
    let mut error = definer.interface("io/error")?;
    error.resource::<IoError>("error")?;
    error.func(".to-debug-string", |call, (this,): &Only<IoError>| {
        Ok(format!("{:?}", call.get(this)?.0).to_lowercase())
    })?;
    poll::define(&mut definer.interface("io/poll")?)?;
    let mut streams = definer.interface("io/streams")?;
    input::define(&mut streams)?;
    output::define(&mut streams)
}
