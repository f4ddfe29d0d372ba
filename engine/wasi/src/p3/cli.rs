//! `wasi:cli`: the standard streams.

use super::streams::{self, Endpoint};
use crate::WasiView;
use crate::common::link::Definer;
use crate::common::{Position, cli};
use crate::host::Errno;

wit_enum! {
    /// Why a standard stream failed.
    ErrorCode { Io = "io", IllegalByteSequence = "illegal-byte-sequence", Pipe = "pipe", }
}

impl From<Errno> for ErrorCode {
    fn from(errno: Errno) -> Self {
        match errno {
            Errno::Pipe => Self::Pipe,
            Errno::IlSeq => Self::IllegalByteSequence,
            _ => Self::Io,
        }
    }
}

pub(super) fn define<T: WasiView>(definer: &mut Definer<T>) -> breakeven::Result<()> {
    cli::define(definer)?;
    for (fd, name) in cli::OUTPUTS {
        definer.interface(&format!("cli/{name}"))?.with_store(
            "write-via-stream",
            move |store, (data,)| {
                streams::write::<T, ErrorCode>(store, data, |_| {
                    Ok((Endpoint::Given(fd), Position::Next))
                })
            },
        )?;
    }
    definer
        .interface("cli/stdin")?
        .with_store("read-via-stream", |store, ()| {
            streams::read::<T, ErrorCode>(store, |_| Ok((Endpoint::Given(0), Position::Next)))
        })
}
