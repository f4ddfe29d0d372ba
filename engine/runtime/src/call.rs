//! Calls from the host into the guest.

use std::ptr;

use crate::abi::Callee;
use crate::stack::{self, VALUE_SLOTS};
use crate::walk::{Entrance, Resume};
use crate::{Cause, Fault, FuncRef, Instance, Store, Trap, arch};

impl Store {
    /// Calls a function. Its arguments, and then its results, are in the scratch array.
    ///
    /// # Safety
    /// The function is this store's and not null, and the arguments are valid values of its
    /// parameters' types. The same holds for the store's every value of a reference type.
    #[inline]
    pub unsafe fn call(&mut self, func: FuncRef) -> Result<(), Box<Fault>> {
        // SAFETY: as required of the caller.
        unsafe { self.call_callee(self.record_unchecked(func).callee(), ptr::null_mut()) }
    }

    /// # Safety
    /// As for [`Self::call`].
    #[inline]
    pub(crate) unsafe fn call_callee(
        &mut self,
        callee: Callee,
        caller: *mut Instance,
    ) -> Result<(), Box<Fault>> {
        let (stack, _mapping) = stack::acquire().map_err(no_stack)?;
        let mut entrance = Entrance {
            way_out: Resume::default(),
            outer: self.entrance,
            outer_exit: self.exit,
        };
        let outer_values = (self.value_top, self.value_end);
        let this: *mut Self = self;

        // SAFETY: the stack is mapped, and this thread's. Its header names the store that called the host,
        // if any, and that store is alive and suspended. Running code reaches the store through raw
        // pointers only, so `self` is not used until it is over; it returns here however it ends.
        unsafe {
            let outer_store = stack.running().read();
            let sp = if outer_store.is_null() {
                (*this).value_top = stack.values();
                stack.start((*this).stack_bytes)
            } else if stack::exhausted() {
                return Err(self.fault_here(Trap::StackOverflow.into()));
            } else {
                (*this).value_top = (*outer_store).value_top;
                ptr::null_mut()
            };
            (*this).value_end = stack.values().add(VALUE_SLOTS);
            (*this).callee = callee;
            (*this).caller = caller;
            let entrance = &raw mut entrance;
            (*this).entrance = entrance;
            stack.running().write(this);
            arch::enter(this, sp, &raw mut (*entrance).way_out);
            stack.running().write(outer_store);
        }

        (self.entrance, self.exit) = (entrance.outer, entrance.outer_exit);
        (self.value_top, self.value_end) = outer_values;
        if self.fault.is_none() && self.exception == 0 {
            Ok(())
        } else {
            Err(self.take_fault())
        }
    }

    #[cold]
    fn take_fault(&mut self) -> Box<Fault> {
        let exception = std::mem::take(&mut self.exception);
        self.fault
            .take()
            .unwrap_or_else(|| Cause::Exception(self.roots.root(exception)).into())
    }
}

#[cold]
fn no_stack(error: std::io::Error) -> Box<Fault> {
    Cause::Resources(format!("cannot map a stack for the guest: {error}")).into()
}
