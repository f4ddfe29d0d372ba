//! Linear memories.
//!
//! A guarded memory reserves all that a 32-bit address and a small offset can reach, so compiled code
//! checks nothing. Any other maps only what it has and moves when it grows, unless it is shared: that
//! reserves its maximum.

mod image;
mod pool;
mod shelf;
mod wait;

use std::io;
use std::ops::Range;
use std::sync::Arc;

use breakeven_module::{Gate, MemoryType};
use breakeven_sys::{FEW_PAGES, Mapping, Mutex, PAGE, limits};
pub(crate) use image::{Image, LazyImage, dense_runs};
use pool::Form;
pub(crate) use pool::Pool;
pub use wait::Woken;

use crate::view::Viewers;
use crate::{Cause, Engine, Store, View};

/// In a guarded memory, an access whose offset plus size is at most this needs no check. It is small
/// enough for 32,000 memories to fit in 47 bits of address space.
pub const GUARD_BYTES: u64 = 32 << 20;
/// The most bytes that a 64-bit memory can have.
pub const MAX_MEMORY_BYTES: u64 = 1 << 40;

const GUARDED_RESERVATION: usize = (1 << 32) + GUARD_BYTES as usize;
/// Huge pages start this far into a memory, so that a small program never has to wait for one.
const HUGE_PAGES_FROM: usize = 2 << 20;

/// A linear memory. Only a shared one may be in more than one store.
#[derive(Debug)]
pub struct Memory {
    ty: MemoryType,
    own: View,
    is_guarded: bool,
    can_move: bool,
    huge_pages: bool,
    /// The image that it started as, which its unwritten pages still read.
    image: Option<Arc<Image>>,
    state: Mutex<State>,
    waiters: wait::Waiters,
    pool: Arc<Pool>,
}

#[derive(Debug)]
struct State {
    /// `None` only while the memory is dropped.
    mapping: Option<Mapping>,
    viewers: Viewers,
}

/// The bytes that are mapped for a memory of `len`.
fn committed(len: usize) -> usize {
    len.next_multiple_of(PAGE)
}

impl Memory {
    /// A memory of its type's minimum size.
    pub fn new(engine: &Engine, ty: MemoryType) -> Result<Arc<Self>, Cause> {
        Self::with_image(engine, ty, None)
    }

    fn with_image(
        engine: &Engine,
        ty: MemoryType,
        image: Option<&Arc<Image>>,
    ) -> Result<Arc<Self>, Cause> {
        let refused = |reason: &dyn std::fmt::Display| {
            Cause::Resources(format!(
                "cannot make a memory of {} pages: {reason}",
                ty.min
            ))
        };
        let max = Self::max_bytes(&ty);
        let len = ty.min.checked_mul(ty.page_size()).filter(|&len| len <= max);
        let len = len.ok_or_else(|| refused(&format_args!("the limit is {max} bytes")))? as usize;
        let is_guarded = engine.is_guarded(&ty);
        let can_move = !is_guarded && !ty.shared;
        let reserved = match (is_guarded, can_move) {
            (true, _) => GUARDED_RESERVATION,
            (_, true) => committed(len).max(PAGE),
            _ => committed(max as usize).max(PAGE),
        };
        let map = || -> io::Result<Mapping> {
            if let Some(image) = image {
                return image.map(reserved, committed(len));
            }
            if !is_guarded {
                limits::check_room_to_grow(reserved)?;
            }
            if can_move {
                return Mapping::zeroed(reserved);
            }
            let mapping = Mapping::reserve(reserved)?;
            mapping.commit(0..committed(len))?;
            Ok(mapping)
        };
        let mapping = engine
            .pool
            .take(
                reserved,
                Form {
                    accessible: committed(len),
                    image: image.map_or(0, |image| image.id),
                    can_move,
                },
            )
            .map_or_else(map, Ok)
            .map_err(|error| {
                let advice = if is_guarded {
                    "; --gate guard-pages=off needs less address space"
                } else {
                    ""
                };
                refused(&format_args!("{error}{advice}"))
            })?;
        let huge_pages = engine.settings.gates.is_on(Gate::HugePages);
        if huge_pages && !can_move && reserved > HUGE_PAGES_FROM {
            mapping.prefer_huge_pages(HUGE_PAGES_FROM..reserved);
        }
        let own = View::default();
        own.set(mapping.base(), len);
        let state = Mutex::new(State {
            mapping: Some(mapping),
            viewers: Viewers::default(),
        });
        let waiters = wait::Waiters::default();
        Ok(Arc::new(Self {
            ty,
            own,
            is_guarded,
            can_move,
            huge_pages,
            image: image.cloned(),
            state,
            waiters,
            pool: engine.pool.clone(),
        }))
    }

    fn max_bytes(ty: &MemoryType) -> u64 {
        let pages = ty.max.unwrap_or(u64::MAX).min(ty.addressable_pages());
        pages.saturating_mul(ty.page_size()).min(MAX_MEMORY_BYTES)
    }

    /// Its type, with its present size as the minimum.
    pub fn ty(&self) -> MemoryType {
        MemoryType {
            min: self.pages(),
            ..self.ty
        }
    }

    /// Its address and size in bytes.
    #[inline]
    pub fn view(&self) -> &View {
        &self.own
    }

    /// Whether an access that faulted at this address was past the memory's end. It takes no lock.
    pub(crate) fn is_guard(&self, address: usize) -> bool {
        // Another thread may have grown a shared memory since. And a processor may report the start of
        // an access that only ends in the guard.
        let end = if self.ty.shared {
            0
        } else {
            self.own.size().saturating_sub(15)
        };
        let offset = address.wrapping_sub(self.own.base().addr());
        self.is_guarded && (end..GUARDED_RESERVATION).contains(&offset)
    }

    /// Its size in pages.
    #[inline]
    pub fn pages(&self) -> u64 {
        (self.own.size() >> self.ty.page_size_log2) as u64
    }

    /// Grows a shared memory, asking no store. Returns the old size in pages, or `None` if it cannot.
    pub fn grow_shared(&self, delta: u64) -> Option<u64> {
        assert!(self.ty.shared);
        self.grow(delta)
    }

    /// An unshared memory may move, so its store must be borrowed mutably.
    fn grow(&self, delta: u64) -> Option<u64> {
        let mut state = self.state.lock();
        let State {
            mapping: Some(mapping),
            viewers,
        } = &mut *state
        else {
            return None;
        };
        let (old_pages, old) = (self.pages(), self.own.size());
        let new = old_pages
            .checked_add(delta)?
            .checked_mul(self.ty.page_size());
        let new = new.filter(|&new| new <= Self::max_bytes(&self.ty))? as usize;
        if !self.can_move {
            mapping.commit(committed(old)..committed(new)).ok()?;
        } else if new > mapping.size() {
            // Doubling makes growth by single pages cheap, but is not worth failing for.
            let doubled = committed(new).max(2 * mapping.size());
            mapping
                .extend(doubled)
                .or_else(|_| mapping.extend(committed(new)))
                .ok()?;
            if self.huge_pages && new > HUGE_PAGES_FROM {
                mapping.prefer_huge_pages(0..mapping.size());
            }
        }
        self.own.set(mapping.base(), new);
        viewers.update(mapping.base(), new);
        Some(old_pages)
    }

    /// Says that a range is about to be filled.
    #[inline]
    pub(crate) fn expect_writes(&self, range: Range<usize>) {
        if range.len() >= FEW_PAGES
            && let Some(mapping) = &self.state.lock().mapping
        {
            mapping.expect_writes(range);
        }
    }

    /// # Safety
    /// The view stays where it is until it is [forgotten](Self::forget), or the memory is no longer used.
    pub(crate) unsafe fn show(&self, view: &View) {
        let mut state = self.state.lock();
        // SAFETY: as required of the caller.
        unsafe { state.viewers.add(view, self.own.base(), self.own.size()) };
    }

    pub(crate) fn forget(&self, view: &View) {
        self.state.lock().viewers.remove(view);
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        let (len, mapping) = (
            committed(self.own.size()),
            self.state.get_mut().mapping.take(),
        );
        if let Some(image) = &self.image {
            image.trim(len);
        }
        // A new memory that can move maps only its size, so one with room to spare would wait in vain.
        if let Some(mapping) = mapping.filter(|mapping| !self.can_move || mapping.size() == len) {
            let first = committed((self.ty.min * self.ty.page_size()) as usize);
            let form = Form {
                accessible: if self.can_move { len } else { first },
                image: self.image.as_ref().map_or(0, |image| image.id),
                can_move: self.can_move,
            };
            self.pool.give(mapping, form, len, self.image.as_deref());
        }
    }
}

impl Store {
    /// A memory, by its index here.
    #[inline]
    pub fn memory(&self, index: u32) -> &Arc<Memory> {
        &self.memories[index as usize]
    }

    /// Makes a memory, and returns its index.
    pub fn add_memory(&mut self, ty: MemoryType) -> Result<u32, Cause> {
        self.add_memory_with(ty, None)
    }

    pub(crate) fn add_memory_with(
        &mut self,
        ty: MemoryType,
        image: Option<&Arc<Image>>,
    ) -> Result<u32, Cause> {
        if !self.permits_memory(&ty, 0, ty.min)? {
            let bytes = ty.min.saturating_mul(ty.page_size());
            return Err(Cause::Resources(format!(
                "a memory of {bytes} bytes exceeds the store's memory limit"
            )));
        }
        let memory = Memory::with_image(&self.engine, ty, image)?;
        Ok(self.adopt_memory(memory))
    }

    /// Adds a memory that was made for this store's engine, and returns its index.
    pub fn adopt_memory(&mut self, memory: Arc<Memory>) -> u32 {
        assert!(memory.ty.shared || Arc::strong_count(&memory) == 1);
        self.memories.push(memory);
        self.memories.len() as u32 - 1
    }

    /// The meaning of `memory.grow`: the old size in pages, or `None` if it cannot grow.
    pub fn grow_memory(&mut self, index: u32, delta: u64) -> Result<Option<u64>, Cause> {
        let ty = self.memory(index).ty();
        let permitted =
            delta == 0 || self.permits_memory(&ty, ty.min, ty.min.saturating_add(delta))?;
        Ok(if permitted {
            self.memory(index).grow(delta)
        } else {
            None
        })
    }

    fn permits_memory(&mut self, ty: &MemoryType, pages: u64, desired: u64) -> Result<bool, Cause> {
        let bytes = |pages: u64| pages.saturating_mul(ty.page_size()) as usize;
        let Some(limiter) = &mut self.limiter else {
            return Ok(true);
        };
        limiter.memory_growing(bytes(pages), bytes(desired), ty.max.map(bytes))
    }
}
