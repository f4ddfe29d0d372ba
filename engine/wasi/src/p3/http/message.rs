//! `request`, `response`, and sending one for the other.

use breakeven::{AsContextMut, StoreContextMut};
use breakeven_component::{Accessor, FutureReader, Resource, StreamReader};
use hyper::StatusCode;

use super::content::Content;
use super::incoming::Trailers;
use super::{Body, ErrorCode};
use crate::WasiView;
use crate::common::http::client::{self, RequestOptions};
use crate::common::http::fields::Fields;
use crate::common::http::reader::Reader;
use crate::common::http::target::{self, Target};
use crate::common::http::types::LONGEST_PART;
use crate::common::link::{Call, Failure, Handled, Interface, Only, Result};
use crate::p3::link::at_once;
use crate::p3::streams::Outcome;

pub(super) type Answer<R> = std::result::Result<R, ErrorCode>;

/// A request or a response, whoever made it.
pub struct Message<Line> {
    line: Line,
    headers: Fields,
    content: Content,
}

#[derive(Default)]
pub struct RequestLine {
    target: Target,
    options: Option<RequestOptions>,
}

/// A request behind a guest's handle.
pub type Request = Message<RequestLine>;
/// A response behind a guest's handle.
pub type Response = Message<StatusCode>;

impl<Line: Send + 'static> Handled for Message<Line> {}

impl Call<'_> {
    fn receive<Line: Send + 'static>(
        &mut self,
        line: Line,
        headers: hyper::HeaderMap,
        body: Reader,
    ) -> Result<Resource<Message<Line>>> {
        let headers = self.visible_fields(headers)?;
        self.push(Message {
            line,
            headers,
            content: Content::Received(body),
        })
    }

    pub(super) fn receive_request(
        &mut self,
        request: hyper::Request<Reader>,
    ) -> Result<Resource<Request>> {
        let (head, body) = request.into_parts();
        let line = RequestLine {
            target: Target::of(&head),
            options: None,
        };
        self.receive(line, head.headers, body)
    }
}

/// Turns a guest's response into hyper's.
pub(super) fn respond<T: WasiView>(
    store: &mut StoreContextMut<'_, T>,
    response: &Resource<Response>,
) -> Result<Answer<hyper::Response<Body>>> {
    let Message {
        line,
        headers,
        content,
    } = at_once(store.data_mut(), |call| call.take(response))?;
    let message = content.send(store, headers, ErrorCode::HttpResponseBodySize)?;
    Ok(message.into_response(line))
}

type Parts = (
    Resource<Fields>,
    Option<StreamReader<u8>>,
    FutureReader<Trailers>,
);

/// A new message, and the future of its transmission.
type Created<Line> = (Resource<Message<Line>>, Outcome<ErrorCode>);

fn create<T: WasiView, Line: Send + 'static>(
    store: &mut StoreContextMut<'_, T>,
    line: Line,
    line_bytes: usize,
    (headers, contents, trailers): Parts,
) -> Result<Created<Line>> {
    let (content, transmission) = Content::written(store, contents, trailers)?;
    at_once(store.data_mut(), |call| {
        let mut headers = call.take(&headers)?;
        headers.charge.add(line_bytes)?;
        Ok((
            call.push(Message {
                line,
                headers,
                content,
            })?,
            transmission,
        ))
    })
}

/// Defines the resource, and the functions that both kinds of message have.
fn define_message<T: WasiView, Line: Send + 'static>(
    types: &mut Interface<T>,
    name: &'static str,
) -> breakeven::Result<()> {
    types.resource::<Message<Line>>(name)?;
    types.func(".get-headers", |call, (this,): &Only<Message<Line>>| {
        let map = call.get(this)?.headers.map.clone();
        call.show_fields(map)
    })?;
    types.with_store(
        &format!("[static]{name}.consume-body"),
        |store, (this, handled)| {
            let message: Message<Line> = at_once(store.data_mut(), |call| call.take(&this))?;
            message
                .content
                .consume(store, handled)
                .map_err(Failure::Trap)
        },
    )
}

pub(super) fn define<T: WasiView>(types: &mut Interface<T>) -> breakeven::Result<()> {
    define_message::<T, RequestLine>(types, "request")?;
    types.with_store(
        "[static]request.new",
        |store, (headers, contents, trailers, options): (_, _, _, Option<_>)| {
            let options = at_once(store.data_mut(), |call| {
                options.map(|options| call.take(&options)).transpose()
            })?;
            let line = RequestLine {
                options,
                ..RequestLine::default()
            };
            create(store, line, 3 * LONGEST_PART, (headers, contents, trailers))
        },
    )?;
    target::define::<T, Request>(types, |request| &mut request.line.target, true)?;
    types.func(".get-options", |call, (this,): &Only<Request>| {
        let Some(mut options) = call.get(this)?.line.options else {
            return Ok(None);
        };
        options.is_frozen = true;
        call.push(options).map(Some)
    })?;

    define_message::<T, StatusCode>(types, "response")?;
    types.with_store("[static]response.new", |store, parts| {
        create(store, StatusCode::OK, 0, parts)
    })?;
    target::define_status::<T, Response>(types, |response| &mut response.line)
}

pub(super) fn define_send<T: WasiView>(client: &mut Interface<T>) -> breakeven::Result<()> {
    let (key, path) = client.names("send");
    client
        .instance
        .func_wrap_concurrent(&key, move |accessor, (request,)| {
            let path = path.clone();
            Box::pin(async move {
                accessor.with(|mut store| path.trace(store.data_mut().ctx().ctx))?;
                Ok((send(accessor, request)
                    .await
                    .map_err(|failure| path.trap(failure))?,))
            })
        })
}

async fn send<T: WasiView>(
    accessor: &Accessor<T>,
    request: Resource<Request>,
) -> Result<Answer<Resource<Response>>> {
    let (exchange, receipt) = accessor.with(|mut store| -> Result<_> {
        let Message {
            line,
            headers,
            content,
        } = at_once(store.data_mut(), |call| call.take(&request))?;
        let receipt = content.receipt();
        let message = content.send(
            &mut store.as_context_mut(),
            headers,
            ErrorCode::HttpRequestBodySize,
        )?;
        let exchange = client::request(
            store.data_mut().ctx().ctx,
            line.target,
            message,
            line.options,
        );
        Ok((exchange, receipt))
    })?;
    match async { exchange?.await }
        .await
        .map(hyper::Response::into_parts)
    {
        Ok((head, body)) => accessor.with(|mut store| {
            at_once(store.data_mut(), |call| {
                call.receive(head.status, head.headers, body).map(Ok)
            })
        }),
        Err(code) => {
            receipt.inspect(|receipt| receipt.refuse(code.clone()));
            Ok(Err(code))
        }
    }
}
