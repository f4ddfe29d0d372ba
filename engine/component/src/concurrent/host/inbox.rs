//! How a store hears from wakers and destructors, on any thread.

use std::future::poll_fn;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Poll, Wake, Waker};

use super::Chore;
use crate::concurrent::ChannelId;
use crate::runtime::State;

#[derive(Clone, Copy)]
pub(super) enum Message {
    Chore(Chore),
    /// The host has dropped this channel's readable end.
    Close(ChannelId),
    /// The future that `run_concurrent` was given has been woken.
    Main,
}

#[derive(Default)]
pub(super) struct Inbox {
    /// Whether there are messages, which spares the event loop a lock at each step.
    has_mail: AtomicBool,
    mail: Mutex<Mail>,
}

#[derive(Default)]
struct Mail {
    messages: Vec<Message>,
    /// The event loop's, while that waits.
    waker: Option<Waker>,
}

impl Inbox {
    fn lock(&self) -> MutexGuard<'_, Mail> {
        self.mail.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn post(&self, message: Message) {
        let mut mail = self.lock();
        mail.messages.push(message);
        self.has_mail.store(true, Release);
        let waker = mail.waker.take();
        drop(mail);
        if let Some(waker) = waker {
            waker.wake();
        }
    }

    /// Waits until there is a message.
    pub async fn wait(self: Arc<Self>) {
        poll_fn(|cx| {
            let mut mail = self.lock();
            if !mail.messages.is_empty() {
                return Poll::Ready(());
            }
            let stale = mail.waker.replace(cx.waker().clone());
            // Dropping it may drop a task, and so post.
            drop((mail, stale));
            Poll::Pending
        })
        .await;
    }
}

/// A waker, which posts its message once until it is lowered.
pub(super) struct Signal {
    inbox: Arc<Inbox>,
    message: Message,
    is_raised: AtomicBool,
}

impl Signal {
    pub fn new(inbox: Arc<Inbox>, message: Message) -> Arc<Self> {
        Arc::new(Self {
            inbox,
            message,
            is_raised: AtomicBool::new(false),
        })
    }

    pub fn is_raised(&self) -> bool {
        self.is_raised.load(Acquire)
    }

    /// Says whether it was raised.
    pub fn lower(&self) -> bool {
        self.is_raised() && self.is_raised.swap(false, AcqRel)
    }
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.is_raised.swap(true, AcqRel) {
            self.inbox.post(self.message);
        }
    }
}

impl<T> State<T> {
    pub(super) fn inbox(&mut self) -> &Arc<Inbox> {
        self.event_loop.inbox.get_or_insert_default()
    }

    /// Closes the channels that the host has dropped, and queues the chores that have been posted.
    #[inline]
    pub(super) fn read_mail(&mut self) {
        // Closing a channel drops its producer, which may post more.
        while let Some(inbox) = &self.event_loop.inbox
            && inbox.has_mail.load(Acquire)
        {
            let mut closed = Vec::new();
            let mut mail = inbox.lock();
            inbox.has_mail.store(false, Release);
            for message in mail.messages.drain(..) {
                match message {
                    Message::Chore(chore) => self.event_loop.chores.push_back(chore),
                    Message::Close(channel) => closed.push(channel),
                    Message::Main => {}
                }
            }
            drop(mail);
            for channel in closed {
                self.handle_count -= 1;
                self.close(channel);
            }
        }
    }
}
