//! A body that comes from a connection, which is read only as the guest asks.

use std::error::Error;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use http_body_util::combinators::UnsyncBoxBody;
use hyper::HeaderMap;
use hyper::body::{Body, Frame};
use tokio::time::{Instant, Sleep};

use super::allowance::Charge;
use super::types::ErrorCode;

/// How a body ended: with trailers or none, or in failure.
pub(crate) type Ending = Result<Option<HeaderMap>, ErrorCode>;

pub(crate) struct Reader {
    body: UnsyncBoxBody<Bytes, ErrorCode>,
    pub unread: Bytes,
    pub ending: Option<Ending>,
    pub patience: Option<Patience>,
    /// For the connection that it comes from.
    pub charge: Option<Arc<Charge>>,
}

/// How long the next bytes may take.
pub(crate) struct Patience {
    time: Duration,
    timer: Pin<Box<Sleep>>,
    is_waiting: bool,
}

impl Patience {
    /// It must be made on a runtime.
    pub fn new(time: Duration) -> Self {
        Self {
            time,
            timer: Box::pin(tokio::time::sleep(time)),
            is_waiting: false,
        }
    }

    fn poll_run_out(&mut self, cx: &mut Context) -> Poll<()> {
        if !std::mem::replace(&mut self.is_waiting, true) {
            self.timer.as_mut().reset(Instant::now() + self.time);
        }
        self.timer.as_mut().poll(cx)
    }
}

impl Reader {
    pub fn new(
        body: impl Body<Data = Bytes, Error: Into<Box<dyn Error + Send + Sync>>> + Send + 'static,
    ) -> Self {
        Self {
            body: body
                .map_err(|error| ErrorCode::of(&*error.into()))
                .boxed_unsync(),
            unread: Bytes::new(),
            ending: None,
            patience: None,
            charge: None,
        }
    }

    /// Ready once there are unread bytes, or an ending.
    pub fn poll_fill(&mut self, cx: &mut Context) -> Poll<()> {
        while self.unread.is_empty() && self.ending.is_none() {
            let frame = match (Pin::new(&mut self.body).poll_frame(cx), &mut self.patience) {
                (Poll::Ready(frame), patience) => {
                    patience
                        .iter_mut()
                        .for_each(|patience| patience.is_waiting = false);
                    frame
                }
                (Poll::Pending, None) => return Poll::Pending,
                (Poll::Pending, Some(patience)) => {
                    ready!(patience.poll_run_out(cx));
                    Some(Err(ErrorCode::ConnectionReadTimeout))
                }
            };
            match frame.map(|frame| frame.map(Frame::into_data)) {
                Some(Ok(Ok(bytes))) => self.unread = bytes,
                Some(Ok(Err(frame))) => self.ending = Some(Ok(frame.into_trailers().ok())),
                Some(Err(code)) => self.ending = Some(Err(code)),
                None => self.ending = Some(Ok(None)),
            }
        }
        Poll::Ready(())
    }
}
