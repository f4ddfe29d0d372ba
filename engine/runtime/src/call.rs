//! Calls from the host into the guest.
//!
//! A call goes on with its store's stack if the thread is on that already, and otherwise takes a stack
//! of its own. So no call reads anything of another store's, which some other thread may be running.

use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr;

use crate::abi::Callee;
use crate::arch::DefaultFloatMode;
use crate::stack::depth::Allowance;
use crate::stack::{self, Stack, StackRef, pool};
use crate::walk::{NativeFrame, Resume};
use crate::{Fault, FuncRef, Instance, Store, Trap, arch};

/// Where the code that is running in a store has got to.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Run {
    /// The innermost guest frame, while Rust runs below it.
    pub(crate) exit: NativeFrame,
    /// The first free slot of the interpreter's value stack.
    pub value_top: *mut u64,
    /// The end of that stack, until [`Store::deepen_values`] moves it.
    pub value_end: *mut u64,
    /// The innermost call from the host, or null.
    pub(crate) entrance: *const Entrance,
    pub(crate) stack: StackRef,
    /// What a deterministic guest has left for its frames: see [`stack::depth`].
    pub budget: i32,
    frames: Frames,
}

/// Whether the frames on a stack may be suspended, and so go on in another thread. A guest's may, but
/// a host function's hold whatever they like.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
enum Frames {
    /// They may, and so may those of the next call.
    Vouched,
    /// They may, as far as the guest's innermost.
    Mobile,
    /// They may not, because a host function has called the guest.
    Bound,
}

impl Frames {
    /// What holds once a call has been made from these frames.
    #[inline]
    fn within_call(self) -> Self {
        match self {
            Self::Vouched => Self::Mobile,
            Self::Mobile | Self::Bound => Self::Bound,
        }
    }
}

/// One call from the host that is under way.
pub(crate) struct Entrance {
    pub(crate) way_out: Resume,
    /// The store's run before this call, which outlives it. Null if no call was under way in that run.
    pub(crate) outer: *const Run,
}

impl Run {
    pub(crate) const IDLE: Self = Self {
        exit: NativeFrame { pc: 0, fp: 0 },
        value_top: ptr::null_mut(),
        value_end: ptr::null_mut(),
        entrance: ptr::null(),
        stack: StackRef::NONE,
        budget: 0,
        frames: Frames::Vouched,
    };

    /// A run on an empty stack.
    #[inline]
    pub(crate) fn new(stack: StackRef, allowance: Allowance) -> Self {
        let mut run = Self::IDLE;
        run.begin(stack, allowance);
        run
    }

    /// Puts an idle run on an empty stack.
    #[inline]
    pub(crate) fn begin(&mut self, stack: StackRef, allowance: Allowance) {
        self.value_top = stack.values();
        self.value_end = (stack.values()).wrapping_add(allowance.shallow_slots as usize);
        (self.stack, self.budget) = (stack, allowance.budget);
    }

    /// Makes it idle again. An idle run's other fields mean nothing.
    #[inline]
    pub(crate) fn end(&mut self) {
        (self.entrance, self.stack) = (ptr::null(), StackRef::NONE);
    }

    /// A copy, read one field at a time. They have just been written so, and a wider load would stall.
    #[inline(always)]
    pub(crate) fn copy(&self) -> Self {
        fn read<T: Copy>(field: &T) -> T {
            // SAFETY: it is a reference.
            unsafe { ptr::read_volatile(field) }
        }
        let (pc, fp) = (read(&self.exit.pc), read(&self.exit.fp));
        Self {
            exit: NativeFrame { pc, fp },
            value_top: read(&self.value_top),
            value_end: read(&self.value_end),
            entrance: read(&self.entrance),
            stack: read(&self.stack),
            budget: read(&self.budget),
            frames: read(&self.frames),
        }
    }

    /// Whether the stack may be suspended, if the innermost host function allows it.
    #[inline]
    pub(crate) fn is_mobile(&self) -> bool {
        self.frames != Frames::Bound
    }

    /// Whether the next call may be suspended, if the stack may.
    #[inline]
    pub(crate) fn is_vouched(&self) -> bool {
        self.frames == Frames::Vouched
    }
}

impl Store {
    /// Does `work`, whose calls may be suspended if the caller may.
    ///
    /// # Safety
    /// During those calls, the frames up to the nearest guest's hold nothing that is tied to their thread.
    #[inline]
    pub unsafe fn vouching<R>(&mut self, work: impl FnOnce(&mut Self) -> R) -> R {
        let frames = self.run.frames;
        if frames == Frames::Mobile {
            self.run.frames = Frames::Vouched;
        }
        let outcome = catch_unwind(AssertUnwindSafe(|| work(self)));
        self.run.frames = frames;
        outcome.unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// Does `work`, whose calls may not be suspended unless it [vouches](Self::vouching) for itself.
    #[inline]
    pub fn without_vouching<R>(&mut self, work: impl FnOnce(&mut Self) -> R) -> R {
        let frames = self.run.frames;
        if frames == Frames::Vouched {
            self.run.frames = Frames::Mobile;
        }
        let outcome = work(self);
        self.run.frames = frames;
        outcome
    }

    /// Calls a function. Its arguments, and then its results, are in the scratch array.
    ///
    /// # Safety
    /// The function is this store's and not null, and the arguments are valid values of its
    /// parameters' types. The same holds for the store's every value of a reference type.
    #[inline(always)]
    pub unsafe fn call(&mut self, func: FuncRef) -> Result<(), Box<Fault>> {
        // SAFETY: as required of the caller.
        unsafe { self.call_callee(self.funcs.get_unchecked(func).callee(), ptr::null_mut()) }
    }

    /// # Safety
    /// As for [`Self::call`].
    #[inline(always)]
    pub(crate) unsafe fn call_callee(
        &mut self,
        callee: Callee,
        caller: *mut Instance,
    ) -> Result<(), Box<Fault>> {
        (self.callee, self.caller) = (callee, caller);
        let _mode = DefaultFloatMode::enter();
        // SAFETY: as required of the caller.
        unsafe {
            if self.run.stack == StackRef::NONE {
                if !pool::on_resident(|stack| self.enter_outermost(stack)) {
                    self.enter_new_stack(&Run::IDLE, self.stacks.allowance)?;
                }
            } else if self.run.entrance.is_null() && self.run.stack.is_current() {
                self.enter_fiber();
            } else {
                self.reenter()?;
            }
        }
        if self.fault.is_none() && self.exception == 0 {
            Ok(())
        } else {
            Err(self.take_fault())
        }
    }

    /// Calls the callee from code that the store is already running.
    ///
    /// # Safety
    /// As for [`Self::call`].
    #[inline(never)]
    unsafe fn reenter(&mut self) -> Result<(), Box<Fault>> {
        let outer = self.run.copy();
        let is_vouched = outer.frames == Frames::Vouched;
        let mut moves = !outer.stack.is_current();
        if moves || self.engine.settings.deterministic {
            let overflow = || self.fault_here(Trap::StackOverflow.into());
            let allowance = self.allowance_left().ok_or_else(overflow)?;
            // The host's frames may have taken more stack than they were charged for. A call on another
            // stack could not be suspended, though.
            moves |= !is_vouched && !allowance.fits_in(self.bytes_left(arch::stack_pointer()));
            if moves {
                // SAFETY: as required of the caller.
                return unsafe { self.enter_new_stack(&outer, allowance) };
            }
            self.run.budget = allowance.budget;
        }
        if stack::exhausted() {
            self.run = outer;
            return Err(self.fault_here(Trap::StackOverflow.into()));
        }
        self.run.frames = outer.frames.within_call();
        // SAFETY: as required of the caller, and the thread is on the run's stack.
        unsafe { self.enter(&outer, ptr::null_mut()) };
        self.run = outer;
        Ok(())
    }

    /// # Safety
    /// As for [`Self::call`], and neither the store nor the stack is in use.
    #[inline(always)]
    unsafe fn enter_outermost(&mut self, stack: &mut Stack) {
        let sp = stack.assign(self, self.stacks.allowance);
        self.run.begin(stack.as_ref(), self.stacks.allowance);
        // SAFETY: as required of the caller.
        unsafe { self.enter(ptr::null(), sp) };
        self.run.end();
        self.stacks.leave(stack);
    }

    /// # Safety
    /// As for [`Self::call`], and the thread is on the run's stack, where no call is under way.
    #[inline(always)]
    unsafe fn enter_fiber(&mut self) {
        let run = &mut self.run;
        let (value_top, budget, frames) = (run.value_top, run.budget, run.frames);
        run.frames = frames.within_call();
        // SAFETY: as required of the caller.
        unsafe { self.enter(ptr::null(), ptr::null_mut()) };
        let run = &mut self.run;
        (run.value_top, run.budget, run.frames) = (value_top, budget, frames);
        run.entrance = ptr::null();
    }

    /// # Safety
    /// As for [`Self::call`], and `outer` is the store's run.
    #[inline(never)]
    unsafe fn enter_new_stack(
        &mut self,
        outer: &Run,
        allowance: Allowance,
    ) -> Result<(), Box<Fault>> {
        let mut stack = pool::take().map_err(|fault| self.fault_here(fault.cause))?;
        let sp = stack.assign(self, allowance);
        self.run = Run::new(stack.as_ref(), allowance);
        // SAFETY: the run is on that stack, which is idle.
        pool::nested(|| unsafe { self.enter(outer, sp) });
        self.run = *outer;
        self.stacks.leave(&mut stack);
        pool::settle(stack);
        Ok(())
    }

    /// Calls the callee, at `sp` unless that is null. The caller then makes `outer` the store's run again.
    ///
    /// # Safety
    /// As for [`Self::call`], and the call will be on the stack of the store's run.
    #[inline(always)]
    unsafe fn enter(&mut self, outer: *const Run, sp: *mut u8) {
        let mut entrance = MaybeUninit::<Entrance>::uninit();
        let (this, entrance): (*mut Self, _) = (self, entrance.as_mut_ptr());
        // SAFETY: the stub fills in the way out before anything can read it. Running code reaches the store
        // through raw pointers only, so `self` is not used until it is over. It returns here however it ends.
        unsafe {
            (&raw mut (*entrance).outer).write(outer);
            (*this).run.entrance = entrance;
            arch::enter(this, sp, &raw mut (*entrance).way_out);
        }
    }

    /// What a call gets on a new stack: whatever the calls under way have left, if anything.
    #[inline]
    pub(crate) fn allowance_left(&self) -> Option<Allowance> {
        if self.run.entrance.is_null() {
            Some(self.stacks.allowance)
        } else if self.engine.settings.deterministic {
            Allowance::after_reentry(self.run.budget)
        } else {
            let bytes = self.bytes_left(self.run.exit.fp);
            Some(Allowance::uncounted(bytes))
        }
    }

    /// The bytes below an address in the stack of the run, which has one.
    fn bytes_left(&self, address: usize) -> usize {
        // SAFETY: the run's stack is in use.
        unsafe { self.run.stack.bytes_left(address, self.run.value_top) }
    }

    /// Lets the interpreter use all of its value stack, and returns the new [`Run::value_end`]. Until
    /// then it has only a shallow part, which tells the runtime whether there are pages to give back.
    ///
    /// # Safety
    /// The store is running.
    #[cold]
    pub unsafe fn deepen_values(&mut self) -> *mut u64 {
        // SAFETY: as required of the caller.
        self.run.value_end = unsafe { self.run.stack.deepen() };
        self.run.value_end
    }
}
