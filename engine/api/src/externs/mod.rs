//! What instances import and export.
#![allow(unsafe_code)]

mod global;
mod memory;
mod shared_memory;
mod table;
mod tag;

use breakeven_module as inner;
use breakeven_runtime as rt;

pub use global::Global;
pub use memory::{Memory, MemoryAccessError};
pub use shared_memory::{SharedMemory, WaitResult};
pub use table::Table;
pub use tag::Tag;

use crate::error::or_panic;
use crate::store::Core;
use crate::{AsContext, ExternType, Func, Result};

macro_rules! externs {
    ($($kind:ident $into:ident,)+) => {
        /// Anything that can be imported or exported.
        #[derive(Clone, Debug)]
        pub enum Extern {$(
            #[doc = concat!("A [`", stringify!($kind), "`].")]
            $kind($kind),
        )+}

        impl Extern {$(
            #[doc = concat!("The [`", stringify!($kind), "`], if this is one.")]
            #[inline]
            pub fn $into(self) -> Option<$kind> {
                match self {
                    Self::$kind(item) => Some(item),
                    _ => None,
                }
            }
        )+}

        impl Export<'_> {$(
            #[doc = concat!("The [`", stringify!($kind), "`], if this is one.")]
            pub fn $into(self) -> Option<$kind> {
                self.item.$into()
            }
        )+}

        $(impl From<$kind> for Extern {
            #[inline]
            fn from(item: $kind) -> Self {
                Self::$kind(item)
            }
        })+
    };
}

externs! {
    Func into_func,
    Global into_global,
    Table into_table,
    Memory into_memory,
    SharedMemory into_shared_memory,
    Tag into_tag,
}

impl Extern {
    /// Its type, with a memory's or a table's present size as the minimum.
    #[track_caller]
    pub fn ty(&self, store: impl AsContext) -> ExternType {
        let core = store.as_context().core;
        ExternType::lift(core.engine(), or_panic(self.inner_type(core)))
    }

    /// Its type, if the store `core` can use it.
    #[inline]
    pub(crate) fn inner_type(&self, core: &Core) -> Result<inner::ExternType> {
        Ok(match self {
            Self::SharedMemory(memory) => inner::ExternType::Memory(memory.get(core)?.ty()),
            _ => core.raw.extern_type(self.owned_by(core)?),
        })
    }

    /// The store's item for it. A shared memory joins the store.
    #[inline]
    pub(crate) fn lower(&self, core: &mut Core) -> Result<rt::Extern> {
        let Self::SharedMemory(memory) = self else {
            return self.owned_by(core);
        };
        let memory = memory.get(core)?.clone();
        Ok(rt::Extern::Memory(core.raw.adopt_memory(memory)))
    }

    #[inline]
    fn owned_by(&self, core: &Core) -> Result<rt::Extern> {
        match self {
            Self::Func(func) => func.get(core).map(rt::Extern::Func),
            Self::Global(global) => global.index(core).map(rt::Extern::Global),
            Self::Table(table) => table.index(core).map(rt::Extern::Table),
            Self::Memory(memory) => memory.index(core).map(rt::Extern::Memory),
            Self::Tag(tag) => tag.index(core).map(rt::Extern::Tag),
            Self::SharedMemory(_) => unreachable!("no store owns a shared memory"),
        }
    }

    /// # Safety
    /// The item is this store's.
    #[inline]
    pub(crate) unsafe fn lift(core: &Core, item: rt::Extern) -> Self {
        match item {
            // SAFETY: as required of the caller.
            rt::Extern::Func(func) => unsafe { Func::from_ref(core, func) }.into(),
            rt::Extern::Global(index) => Global(core.stored(index)).into(),
            rt::Extern::Table(index) => Table(core.stored(index)).into(),
            rt::Extern::Tag(index) => Tag(core.stored(index)).into(),
            rt::Extern::Memory(index) => match core.raw.memory(index) {
                raw if raw.ty().shared => SharedMemory::from_raw(core.engine(), raw.clone()).into(),
                // SAFETY: it is this store's, and not shared.
                _ => unsafe { Memory::from_index(core, index) }.into(),
            },
        }
    }
}

/// One of an instance's exports.
#[derive(Clone, Debug)]
pub struct Export<'instance> {
    pub(crate) name: &'instance str,
    pub(crate) item: Extern,
}

impl<'instance> Export<'instance> {
    /// Its name.
    pub fn name(&self) -> &'instance str {
        self.name
    }

    /// Its type.
    pub fn ty(&self, store: impl AsContext) -> ExternType {
        self.item.ty(store)
    }

    /// What is exported.
    pub fn into_extern(self) -> Extern {
        self.item
    }
}
