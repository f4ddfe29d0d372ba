//! `outgoing-handler`. Each request is a task of a tokio runtime's.

use std::io;
use std::pin::Pin;
use std::sync::LazyLock;
use std::task::{Context, Poll, ready};

use breakeven_component::Resource;
use hyper::Response;
use tokio::runtime::{self, Handle, Runtime};
use tokio::task::JoinHandle;

use super::ErrorCode;
use super::incoming_body::define_subscribe;
use super::request::OutgoingRequest;
use super::response::IncomingResponse;
use crate::WasiView;
use crate::common::http::client::{self, RequestOptions};
use crate::common::http::reader::Reader;
use crate::common::link::{Failure, Handled, Interface, Only};
use crate::p2::io::Event;

pub(super) type FindRuntime = fn() -> Result<Handle, String>;

pub(super) fn current_runtime() -> Result<Handle, String> {
    Handle::try_current().map_err(|error| error.to_string())
}

pub(super) fn own_runtime() -> Result<Handle, String> {
    static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
        runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
    });
    RUNTIME
        .as_ref()
        .map(|runtime| runtime.handle().clone())
        .map_err(ToString::to_string)
}

/// A request that is under way. It has the task, then the outcome, and then neither.
pub struct FutureResponse {
    task: Option<JoinHandle<Result<Response<Reader>, ErrorCode>>>,
    outcome: Option<Result<Response<Reader>, ErrorCode>>,
}

impl Handled for FutureResponse {}

impl Event for FutureResponse {
    fn poll_ready(&mut self, cx: &mut Context) -> Poll<()> {
        if let Some(task) = &mut self.task {
            let ending = ready!(Pin::new(task).poll(cx));
            self.outcome = Some(ending.unwrap_or(Err(ErrorCode::InternalError(None))));
            self.task = None;
        }
        Poll::Ready(())
    }
}

impl Drop for FutureResponse {
    fn drop(&mut self) {
        if let Some(task) = &self.task {
            task.abort();
        }
    }
}

pub(super) fn define_types<T: WasiView>(types: &mut Interface<T>) -> breakeven::Result<()> {
    client::define_options(types, ())?;
    types.resource::<FutureResponse>("future-incoming-response")?;
    define_subscribe::<T, FutureResponse>(types)?;
    types.func(".get", |call, (this,): &Only<FutureResponse>| {
        let (future, mut io) = call.with(this)?;
        if !io.has_happened(future, false)? {
            return Ok(None);
        }
        Ok(Some(match future.outcome.take() {
            None => Err(()),
            Some(Err(code)) => Ok(Err(code)),
            Some(Ok(response)) => {
                let (head, body) = response.into_parts();
                let response = IncomingResponse {
                    status: head.status,
                    headers: head.headers,
                    body: Some(body),
                };
                Ok(Ok(call.push(response)?))
            }
        }))
    })
}

pub(super) fn define<T: WasiView>(
    handler: &mut Interface<T>,
    runtime: FindRuntime,
) -> breakeven::Result<()> {
    type Params = (Resource<OutgoingRequest>, Option<Resource<RequestOptions>>);
    handler.func("handle", move |call, (request, options): &Params| {
        let OutgoingRequest { target, message } = call.take(request)?;
        let options = options
            .as_ref()
            .map(|options| call.take(options))
            .transpose()?;
        let exchange = match client::request(call.ctx, target, message, options) {
            Ok(exchange) => exchange,
            Err(code) => return Ok(Err(code)),
        };
        let task = Some(runtime().map_err(Failure::trap)?.spawn(exchange));
        call.push(FutureResponse {
            task,
            outcome: None,
        })
        .map(Ok)
    })
}
