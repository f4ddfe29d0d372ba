//! Functions that the host defines.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use breakeven_module::ValType;

use crate::abi::{Entry, Locator};
use crate::{Cause, Raised, Slot, Store, arch};

/// A host function, which any number of one engine's stores may share.
#[repr(C)]
pub struct HostFunc<F: ?Sized = dyn Send + Sync> {
    pub(crate) slot: Slot,
    call: unsafe extern "C" fn(*mut Store, *const Slot) -> bool,
    /// Whether an argument travels in a vector register, or is a fifth integer. Few do, so the stub can
    /// spare itself the stores.
    pub(crate) takes_more: bool,
    body: F,
}

impl HostFunc {
    pub(crate) const CALL: usize = std::mem::offset_of!(HostFunc<()>, call);

    /// Wraps a closure. It finds its arguments in the scratch array, and the calling instance in
    /// [`Store::caller`], and reads both before it calls the guest or allocates.
    ///
    /// # Safety
    /// When it succeeds, the closure leaves valid results in the scratch array, for the type that
    /// [`Store::add_host_func`] is given, whose parameters are `params`.
    pub unsafe fn new<F>(params: &[ValType], body: F) -> Arc<Self>
    where
        F: Fn(&mut Store) -> Result<(), Cause> + Send + Sync + 'static,
    {
        let mut locator = Locator::params();
        Arc::new(HostFunc {
            slot: Slot::new(arch::host_stub as Entry, 0),
            call: call_body::<F>,
            takes_more: params.iter().any(|&ty| locator.next(ty) >= 4),
            body,
        })
    }

    /// Calls the host function that a slot belongs to, for the interpreter.
    ///
    /// # Safety
    /// The slot [is a host function's](Slot::is_host), and the running store has its arguments.
    #[inline]
    pub unsafe fn call(store: *mut Store, slot: *const Slot) -> Result<(), Raised> {
        // SAFETY: such a slot is the first field of a `HostFunc`, whose `call` is at a fixed offset.
        let returned = unsafe { ((*slot.cast::<HostFunc<()>>()).call)(store, slot) };
        if returned { Ok(()) } else { Err(Raised(())) }
    }
}

unsafe extern "C" fn call_body<F>(store: *mut Store, slot: *const Slot) -> bool
where
    F: Fn(&mut Store) -> Result<(), Cause>,
{
    // SAFETY: `new` paired this function with a `HostFunc<F>`, and the suspended guest holds no borrow
    // of the store.
    let (body, store) = unsafe { (&(*slot.cast::<HostFunc<F>>()).body, &mut *store) };
    // A panic must not unwind into guest frames. It is resumed outside, so no broken state is hidden.
    let outcome = catch_unwind(AssertUnwindSafe(|| body(store)));
    arch::DefaultFloatMode::reassert();
    let cause = match outcome {
        Ok(Ok(())) => return true,
        Ok(Err(cause)) => cause,
        Err(payload) => Cause::Panic(payload),
    };
    let _ = store.raise(cause);
    false
}
