//! `wasi:io`: errors, streams and polling.

mod descriptor;
mod input;
mod output;
mod poll;
mod woken;

use breakeven_component::{ComponentType, Lift, Lower, Resource};

use crate::common::link::{Call, Definer, ErrorCode, Failure, Handled, Only, Result};
use crate::host::{Errno, Waiter};
use crate::{WasiCtx, WasiView};
pub use input::InputStream;
pub use output::OutputStream;
pub use poll::Pollable;
pub(super) use poll::{Subscription, Watch};
#[cfg(feature = "http")]
pub(super) use woken::{Event, Sink, Source, find_event};

/// What a call works on, beside the value of one handle.
pub(super) struct Io<'a> {
    ctx: &'a mut WasiCtx,
    waiter: &'a mut Waiter,
}

impl Call<'_> {
    fn io(&mut self) -> Io<'_> {
        Io {
            ctx: self.ctx,
            waiter: self.waiter,
        }
    }

    pub(super) fn with<R: 'static>(&mut self, handle: &Resource<R>) -> Result<(&mut R, Io<'_>)> {
        let value = self.table.get_mut(handle).map_err(Failure::table)?;
        Ok((
            value,
            Io {
                ctx: self.ctx,
                waiter: self.waiter,
            },
        ))
    }
}

/// Why a stream failed.
pub struct IoError(pub(super) Errno);

impl Handled for IoError {}

/// What a stream fails with once it is over.
pub(super) const CLOSED: Errno = Errno::Pipe;

/// Why a read or a write gave nothing.
#[derive(ComponentType, Lift, Lower)]
#[component(variant)]
pub enum StreamError {
    /// It failed, and the stream is now closed.
    #[component(name = "last-operation-failed")]
    LastOperationFailed(Resource<IoError>),
    /// The stream is over.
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
