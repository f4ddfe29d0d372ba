//! `wasi:http` 0.2, on hyper: `types`, `outgoing-handler`, and calls to a guest's `incoming-handler`.
//!
//! Define it beside the rest of WASI 0.2, and answer requests with a [`ProxyPre`]. A guest's own requests go
//! only where its context lets them: see [`allow_host`](crate::WasiCtxBuilder::allow_host) and
//! [`allow_http`](crate::WasiCtxBuilder::allow_http).

pub(super) mod incoming_body;
pub(super) mod outgoing_body;
pub(super) mod outgoing_handler;
mod proxy;
pub(super) mod request;
pub(super) mod response;

use breakeven::Result;
use breakeven_component::Linker;

pub use crate::common::http::pipe::Body;
pub use crate::common::http::types::{
    DnsErrorPayload, ErrorCode, FieldSizePayload, TlsAlertReceivedPayload,
};
pub use proxy::{ProxyPre, Responder};

use super::io::IoError;
use crate::WasiView;
use crate::common::http::fields;
use crate::common::http::types::HeaderError;
use crate::common::link::{Definer, Only, Version};
use crate::host::Errno;

/// Defines `wasi:http`, for a linker that also has [`add_to_linker_sync`](super::add_to_linker_sync).
/// The first request that any guest sends starts a thread, which carries them all.
///
/// # Errors
///
/// If a function is defined already, and the linker does not allow shadowing.
pub fn add_only_http_to_linker_sync<T: WasiView>(linker: &mut Linker<T>) -> Result<()> {
    define(
        &mut Definer::blocking(linker),
        outgoing_handler::own_runtime,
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
        &mut Definer::suspending(linker, Version::P2),
        outgoing_handler::current_runtime,
    )
}

fn define<T: WasiView>(
    definer: &mut Definer<T>,
    runtime: outgoing_handler::FindRuntime,
) -> Result<()> {
    let types = &mut definer.interface("http/types")?;
    types.func("http-error-code", |call, (error,): &Only<IoError>| {
        Ok(ErrorCode::from_errno(call.get(error)?.0))
    })?;
    fields::define::<HeaderError, T>(types)?;
    incoming_body::define(types)?;
    outgoing_body::define(types)?;
    request::define(types)?;
    response::define(types)?;
    outgoing_handler::define_types(types)?;
    outgoing_handler::define(&mut definer.interface("http/outgoing-handler")?, runtime)
}

/// A stream fails with an `Errno`, so a body's errors borrow some that other streams have no use for.
const STREAM_ERRORS: [(Errno, ErrorCode); 4] = [
    (Errno::TooBig, ErrorCode::HttpRequestBodySize(None)),
    (Errno::Range, ErrorCode::HttpResponseBodySize(None)),
    (Errno::Canceled, ErrorCode::ConnectionReadTimeout),
    (Errno::BadMsg, ErrorCode::HttpProtocolError),
];

impl ErrorCode {
    fn from_errno(errno: Errno) -> Option<Self> {
        STREAM_ERRORS
            .into_iter()
            .find_map(|(its, code)| (its == errno).then_some(code))
    }

    fn errno(&self) -> Errno {
        let is_same = |code: &Self| std::mem::discriminant(code) == std::mem::discriminant(self);
        let found = STREAM_ERRORS.into_iter().find(|(_, code)| is_same(code));
        found.map_or(Errno::BadMsg, |(errno, _)| errno)
    }
}
