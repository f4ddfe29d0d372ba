//! `incoming-request` and `outgoing-request`.

use breakeven_component::{Lift, Lower, Resource};
use hyper::http::request::Parts;
use hyper::http::uri::{self, Authority, PathAndQuery};

use super::ErrorCode;
use super::fields::Fields;
use super::incoming_body::{Reader, define_consume};
use super::outgoing_body::{Body, Message, define_message};
use super::types::{LONGEST_PART, Method, Scheme, parse};
use crate::p2::WasiView;
use crate::p2::link::{Handled, Interface, Only};

pub(super) struct IncomingRequest {
    pub head: Parts,
    pub body: Option<Reader>,
}

impl Handled for IncomingRequest {}

pub(super) struct OutgoingRequest {
    pub method: hyper::Method,
    pub scheme: Option<uri::Scheme>,
    pub authority: Option<Authority>,
    pub path: Option<PathAndQuery>,
    pub message: Message,
}

impl Handled for OutgoingRequest {}

pub(super) fn define<T: WasiView>(types: &mut Interface<T>) -> breakeven::Result<()> {
    type This = Only<IncomingRequest>;
    types.resource::<IncomingRequest>("incoming-request")?;
    types.func(".method", |call, (this,): &This| {
        Ok(Method::new(&call.get(this)?.head.method))
    })?;
    types.func(".path-with-query", |call, (this,): &This| {
        Ok(call
            .get(this)?
            .head
            .uri
            .path_and_query()
            .map(ToString::to_string))
    })?;
    types.func(".scheme", |call, (this,): &This| {
        Ok(Some(
            call.get(this)?
                .head
                .uri
                .scheme()
                .map_or(Scheme::Http, Scheme::new),
        ))
    })?;
    types.func(".authority", |call, (this,): &This| {
        let head = &call.get(this)?.head;
        let host = || head.headers.get(hyper::header::HOST)?.to_str().ok();
        Ok(head
            .uri
            .authority()
            .map(Authority::as_str)
            .or_else(host)
            .map(str::to_owned))
    })?;
    types.func(".headers", |call, (this,): &This| {
        let map = call.get(this)?.head.headers.clone();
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
                method: hyper::Method::GET,
                scheme: None,
                authority: None,
                path: None,
                message: Message {
                    headers,
                    body: Body::default(),
                },
            })
        },
    )?;
    define_message::<T, OutgoingRequest>(
        types,
        |request| &mut request.message,
        ErrorCode::HttpRequestBodySize,
    )?;
    define_part(
        types,
        [".method", ".set-method"],
        |request| Method::new(&request.method),
        |request, method| method.parse().map(|method| request.method = method),
    )?;
    define_part(
        types,
        [".scheme", ".set-scheme"],
        |request| request.scheme.as_ref().map(Scheme::new),
        |request, scheme| set(&mut request.scheme, scheme.as_ref().map(Scheme::parse)),
    )?;
    define_part(
        types,
        [".authority", ".set-authority"],
        |request| request.authority.as_ref().map(ToString::to_string),
        |request, text| set(&mut request.authority, text.as_deref().map(parse)),
    )?;
    define_part(
        types,
        [".path-with-query", ".set-path-with-query"],
        |request| request.path.as_ref().map(ToString::to_string),
        |request, text| set(&mut request.path, text.as_deref().map(parse)),
    )
}

/// Clears a part or sets it, unless what was given could not be parsed.
fn set<V>(part: &mut Option<V>, given: Option<Option<V>>) -> Option<()> {
    *part = given.map_or(Some(None), |parsed| parsed.map(Some))?;
    Some(())
}

fn define_part<T: WasiView, V: Lift + Lower + Send + Sync + 'static>(
    types: &mut Interface<T>,
    [getter, setter]: [&'static str; 2],
    get: fn(&OutgoingRequest) -> V,
    set: fn(&mut OutgoingRequest, &V) -> Option<()>,
) -> breakeven::Result<()> {
    types.func(getter, move |call, (this,): &Only<OutgoingRequest>| {
        Ok(get(call.get(this)?))
    })?;
    types.func(
        setter,
        move |call, (this, value): &(Resource<OutgoingRequest>, V)| {
            Ok(set(call.get(this)?, value).ok_or(()))
        },
    )
}
