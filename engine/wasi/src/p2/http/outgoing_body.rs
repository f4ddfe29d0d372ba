//! `outgoing-body`: a bounded buffer between the guest and a connection.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use breakeven_component::Resource;
use bytes::Bytes;
use hyper::body::{Frame, SizeHint};
use hyper::header::{CONTENT_LENGTH, HeaderMap};

use super::ErrorCode;
use super::allowance::Charge;
use super::fields::Fields;
use crate::host::Errno;
use crate::p2::WasiView;
use crate::p2::io::{CLOSED, Event, OutputStream, Sink, lock};
use crate::p2::link::{Handled, Interface, Only};

/// The bytes that a guest may be ahead of its reader.
const CAPACITY: usize = 256 << 10;

/// The error for a body of the wrong size, which differs between requests and responses.
type WrongSize = fn(Option<u64>) -> ErrorCode;

struct Pipe {
    bytes: Vec<u8>,
    written: u64,
    /// The message's `content-length`.
    promised: Option<u64>,
    wrong_size: WrongSize,
    state: State,
    trailers: Option<Fields>,
    has_reader: bool,
    reader: Option<Waker>,
    writer: Option<Waker>,
    charge: Charge,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Open,
    Finished,
    Broken,
}

fn wake(waker: &mut Option<Waker>) {
    waker.take().into_iter().for_each(Waker::wake);
}

impl Pipe {
    fn end(&mut self, state: State) {
        if self.state == State::Open {
            self.state = state;
            wake(&mut self.reader);
        }
    }

    fn room(&self) -> Result<usize, Errno> {
        match self.state {
            State::Open if self.has_reader => Ok(CAPACITY.saturating_sub(self.bytes.len())),
            _ => Err(CLOSED),
        }
    }
}

/// A body that a guest writes. It ends in an error unless the guest finishes it.
#[derive(Default)]
pub struct Body(Option<Arc<Mutex<Pipe>>>);

impl Body {
    /// Whether it is already known to end in an error.
    pub fn is_broken(&self) -> bool {
        self.0
            .as_deref()
            .is_some_and(|pipe| lock(pipe).state == State::Broken)
    }
}

impl hyper::body::Body for Body {
    type Data = Bytes;
    type Error = ErrorCode;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, ErrorCode>>> {
        let Some(mut pipe) = self.0.as_deref().map(lock) else {
            return Poll::Ready(None);
        };
        if !pipe.bytes.is_empty() {
            wake(&mut pipe.writer);
            let bytes = std::mem::take(&mut pipe.bytes);
            pipe.charge.refund(bytes.len());
            return Poll::Ready(Some(Ok(Frame::data(bytes.into()))));
        }
        match pipe.state {
            State::Open => {
                pipe.reader = Some(cx.waker().clone());
                Poll::Pending
            }
            State::Finished => Poll::Ready(
                pipe.trailers
                    .take()
                    .map(|fields| Ok(Frame::trailers(fields.map))),
            ),
            State::Broken => Poll::Ready(Some(Err(ErrorCode::HttpProtocolError))),
        }
    }

    fn is_end_stream(&self) -> bool {
        self.size_hint().exact() == Some(0)
    }

    fn size_hint(&self) -> SizeHint {
        match self.0.as_deref().map(lock) {
            None => SizeHint::with_exact(0),
            Some(pipe) if pipe.state == State::Finished && pipe.trailers.is_none() => {
                SizeHint::with_exact(pipe.bytes.len() as u64)
            }
            Some(_) => SizeHint::new(),
        }
    }
}

impl Drop for Body {
    fn drop(&mut self) {
        if let Some(mut pipe) = self.0.as_deref().map(lock) {
            pipe.has_reader = false;
            wake(&mut pipe.writer);
        }
    }
}

struct OutgoingBody {
    pipe: Arc<Mutex<Pipe>>,
    has_given_stream: bool,
}

impl Handled for OutgoingBody {}

impl Drop for OutgoingBody {
    fn drop(&mut self) {
        lock(&self.pipe).end(State::Broken);
    }
}

struct Stream(Arc<Mutex<Pipe>>);

impl Event for Stream {
    fn poll_ready(&mut self, cx: &mut Context) -> Poll<()> {
        let mut pipe = lock(&self.0);
        if pipe.room() != Ok(0) {
            return Poll::Ready(());
        }
        pipe.writer = Some(cx.waker().clone());
        Poll::Pending
    }
}

impl Sink for Stream {
    fn room(&mut self) -> Result<usize, Errno> {
        lock(&self.0).room()
    }

    fn put(&mut self, bytes: &[u8]) -> Result<(), Errno> {
        let mut pipe = lock(&self.0);
        pipe.room()?;
        pipe.written += bytes.len() as u64;
        if pipe
            .promised
            .is_some_and(|promised| pipe.written > promised)
            || pipe.charge.add(bytes.len()).is_err()
        {
            pipe.end(State::Broken);
            return Err((pipe.wrong_size)(None).errno());
        }
        pipe.bytes.extend_from_slice(bytes);
        wake(&mut pipe.reader);
        Ok(())
    }
}

/// What an outgoing request and an outgoing response have in common.
pub(super) struct Message {
    pub headers: Fields,
    pub body: Body,
}

fn content_length(headers: &HeaderMap) -> Option<u64> {
    headers.get(CONTENT_LENGTH)?.to_str().ok()?.parse().ok()
}

impl Message {
    /// Its headers and body, unless `content-length` is there and is not one number.
    pub fn into_parts(self) -> Option<(HeaderMap, Body)> {
        let (headers, body) = (self.headers.map, self.body);
        let lengths = headers.get_all(CONTENT_LENGTH).iter().count();
        let is_sound = lengths == usize::from(content_length(&headers).is_some());
        is_sound.then_some((headers, body))
    }
}

/// Defines `headers` and `body` for the last resource.
pub(super) fn define_message<T: WasiView, R: 'static>(
    types: &mut Interface<T>,
    message: fn(&mut R) -> &mut Message,
    wrong_size: WrongSize,
) -> breakeven::Result<()> {
    types.func(".headers", move |call, (this,): &Only<R>| {
        let map = message(call.get(this)?).headers.map.clone();
        call.show_fields(map)
    })?;
    types.func(".body", move |call, (this,): &Only<R>| {
        let charge = call.ctx.http.charge(size_of::<Pipe>())?;
        let Message { headers, body } = message(call.get(this)?);
        if body.0.is_some() {
            return Ok(Err(()));
        }
        let pipe = Arc::clone(body.0.insert(Arc::new(Mutex::new(Pipe {
            bytes: Vec::new(),
            written: 0,
            promised: content_length(&headers.map),
            wrong_size,
            state: State::Open,
            trailers: None,
            has_reader: true,
            reader: None,
            writer: None,
            charge,
        }))));
        call.push(OutgoingBody {
            pipe,
            has_given_stream: false,
        })
        .map(Ok)
    })
}

pub(super) fn define<T: WasiView>(types: &mut Interface<T>) -> breakeven::Result<()> {
    types.resource::<OutgoingBody>("outgoing-body")?;
    types.func(".write", |call, (this,): &Only<OutgoingBody>| {
        let body = call.get(this)?;
        if std::mem::replace(&mut body.has_given_stream, true) {
            return Ok(Err(()));
        }
        let stream = Stream(Arc::clone(&body.pipe));
        call.push_child(OutputStream::Sink(Box::new(stream)), this)
            .map(Ok)
    })?;
    types.func(
        "[static]outgoing-body.finish",
        |call, (this, trailers): &(Resource<OutgoingBody>, Option<Resource<Fields>>)| {
            let body = call.take(this)?;
            let trailers = trailers
                .as_ref()
                .map(|fields| call.take(fields))
                .transpose()?;
            let mut pipe = lock(&body.pipe);
            if pipe.state == State::Broken
                || pipe
                    .promised
                    .is_some_and(|promised| promised != pipe.written)
            {
                return Ok(Err((pipe.wrong_size)(Some(pipe.written))));
            }
            pipe.trailers = trailers;
            pipe.end(State::Finished);
            Ok(Ok(()))
        },
    )
}
