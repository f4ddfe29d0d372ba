//! What compiled code calls for the work that is not worth machine code.
//!
//! A helper is called by way of [`helper_stub`], in the registers of [`crate::abi`]: the first
//! argument is the instance, the second the helper's address, and its own integer arguments follow. It
//! returns one integer, or does not return. Each call needs a [`Site`](crate::code::Site), and a
//! [`Safepoint`](crate::code::Safepoint) if the helper may collect or throw.
//!
//! `memory.copy` and `memory.fill` are too common for that: code checks their bounds, and calls
//! `memmove` or `memset` by the platform's C convention.

use std::ffi::c_void;

use breakeven_module::{HeapType, RefType, TypeId};

pub use crate::arch::helper_stub;
use crate::gc::Shape;
use crate::{FuncRef, Instance, Raised, Slot, Store, Tier};

/// C's `memmove`.
pub(crate) const MEMMOVE: unsafe extern "C" fn(*mut c_void, *const c_void, usize) -> *mut c_void =
    breakeven_sys::memmove;
/// C's `memset`.
pub(crate) const MEMSET: unsafe extern "C" fn(*mut c_void, i32, usize) -> *mut c_void =
    breakeven_sys::memset;

/// A helper's result, in two registers.
#[repr(C)]
pub struct Outcome {
    value: u64,
    raised: u64,
}

impl From<Result<u64, Raised>> for Outcome {
    #[inline]
    fn from(result: Result<u64, Raised>) -> Self {
        Self {
            raised: result.is_err().into(),
            value: result.unwrap_or(0),
        }
    }
}

macro_rules! helpers {
    ($($(#[$doc:meta])* $helper:ident: fn $name:ident($instance:ident, $store:ident $(, $arg:ident: $ty:ty)*) $body:block)*) => {
        /// A helper's name, for a [`Symbol`](crate::code::Symbol).
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Helper {
            $(#[doc = concat!("[`", stringify!($name), "()`].")] $helper,)*
        }

        impl Helper {
            pub(crate) const ALL: &[Self] = &[$(Self::$helper),*];

            pub(crate) fn address(self) -> *const () {
                match self {
                    $(Self::$helper => $name as _,)*
                }
            }
        }
    $(
        $(#[$doc])*
        ///
        /// # Safety
        /// Only [`helper_stub`] calls this, for a valid instruction of the running instance.
        #[allow(unused_unsafe, unused_variables, reason = "the helpers share one frame of code")]
        pub unsafe extern "C" fn $name($instance: *mut Instance, _helper: usize $(, $arg: $ty)*) -> Outcome {
            // SAFETY: the suspended code holds no borrow of its store, and has passed valid arguments.
            unsafe {
                let $store: &mut Store = &mut *(*$instance).store;
                Outcome::from($body)
            }
        }
    )*};
}

helpers! {
    /// [`perform`](crate::perform), on the operands in [`Store::operands`]. `op` is `Op as u64`.
    Perform: fn perform(instance, store, op: u64, first: u64, second: u64) {
        // One at a time, as they were just written: a wider load would wait for those stores.
        let operands = std::array::from_fn(|index| (&raw const store.operands[index]).read_volatile());
        crate::perform(instance, breakeven_module::OPS[op as u16 as usize].op, [first, second], &operands)
    }

    /// [`Store::poll`], which may collect.
    Poll: fn poll(instance, store) {
        store.poll().map(|()| 0).map_err(|cause| store.raise(cause))
    }

    /// [`Store::charge_allocation`] and [`Store::allocate`], which may collect.
    Allocate: fn allocate(instance, store, shape: *const Shape, len: u64) {
        let object = store.charge_allocation(&*shape, len as u32).and_then(|()| store.allocate(&*shape, len as u32));
        object.map(u64::from).map_err(|cause| store.raise(cause))
    }

    /// [`Store::repeat_first_element`], which does not collect. Returns the array.
    RepeatFirstElement: fn repeat_first_element(instance, store, array: u64) {
        let repeated = store.repeat_first_element(array as u32);
        repeated.map(|()| array).map_err(|trap| store.raise(trap.into()))
    }

    /// `throw_ref`. It never returns.
    Throw: fn throw(instance, store, exception: u64) {
        Err(store.throw(exception as u32))
    }

    /// [`Store::check_callee`]: returns only if an indirect call may go ahead.
    CheckCallee: fn check_callee(instance, store, func: u64, expected: u64) {
        let checked = store.check_callee(store.funcs.get(FuncRef(func as u32)), TypeId(expected as u32));
        checked.map(|()| 0).map_err(|trap| store.raise(trap.into()))
    }

    /// `ref.test` against a non-null concrete type: a function type, or one too deep for the display.
    HasType: fn has_type(instance, store, reference: u64, id: u64) {
        let ty = RefType::non_null(HeapType::Concrete(TypeId(id as u32)));
        Ok(store.ref_test(reference as u32, ty).into())
    }

    /// [`Module::hot`](crate::Module::hot) for baseline code, at a `loop`'s offset or, given 0, on entry.
    /// Returns 0, or an entry into the loop, and then [`Store::osr`] has room for the frame.
    Hot: fn hot(instance, store, slot: *const Slot, at_loop: u64) {
        let (module, at_loop) = (&*(*instance).module, Some(at_loop as u32).filter(|&offset| offset != 0));
        let entry = store.deferring(|| module.hot(&*slot, Tier::Baseline, at_loop));
        if entry.is_some() {
            let facts = module.info.facts((*slot).index);
            store.osr.reserve(facts.num_locals as usize + facts.max_height as usize);
        }
        Ok(entry.map_or(0, |entry| entry as u64))
    }
}
