//! `wasi:cli`: the standard streams.

use super::io::{InputStream, OutputStream};
use crate::WasiView;
use crate::common::link::Definer;
use crate::common::{Position, cli};

pub(super) fn define<T: WasiView>(definer: &mut Definer<T>) -> breakeven::Result<()> {
    cli::define(definer)?;
    for (fd, name) in cli::OUTPUTS {
        definer
            .interface(&format!("cli/{name}"))?
            .func(&format!("get-{name}"), move |call, &()| {
                call.push(OutputStream::new(fd, Position::Next))
            })?;
    }
    definer
        .interface("cli/stdin")?
        .func("get-stdin", |call, &()| {
            call.push(InputStream::new(0, Position::Next))
        })
}
