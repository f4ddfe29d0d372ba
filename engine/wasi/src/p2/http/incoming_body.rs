//! `incoming-body` and `future-trailers`. A body is read from its connection only as the guest asks.

use std::error::Error;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use http_body_util::combinators::UnsyncBoxBody;
use hyper::HeaderMap;
use hyper::body::{Body, Frame};
use tokio::time::{Instant, Sleep};

use super::ErrorCode;
use super::allowance::Charge;
use crate::host::Errno;
use crate::p2::WasiView;
use crate::p2::io::{CLOSED, Event, InputStream, Pollable, Source, find_event, lock};
use crate::p2::link::{Call, Handled, Interface, Only, Result};

/// How a body ended: with trailers or none, or in failure.
type Ending = std::result::Result<Option<HeaderMap>, ErrorCode>;

pub(super) struct Reader {
    body: UnsyncBoxBody<Bytes, ErrorCode>,
    unread: Bytes,
    ending: Option<Ending>,
    pub patience: Option<Patience>,
    /// For the connection that it comes from.
    pub charge: Option<Arc<Charge>>,
}

/// How long the next bytes may take.
pub(super) struct Patience {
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
    fn poll_fill(&mut self, cx: &mut Context) -> Poll<()> {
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

pub(super) struct IncomingBody {
    reader: Arc<Mutex<Reader>>,
    has_given_stream: bool,
}

impl Handled for IncomingBody {}

struct Stream {
    reader: Arc<Mutex<Reader>>,
    is_closed: bool,
}

impl Event for Stream {
    fn poll_ready(&mut self, cx: &mut Context) -> Poll<()> {
        lock(&self.reader).poll_fill(cx)
    }
}

impl Source for Stream {
    fn take(&mut self, len: usize) -> std::result::Result<Vec<u8>, Errno> {
        let Reader { unread, ending, .. } = &mut *lock(&self.reader);
        match ending {
            None => Ok(unread.split_to(len.min(unread.len())).to_vec()),
            Some(Err(code)) if !std::mem::replace(&mut self.is_closed, true) => Err(code.errno()),
            Some(_) => Err(CLOSED),
        }
    }
}

/// It is empty once the guest has had them.
struct FutureTrailers(Option<Arc<Mutex<Reader>>>);

impl Handled for FutureTrailers {}

impl Event for FutureTrailers {
    fn poll_ready(&mut self, cx: &mut Context) -> Poll<()> {
        /// So that an endless body leaves time to look at the guest's deadline.
        const MOST_FRAMES: usize = 64;
        let Some(mut reader) = self.0.as_deref().map(lock) else {
            return Poll::Ready(());
        };
        for _ in 0..MOST_FRAMES {
            reader.unread.clear();
            ready!(reader.poll_fill(cx));
            if reader.ending.is_some() {
                return Poll::Ready(());
            }
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }
}

/// Defines `consume` for the last resource, which keeps its body in `slot`.
pub(super) fn define_consume<T: WasiView, R: 'static>(
    types: &mut Interface<T>,
    slot: fn(&mut R) -> &mut Option<Reader>,
) -> breakeven::Result<()> {
    types.func(".consume", move |call, (this,): &Only<R>| {
        let Some(reader) = slot(call.get(this)?).take() else {
            return Ok(Err(()));
        };
        call.push(IncomingBody {
            reader: Arc::new(Mutex::new(reader)),
            has_given_stream: false,
        })
        .map(Ok)
    })
}

pub(super) fn define<T: WasiView>(types: &mut Interface<T>) -> breakeven::Result<()> {
    types.resource::<IncomingBody>("incoming-body")?;
    types.func(".stream", |call, (this,): &Only<IncomingBody>| {
        let body = call.get(this)?;
        if std::mem::replace(&mut body.has_given_stream, true) {
            return Ok(Err(()));
        }
        let stream = Stream {
            reader: Arc::clone(&body.reader),
            is_closed: false,
        };
        call.push_child(InputStream::Source(Box::new(stream)), this)
            .map(Ok)
    })?;
    types.func(
        "[static]incoming-body.finish",
        |call, (this,): &Only<IncomingBody>| {
            let body = call.take(this)?;
            call.push(FutureTrailers(Some(body.reader)))
        },
    )?;

    types.resource::<FutureTrailers>("future-trailers")?;
    define_subscribe::<T, FutureTrailers>(types)?;
    types.func(".get", |call, (this,): &Only<FutureTrailers>| {
        if !call.has_happened(this.rep(), find_event::<FutureTrailers>, false)? {
            return Ok(None);
        }
        let ending = call
            .get(this)?
            .0
            .take()
            .and_then(|reader| lock(&reader).ending.take());
        Ok(Some(match ending {
            None => Err(()),
            Some(Err(code)) => Ok(Err(code)),
            Some(Ok(trailers)) => Ok(Ok(trailers.map(|map| call.show_fields(map)).transpose()?)),
        }))
    })
}

/// Defines `subscribe` for the last resource, which is a future.
pub(super) fn define_subscribe<T: WasiView, E: Event>(
    types: &mut Interface<T>,
) -> breakeven::Result<()> {
    types.func(
        ".subscribe",
        |call: &mut Call, (this,): &Only<E>| -> Result<_> {
            call.push_child(Pollable::Event(this.rep(), find_event::<E>), this)
        },
    )
}
