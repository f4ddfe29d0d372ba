//! What compiled code refers to outside itself.
//!
//! Addresses and [`TypeId`]s differ from one process to the next, so a compiler emits neither. It leaves
//! room, and lists a [`Fixup`] that names what belongs there in terms of the module alone.

use std::ptr;
use std::sync::Arc;

use breakeven_module::TypeId;

use crate::Module;
use crate::helpers::{self, Helper};

/// Something that is known only once the module is loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Symbol {
    /// The code of the defined function with this index, in whichever tier it is.
    Func(u32),
    /// That function's [`Slot`](crate::Slot).
    Slot(u32),
    /// The [`TypeId`] of the type with this index.
    Type(u32),
    /// The [`Shape`](crate::gc::Shape) of the type with this index: a struct's, an array's or a tag's.
    Shape(u32),
    /// [`Engine::epoch`](crate::Engine::epoch).
    Epoch,
    /// One of the [`helpers`].
    Helper(Helper),
    /// [`helpers::helper_stub`].
    HelperStub,
    /// C's `memmove`.
    Memmove,
    /// C's `memset`.
    Memset,
}

/// A place in a function's code that is to hold a symbol.
///
/// | Symbol | What is there |
/// | --- | --- |
/// | [`Func`](Symbol::Func) | a direct call or jump: its four bytes of distance on x86-64, and the instruction on aarch64 |
/// | [`Type`](Symbol::Type) | four bytes for the id |
/// | any other | eight bytes for the address |
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fixup {
    /// Its offset in the code.
    pub offset: u32,
    /// What it refers to.
    pub symbol: Symbol,
}

impl Symbol {
    /// The id of one of the module's types.
    pub fn type_id(module: &Module, id: TypeId) -> Self {
        Self::Type(module.type_index(id))
    }

    /// The shape of one of the module's types.
    pub fn shape(module: &Module, id: TypeId) -> Self {
        Self::Shape(module.type_index(id))
    }

    /// What it stands for now. An address is good for as long as the module lives.
    pub(super) fn resolve(self, module: &Module) -> usize {
        let address: *const () = match self {
            Self::Type(index) => return module.info.types[index as usize].0 as usize,
            Self::Func(func) => module.slot(func).entry().cast(),
            Self::Slot(func) => ptr::from_ref(module.slot(func)).cast(),
            // The module holds the shapes of all its structs, arrays and tags.
            Self::Shape(index) => {
                Arc::as_ptr(&module.engine.shape(module.info.types[index as usize])).cast()
            }
            Self::Epoch => module.engine.epoch.as_ptr().cast(),
            Self::Helper(helper) => helper.address(),
            Self::HelperStub => helpers::helper_stub as _,
            Self::Memmove => helpers::MEMMOVE as _,
            Self::Memset => helpers::MEMSET as _,
        };
        address.expose_provenance()
    }
}
