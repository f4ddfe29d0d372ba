//! Reaching a store from the futures that it polls.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::task::{Context, Poll};

use breakeven::{AsContext, AsContextMut, Result, StoreContext, StoreContextMut};

use super::{AccessorTask, JoinHandle, spawn};
use crate::runtime::{State, Status};
use crate::{Func, HasData, HasSelf, fiber};

/// A store's number, and a `StoreContextMut` of it that nothing else is using.
type Loan = (u64, NonNull<()>);

thread_local! {
    static LENT: Cell<Option<Loan>> = const { Cell::new(None) };
}

/// Sets what is lent until it is dropped.
struct Lending(Option<Loan>);

impl Drop for Lending {
    fn drop(&mut self) {
        LENT.set(self.0);
    }
}

/// Runs the host's `code`, whose accessors reach the store meanwhile. It stays on this thread, and so
/// does this frame, which must not be merged with one that may not.
#[inline(never)]
pub(super) fn lend<T, R>(store: &mut StoreContextMut<'_, T>, code: impl FnOnce() -> R) -> R {
    fiber::unsuspendable(store, |store| {
        let loan = (State::of(store).id, NonNull::from(store).cast());
        let _outer = Lending(LENT.replace(Some(loan)));
        code()
    })
}

/// A future's way to its store, which it cannot borrow across an `await` because other futures use it too.
///
/// `D` names the part of the store's data that [`Access::get`] gives.
pub struct Accessor<T: 'static, D: HasData + ?Sized = HasSelf<T>> {
    store: u64,
    getter: fn(&mut T) -> D::Data<'_>,
    data: PhantomData<fn(T) -> T>,
}

impl<T> Accessor<T> {
    pub(crate) fn new(state: &State<T>) -> Self {
        Self::with_parts(state, |data| data)
    }
}

impl<T, D: HasData + ?Sized> Accessor<T, D> {
    pub(super) fn with_parts(state: &State<T>, getter: fn(&mut T) -> D::Data<'_>) -> Self {
        Self {
            store: state.id,
            getter,
            data: PhantomData,
        }
    }

    /// Uses the store.
    ///
    /// # Panics
    ///
    /// Where [`try_with`](Self::try_with) gives nothing.
    #[track_caller]
    pub fn with<R>(&self, work: impl FnOnce(Access<'_, T, D>) -> R) -> R {
        self.try_with(work).expect(
            "an accessor works only in a future that its store polls, and not inside `with`",
        )
    }

    /// Uses the store, if that is polling or cancelling the caller's future and is not in use. A
    /// destructor may find that it is not: the store itself is being dropped.
    pub fn try_with<R>(&self, work: impl FnOnce(Access<'_, T, D>) -> R) -> Option<R> {
        let loan = Lending(LENT.take());
        let (_, store) = loan.0.filter(|&(id, _)| id == self.store)?;
        // SAFETY: `lend` is further up this thread's stack, and does not use the store until its code
        // returns. The loan has been taken, so this is the only user. An accessor is made from its
        // store's state, so the store with this number is a `Store<T>`.
        let store = unsafe { store.cast::<StoreContextMut<'_, T>>().as_mut() };
        Some(work(Access::new(store.as_context_mut(), self.getter)))
    }

    /// How it finds its part of the store's data.
    pub fn getter(&self) -> fn(&mut T) -> D::Data<'_> {
        self.getter
    }

    /// One for another part of the same store's data.
    pub fn with_getter<E: HasData + ?Sized>(
        &self,
        getter: fn(&mut T) -> E::Data<'_>,
    ) -> Accessor<T, E> {
        Accessor {
            store: self.store,
            getter,
            data: PhantomData,
        }
    }

    /// See [`ConcurrentStore::spawn`](crate::ConcurrentStore::spawn).
    pub fn spawn(&self, task: impl AccessorTask<T, D>) -> Result<JoinHandle> {
        self.with(|mut access| access.spawn(task))
    }

    /// Is ready once no guest has a task left. A task may go on after it has given its result, for
    /// example to write a stream that it returned.
    pub fn poll_no_interesting_tasks(&self, cx: &mut Context<'_>) -> Poll<()> {
        self.watch(cx, |state| {
            let mut tasks = state.scheduler.tasks.iter();
            tasks.all(|(_, task)| state.status(task.instance) == Status::Poisoned)
        })
    }

    /// Is ready once a call of `func` would not have to wait for backpressure or for another task.
    pub fn poll_ready_for_concurrent_call(&self, func: Func, cx: &mut Context<'_>) -> Poll<()> {
        // A call that is sure to fail does not wait.
        let Ok(callee) = self.with(|mut access| func.lifted(&mut access.store)) else {
            return Poll::Ready(());
        };
        self.watch(cx, |state| {
            !callee.ty.is_async
                || state.admits_call(&callee)
                || state.status(callee.options.instance) == Status::Poisoned
        })
    }

    fn watch(&self, cx: &mut Context<'_>, is_ready: impl FnOnce(&State<T>) -> bool) -> Poll<()> {
        self.with(|mut access| {
            let state = State::of(&mut access.store);
            if is_ready(state) {
                return Poll::Ready(());
            }
            let watchers = &mut state.event_loop.watchers;
            if !watchers.iter().any(|other| other.will_wake(cx.waker())) {
                watchers.push(cx.waker().clone());
            }
            Poll::Pending
        })
    }
}

/// An [`Accessor`], or whatever has one.
pub trait AsAccessor {
    /// The store's data.
    type Data: 'static;
    /// The part of it that the accessor finds.
    type AccessorData: HasData + ?Sized;

    /// The accessor.
    fn as_accessor(&self) -> &Accessor<Self::Data, Self::AccessorData>;
}

impl<T, D: HasData + ?Sized> AsAccessor for Accessor<T, D> {
    type Data = T;
    type AccessorData = D;

    fn as_accessor(&self) -> &Self {
        self
    }
}

impl<A: AsAccessor + ?Sized> AsAccessor for &A {
    type Data = A::Data;
    type AccessorData = A::AccessorData;

    fn as_accessor(&self) -> &Accessor<Self::Data, Self::AccessorData> {
        A::as_accessor(self)
    }
}

/// A store, with the way to one part of its data.
pub struct Access<'a, T: 'static, D: HasData + ?Sized = HasSelf<T>> {
    pub(super) store: StoreContextMut<'a, T>,
    getter: fn(&mut T) -> D::Data<'_>,
}

impl<'a, T, D: HasData + ?Sized> Access<'a, T, D> {
    /// One whose [`get`](Self::get) calls `getter`.
    pub fn new(store: StoreContextMut<'a, T>, getter: fn(&mut T) -> D::Data<'_>) -> Self {
        Self { store, getter }
    }

    /// All of the store's data.
    pub fn data_mut(&mut self) -> &mut T {
        self.store.data_mut()
    }

    /// Its part of the store's data.
    pub fn get(&mut self) -> D::Data<'_> {
        (self.getter)(self.store.data_mut())
    }

    /// How it finds that.
    pub fn getter(&self) -> fn(&mut T) -> D::Data<'_> {
        self.getter
    }

    /// See [`ConcurrentStore::spawn`](crate::ConcurrentStore::spawn).
    pub fn spawn(&mut self, task: impl AccessorTask<T, D>) -> Result<JoinHandle> {
        let state = State::of(&mut self.store);
        spawn::spawn(state, Accessor::with_parts(state, self.getter), task)
    }
}

impl<T, D: HasData + ?Sized> AsContext for Access<'_, T, D> {
    type Data = T;

    fn as_context(&self) -> StoreContext<'_, T> {
        self.store.as_context()
    }
}

impl<T, D: HasData + ?Sized> AsContextMut for Access<'_, T, D> {
    fn as_context_mut(&mut self) -> StoreContextMut<'_, T> {
        self.store.as_context_mut()
    }
}
