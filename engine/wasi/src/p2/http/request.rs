//! `incoming-request` and `outgoing-request`.

use hyper::HeaderMap;

use super::ErrorCode;
use super::incoming_body::define_consume;
use super::outgoing_body::define_message;
use crate::WasiView;
use crate::common::http::fields::Fields;
use crate::common::http::pipe::Message;
use crate::common::http::reader::Reader;
use crate::common::http::target::{self, Target};
use crate::common::http::types::LONGEST_PART;
use crate::common::link::{Handled, Interface, Only};

/// A request that a guest is to answer.
pub struct IncomingRequest {
    pub(super) target: Target,
    pub(super) headers: HeaderMap,
    pub(super) body: Option<Reader>,
}

impl Handled for IncomingRequest {}

/// A request that a guest has yet to send.
pub struct OutgoingRequest {
    pub(super) target: Target,
    pub(super) message: Message,
}

impl Handled for OutgoingRequest {}

pub(super) fn define<T: WasiView>(types: &mut Interface<T>) -> breakeven::Result<()> {
    types.resource::<IncomingRequest>("incoming-request")?;
    target::define::<T, IncomingRequest>(types, |request| &mut request.target, false)?;
    types.func(".headers", |call, (this,): &Only<IncomingRequest>| {
        let map = call.get(this)?.headers.clone();
        call.show_fields(map)
    })?;
    define_consume::<T, IncomingRequest>(types, |request| &mut request.body)?;

    types.resource::<OutgoingRequest>("outgoing-request")?;
    types.func(
        "[constructor]outgoing-request",
        |call, (headers,): &Only<Fields>| {
            let mut headers = call.take(headers)?;
            headers.charge.add(3 * LONGEST_PART)?;
            call.push(OutgoingRequest {
                target: Target::default(),
                message: Message::new(headers),
            })
        },
    )?;
    target::define::<T, OutgoingRequest>(types, |request| &mut request.target, true)?;
    define_message::<T, OutgoingRequest>(
        types,
        |request| &mut request.message,
        ErrorCode::HttpRequestBodySize,
    )
}
