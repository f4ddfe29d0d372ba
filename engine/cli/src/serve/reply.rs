//! What a guest gives for a request.

use std::pin::Pin;
use std::task::{Context, Poll};

use breakeven_wasi::p2::http::{Body, ErrorCode};
use hyper::Response;
use hyper::body::{Bytes, Frame, SizeHint};
use tokio::sync::{SemaphorePermit, oneshot};

use crate::exit;

pub enum Answer {
    Given(Result<Response<Reply>, ErrorCode>),
    /// The cause has been told.
    Failed,
}

pub fn complain(error: anyhow::Error) {
    exit::say(anstyle::AnsiColor::Red, "error", &exit::describe(&error));
}

/// A response's body.
#[derive(Default)]
pub struct Reply {
    pub body: Body,
    pub claim: Option<Claim>,
}

/// An answered request's hold on a shared instance, which stays to write the body.
pub struct Claim {
    /// The instance closes it when it ends, or when the request's time is up.
    pub release: Option<oneshot::Sender<()>>,
    pub _slot: SemaphorePermit<'static>,
}

impl Drop for Claim {
    fn drop(&mut self) {
        let _ = self.release.take().map(|release| release.send(()));
    }
}

impl From<Body> for Reply {
    fn from(body: Body) -> Self {
        Self { body, claim: None }
    }
}

impl Reply {
    pub fn is_broken(&self) -> bool {
        self.body.is_broken()
    }
}

impl hyper::body::Body for Reply {
    type Data = Bytes;
    type Error = ErrorCode;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, ErrorCode>>> {
        let Self { body, claim } = self.get_mut();
        if let Some(release) = claim.as_mut().and_then(|claim| claim.release.as_mut())
            && release.poll_closed(cx).is_ready()
            && !body.is_finished()
        {
            return Poll::Ready(Some(Err(ErrorCode::HttpResponseIncomplete)));
        }
        Pin::new(body).poll_frame(cx)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
