//! `incoming-response`, `outgoing-response` and `response-outparam`.

use breakeven_component::Resource;
use hyper::{HeaderMap, StatusCode};

use super::incoming_body::define_consume;
use super::outgoing_body::define_message;
use super::{ErrorCode, Responder};
use crate::WasiView;
use crate::common::http::fields::Fields;
use crate::common::http::pipe::Message;
use crate::common::http::reader::Reader;
use crate::common::http::target::define_status;
use crate::common::link::{Handled, Interface, Only};

/// The answer to a guest's request.
pub struct IncomingResponse {
    pub(super) status: StatusCode,
    pub(super) headers: HeaderMap,
    pub(super) body: Option<Reader>,
}

impl Handled for IncomingResponse {}

/// A response that a guest has yet to give.
pub struct OutgoingResponse {
    status: StatusCode,
    message: Message,
}

impl Handled for OutgoingResponse {}

/// Where a guest gives its response.
pub struct ResponseOutparam(pub(super) Responder);

impl Handled for ResponseOutparam {}

pub(super) fn define<T: WasiView>(types: &mut Interface<T>) -> breakeven::Result<()> {
    types.resource::<IncomingResponse>("incoming-response")?;
    types.func(".status", |call, (this,): &Only<IncomingResponse>| {
        Ok(call.get(this)?.status.as_u16())
    })?;
    types.func(".headers", |call, (this,): &Only<IncomingResponse>| {
        let map = call.get(this)?.headers.clone();
        call.show_fields(map)
    })?;
    define_consume::<T, IncomingResponse>(types, |response| &mut response.body)?;

    types.resource::<OutgoingResponse>("outgoing-response")?;
    types.func(
        "[constructor]outgoing-response",
        |call, (headers,): &Only<Fields>| {
            let message = Message::new(call.take(headers)?);
            call.push(OutgoingResponse {
                status: StatusCode::OK,
                message,
            })
        },
    )?;
    define_status::<T, OutgoingResponse>(types, |response| &mut response.status)?;
    define_message::<T, OutgoingResponse>(
        types,
        |response| &mut response.message,
        ErrorCode::HttpResponseBodySize,
    )?;

    type Set = (
        Resource<ResponseOutparam>,
        Result<Resource<OutgoingResponse>, ErrorCode>,
    );
    types.resource::<ResponseOutparam>("response-outparam")?;
    types.action(
        "[static]response-outparam.set",
        |call, (this, response): &Set| {
            let response = match response {
                Ok(response) => {
                    let OutgoingResponse { status, message } = call.take(response)?;
                    message.into_response(status)
                }
                Err(code) => Err(code.clone()),
            };
            // If the client has gone, the guest finds the body closed.
            let _ = call.take(this)?.0.send(response);
            Ok(())
        },
    )
}
