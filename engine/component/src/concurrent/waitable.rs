//! Waitables, their events, and sets of them.

use std::collections::VecDeque;

use breakeven::{Result, StoreContextMut, bail, ensure};

use super::channel::ChannelEnd;
use super::subtask::Subtask;
use super::thread::{self, Wait};
use super::{SetId, ThreadId, WaitableId};
use crate::abi::{Context, Options, Side};
use crate::runtime::{Handle, State};

const USED_SYNCHRONOUSLY: &str =
    "waitable cannot be used synchronously while added to a waitable set";

pub(crate) struct Waitable {
    pub(super) kind: Kind,
    /// Its handle.
    index: u32,
    pub set: Option<SetId>,
    /// The thread that waits for it alone.
    pub waiter: Option<ThreadId>,
    pub has_event: bool,
}

#[allow(
    clippy::large_enum_variant,
    reason = "a box would cost each call an allocation"
)]
pub(super) enum Kind {
    Subtask(Subtask),
    End(ChannelEnd),
}

#[derive(Default)]
pub(crate) struct WaitableSet {
    members: u32,
    /// Those that have an event, in the order in which they got it.
    ready: VecDeque<WaitableId>,
    pub waiters: Vec<ThreadId>,
}

/// The numbers are the canonical ABI's.
#[derive(Clone, Copy)]
pub(super) struct Event {
    pub code: u32,
    pub index: u32,
    pub payload: u32,
}

impl Event {
    pub const NONE: Self = Self {
        code: 0,
        index: 0,
        payload: 0,
    };
    pub const CANCELLED: Self = Self {
        code: 6,
        ..Self::NONE
    };
    const SUBTASK: u32 = 1;
}

impl WaitableSet {
    #[inline]
    pub fn has_event(&self) -> bool {
        !self.ready.is_empty()
    }
}

impl Waitable {
    #[inline]
    pub(super) fn subtask(&mut self) -> &mut Subtask {
        let Kind::Subtask(subtask) = &mut self.kind else {
            unreachable!("it is a subtask")
        };
        subtask
    }

    #[inline]
    pub(super) fn end(&mut self) -> &mut ChannelEnd {
        let Kind::End(end) = &mut self.kind else {
            unreachable!("it is an end")
        };
        end
    }

    /// Fails if a built-in would wait for it while a set may too.
    #[inline]
    pub fn check_usable(&self, options: &Options) -> Result<()> {
        ensure!(options.is_async || self.set.is_none(), USED_SYNCHRONOUSLY);
        Ok(())
    }
}

impl<T> State<T> {
    pub(super) fn new_waitable(&mut self, kind: Kind) -> WaitableId {
        let waitable = Waitable {
            kind,
            index: 0,
            set: None,
            waiter: None,
            has_event: false,
        };
        WaitableId(self.scheduler.waitables.insert(waitable) as u32)
    }

    /// Gives a waitable its handle.
    pub(super) fn add_waitable(&mut self, instance: u32, id: WaitableId) -> Result<u32> {
        self.scheduler[id].index = self.add_handle(instance, Handle::Waitable(id))?;
        Ok(self.scheduler[id].index)
    }

    #[inline]
    pub(super) fn waitable(&mut self, instance: u32, index: u32) -> Result<WaitableId> {
        let &mut Handle::Waitable(id) = self.handle(instance, index)? else {
            bail!("handle index {index} is not a waitable");
        };
        Ok(id)
    }

    pub(super) fn remove_waitable(&mut self, instance: u32, id: WaitableId) {
        self.move_to_set(id, None);
        let waitable = self.scheduler.waitables.remove(id.0 as usize);
        self.remove_handle(instance, waitable.index);
    }

    pub(super) fn raise_event(&mut self, id: WaitableId) {
        let waitable = &mut self.scheduler[id];
        if std::mem::replace(&mut waitable.has_event, true) {
            return;
        }
        match (waitable.waiter, waitable.set) {
            (Some(waiter), _) => self.wake(waiter),
            (_, Some(set)) => self.announce(id, set),
            _ => {}
        }
    }

    fn announce(&mut self, id: WaitableId, set: SetId) {
        self.scheduler[set].ready.push_back(id);
        for position in 0..self.scheduler[set].waiters.len() {
            self.wake(self.scheduler[set].waiters[position]);
        }
    }

    /// Takes a waitable out of the ready ones of its set, if it is among them.
    #[inline]
    fn withdraw(&mut self, id: WaitableId) {
        if let Waitable {
            has_event: true,
            set: Some(set),
            ..
        } = self.scheduler[id]
        {
            let ready = &mut self.scheduler[set].ready;
            if ready.front() == Some(&id) {
                ready.pop_front();
            } else if let Some(position) = ready.iter().position(|&other| other == id) {
                ready.remove(position);
            }
        }
    }

    /// Gives a waitable's state as an event, which is then no longer pending.
    #[inline]
    pub(super) fn take_event(&mut self, id: WaitableId) -> Event {
        self.withdraw(id);
        self.scheduler[id].has_event = false;
        let (code, payload) = match self.scheduler[id].kind {
            Kind::Subtask(_) => (Event::SUBTASK, self.report_progress(id)),
            Kind::End(_) => self.report_copy(id),
        };
        Event {
            code,
            index: self.scheduler[id].index,
            payload,
        }
    }

    pub(super) fn next_event(&mut self, set: SetId) -> Event {
        self.scheduler[set]
            .ready
            .front()
            .copied()
            .map_or(Event::NONE, |id| self.take_event(id))
    }

    pub(super) fn new_set(&mut self, instance: u32) -> Result<u32> {
        let id = SetId(self.scheduler.sets.insert(WaitableSet::default()) as u32);
        self.add_handle(instance, Handle::WaitableSet(id))
    }

    pub(super) fn set(&mut self, instance: u32, index: u32) -> Result<SetId> {
        let &mut Handle::WaitableSet(id) = self.handle(instance, index)? else {
            bail!("handle index {index} is not a waitable set");
        };
        Ok(id)
    }

    pub(super) fn drop_set(&mut self, instance: u32, index: u32) -> Result<()> {
        let id = self.set(instance, index)?;
        ensure!(
            self.scheduler[id].waiters.is_empty(),
            "cannot drop waitable set with waiters"
        );
        ensure!(
            self.scheduler[id].members == 0,
            "cannot drop waitable set which has members"
        );
        self.scheduler.sets.remove(id.0 as usize);
        self.remove_handle(instance, index);
        Ok(())
    }

    /// `waitable.join`.
    pub(super) fn join(&mut self, instance: u32, waitable: u32, set: u32) -> Result<()> {
        let id = self.waitable(instance, waitable)?;
        ensure!(self.scheduler[id].waiter.is_none(), USED_SYNCHRONOUSLY);
        let set = (set != 0).then(|| self.set(instance, set)).transpose()?;
        self.move_to_set(id, set);
        Ok(())
    }

    fn move_to_set(&mut self, id: WaitableId, set: Option<SetId>) {
        self.withdraw(id);
        if let Some(old) = std::mem::replace(&mut self.scheduler[id].set, set) {
            self.scheduler[old].members -= 1;
        }
        if let Some(set) = set {
            self.scheduler[set].members += 1;
            if self.scheduler[id].has_event {
                self.announce(id, set);
            }
        }
    }
}

/// Blocks until a waitable that is in no set has an event.
pub(super) fn wait_for<T>(store: &mut StoreContextMut<'_, T>, id: WaitableId) -> Result<()> {
    if !State::of(store).scheduler[id].has_event {
        thread::block(store, Some(Wait::Event(id)), false)?;
    }
    Ok(())
}

/// `waitable-set.wait`, or unless it `blocks`, `waitable-set.poll`.
pub(super) fn wait<T>(
    store: &mut StoreContextMut<'_, T>,
    options: &Options,
    [index, address]: [u32; 2],
    is_cancellable: bool,
    blocks: bool,
) -> Result<u32> {
    let state = State::of(store);
    if blocks {
        state.check_may_block()?;
    }
    let set = state.set(options.instance, index)?;
    let is_cancelled = if blocks && !state.scheduler[set].has_event() {
        thread::block(store, Some(Wait::Set(set)), is_cancellable)?
    } else {
        is_cancellable
            && state
                .current
                .thread
                .is_some_and(|thread| state.deliver_pending_cancel(thread))
    };
    let event = if is_cancelled {
        Event::CANCELLED
    } else {
        State::of(store).next_event(set)
    };
    let mut side = Side::default();
    let mut cx = Context::new(store, options, &mut side);
    let place = cx.checked(address.into(), 8, 4, "event")?;
    cx.write_pair(place, event.index.into(), event.payload.into());
    Ok(event.code)
}
