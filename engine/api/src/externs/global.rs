//! Globals.

use crate::error::or_panic;
use crate::store::{Core, Stored};
use crate::{AsContext, AsContextMut, GlobalType, Result, Val, ensure};

/// A global in a store.
#[derive(Clone, Copy, Debug)]
pub struct Global(pub(super) Stored);

impl Global {
    /// A global that starts as `val`, which must have its type.
    pub fn new(mut store: impl AsContextMut, ty: GlobalType, val: Val) -> Result<Self> {
        let core = store.as_context_mut().core;
        let ty = ty.lower(core.engine())?;
        if let Some(id) = ty.content.concrete() {
            core.raw.keep_type(id);
        }
        let index = core.raw.globals.add(ty, core.lower(&val, ty.content)?);
        Ok(Self(core.stored(index)))
    }

    /// Its type.
    #[track_caller]
    pub fn ty(&self, store: impl AsContext) -> GlobalType {
        let core = store.as_context().core;
        GlobalType::lift(
            core.engine(),
            core.raw.globals.get(or_panic(self.index(core))).0,
        )
    }

    /// Its value.
    #[track_caller]
    pub fn get(&self, mut store: impl AsContextMut) -> Val {
        let core = store.as_context_mut().core;
        let (ty, value) = core.raw.globals.get(or_panic(self.index(core)));
        // SAFETY: a global holds a value of its type.
        unsafe { core.lift(value, ty.content) }
    }

    /// Sets its value.
    ///
    /// # Errors
    ///
    /// If it is immutable, or `val` does not have its type.
    pub fn set(&self, mut store: impl AsContextMut, val: Val) -> Result<()> {
        let core = store.as_context_mut().core;
        let index = self.index(core)?;
        let (ty, _) = core.raw.globals.get(index);
        ensure!(ty.mutable, "the global is immutable");
        core.raw.globals.set(index, core.lower(&val, ty.content)?);
        Ok(())
    }

    #[inline]
    pub(super) fn index(&self, core: &Core) -> Result<u32> {
        self.0.get(core, "global")
    }
}
