//! The host as the reader of a stream or a future.

use std::any::{Any, TypeId};
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use breakeven::{AsContextMut, Result, StoreContextMut};

use super::buffer::GuestBuffer;
use super::job::Work;
use super::producer::Supply;
use super::pump::HostEnd;
use super::{ReadBuffer, StreamResult, WriteBuffer};
use crate::{Lift, fiber};

/// What the host reads a stream with. It is dropped when the stream ends.
pub trait StreamConsumer<D>: Send + 'static {
    /// The stream's items.
    type Item;

    /// Answers a write, which lasts until this is ready. So a consumer that is pending holds the writer
    /// back, whether or not it has taken items.
    ///
    /// It takes at least one item from `source`, or says that it wants no more. A write of no items asks
    /// whether it is ready. With `finish`, the writer has cancelled its write, and
    /// [`StreamResult::Cancelled`] is better than waiting.
    ///
    /// # Errors
    ///
    /// An error is a trap in the writer.
    fn poll_consume(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        store: StoreContextMut<'_, D>,
        source: Source<'_, Self::Item>,
        finish: bool,
    ) -> Poll<Result<StreamResult>>;
}

/// What the host reads a future with.
pub trait FutureConsumer<D>: Send + 'static {
    /// The future's value.
    type Item;

    /// Takes the value from `source`. With `finish`, the writer has cancelled its write, and the value
    /// may be left.
    fn poll_consume(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        store: StoreContextMut<'_, D>,
        source: Source<'_, Self::Item>,
        finish: bool,
    ) -> Poll<Result<()>>;
}

/// The items of a write.
pub struct Source<'a, T>(Writer<'a, T>);

enum Writer<'a, T> {
    Guest(&'a mut GuestBuffer),
    Host(&'a mut dyn WriteBuffer<T>),
}

impl<T: 'static> Source<'_, T> {
    /// The same, for a shorter time.
    pub fn reborrow(&mut self) -> Source<'_, T> {
        Source(match &mut self.0 {
            Writer::Guest(guest) => Writer::Guest(guest),
            Writer::Host(items) => Writer::Host(*items),
        })
    }

    /// Takes as many items as `buffer` has room for.
    ///
    /// # Errors
    ///
    /// If a guest's item is not a value of its type.
    pub fn read<B: ReadBuffer<T>, S: AsContextMut>(
        &mut self,
        mut store: S,
        buffer: &mut B,
    ) -> Result<()>
    where
        T: Lift,
    {
        match &mut self.0 {
            Writer::Guest(guest) => guest.drain(&mut store.as_context_mut(), buffer),
            Writer::Host(items) => {
                let count = items.remaining().len().min(buffer.remaining_capacity());
                items.take(count, &mut |item| buffer.extend([item]));
                Ok(())
            }
        }
    }

    /// How many items are left.
    pub fn remaining(&self, _store: impl AsContextMut) -> usize {
        self.len()
    }

    fn len(&self) -> usize {
        match &self.0 {
            Writer::Guest(guest) => guest.remaining(),
            Writer::Host(items) => items.remaining().len(),
        }
    }
}

impl<'a> Source<'a, u8> {
    /// The writer's own memory, to read with no copy between.
    pub fn as_direct<D>(self, store: StoreContextMut<'a, D>) -> DirectSource<'a, D> {
        let writer = self.0;
        DirectSource { store, writer }
    }
}

/// The memory of a write of bytes.
pub struct DirectSource<'a, D: 'static> {
    store: StoreContextMut<'a, D>,
    writer: Writer<'a, u8>,
}

impl<D> DirectSource<'_, D> {
    /// The bytes that have not been marked as read.
    pub fn remaining(&mut self) -> &[u8] {
        match &self.writer {
            Writer::Guest(guest) => guest.bytes(&mut self.store),
            Writer::Host(items) => items.remaining(),
        }
    }

    /// Takes the first `count` of the remaining bytes.
    ///
    /// # Panics
    ///
    /// If there are fewer.
    #[track_caller]
    pub fn mark_read(&mut self, count: usize) {
        match &mut self.writer {
            Writer::Guest(guest) => guest.advance(count),
            Writer::Host(items) => items.skip(items.remaining()[..count].len()),
        }
    }
}

impl<D> io::Read for DirectSource<'_, D> {
    fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        let count = self.remaining().read(room)?;
        self.mark_read(count);
        Ok(count)
    }
}

/// A future's consumer, as that of a stream of one item.
pub(super) struct OneItem<C>(pub Pin<Box<C>>);

impl<D: 'static, C: FutureConsumer<D, Item: 'static>> StreamConsumer<D> for OneItem<C> {
    type Item = C::Item;

    fn poll_consume(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        store: StoreContextMut<'_, D>,
        mut source: Source<'_, C::Item>,
        finish: bool,
    ) -> Poll<Result<StreamResult>> {
        ready!((self.0.as_mut()).poll_consume(cx, store, source.reborrow(), finish))?;
        Poll::Ready(Ok(match source.len() {
            0 => StreamResult::Dropped,
            _ => StreamResult::Completed,
        }))
    }
}

/// A consumer, and how far it has got.
pub(super) struct Consuming<C> {
    consumer: Pin<Box<C>>,
    /// How many items the write under way began with.
    offered: Option<usize>,
}

impl<C> Consuming<C> {
    pub fn new(consumer: C) -> Self {
        Self {
            consumer: Box::pin(consumer),
            offered: None,
        }
    }

    fn poll_consume<D>(
        &mut self,
        cx: &mut Context<'_>,
        store: &mut StoreContextMut<'_, D>,
        mut source: Source<'_, C::Item>,
        finish: bool,
    ) -> Poll<Result<StreamResult>>
    where
        C: StreamConsumer<D, Item: 'static>,
    {
        let offered = *self.offered.get_or_insert(source.len());
        let result = ready!(fiber::unsuspendable(store, |store| {
            let consumer = self.consumer.as_mut();
            consumer.poll_consume(cx, store.as_context_mut(), source.reborrow(), finish)
        }))?;
        self.offered = None;
        Poll::Ready(result.checked("consumer", offered == 0 || source.len() != offered, finish))
    }

    /// The work of feeding it from a producer of the host's.
    pub fn fed_by<D: 'static>(mut self, mut supply: Box<dyn Supply<D, C::Item>>) -> impl Work<D>
    where
        C: StreamConsumer<D, Item: 'static>,
    {
        move |store: &mut StoreContextMut<'_, D>, cx: &mut Context<'_>| {
            if self.offered.is_none() {
                ready!(supply.poll_items(cx, store))?;
                if supply.items().remaining().is_empty() {
                    return Poll::Ready(Ok(()));
                }
            }
            let source = Source(Writer::Host(supply.items()));
            if ready!(self.poll_consume(cx, store, source, false))? == StreamResult::Dropped {
                return Poll::Ready(Ok(()));
            }
            cx.waker().wake_by_ref();
            Poll::Pending
        }
    }
}

impl<D: 'static, C: StreamConsumer<D, Item: 'static>> HostEnd<D> for Consuming<C> {
    fn poll_copy(
        &mut self,
        cx: &mut Context<'_>,
        store: &mut StoreContextMut<'_, D>,
        guest: &mut GuestBuffer,
        finish: bool,
    ) -> Poll<Result<StreamResult>> {
        self.poll_consume(cx, store, Source(Writer::Guest(guest)), finish)
    }

    fn convert(self: Box<Self>, _: TypeId) -> Result<Box<dyn Any>, Box<dyn HostEnd<D>>> {
        Err(self)
    }
}
