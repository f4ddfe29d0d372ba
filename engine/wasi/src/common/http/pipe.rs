//! A body that a guest writes: a bounded buffer between it and a connection.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker, ready};

use bytes::Bytes;
use hyper::body::{Frame, SizeHint};
use hyper::header::{CONTENT_LENGTH, HeaderMap};
use hyper::{Response, StatusCode};

use super::allowance::{Allowance, Charge};
use super::fields::Fields;
use super::types::ErrorCode;
use crate::common::link;
use crate::host::lock;

/// The bytes that a guest may be ahead of its reader.
const CAPACITY: usize = 256 << 10;

/// The error for a body of the wrong size, which differs between requests and responses.
pub(crate) type WrongSize = fn(Option<u64>) -> ErrorCode;

/// How the sending of a body went.
pub(crate) type Transmission = Result<(), ErrorCode>;

/// Contents that go to the connection without passing through the guest.
pub(crate) trait Forwarded: Send {
    fn poll_next(&mut self, cx: &mut Context) -> Poll<Result<Option<Frame<Bytes>>, ErrorCode>>;
}

pub(crate) struct Pipe {
    bytes: Vec<u8>,
    pub forwarded: Option<Box<dyn Forwarded>>,
    written: u64,
    /// The message's `content-length`.
    promised: Option<u64>,
    wrong_size: WrongSize,
    /// It is finished once both have ended, in either order.
    have_contents_ended: bool,
    have_trailers_come: bool,
    trailers: Option<Fields>,
    failure: Option<ErrorCode>,
    has_reader: bool,
    /// Told, when the reader goes, whether it had all of the contents.
    pub on_leaving: Option<Box<dyn FnOnce(Transmission) + Send>>,
    reader: Option<Waker>,
    writer: Option<Waker>,
    charge: Charge,
}

fn wake(waker: &mut Option<Waker>) {
    waker.take().into_iter().for_each(Waker::wake);
}

impl Pipe {
    fn is_finished(&self) -> bool {
        self.have_contents_ended && self.have_trailers_come && self.failure.is_none()
    }

    /// Ends it in an error, unless it has ended.
    pub fn fail(&mut self, code: ErrorCode) {
        if !self.is_finished() {
            self.failure.get_or_insert(code);
            wake(&mut self.reader);
            wake(&mut self.writer);
        }
    }

    /// How many bytes it takes now, unless it takes no more.
    pub fn room(&self) -> Option<usize> {
        let is_open = self.has_reader && !self.have_contents_ended && self.failure.is_none();
        is_open.then(|| CAPACITY.saturating_sub(self.bytes.len()))
    }

    pub fn poll_room(&mut self, cx: &mut Context) -> Poll<Option<usize>> {
        if self.room() != Some(0) {
            return Poll::Ready(self.room());
        }
        self.writer = Some(cx.waker().clone());
        Poll::Pending
    }

    /// Takes all of the bytes, room or no.
    pub fn put(&mut self, bytes: &[u8]) -> Result<(), ErrorCode> {
        self.count(bytes.len())?;
        if self.charge.add(bytes.len()).is_err() {
            return self.refuse_size();
        }
        self.bytes.extend_from_slice(bytes);
        wake(&mut self.reader);
        Ok(())
    }

    pub fn end_contents(&mut self) -> Result<(), ErrorCode> {
        if self.failure.is_some()
            || self
                .promised
                .is_some_and(|promised| promised != self.written)
        {
            return self.refuse_size();
        }
        self.have_contents_ended = true;
        wake(&mut self.reader);
        Ok(())
    }

    /// Says that there are none, as in a response to `HEAD`, whatever length the headers give.
    #[cfg(feature = "p3")]
    pub fn omit_contents(&mut self) {
        self.have_contents_ended = true;
    }

    pub fn set_trailers(&mut self, trailers: Option<Fields>) {
        (self.trailers, self.have_trailers_come) = (trailers, true);
        wake(&mut self.reader);
    }

    fn count(&mut self, bytes: usize) -> Result<(), ErrorCode> {
        self.written += bytes as u64;
        match self.promised {
            Some(promised) if self.written > promised => self.refuse_size(),
            _ => Ok(()),
        }
    }

    fn refuse_size(&mut self) -> Result<(), ErrorCode> {
        let code = (self.wrong_size)(Some(self.written));
        self.fail(code.clone());
        Err(code)
    }

    fn poll_frame(&mut self, cx: &mut Context) -> Poll<Result<Option<Frame<Bytes>>, ErrorCode>> {
        if !self.bytes.is_empty() {
            wake(&mut self.writer);
            self.charge.refund(self.bytes.len());
            return Poll::Ready(Ok(Some(Frame::data(
                std::mem::take(&mut self.bytes).into(),
            ))));
        }
        self.failure.clone().map_or(Ok(()), Err)?;
        self.reader = Some(cx.waker().clone());
        if let Some(forwarded) = &mut self.forwarded {
            if let Some(frame) = ready!(forwarded.poll_next(cx))? {
                self.count(frame.data_ref().map_or(0, Bytes::len))?;
                return Poll::Ready(Ok(Some(frame)));
            }
            self.forwarded = None;
            self.end_contents()?;
        }
        match self.is_finished() {
            true => Poll::Ready(Ok(self
                .trailers
                .take()
                .map(|fields| Frame::trailers(fields.map)))),
            false => Poll::Pending,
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
            .is_some_and(|pipe| lock(pipe).failure.is_some())
    }

    /// Whether all of it can be read, with no more from the guest.
    pub fn is_finished(&self) -> bool {
        self.0
            .as_deref()
            .is_none_or(|pipe| lock(pipe).is_finished())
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
        let frame = ready!(pipe.poll_frame(cx));
        Poll::Ready(
            frame
                .inspect_err(|code| pipe.fail(code.clone()))
                .transpose(),
        )
    }

    fn is_end_stream(&self) -> bool {
        self.size_hint().exact() == Some(0)
    }

    fn size_hint(&self) -> SizeHint {
        match self.0.as_deref().map(lock) {
            None => SizeHint::with_exact(0),
            Some(pipe) if pipe.is_finished() && pipe.trailers.is_none() => {
                SizeHint::with_exact(pipe.bytes.len() as u64)
            }
            Some(_) => SizeHint::new(),
        }
    }
}

impl Drop for Body {
    fn drop(&mut self) {
        let Some(mut pipe) = self.0.as_deref().map(lock) else {
            return;
        };
        (pipe.has_reader, pipe.forwarded) = (false, None);
        wake(&mut pipe.writer);
        if let Some(tell) = pipe.on_leaving.take() {
            let is_whole = pipe.have_contents_ended || pipe.promised == Some(pipe.written);
            tell(match &pipe.failure {
                Some(code) => Err(code.clone()),
                None if is_whole && pipe.bytes.is_empty() => Ok(()),
                None => Err(ErrorCode::ConnectionTerminated),
            });
        }
    }
}

/// What a guest's request and its response have in common.
pub(crate) struct Message {
    pub headers: Fields,
    body: Body,
}

fn content_length(headers: &HeaderMap) -> Option<u64> {
    headers.get(CONTENT_LENGTH)?.to_str().ok()?.parse().ok()
}

impl Message {
    pub fn new(headers: Fields) -> Self {
        Self {
            headers,
            body: Body::default(),
        }
    }

    pub fn has_body(&self) -> bool {
        self.body.0.is_some()
    }

    /// Gives it a body, and the guest the end to write to.
    pub fn open(
        &mut self,
        allowance: &Allowance,
        wrong_size: WrongSize,
    ) -> link::Result<Arc<Mutex<Pipe>>> {
        let pipe = Pipe {
            bytes: Vec::new(),
            forwarded: None,
            written: 0,
            promised: content_length(&self.headers.map),
            wrong_size,
            have_contents_ended: false,
            have_trailers_come: false,
            trailers: None,
            failure: None,
            has_reader: true,
            on_leaving: None,
            reader: None,
            writer: None,
            charge: allowance.charge(size_of::<Pipe>())?,
        };
        Ok(Arc::clone(self.body.0.insert(Arc::new(Mutex::new(pipe)))))
    }

    /// Its headers and body, unless `content-length` is there and is not one number.
    pub fn into_parts(self) -> Option<(HeaderMap, Body)> {
        let (headers, body) = (self.headers.map, self.body);
        let lengths = headers.get_all(CONTENT_LENGTH).iter().count();
        let is_sound = lengths == usize::from(content_length(&headers).is_some());
        is_sound.then_some((headers, body))
    }

    pub fn into_response(self, status: StatusCode) -> Result<Response<Body>, ErrorCode> {
        let (headers, body) = self
            .into_parts()
            .ok_or(ErrorCode::HttpResponseBodySize(None))?;
        let mut response = Response::new(body);
        (*response.status_mut(), *response.headers_mut()) = (status, headers);
        Ok(response)
    }
}
