//! One entry into the interpreter, and the frames of the calls that it makes without leaving.
//!
//! ```text
//! | parameters | other locals | ReturnState | labels (scan only) | spare | operands ...
//! fp                                                         floor            sp
//! ```
//!
//! A callee's parameters are its caller's top operands, so a call copies nothing, and its results
//! replace them.

use std::ops::{Deref, DerefMut};
use std::ptr;
use std::sync::Arc;

use breakeven_module::{FuncType, TypeId};
use breakeven_runtime::interpreter::{self, Action};
use breakeven_runtime::{Instance, Layout, Module, Slot, Store, View};

use crate::function::PreparedFunc;
use crate::handlers::{call, foreign};
use crate::machine::{Exit, Ip, Machine, Registers, Table};

/// The state that has no register.
#[repr(C)]
pub struct Activation {
    /// Memory 0's address.
    pub memory_base: *mut u8,
    /// How much of memory 0 a 32-bit address is known to reach. An access past that looks again.
    pub memory_len: u64,
    /// The next entry of the side table or, under `scan`, the next free label.
    pub branches: *mut u64,
    /// The innermost frame's function, or null before there is one.
    pub function: *const PreparedFunc,
    pub instance: *mut Instance,
    pub module: *const Module,
    pub store: *mut Store,
    /// The innermost frame's opcode, as last written back.
    pub position: Ip,
    /// The store's fuel, which is written back whenever other code is to run.
    pub fuel: i64,
    /// The end of the value stack.
    pub limit: *mut u64,
    /// The call that a handler has left to its out-of-line part.
    pub callee: Target,
    /// The type of the compiled function that the stub is calling.
    pub awaited: *const FuncType,
    pub saved: Registers,
    /// Where its values start.
    pub base: *mut u64,
    /// What its frames have left of a deterministic engine's budget.
    pub budget: i32,
}

const _: () = assert!(size_of::<Activation>() <= size_of::<interpreter::Activation>());

/// A function to call.
#[derive(Clone, Copy)]
pub struct Target {
    pub instance: *mut Instance,
    pub slot: *const Slot,
    pub ty: TypeId,
}

/// What a frame keeps of its caller. The outermost frame's has null for everything.
///
/// No two neighbours here are neighbours in [`Activation`]. LLVM would copy such a pair with one load,
/// which stalls if they have just been written one by one.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ReturnState {
    pub function: *const PreparedFunc,
    pub fp: *mut u64,
    pub branches: *mut u64,
    /// The call's opcode.
    pub position: Ip,
    pub instance: *mut Instance,
    /// The opcode after the call.
    pub ip: Ip,
}

impl ReturnState {
    pub const SLOTS: usize = size_of::<Self>().div_ceil(size_of::<u64>());

    pub const NONE: Self = Self {
        function: ptr::null(),
        instance: ptr::null_mut(),
        fp: ptr::null_mut(),
        branches: ptr::null_mut(),
        position: ptr::null(),
        ip: ptr::null(),
    };
}

/// The address of a live activation. Each use borrows it only for that use, because the runtime's
/// stack walker reads it during calls.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Act(*mut Activation);

impl Deref for Act {
    type Target = Activation;

    #[inline(always)]
    fn deref(&self) -> &Activation {
        // SAFETY: `Act::new` requires it.
        unsafe { &*self.0 }
    }
}

impl DerefMut for Act {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Activation {
        // SAFETY: `Act::new` requires it.
        unsafe { &mut *self.0 }
    }
}

impl Act {
    /// # Safety
    /// [`enter`] has filled `storage`, and the activation lasts as long as the result is used.
    pub unsafe fn new(storage: *mut interpreter::Activation) -> Self {
        Self(storage.cast())
    }

    #[inline(always)]
    pub unsafe fn function<'a>(self) -> &'a PreparedFunc {
        &*self.function
    }

    #[inline(always)]
    pub unsafe fn instance<'a>(self) -> &'a Instance {
        &*self.instance
    }

    #[inline(always)]
    pub unsafe fn module<'a>(self) -> &'a Module {
        &*self.module
    }

    #[inline(always)]
    pub unsafe fn store<'a>(self) -> &'a mut Store {
        let store = self.store;
        &mut *store
    }

    /// The running instance's view of a memory or a table, by its offset in the layout.
    #[inline(always)]
    pub unsafe fn view<'a>(self, offset: usize) -> &'a View {
        &*self.instance.byte_add(offset).cast()
    }

    /// Makes `instance` the running one.
    #[inline]
    pub unsafe fn switch_to(mut self, instance: *mut Instance) {
        self.instance = instance;
        self.module = Arc::as_ptr(&(*instance).module);
        self.refresh_memory();
    }

    /// Looks again at memory 0, after anything that can grow it.
    #[inline]
    pub unsafe fn refresh_memory(mut self) {
        let view = self.view(Layout::MEMORIES);
        let is_64 = self
            .module()
            .info
            .memories
            .first()
            .is_some_and(|ty| ty.is_64);
        self.memory_len = if is_64 { 0 } else { view.size() as u64 };
        self.memory_base = view.base();
    }

    /// Runs handlers from `exit` until the stub has something to do.
    #[inline(always)]
    unsafe fn run(self, mut exit: Exit) -> Action {
        while exit == Exit::Paused {
            exit = Machine::new(self.saved, self).dispatch();
        }
        self.store().meter.fuel = self.fuel;
        if exit != Exit::Call {
            self.store().run.value_top = self.base;
        }
        match exit {
            Exit::Return => Action::Return,
            Exit::Call => Action::Call,
            Exit::TailCall => Action::TailCall,
            Exit::Unwind | Exit::Paused => Action::Unwind,
        }
    }
}

pub unsafe extern "C" fn enter(
    instance: *mut Instance,
    slot: *const Slot,
    storage: *mut interpreter::Activation,
) -> Action {
    let store = (*instance).store;
    let base = (*store).run.value_top;
    let saved = Registers {
        ip: ptr::null(),
        sp: base,
        top: 0,
        fp: base,
        table: Table(ptr::null()),
    };
    storage.cast::<Activation>().write(Activation {
        memory_base: ptr::null_mut(),
        memory_len: 0,
        branches: ptr::null_mut(),
        function: ptr::null(),
        instance: ptr::null_mut(),
        module: ptr::null(),
        store,
        position: ptr::null(),
        fuel: (*store).meter.fuel,
        limit: (*store).run.value_end,
        callee: Target {
            instance,
            slot,
            ty: TypeId(0),
        },
        awaited: ptr::null(),
        saved,
        base,
        budget: (*store).run.budget,
    });
    let act = Act::new(storage);
    act.run(call::from_outside(
        Machine::new(saved, act),
        instance,
        &*slot,
    ))
}

pub unsafe extern "C" fn resume(storage: *mut interpreter::Activation) -> Action {
    let act = Act::new(storage);
    let returned = act.store().exception == 0;
    act.run(foreign::come_back(
        Machine::new(act.saved, act),
        &*act.awaited,
        returned,
    ))
}
