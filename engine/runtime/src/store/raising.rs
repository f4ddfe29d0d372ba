//! Starting to unwind, with a fault or an exception.

use crate::{Cause, Fault, Raised, Store, Trap};

impl Store {
    /// Records why the running code must unwind, with a backtrace unless it is an exception.
    #[cold]
    pub fn raise(&mut self, cause: Cause) -> Raised {
        match cause {
            Cause::Exception(root) => self.throw(root.get()),
            cause => {
                if matches!(cause, Cause::Trap(Trap::StackOverflow)) {
                    // SAFETY: only running code raises an overflow.
                    unsafe { self.deepen_values() };
                }
                self.fault = Some(self.fault_here(cause));
                Raised(())
            }
        }
    }

    #[cold]
    pub(crate) fn fault_here(&self, cause: Cause) -> Box<Fault> {
        Box::new(Fault {
            cause,
            backtrace: self.backtrace(crate::BACKTRACE_FRAMES),
        })
    }

    /// Starts to throw an exception object, as `throw_ref` does.
    pub fn throw(&mut self, exception: u32) -> Raised {
        if exception == 0 {
            return self.raise(Trap::NullExceptionReference.into());
        }
        self.exception = exception;
        Raised(())
    }

    /// What ended the call that has just been unwound.
    #[cold]
    pub(crate) fn take_fault(&mut self) -> Box<Fault> {
        let exception = std::mem::take(&mut self.exception);
        self.fault
            .take()
            .unwrap_or_else(|| Cause::Exception(self.roots.root(exception)).into())
    }
}
