//! Memories that threads share.

use std::cell::UnsafeCell;
use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::time::Duration;
use std::{fmt, slice};

use breakeven_runtime::{self as rt, memory::Woken};

use super::memory::cannot_grow;
use crate::error::cause_to_error;
use crate::store::Core;
use crate::{Engine, MemoryType, Result, Trap, ensure};

/// A memory that any of one engine's stores may import, each on its own thread.
///
/// A clone is another handle to the same memory.
#[derive(Clone)]
pub struct SharedMemory {
    raw: Arc<rt::Memory>,
    engine: Engine,
}

/// How a wait on a [`SharedMemory`] ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitResult {
    /// Another thread woke the waiter.
    Ok = 0,
    /// The memory did not hold the expected value.
    Mismatch = 1,
    /// The time ran out.
    TimedOut = 2,
}

impl SharedMemory {
    /// A zeroed memory of its type's minimum size. The type must be a shared one.
    pub fn new(engine: &Engine, ty: MemoryType) -> Result<Self> {
        ensure!(ty.is_shared(), "{ty} is not shared; use Memory::new");
        let raw = rt::Memory::new(engine.raw(), ty.lower()?).map_err(cause_to_error)?;
        Ok(Self::from_raw(engine, raw))
    }

    /// Its type, with its present size as the minimum.
    pub fn ty(&self) -> MemoryType {
        MemoryType(self.raw.ty())
    }

    /// Its size in pages.
    pub fn size(&self) -> u64 {
        self.raw.pages()
    }

    /// The size of its pages, in bytes.
    pub fn page_size(&self) -> u64 {
        self.ty().page_size()
    }

    /// Its size in bytes.
    pub fn data_size(&self) -> usize {
        self.raw.view().size()
    }

    /// Its bytes, which other threads may be writing: reach them with atomics or raw pointers.
    pub fn data(&self) -> &[UnsafeCell<u8>] {
        let view = self.raw.view();
        // SAFETY: a shared memory neither moves nor shrinks, and the cells promise nothing more.
        unsafe { slice::from_raw_parts(view.base().cast(), view.size()) }
    }

    /// Its bytes as atomics, which safe code can read and write while other threads do.
    pub fn atomic_data(&self) -> &[AtomicU8] {
        let cells = self.data();
        // SAFETY: an `AtomicU8` is laid out as an `UnsafeCell<u8>`, and allows the same sharing.
        unsafe { slice::from_raw_parts(cells.as_ptr().cast(), cells.len()) }
    }

    /// Adds `delta` zeroed pages, and returns the old size in pages. No store's limiter is asked.
    pub fn grow(&self, delta: u64) -> Result<u64> {
        let grown = self.raw.grow_shared(delta);
        grown.ok_or_else(|| cannot_grow(self.raw.ty(), delta))
    }

    /// Wakes up to `count` threads that wait at `addr`, and says how many it woke.
    pub fn atomic_notify(&self, addr: u64, count: u32) -> Result<u32, Trap> {
        self.raw.notify(addr, count)
    }

    /// Waits for a notification at `addr`, if the four bytes there hold `expected`.
    pub fn atomic_wait32(
        &self,
        addr: u64,
        expected: u32,
        timeout: Option<Duration>,
    ) -> Result<WaitResult, Trap> {
        let woken = self.raw.wait(addr, false, expected.into(), timeout, None);
        woken.map(wait_result)
    }

    /// Waits for a notification at `addr`, if the eight bytes there hold `expected`.
    pub fn atomic_wait64(
        &self,
        addr: u64,
        expected: u64,
        timeout: Option<Duration>,
    ) -> Result<WaitResult, Trap> {
        let woken = self.raw.wait(addr, true, expected, timeout, None);
        woken.map(wait_result)
    }

    pub(super) fn from_raw(engine: &Engine, raw: Arc<rt::Memory>) -> Self {
        let engine = engine.clone();
        Self { raw, engine }
    }

    /// The memory, if the store `core` may import it.
    pub(super) fn get(&self, core: &Core) -> Result<&Arc<rt::Memory>> {
        core.engine().check_owns(&self.engine, "shared memory")?;
        Ok(&self.raw)
    }
}

fn wait_result(woken: Woken) -> WaitResult {
    match woken {
        Woken::Notified => WaitResult::Ok,
        Woken::Mismatch => WaitResult::Mismatch,
        Woken::TimedOut => WaitResult::TimedOut,
    }
}

impl fmt::Debug for SharedMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SharedMemory{}", self.ty())
    }
}
