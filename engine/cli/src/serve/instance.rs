//! The life of one instance of a service.
//!
//! Its task has two parts. The attendant runs inside the store's event loop and makes the calls, so it stands
//! still while the guest computes or blocks. The supervisor runs outside, and keeps the time. It takes jobs from
//! the pool only while the attendant collects them, so a guest that is stuck holds up no new request.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Mutex;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use anyhow::{Result, anyhow};
use breakeven::{AsContextMut, Store, Trap};
use breakeven_component::{Accessor, ConcurrentStore};
use breakeven_wasi::p2::http::Responder;
use breakeven_wasi::p3::http::Service;
use futures_util::stream::{FuturesUnordered, StreamExt};
use hyper::Request;
use tokio::sync::oneshot;
use tokio::time::{Instant, Sleep, Timeout, sleep_until, timeout_at};

use super::handler::Bounded;
use super::pool::{Job, Pool, lock};
use super::reply::complain;
use crate::run::{self, Host};

type Call = (Request<Bounded>, Responder);

/// What the two parts share.
#[derive(Default)]
struct Desk {
    /// It has come from the pool, and the attendant has yet to collect it.
    job: Option<Job>,
    /// For each request that is under way, its release or the end of its time.
    claims: FuturesUnordered<Timeout<oneshot::Receiver<()>>>,
    requests: u32,
    last_deadline: Option<Instant>,
    /// The attendant's, if it has run since it was last woken.
    attendant: Option<Waker>,
    /// Whether the attendant is to leave once the guest has no tasks.
    is_closing: bool,
}

impl Desk {
    fn admit(&mut self, job: Job) -> Call {
        self.claims.push(timeout_at(job.deadline, job.released));
        self.requests += 1;
        self.last_deadline = self.last_deadline.max(Some(job.deadline));
        (job.request, job.responder)
    }

    fn wake_attendant(&mut self) {
        self.attendant.take().into_iter().for_each(Waker::wake);
    }
}

/// A time from now, or as good as never.
pub fn after(time: Duration) -> Instant {
    const LONGEST: Duration = Duration::from_secs(1 << 30);
    Instant::now() + time.min(LONGEST)
}

/// Makes an instance for a job, and handles others until it is retired or traps.
pub async fn live(pool: &'static Pool, job: Job) {
    let mut store = match pool.stores.make() {
        Ok(store) => store,
        Err(error) => return complain(error),
    };
    let desk = &Mutex::new(Desk::default());
    let mut supervisor = Supervisor {
        pool,
        desk,
        inbox: None,
        timer: pin!(sleep_until(job.deadline)),
        stage: Stage::Busy,
        is_spoiled: false,
    };
    let first = lock(desk).admit(job);
    let outcome = {
        let mut guest = pin!(run_guest(pool, &mut store, desk, first));
        poll_fn(|cx| supervisor.poll(cx, guest.as_mut())).await
    };
    supervisor.retire();
    if let Err(error) = outcome {
        complain(run::explain(error, &store, &pool.stores.options.guest));
    }
}

async fn run_guest(
    pool: &Pool,
    store: &mut Store<Host>,
    desk: &Mutex<Desk>,
    first: Call,
) -> Result<()> {
    let _place = pool.places.acquire().await?;
    let service = pool.service.instantiate_async(&mut *store).await?;
    let fuel = pool.stores.options.guest.fuel;
    store
        .run_concurrent(async |accessor| attend(accessor, service, fuel, desk, first).await)
        .await?
}

async fn attend(
    accessor: &Accessor<Host>,
    service: Service,
    fuel: Option<u64>,
    desk: &Mutex<Desk>,
    first: Call,
) -> Result<()> {
    let call = |(request, responder): Call| async move {
        if let Some(fuel) = fuel {
            accessor.with(|mut store| store.as_context_mut().set_fuel(fuel))?;
        }
        // If the client has gone, the guest finds the body closed.
        let _ = responder.send(service.handle(accessor, request).await?);
        anyhow::Ok(())
    };
    let mut calls = FuturesUnordered::from_iter([call(first)]);
    poll_fn(|cx| {
        let desk = &mut *lock(desk);
        desk.attendant.get_or_insert_with(|| cx.waker().clone());
        calls.extend(desk.job.take().map(|job| call(desk.admit(job))));
        while let Poll::Ready(Some(outcome)) = calls.poll_next_unpin(cx) {
            outcome?;
        }
        match desk.is_closing {
            true => accessor.poll_no_interesting_tasks(cx).map(Ok),
            false => Poll::Pending,
        }
    })
    .await
}

struct Supervisor<'a> {
    pool: &'static Pool,
    desk: &'a Mutex<Desk>,
    inbox: Option<oneshot::Receiver<Job>>,
    timer: Pin<&'a mut Sleep>,
    stage: Stage,
    /// Whether it has a task that nobody waits for. Not every guest survives having one cancelled, so the
    /// instance goes instead, as soon as its other requests are over.
    is_spoiled: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Busy,
    /// It has no requests, and the timer says when to retire it.
    Idle,
    /// It takes no more requests.
    Retired,
    /// It has none left either, and the timer says when its tasks' time is up.
    Closing,
}

impl Supervisor<'_> {
    fn poll(
        &mut self,
        cx: &mut Context,
        guest: Pin<&mut impl Future<Output = Result<()>>>,
    ) -> Poll<Result<()>> {
        self.take_job(cx);
        if let Poll::Ready(outcome) = guest.poll(cx) {
            return Poll::Ready(outcome);
        }
        self.return_job();
        let (under_way, options) = (self.settle_claims(cx), self.pool.stores.options);
        if self.stage == Stage::Busy && under_way == 0 {
            self.enter(Stage::Idle, after(options.idle_instance_timeout));
        }
        let is_done = match self.stage {
            Stage::Busy | Stage::Idle
                if self.is_spoiled || lock(self.desk).requests >= options.reuse_count() =>
            {
                true
            }
            Stage::Idle => self.timer.as_mut().poll(cx).is_ready(),
            _ => false,
        };
        if is_done {
            self.retire();
        }
        match self.stage {
            Stage::Busy | Stage::Idle if under_way < options.concurrent_reuse_count() => {
                self.offer(cx)
            }
            Stage::Retired if under_way == 0 && self.is_spoiled => return Poll::Ready(Ok(())),
            Stage::Retired if under_way == 0 => {
                let desk = &mut *lock(self.desk);
                desk.is_closing = true;
                desk.wake_attendant();
                self.enter(
                    Stage::Closing,
                    desk.last_deadline.unwrap_or_else(Instant::now),
                );
                cx.waker().wake_by_ref();
            }
            Stage::Closing => {
                return self
                    .timer
                    .as_mut()
                    .poll(cx)
                    .map(|()| Err(Trap::Interrupt.into()));
            }
            _ => {}
        }
        Poll::Pending
    }

    fn enter(&mut self, stage: Stage, until: Instant) {
        self.stage = stage;
        self.timer.as_mut().reset(until);
    }

    /// Tells the pool that it has room, if the attendant is there.
    fn offer(&mut self, cx: &mut Context) {
        if self.inbox.is_none() && lock(self.desk).attendant.is_some() {
            self.inbox = Some(self.pool.offer());
            self.take_job(cx);
        }
    }

    fn take_job(&mut self, cx: &mut Context) {
        let Some(Poll::Ready(job)) = self.inbox.as_mut().map(|inbox| Pin::new(inbox).poll(cx))
        else {
            return;
        };
        let desk = &mut *lock(self.desk);
        self.stage = if job.is_ok() {
            Stage::Busy
        } else {
            Stage::Retired
        };
        (self.inbox, desk.job) = (None, job.ok());
        desk.wake_attendant();
    }

    /// Gives the pool back a job that the attendant has not collected.
    fn return_job(&mut self) {
        if let Some(job) = lock(self.desk).job.take() {
            self.pool.dispatch(job);
        }
    }

    fn retire(&mut self) {
        self.stage = Stage::Retired;
        self.return_job();
        if let Some(mut inbox) = self.inbox.take() {
            inbox.close();
            inbox
                .try_recv()
                .into_iter()
                .for_each(|job| self.pool.dispatch(job));
        }
    }

    /// Lets go of the requests that are over, and says how many are left.
    fn settle_claims(&mut self, cx: &mut Context) -> usize {
        let claims = &mut lock(self.desk).claims;
        while let Poll::Ready(Some(ending)) = claims.poll_next_unpin(cx) {
            self.is_spoiled |= !matches!(ending, Ok(Ok(())));
            if ending.is_err() {
                complain(anyhow!(run::timed_out(self.pool.stores.options.timeout())));
            }
        }
        claims.len()
    }
}
