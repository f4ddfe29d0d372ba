//! The body of a request or a response, which a guest may read or send, whoever made it.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use breakeven::StoreContextMut;
use breakeven_component::{
    Accessor, AccessorTask, ConcurrentStore, FutureConsumer, FutureReader, Source, StreamConsumer,
    StreamReader, StreamResult,
};
use tokio::sync::oneshot;

use super::ErrorCode;
use super::incoming::{Incoming, Trailers};
use crate::WasiView;
use crate::common::http::fields::Fields;
use crate::common::http::pipe::{Message, Pipe, Transmission, WrongSize};
use crate::common::http::reader::Reader;
use crate::common::link::{Failure, Result};
use crate::host::lock;
use crate::p3::link::at_once;
use crate::p3::streams::{Item, Outcome};

pub(super) enum Content {
    Received(Reader),
    Written {
        contents: Option<StreamReader<u8>>,
        trailers: FutureReader<Trailers>,
        receipt: Arc<Receipt>,
    },
}

/// Tells a guest how the transmission of its message went, once nobody has more to say of that.
pub(super) struct Receipt {
    sender: Option<oneshot::Sender<Transmission>>,
    outcome: Mutex<Option<Transmission>>,
}

impl Receipt {
    /// Notes an outcome. The first failure stands.
    pub fn note(&self, outcome: Transmission) {
        let noted = &mut *lock(&self.outcome);
        if !matches!(noted, Some(Err(_))) {
            *noted = Some(outcome);
        }
    }

    /// Notes why the message could not be sent, which says more than that its body was not read.
    pub fn refuse(&self, code: ErrorCode) {
        *lock(&self.outcome) = Some(Err(code));
    }
}

impl Drop for Receipt {
    fn drop(&mut self) {
        if let (Some(sender), Some(outcome)) = (self.sender.take(), lock(&self.outcome).take()) {
            // The guest may have dropped the future.
            let _ = sender.send(outcome);
        }
    }
}

impl Content {
    /// A guest's body, and the future of its transmission.
    pub fn written<T>(
        store: &mut StoreContextMut<'_, T>,
        contents: Option<StreamReader<u8>>,
        trailers: FutureReader<Trailers>,
    ) -> Result<(Self, Outcome<ErrorCode>)> {
        let (sender, told) = oneshot::channel();
        let transmission = async {
            Ok::<_, Infallible>(told.await.unwrap_or(Err(ErrorCode::ConnectionTerminated)))
        };
        let receipt = Arc::new(Receipt {
            sender: Some(sender),
            outcome: Mutex::default(),
        });
        let transmission = FutureReader::new(store, transmission).map_err(Failure::Trap)?;
        Ok((
            Self::Written {
                contents,
                trailers,
                receipt,
            },
            transmission,
        ))
    }

    pub fn receipt(&self) -> Option<Arc<Receipt>> {
        match self {
            Self::Received(_) => None,
            Self::Written { receipt, .. } => Some(Arc::clone(receipt)),
        }
    }

    /// Hands it to a guest, who says in `handled` what became of it.
    pub fn consume<T: WasiView>(
        self,
        store: &mut StoreContextMut<'_, T>,
        handled: Outcome<ErrorCode>,
    ) -> breakeven::Result<(StreamReader<u8>, FutureReader<Trailers>)> {
        handled.pipe(&mut *store, Handling(self.receipt()))?;
        match self {
            Self::Received(reader) => Incoming::split(store, reader),
            Self::Written {
                contents: Some(contents),
                trailers,
                ..
            } => Ok((contents, trailers)),
            Self::Written { trailers, .. } => {
                Ok((StreamReader::new(store, std::iter::empty())?, trailers))
            }
        }
    }

    /// Makes it the body of a message for hyper.
    pub fn send<T: WasiView>(
        self,
        store: &mut StoreContextMut<'_, T>,
        headers: Fields,
        wrong_size: WrongSize,
    ) -> Result<Message> {
        let mut message = Message::new(headers);
        let pipe = message.open(&store.data_mut().ctx().ctx.http, wrong_size)?;
        match self {
            Self::Received(reader) => {
                let pipe = &mut *lock(&pipe);
                pipe.forwarded = Some(Box::new(Incoming::whole(reader)));
                pipe.set_trailers(None);
            }
            Self::Written {
                contents,
                trailers,
                receipt,
            } => {
                lock(&pipe).on_leaving = Some(Box::new(move |outcome| receipt.note(outcome)));
                send_contents(store, contents, &pipe).map_err(Failure::Trap)?;
                trailers
                    .pipe(store, Ending(Some(pipe)))
                    .map_err(Failure::Trap)?;
            }
        }
        Ok(message)
    }
}

fn send_contents<T: WasiView>(
    store: &mut StoreContextMut<'_, T>,
    contents: Option<StreamReader<u8>>,
    pipe: &Arc<Mutex<Pipe>>,
) -> breakeven::Result<()> {
    match contents.map(|contents| contents.try_into::<Incoming>(&mut *store)) {
        None => lock(pipe).omit_contents(),
        Some(Ok(incoming)) => lock(pipe).forwarded = Some(Box::new(incoming)),
        Some(Err(contents)) => {
            let (_open, closed) = oneshot::channel();
            store.spawn(Closing {
                pipe: Ending(Some(Arc::clone(pipe))),
                closed,
            })?;
            contents.pipe(
                store,
                Contents {
                    pipe: Arc::clone(pipe),
                    _open,
                },
            )?;
        }
    }
    Ok(())
}

struct Contents {
    pipe: Arc<Mutex<Pipe>>,
    _open: oneshot::Sender<Infallible>,
}

impl<T> StreamConsumer<T> for Contents {
    type Item = u8;

    fn poll_consume(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        store: StoreContextMut<'_, T>,
        source: Source<'_, u8>,
        finish: bool,
    ) -> Poll<breakeven::Result<StreamResult>> {
        let mut pipe = lock(&self.pipe);
        Poll::Ready(Ok(match pipe.poll_room(cx) {
            Poll::Pending if finish => StreamResult::Cancelled,
            Poll::Pending => return Poll::Pending,
            Poll::Ready(None) => StreamResult::Dropped,
            Poll::Ready(Some(room)) => {
                let mut direct = source.as_direct(store);
                let bytes = direct.remaining();
                let size = room.min(bytes.len());
                if pipe.put(&bytes[..size]).is_err() {
                    return Poll::Ready(Ok(StreamResult::Dropped));
                }
                direct.mark_read(size);
                StreamResult::Completed
            }
        }))
    }
}

/// Ends the contents when the guest closes their stream. [`Contents`] is also dropped when the guest traps, and
/// that must not look like an end, so this is a task of the store's, which then never runs.
struct Closing {
    pipe: Ending,
    closed: oneshot::Receiver<Infallible>,
}

impl<T: 'static> AccessorTask<T> for Closing {
    async fn run(mut self, _: &Accessor<T>) -> breakeven::Result<()> {
        let _ = self.closed.await;
        // A wrong length goes to the reader, and from there to the receipt.
        let _ = self.pipe.0.take().map(|pipe| lock(&pipe).end_contents());
        Ok(())
    }
}

/// The duty to end one part of a body. If it is dropped undone, the body fails.
struct Ending(Option<Arc<Mutex<Pipe>>>);

impl Drop for Ending {
    fn drop(&mut self) {
        if let Some(pipe) = &self.0 {
            lock(pipe).fail(ErrorCode::HttpProtocolError);
        }
    }
}

fn value<T, I: Item>(
    store: &mut StoreContextMut<'_, T>,
    mut source: Source<'_, I>,
) -> breakeven::Result<I> {
    let mut value = None;
    source.read(store, &mut value)?;
    breakeven::Context::context(value, "a future gave no value")
}

impl<T: WasiView> FutureConsumer<T> for Ending {
    type Item = Trailers;

    fn poll_consume(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        mut store: StoreContextMut<'_, T>,
        source: Source<'_, Trailers>,
        _: bool,
    ) -> Poll<breakeven::Result<()>> {
        let trailers = match value(&mut store, source)? {
            Ok(Some(fields)) => {
                let taken = at_once(store.data_mut(), |call| call.take(&fields));
                Ok(Some(
                    taken.map_err(|failure| failure.into_trap("trailers"))?,
                ))
            }
            none_or_error => none_or_error.map(|_| None),
        };
        match (self.0.take(), trailers) {
            (Some(pipe), Ok(trailers)) => lock(&pipe).set_trailers(trailers),
            (Some(pipe), Err(code)) => lock(&pipe).fail(code),
            (None, _) => {}
        }
        Poll::Ready(Ok(()))
    }
}

/// Passes what a guest says of a body that it has read to the one that wrote it, if any did.
struct Handling(Option<Arc<Receipt>>);

impl<T> FutureConsumer<T> for Handling {
    type Item = Transmission;

    fn poll_consume(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        mut store: StoreContextMut<'_, T>,
        source: Source<'_, Transmission>,
        _: bool,
    ) -> Poll<breakeven::Result<()>> {
        let outcome = value(&mut store, source)?;
        if let Some(receipt) = self.0.take() {
            receipt.note(outcome);
        }
        Poll::Ready(Ok(()))
    }
}
