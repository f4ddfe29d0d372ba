//! Limits on what a store's guests may allocate.
#![allow(unsafe_code)]

use std::panic::{AssertUnwindSafe, catch_unwind};

use breakeven_runtime::{self as rt, Cause};

use super::{AsContextMut, Core, Store};
use crate::{Error, Result, bail, ensure, format_err};

const DEFAULT_COUNT: usize = 10_000;

/// Decides how much a store may hold: see [`Store::limiter`]. [`StoreLimits`] is a ready-made one.
pub trait ResourceLimiter: Send {
    /// Whether a memory may be made (`current` is 0) or grow. Sizes are in bytes. The heap of
    /// garbage-collected objects asks here too, as one more memory.
    ///
    /// `Ok(false)` makes `memory.grow` return -1, and an error ends the guest's run.
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> Result<bool>;

    /// Told that growth which it allowed is past the memory's own maximum. An error ends the run.
    fn memory_grow_failed(&mut self, _error: Error) -> Result<()> {
        Ok(())
    }

    /// Like [`memory_growing`](Self::memory_growing), for a table. Sizes are in elements.
    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> Result<bool>;

    /// Like [`memory_grow_failed`](Self::memory_grow_failed), for a table.
    fn table_grow_failed(&mut self, _error: Error) -> Result<()> {
        Ok(())
    }

    /// The most instances in the store: 10,000 by default. It is asked once.
    fn instances(&self) -> usize {
        DEFAULT_COUNT
    }

    /// The most tables in the store: 10,000 by default. It is asked once.
    fn tables(&self) -> usize {
        DEFAULT_COUNT
    }

    /// The most memories in the store: 10,000 by default. It is asked once.
    fn memories(&self) -> usize {
        DEFAULT_COUNT
    }
}

/// Fixed limits, from a [`StoreLimitsBuilder`].
#[derive(Clone, Debug)]
pub struct StoreLimits {
    memory_size: usize,
    table_elements: usize,
    instances: usize,
    tables: usize,
    memories: usize,
    trap_on_grow_failure: bool,
}

impl Default for StoreLimits {
    fn default() -> Self {
        Self {
            memory_size: usize::MAX,
            table_elements: usize::MAX,
            instances: DEFAULT_COUNT,
            tables: DEFAULT_COUNT,
            memories: DEFAULT_COUNT,
            trap_on_grow_failure: false,
        }
    }
}

impl StoreLimits {
    fn allows(&self, desired: usize, limit: usize, unit: &str) -> Result<bool> {
        if desired > limit && self.trap_on_grow_failure {
            bail!("growing to {desired} {unit} is past the limit of {limit}");
        }
        Ok(desired <= limit)
    }
}

impl ResourceLimiter for StoreLimits {
    fn memory_growing(&mut self, _: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        self.allows(desired, self.memory_size, "bytes of memory")
    }

    fn memory_grow_failed(&mut self, error: Error) -> Result<()> {
        ensure!(!self.trap_on_grow_failure, error);
        Ok(())
    }

    fn table_growing(&mut self, _: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        self.allows(desired, self.table_elements, "table elements")
    }

    fn table_grow_failed(&mut self, error: Error) -> Result<()> {
        self.memory_grow_failed(error)
    }

    fn instances(&self) -> usize {
        self.instances
    }

    fn tables(&self) -> usize {
        self.tables
    }

    fn memories(&self) -> usize {
        self.memories
    }
}

/// Builds [`StoreLimits`], starting from no limit on sizes and 10,000 of each kind of item.
#[derive(Clone, Debug, Default)]
pub struct StoreLimitsBuilder(StoreLimits);

macro_rules! setters {
    ($(#[$doc:meta] $field:ident: $ty:ty,)+) => {$(
        #[$doc]
        #[must_use]
        pub fn $field(mut self, value: $ty) -> Self {
            self.0.$field = value;
            self
        }
    )+};
}

impl StoreLimitsBuilder {
    /// A builder with the defaults.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        /// Sets the most bytes in each memory, and in the heap of garbage-collected objects.
        memory_size: usize,
        /// Sets the most elements in each table.
        table_elements: usize,
        /// Sets the most instances in the store.
        instances: usize,
        /// Sets the most tables in the store.
        tables: usize,
        /// Sets the most memories in the store.
        memories: usize,
        /// Makes a failed `memory.grow` or `table.grow` end the run, instead of returning -1.
        trap_on_grow_failure: bool,
    }

    /// The limits.
    pub fn build(self) -> StoreLimits {
        self.0
    }
}

/// Finds the limiter in a store's data whenever the runtime asks.
struct Adapter<T, F> {
    data: *mut T,
    find: F,
}

// SAFETY: the adapter lives in the store that owns the data, which is `Send` only if the data is.
unsafe impl<T, F: Send> Send for Adapter<T, F> {}
// SAFETY: nothing can be done with a shared reference to an adapter.
unsafe impl<T, F> Sync for Adapter<T, F> {}

/// Defines a method of [`rt::Limiter`] by the two methods of [`ResourceLimiter`] for it.
macro_rules! forward {
    ($growing:ident, $failed:ident) => {
        fn $growing(&mut self, now: usize, new: usize, max: Option<usize>) -> Result<bool, Cause> {
            // SAFETY: the runtime asks only while its store is borrowed exclusively, so the data is not.
            let data = unsafe { &mut *self.data };
            let ask = || -> Result<bool> {
                let limiter = (self.find)(data);
                let allowed = limiter.$growing(now, new, max)?;
                if let Some(max) = max.filter(|&max| allowed && new > max) {
                    limiter
                        .$failed(format_err!("growing to {new} is past the maximum of {max}"))?;
                }
                Ok(allowed)
            };
            // A guest may be asking, and a panic must not unwind into its frames.
            let answer = catch_unwind(AssertUnwindSafe(ask)).map_err(Cause::Panic)?;
            answer.map_err(|error| Cause::Host(Box::new(error)))
        }
    };
}

impl<T, F> rt::Limiter for Adapter<T, F>
where
    F: Send + FnMut(&mut T) -> &mut dyn ResourceLimiter,
{
    forward!(memory_growing, memory_grow_failed);
    forward!(table_growing, table_grow_failed);
}

impl<T> Store<T> {
    /// Has the limiter that `find` picks out of the host's data decide what the store may hold.
    ///
    /// ```
    /// # use breakeven::*;
    /// let limits = StoreLimitsBuilder::new().memory_size(1 << 20).build();
    /// let mut store = Store::new(&Engine::default(), limits);
    /// store.limiter(|limits| limits);
    /// assert!(Memory::new(&mut store, MemoryType::new(17, None)).is_err());
    /// ```
    pub fn limiter(
        &mut self,
        mut find: impl (FnMut(&mut T) -> &mut dyn ResourceLimiter) + Send + Sync + 'static,
    ) {
        let limiter = find(self.data_mut());
        let most = [limiter.instances(), limiter.memories(), limiter.tables()];
        let core = self.as_context_mut().core;
        core.state_mut().most = most;
        // SAFETY: this is a `Store<T>`.
        let data = unsafe { core.data::<T>() };
        core.raw.limiter = Some(Box::new(Adapter { data, find }));
    }
}

impl Core {
    /// Fails unless the store may hold this many more instances, memories and tables.
    #[inline]
    pub(crate) fn check_room(&self, more: [usize; 3]) -> Result<()> {
        let (held, most) = (self.raw.population(), self.state().most);
        for (kind, name) in ["instances", "memories", "tables"].into_iter().enumerate() {
            ensure!(
                more[kind] == 0 || held[kind] + more[kind] <= most[kind],
                "the store's limit is {} {name}",
                most[kind]
            );
        }
        Ok(())
    }
}
