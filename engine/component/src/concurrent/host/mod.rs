//! The host's part in async: its calls, its async functions and tasks, and its ends of streams and futures.
//!
//! Whatever the host has under way in a store is a [job](job), which the [event loop](event_loop) polls
//! between the guests' threads. Wakers, and the values that the host drops, have no store at hand, so they
//! post to its [inbox](inbox). Nothing here knows of an executor.

mod accessor;
mod buffer;
mod call;
mod consumer;
mod event_loop;
mod import;
mod inbox;
pub(super) mod job;
mod producer;
pub(super) mod pump;
mod reader;
mod spawn;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::Waker;

pub use accessor::{Access, Accessor, AsAccessor};
pub use buffer::{ReadBuffer, VecBuffer, WriteBuffer};
pub(crate) use call::{HostCall, call_and_wait, call_concurrent};
pub use consumer::{DirectSource, FutureConsumer, Source, StreamConsumer};
pub use event_loop::ConcurrentStore;
pub(crate) use event_loop::poison;
pub(crate) use import::{call_import, start_destructor};
pub use producer::{Destination, DirectDestination, FutureProducer, StreamProducer};
pub use pump::StreamResult;
pub use reader::{FutureAny, FutureReader, StreamAny, StreamReader};
pub use spawn::{AccessorTask, JoinHandle};

use super::{CallId, JobId};

/// What a store keeps for its event loop.
#[derive(Default)]
pub(crate) struct EventLoop {
    /// It is made when it is first needed.
    inbox: Option<Arc<inbox::Inbox>>,
    /// By the index of each job that there is or has been.
    signals: Vec<Arc<inbox::Signal>>,
    chores: VecDeque<Chore>,
    /// They are woken after a thread has run, and when backpressure changes.
    watchers: Vec<Waker>,
    /// How many steps it has taken since the executor last had a turn.
    steps: u32,
}

/// A step of the event loop other than running a thread.
#[derive(Clone, Copy)]
enum Chore {
    Poll(JobId),
    /// The host no longer waits for this call.
    Abandon(CallId),
}

/// Makes a value `Sync`, as a store must be, by never sharing it. It is never locked.
pub(super) struct Unshared<V>(Mutex<V>);

impl<V> Unshared<V> {
    fn new(value: V) -> Self {
        Self(Mutex::new(value))
    }

    fn into_inner(self) -> V {
        self.0.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}
