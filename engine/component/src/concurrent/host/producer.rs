//! The host as the writer of a stream or a future.

use std::any::{Any, TypeId};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{io, iter, mem};

use breakeven::{AsContextMut, Error, Result, StoreContextMut, format_err};

use super::buffer::GuestBuffer;
use super::pump::HostEnd;
use super::{StreamResult, VecBuffer, WriteBuffer};
use crate::{Lower, fiber};

/// The writable end of a stream that the host makes. It is dropped when the reader is.
pub trait StreamProducer<D>: Send + 'static {
    /// The stream's items.
    type Item;
    /// What holds those that are produced before the reader has room.
    type Buffer: WriteBuffer<Self::Item> + Default;

    /// Answers a read, once the reader has had all that was produced before.
    ///
    /// It gives `destination` at least one item, or says that the stream has ended, or is pending and
    /// gives nothing. A read of no items asks whether it is ready. With `finish`, the reader has
    /// cancelled its read, and [`StreamResult::Cancelled`] is better than waiting.
    ///
    /// # Errors
    ///
    /// An error is a trap in the reader.
    fn poll_produce<'a>(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        store: StoreContextMut<'a, D>,
        destination: Destination<'a, Self::Item, Self::Buffer>,
        finish: bool,
    ) -> Poll<Result<StreamResult>>;

    /// Becomes a value of the type that [`StreamReader::try_into`](crate::StreamReader::try_into) asks
    /// for, if it can.
    fn try_into(me: Pin<Box<Self>>, _ty: TypeId) -> Result<Box<dyn Any>, Pin<Box<Self>>> {
        Err(me)
    }
}

/// The writable end of a future that the host makes. Any Rust future of a `Result` is one.
pub trait FutureProducer<D>: Send + 'static {
    /// The future's value.
    type Item;

    /// Answers a read. With `finish`, the reader has cancelled it, and `None` is better than waiting.
    fn poll_produce(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        store: StoreContextMut<'_, D>,
        finish: bool,
    ) -> Poll<Result<Option<Self::Item>>>;
}

impl<D, T, E: Into<Error>, F> FutureProducer<D> for F
where
    F: Future<Output = Result<T, E>> + Send + 'static,
{
    type Item = T;

    fn poll_produce(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        _: StoreContextMut<'_, D>,
        finish: bool,
    ) -> Poll<Result<Option<T>>> {
        match self.poll(cx) {
            Poll::Pending if finish => Poll::Ready(Ok(None)),
            outcome => outcome.map(|value| value.map(Some).map_err(E::into)),
        }
    }
}

/// Producers that have all their items already.
macro_rules! ready_made {
    ($([$($item:ident)?] $producer:ty => $buffer:ty, $of:ty, $items:expr;)+) => {$(
        impl<D $(, $item: Unpin + Send + 'static)?> StreamProducer<D> for $producer
        where
            Self: Send,
        {
            type Item = $of;
            type Buffer = $buffer;

            fn poll_produce<'a>(
                self: Pin<&mut Self>,
                _: &mut Context<'_>,
                _: StoreContextMut<'a, D>,
                mut destination: Destination<'a, $of, $buffer>,
                _: bool,
            ) -> Poll<Result<StreamResult>> {
                let items: fn(Self) -> $buffer = $items;
                destination.set_buffer(items(mem::take(self.get_mut())));
                Poll::Ready(Ok(StreamResult::Dropped))
            }
        }
    )+};
}

ready_made! {
    [T] Vec<T> => VecBuffer<T>, T, Vec::into;
    [T] Box<[T]> => VecBuffer<T>, T, |items| items.into_vec().into();
    [T] iter::Empty<T> => Option<T>, T, |_| None;
}

#[cfg(feature = "bytes")]
ready_made!([] bytes::Bytes => Self, u8, |bytes| bytes;);

/// Where a [`StreamProducer`] puts its items.
pub struct Destination<'a, T, B> {
    buffer: &'a mut B,
    reader: Reader<'a, T>,
}

enum Reader<'a, T> {
    Guest(&'a mut GuestBuffer),
    /// What stands in for a guest's memory, and how much of that has been written.
    Host(&'a mut Vec<T>, &'a mut usize),
}

impl<T, B> Destination<'_, T, B> {
    /// The same, for a shorter time.
    pub fn reborrow(&mut self) -> Destination<'_, T, B> {
        Destination {
            buffer: self.buffer,
            reader: match &mut self.reader {
                Reader::Guest(guest) => Reader::Guest(guest),
                Reader::Host(room, written) => Reader::Host(room, written),
            },
        }
    }

    /// Takes back the buffer that was set last, to use it again.
    pub fn take_buffer(&mut self) -> B
    where
        B: Default,
    {
        mem::take(self.buffer)
    }

    /// Gives the reader these items, after any that are written [directly](Self::as_direct). Those that it
    /// has no room for are kept for its next reads.
    pub fn set_buffer(&mut self, buffer: B) {
        *self.buffer = buffer;
    }

    /// How many items the reader has room for, if it is a guest.
    pub fn remaining(&self, _store: impl AsContextMut) -> Option<usize> {
        match &self.reader {
            Reader::Guest(guest) => Some(guest.remaining()),
            Reader::Host(..) => None,
        }
    }
}

impl<'a, B> Destination<'a, u8, B> {
    /// The guest's own memory, to write with no copy between. If the host is the reader, it is a buffer of
    /// `capacity` bytes.
    pub fn as_direct<D>(
        mut self,
        store: StoreContextMut<'a, D>,
        capacity: usize,
    ) -> DirectDestination<'a, D> {
        if let Reader::Host(room, written) = &mut self.reader {
            room.resize(**written + capacity, 0);
        }
        let reader = self.reader;
        DirectDestination { store, reader }
    }
}

/// The memory that a read of bytes is to fill.
pub struct DirectDestination<'a, D: 'static> {
    store: StoreContextMut<'a, D>,
    reader: Reader<'a, u8>,
}

impl<D> DirectDestination<'_, D> {
    /// The part that has not been marked as written.
    pub fn remaining(&mut self) -> &mut [u8] {
        match &mut self.reader {
            Reader::Guest(guest) => guest.bytes(&mut self.store),
            Reader::Host(room, written) => &mut room[**written..],
        }
    }

    /// Gives the reader the first `count` of the remaining bytes.
    ///
    /// # Panics
    ///
    /// If there are fewer.
    #[track_caller]
    pub fn mark_written(&mut self, count: usize) {
        match &mut self.reader {
            Reader::Guest(guest) => guest.advance(count),
            Reader::Host(room, written) => **written += room[**written..][..count].len(),
        }
    }
}

impl<D> io::Write for DirectDestination<'_, D> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.remaining().write(bytes)?;
        self.mark_written(count);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A future's producer, as that of a stream of one item.
pub(super) struct OneItem<P>(pub Pin<Box<P>>);

impl<D, P: FutureProducer<D, Item: Send>> StreamProducer<D> for OneItem<P>
where
    P::Item: 'static,
{
    type Item = P::Item;
    type Buffer = Option<P::Item>;

    fn poll_produce<'a>(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        store: StoreContextMut<'a, D>,
        destination: Destination<'a, P::Item, Self::Buffer>,
        finish: bool,
    ) -> Poll<Result<StreamResult>> {
        *destination.buffer = ready!(self.0.as_mut().poll_produce(cx, store, finish))?;
        Poll::Ready(Ok(match destination.buffer {
            Some(_) => StreamResult::Dropped,
            None => StreamResult::Cancelled,
        }))
    }
}

/// A producer, as a consumer of the host's sees it.
pub(super) trait Supply<D: 'static, T>: Send {
    /// The next items. There are none only at the end.
    fn poll_items(
        &mut self,
        cx: &mut Context<'_>,
        store: &mut StoreContextMut<'_, D>,
    ) -> Poll<Result<()>>;

    fn items(&mut self) -> &mut dyn WriteBuffer<T>;
}

/// A producer, and what it has produced.
pub(super) struct Producing<D, P: StreamProducer<D>> {
    producer: Pin<Box<P>>,
    /// What it wrote directly for the host, which comes before `buffer`; and the room for that.
    direct: (VecBuffer<P::Item>, Vec<P::Item>),
    buffer: P::Buffer,
    has_ended: bool,
}

impl<D: 'static, P: StreamProducer<D, Item: Send + 'static>> Producing<D, P> {
    pub fn new(producer: P) -> Self {
        Self {
            producer: Box::pin(producer),
            direct: Default::default(),
            buffer: P::Buffer::default(),
            has_ended: false,
        }
    }

    /// Polls the producer for a guest or else for the host, unless it has items waiting or has ended.
    fn poll_produce(
        &mut self,
        cx: &mut Context<'_>,
        store: &mut StoreContextMut<'_, D>,
        mut guest: Option<&mut GuestBuffer>,
        finish: bool,
    ) -> Poll<Result<StreamResult>> {
        if self.has_ended || !self.items().remaining().is_empty() {
            return Poll::Ready(Ok(StreamResult::Completed));
        }
        let (room, mut written) = (guest.as_ref().map(|guest| guest.remaining()), 0);
        let outcome = fiber::unsuspendable(store, |store| {
            let reader = match guest.as_deref_mut() {
                Some(guest) => Reader::Guest(guest),
                None => Reader::Host(&mut self.direct.1, &mut written),
            };
            let (producer, buffer) = (self.producer.as_mut(), &mut self.buffer);
            let destination = Destination { buffer, reader };
            producer.poll_produce(cx, store.as_context_mut(), destination, finish)
        })?;
        if written > 0 {
            self.direct.1.truncate(written);
            self.direct.0 = mem::take(&mut self.direct.1).into();
        }
        let has_produced =
            !self.items().remaining().is_empty() || room != guest.map(|guest| guest.remaining());
        let Poll::Ready(result) = outcome else {
            return match has_produced {
                true => Poll::Ready(Err(format_err!("a producer gave items, and is pending"))),
                false => Poll::Pending,
            };
        };
        self.has_ended = result == StreamResult::Dropped;
        Poll::Ready(result.checked("producer", has_produced || room == Some(0), finish))
    }
}

impl<D: 'static, P: StreamProducer<D, Item: Send + 'static>> Supply<D, P::Item>
    for Producing<D, P>
{
    fn poll_items(
        &mut self,
        cx: &mut Context<'_>,
        store: &mut StoreContextMut<'_, D>,
    ) -> Poll<Result<()>> {
        self.poll_produce(cx, store, None, false).map_ok(drop)
    }

    fn items(&mut self) -> &mut dyn WriteBuffer<P::Item> {
        match self.direct.0.remaining() {
            [] => &mut self.buffer,
            _ => &mut self.direct.0,
        }
    }
}

impl<D: 'static, P: StreamProducer<D, Item: Lower + Send + 'static>> HostEnd<D>
    for Producing<D, P>
{
    fn poll_copy(
        &mut self,
        cx: &mut Context<'_>,
        store: &mut StoreContextMut<'_, D>,
        guest: &mut GuestBuffer,
        finish: bool,
    ) -> Poll<Result<StreamResult>> {
        let result = ready!(self.poll_produce(cx, store, Some(guest), finish))?;
        guest.fill(store, &mut self.buffer)?;
        Poll::Ready(Ok(match self.buffer.remaining() {
            [] if self.has_ended => StreamResult::Dropped,
            [] => result,
            _ => StreamResult::Completed,
        }))
    }

    fn convert(mut self: Box<Self>, ty: TypeId) -> Result<Box<dyn Any>, Box<dyn HostEnd<D>>> {
        if ty == TypeId::of::<Box<dyn Supply<D, P::Item>>>() {
            return Ok(Box::new(self as Box<dyn Supply<D, P::Item>>));
        } else if self.has_ended || !self.buffer.remaining().is_empty() {
            return Err(self);
        }
        match P::try_into(self.producer, ty) {
            Ok(value) => Ok(value),
            Err(producer) => {
                self.producer = producer;
                Err(self)
            }
        }
    }
}
