//! `incoming-body` and `future-trailers`.

use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};

use crate::WasiView;
use crate::common::http::reader::Reader;
use crate::common::link::{Call, Handled, Interface, Only, Result};
use crate::host::{Errno, lock};
use crate::p2::io::{CLOSED, Event, InputStream, Pollable, Source, Subscription, find_event};

/// The body of a message that a guest has received.
pub struct IncomingBody {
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

/// The trailers of an [`IncomingBody`], until the guest has had them.
pub struct FutureTrailers(Option<Arc<Mutex<Reader>>>);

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
        call.push_child(InputStream(Box::new(stream)), this).map(Ok)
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
        let (future, mut io) = call.with(this)?;
        if !io.has_happened(future, false)? {
            return Ok(None);
        }
        let ending = future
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
            call.push_child(
                Pollable(Subscription::Event(this.rep(), find_event::<E>)),
                this,
            )
        },
    )
}
