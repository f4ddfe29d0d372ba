//! `incoming-response`, `outgoing-response` and `response-outparam`.

use breakeven_component::Resource;
use hyper::{HeaderMap, Response, StatusCode};

use super::fields::Fields;
use super::incoming_body::{Reader, define_consume};
use super::outgoing_body::{Body, Message, define_message};
use super::{ErrorCode, Responder};
use crate::p2::WasiView;
use crate::p2::link::{Handled, Interface, Only};

pub(super) struct IncomingResponse {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Option<Reader>,
}

impl Handled for IncomingResponse {}

struct OutgoingResponse {
    status: StatusCode,
    message: Message,
}

impl Handled for OutgoingResponse {}

pub(super) struct ResponseOutparam(pub Responder);

impl Handled for ResponseOutparam {}

impl OutgoingResponse {
    fn build(self) -> Result<Response<Body>, ErrorCode> {
        let (headers, body) = self
            .message
            .into_parts()
            .ok_or(ErrorCode::HttpResponseBodySize(None))?;
        let mut response = Response::new(body);
        (*response.status_mut(), *response.headers_mut()) = (self.status, headers);
        Ok(response)
    }
}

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
            let message = Message {
                headers: call.take(headers)?,
                body: Body::default(),
            };
            call.push(OutgoingResponse {
                status: StatusCode::OK,
                message,
            })
        },
    )?;
    types.func(".status-code", |call, (this,): &Only<OutgoingResponse>| {
        Ok(call.get(this)?.status.as_u16())
    })?;
    types.func(
        ".set-status-code",
        |call, (this, code): &(Resource<OutgoingResponse>, u16)| {
            let response = call.get(this)?;
            Ok(StatusCode::from_u16(*code)
                .map(|status| response.status = status)
                .map_err(drop))
        },
    )?;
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
                Ok(response) => call.take(response)?.build(),
                Err(code) => Err(code.clone()),
            };
            // If the client has gone, the guest finds the body closed.
            let _ = call.take(this)?.0.send(response);
            Ok(())
        },
    )
}
