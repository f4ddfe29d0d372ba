//! `wasi:http` 0.2, on hyper: `types`, `outgoing-handler`, and calls to a guest's `incoming-handler`.
//!
//! Define it beside the rest of WASI 0.2, and answer requests with a [`ProxyPre`]. A guest's own requests go
//! only where its context lets them: see [`allow_host`](crate::WasiCtxBuilder::allow_host) and
//! [`allow_http`](crate::WasiCtxBuilder::allow_http).

mod allowance;
mod client;
mod fields;
mod incoming_body;
mod outgoing_body;
mod proxy;
mod request;
mod response;
mod types;

use breakeven::Result;
use breakeven_component::Linker;

pub(crate) use allowance::Allowance;
pub use outgoing_body::Body;
pub use proxy::{ProxyPre, Responder};
pub use types::{DnsErrorPayload, ErrorCode, FieldSizePayload, TlsAlertReceivedPayload};

use super::WasiView;
use super::io::IoError;
use super::link::{Definer, Only};
use crate::waiting;

/// Defines `wasi:http`, for a linker that also has [`add_to_linker_sync`](super::add_to_linker_sync).
/// The first request that any guest sends starts a thread, which carries them all.
///
/// # Errors
///
/// If a function is defined already, and the linker does not allow shadowing.
pub fn add_only_http_to_linker_sync<T: WasiView>(linker: &mut Linker<T>) -> Result<()> {
    let may_block = !linker.engine().get_epoch_interruption();
    define(
        &mut Definer::new(linker, may_block, waiting::blocking),
        client::own_runtime,
    )
}

/// The same, to go with [`add_to_linker_async`](super::add_to_linker_async). Requests are carried by the
/// caller's runtime.
///
/// # Errors
///
/// As for [`add_only_http_to_linker_sync`].
pub fn add_only_http_to_linker_async<T: WasiView>(linker: &mut Linker<T>) -> Result<()> {
    define(
        &mut Definer::new(linker, false, waiting::tokio::suspending),
        client::current_runtime,
    )
}

fn define<T: WasiView>(definer: &mut Definer<T>, runtime: client::FindRuntime) -> Result<()> {
    let types = &mut definer.interface("http/types")?;
    types.func("http-error-code", |call, (error,): &Only<IoError>| {
        Ok(ErrorCode::from_errno(call.get(error)?.0))
    })?;
    fields::define(types)?;
    incoming_body::define(types)?;
    outgoing_body::define(types)?;
    request::define(types)?;
    response::define(types)?;
    client::define_types(types)?;
    client::define_handler(&mut definer.interface("http/outgoing-handler")?, runtime)
}
