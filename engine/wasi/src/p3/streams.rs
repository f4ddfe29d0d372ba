//! Streams to and from descriptors, each with a future that says how it ended.
//!
//! Bytes go between the guest's memory and the system with no buffer between, so a guest's write lasts
//! until the system has taken some of it.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use breakeven::{AsContextMut, StoreContextMut};
use breakeven_component::{
    Destination, FutureReader, Lift, Source, StreamConsumer, StreamProducer, StreamReader,
    StreamResult, VecBuffer,
};
use breakeven_sys::io::net::Shutdown;
use tokio::sync::oneshot;

use super::link::{Attempts, at_once};
use crate::WasiView;
use crate::common::Position;
use crate::common::link::{Call, Failure, Result, Value};
use crate::host::{self, Direction, Errno, Error, Resource, Stream, Waiter};

/// The most bytes that one read or write moves, so that the guest's deadline is looked at.
const STEP: usize = 1 << 20;
/// What is read at a time for a reader that is the host's.
const CHUNK: usize = 64 << 10;

/// What a stream or a future carries.
pub(super) trait Item: Value + Lift + Sync + Unpin {}

impl<I: Value + Lift + Sync + Unpin> Item for I {}

pub(super) type Outcome<E> = FutureReader<std::result::Result<(), E>>;

/// What a stream reads or writes.
pub(super) enum Endpoint {
    /// A standard stream, which stays among the guest's descriptors.
    Given(u32),
    /// One that the stream keeps open itself, since it may outlive every handle.
    Own { resource: Resource, _lease: Arc<()> },
}

impl Endpoint {
    /// Another way to a file or a socket that the guest has a handle to.
    pub fn sharing(call: &mut Call, fd: u32) -> Result<Self> {
        let resource = match &call.ctx.descriptors.get(fd)?.resource {
            Resource::File(file) => Resource::File(file.clone()),
            Resource::Connection(connection) => Resource::Connection(connection.clone()),
            _ => return Err(Errno::BadF.into()),
        };
        Ok(Self::Own {
            resource,
            _lease: call.ctx.shares.lease(fd),
        })
    }

    /// The only way to a descriptor that has no handle.
    pub fn taking(call: &mut Call, fd: u32) -> Result<Self> {
        Ok(Self::Own {
            _lease: call.ctx.shares.lease(fd),
            resource: call.ctx.withdraw(fd).ok_or(Errno::BadF)?,
        })
    }

    /// Lends it beside the store, through which `work` reaches the guest's memory.
    fn lend<T: WasiView, R>(
        &mut self,
        store: &mut StoreContextMut<'_, T>,
        work: impl FnOnce(&mut StoreContextMut<'_, T>, &mut Resource) -> Result<R>,
    ) -> Result<R> {
        let fd = match self {
            Self::Own { resource, .. } => return work(store, resource),
            Self::Given(fd) => *fd,
        };
        let swap = |store: &mut StoreContextMut<'_, T>, resource: &mut Resource| -> Result {
            let place = store.data_mut().ctx().ctx.descriptors.get_mut(fd)?;
            std::mem::swap(&mut place.resource, resource);
            Ok(())
        };
        let resource = &mut Resource::Stream(Stream::Bytes(Box::new(std::io::empty())));
        swap(store, resource)?;
        let outcome = work(store, resource);
        swap(store, resource)?;
        if let Err(Failure::Host(Error::Errno(Errno::Pipe))) = outcome {
            store.data_mut().ctx().ctx.note_broken_pipe(fd)?;
        }
        outcome
    }
}

/// The host's end of a stream. Its future is `ok` once it is dropped, unless it has failed.
pub(super) struct End {
    endpoint: Endpoint,
    attempts: Attempts,
    failure: Option<oneshot::Sender<Errno>>,
}

/// An end with its own state, unless it could not be opened.
type Opened<State> = Option<(End, State)>;

impl End {
    /// An end that has no future.
    pub fn new(endpoint: Endpoint) -> Self {
        Self {
            endpoint,
            attempts: Attempts::default(),
            failure: None,
        }
    }

    /// An end and its future, or only a future that tells why `open` failed.
    fn open<T: WasiView, E: Item + From<Errno>, State>(
        store: &mut StoreContextMut<'_, T>,
        open: impl FnOnce(&mut Call) -> Result<(Endpoint, State)>,
    ) -> Result<(Opened<State>, Outcome<E>)> {
        let (failure, failed) = oneshot::channel();
        let opened = match at_once(store.data_mut(), open) {
            Ok((endpoint, state)) => Some((
                Self {
                    failure: Some(failure),
                    ..Self::new(endpoint)
                },
                state,
            )),
            Err(Failure::Host(Error::Errno(errno))) => {
                let _ = failure.send(errno);
                None
            }
            Err(failure) => return Err(failure),
        };
        let outcome =
            async { Ok::<_, Infallible>(failed.await.map_or(Ok(()), |errno| Err(E::from(errno)))) };
        Ok((
            opened,
            FutureReader::new(store, outcome).map_err(Failure::Trap)?,
        ))
    }

    /// Repeats `attempt` until something has moved or the stream is over, unless the guest would `finish`.
    pub fn poll<T: WasiView>(
        &mut self,
        cx: &mut Context,
        mut store: StoreContextMut<'_, T>,
        finish: bool,
        mut attempt: impl FnMut(
            &mut StoreContextMut<'_, T>,
            &mut Resource,
            &mut Waiter,
        ) -> Result<StreamResult>,
    ) -> Poll<breakeven::Result<StreamResult>> {
        let polled = self.attempts.poll(cx, |waiter| {
            self.endpoint.lend(&mut store, |store, resource| {
                attempt(store, resource, waiter)
            })
        });
        Poll::Ready(match polled {
            Poll::Pending if finish => {
                self.attempts = Attempts::default();
                Ok(StreamResult::Cancelled)
            }
            Poll::Pending => return Poll::Pending,
            Poll::Ready(Err(Failure::Host(Error::Errno(errno)))) => {
                // The guest may have dropped the future.
                let _ = self.failure.take().map(|failure| failure.send(errno));
                Ok(StreamResult::Dropped)
            }
            Poll::Ready(outcome) => outcome.map_err(|failure| failure.into_trap("a stream")),
        })
    }
}

/// Makes a stream of what `open` opens, and its future.
pub(super) fn produce<
    T: WasiView,
    E: Item + From<Errno>,
    State,
    P: StreamProducer<T, Item: Item>,
>(
    store: &mut StoreContextMut<'_, T>,
    open: impl FnOnce(&mut Call) -> Result<(Endpoint, State)>,
    producer: fn(End, State) -> P,
) -> Result<(StreamReader<P::Item>, Outcome<E>)> {
    let (opened, outcome) = End::open(store, open)?;
    let stream = match opened {
        Some((end, state)) => StreamReader::new(store, producer(end, state)),
        None => StreamReader::new(store, std::iter::empty()),
    };
    Ok((stream.map_err(Failure::Trap)?, outcome))
}

pub(super) fn read<T: WasiView, E: Item + From<Errno>>(
    store: &mut StoreContextMut<'_, T>,
    open: impl FnOnce(&mut Call) -> Result<(Endpoint, Position)>,
) -> Result<(StreamReader<u8>, Outcome<E>)> {
    produce(store, open, |end, position| Bytes {
        end,
        position,
        half: Shutdown::Read,
    })
}

pub(super) fn write<T: WasiView, E: Item + From<Errno>>(
    store: &mut StoreContextMut<'_, T>,
    data: StreamReader<u8>,
    open: impl FnOnce(&mut Call) -> Result<(Endpoint, Position)>,
) -> Result<Outcome<E>> {
    let (opened, outcome) = End::open(store, open)?;
    if let Some((end, position)) = opened {
        let bytes = Bytes {
            end,
            position,
            half: Shutdown::Write,
        };
        data.pipe(store, bytes).map_err(Failure::Trap)?;
    }
    Ok(outcome)
}

/// What a read or a write of no items does: it waits until one of some would not.
pub(super) fn await_readiness(
    resource: &Resource,
    direction: Direction,
    waiter: &mut Waiter,
) -> host::Result<StreamResult> {
    resource.pollable(direction)?.wait(waiter)?;
    Ok(StreamResult::Completed)
}

/// The host's end of a stream of bytes, in either direction.
struct Bytes {
    end: End,
    position: Position,
    /// What it shuts down as it goes, if it is a connection's.
    half: Shutdown,
}

impl Drop for Bytes {
    fn drop(&mut self) {
        if let Endpoint::Own {
            resource: Resource::Connection(connection),
            ..
        } = &self.end.endpoint
        {
            // It fails if the peer has gone, which has the same effect.
            let _ = connection.shut_down(self.half);
        }
    }
}

impl<T: WasiView> StreamProducer<T> for Bytes {
    type Item = u8;
    type Buffer = VecBuffer<u8>;

    fn poll_produce<'a>(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        store: StoreContextMut<'a, T>,
        mut destination: Destination<'a, u8, VecBuffer<u8>>,
        finish: bool,
    ) -> Poll<breakeven::Result<StreamResult>> {
        let Self { end, position, .. } = self.get_mut();
        end.poll(cx, store, finish, |store, resource, waiter| {
            if destination.remaining(&mut *store) == Some(0) {
                return Ok(await_readiness(resource, Direction::Read, waiter)?);
            }
            let mut direct = destination
                .reborrow()
                .as_direct(store.as_context_mut(), CHUNK);
            let room = direct.remaining();
            let len = room.len().min(STEP);
            let size @ 1.. = position.read(resource, &mut room[..len], waiter)? else {
                return Ok(StreamResult::Dropped);
            };
            direct.mark_written(size);
            *position = position.plus(size);
            Ok(StreamResult::Completed)
        })
    }
}

impl<T: WasiView> StreamConsumer<T> for Bytes {
    type Item = u8;

    fn poll_consume(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        store: StoreContextMut<'_, T>,
        mut source: Source<'_, u8>,
        finish: bool,
    ) -> Poll<breakeven::Result<StreamResult>> {
        let Self { end, position, .. } = self.get_mut();
        end.poll(cx, store, finish, |store, resource, waiter| {
            let mut direct = source.reborrow().as_direct(store.as_context_mut());
            let bytes @ [_, ..] = direct.remaining() else {
                return Ok(await_readiness(resource, Direction::Write, waiter)?);
            };
            // An embedder's writer may say so that it takes no more.
            let size @ 1.. = position.write(resource, &bytes[..bytes.len().min(STEP)], waiter)?
            else {
                return Err(Errno::Io.into());
            };
            direct.mark_read(size);
            *position = position.plus(size);
            Ok(StreamResult::Completed)
        })
    }
}
