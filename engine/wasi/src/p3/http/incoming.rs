//! A body that has come from a connection, as a guest's stream of contents and future of trailers.

use std::any::{Any, TypeId};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use breakeven::StoreContextMut;
use breakeven_component::{
    Destination, FutureProducer, FutureReader, Resource, StreamProducer, StreamReader, StreamResult,
};
use bytes::Bytes;
use hyper::body::Frame;
use tokio::sync::oneshot;

use super::ErrorCode;
use crate::WasiView;
use crate::common::http::fields::Fields;
use crate::common::http::pipe::Forwarded;
use crate::common::http::reader::{Ending, Reader};
use crate::p3::link::at_once;

pub(super) type Trailers = Result<Option<Resource<Fields>>, ErrorCode>;

pub(super) struct Incoming {
    reader: Reader,
    /// Where its ending goes, if the guest has a future for it.
    ending: Option<oneshot::Sender<Ending>>,
}

impl Incoming {
    /// One that is forwarded with its trailers.
    pub fn whole(reader: Reader) -> Self {
        Self {
            reader,
            ending: None,
        }
    }

    pub fn split<T: WasiView>(
        store: &mut StoreContextMut<'_, T>,
        reader: Reader,
    ) -> breakeven::Result<(StreamReader<u8>, FutureReader<Trailers>)> {
        let (ending, ended) = oneshot::channel();
        let contents = StreamReader::new(
            &mut *store,
            Self {
                reader,
                ending: Some(ending),
            },
        )?;
        Ok((contents, FutureReader::new(store, Ended(ended))?))
    }
}

impl Drop for Incoming {
    fn drop(&mut self) {
        if let (Some(sender), Some(ending)) = (self.ending.take(), self.reader.ending.take()) {
            // The guest may have dropped the future.
            let _ = sender.send(ending);
        }
    }
}

impl Forwarded for Incoming {
    fn poll_next(&mut self, cx: &mut Context) -> Poll<Result<Option<Frame<Bytes>>, ErrorCode>> {
        ready!(self.reader.poll_fill(cx));
        Poll::Ready(match &mut self.reader.ending {
            None => Ok(Some(Frame::data(std::mem::take(&mut self.reader.unread)))),
            Some(Err(code)) => Err(code.clone()),
            Some(Ok(trailers)) if self.ending.is_none() => Ok(trailers.take().map(Frame::trailers)),
            Some(Ok(_)) => Ok(None),
        })
    }
}

impl<T> StreamProducer<T> for Incoming {
    type Item = u8;
    type Buffer = Option<u8>;

    fn poll_produce<'a>(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        store: StoreContextMut<'a, T>,
        destination: Destination<'a, u8, Option<u8>>,
        finish: bool,
    ) -> Poll<breakeven::Result<StreamResult>> {
        Poll::Ready(Ok(match self.reader.poll_fill(cx) {
            Poll::Pending if finish => StreamResult::Cancelled,
            Poll::Pending => return Poll::Pending,
            Poll::Ready(()) if self.reader.ending.is_some() => StreamResult::Dropped,
            Poll::Ready(()) => {
                let unread = &mut self.reader.unread;
                let mut direct = destination.as_direct(store, unread.len());
                let room = direct.remaining();
                let size = room.len().min(unread.len());
                room[..size].copy_from_slice(&unread.split_to(size));
                direct.mark_written(size);
                StreamResult::Completed
            }
        }))
    }

    fn try_into(this: Pin<Box<Self>>, wanted: TypeId) -> Result<Box<dyn Any>, Pin<Box<Self>>> {
        match wanted == TypeId::of::<Self>() {
            true => Ok(Pin::<Box<Self>>::into_inner(this)),
            false => Err(this),
        }
    }
}

/// The trailers. A guest that drops the contents before their end finds none.
struct Ended(oneshot::Receiver<Ending>);

impl<T: WasiView> FutureProducer<T> for Ended {
    type Item = Trailers;

    fn poll_produce(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        mut store: StoreContextMut<'_, T>,
        finish: bool,
    ) -> Poll<breakeven::Result<Option<Trailers>>> {
        let trailers = match Pin::new(&mut self.0).poll(cx) {
            Poll::Pending if finish => return Poll::Ready(Ok(None)),
            Poll::Pending => return Poll::Pending,
            Poll::Ready(Ok(Ok(Some(map)))) => {
                let fields = at_once(store.data_mut(), |call| call.show_fields(map));
                Ok(Some(
                    fields.map_err(|failure| failure.into_trap("trailers"))?,
                ))
            }
            Poll::Ready(Ok(Err(code))) => Err(code),
            Poll::Ready(_) => Ok(None),
        };
        Poll::Ready(Ok(Some(trailers)))
    }
}
