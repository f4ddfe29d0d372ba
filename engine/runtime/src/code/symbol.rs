//! What compiled code refers to outside itself.
//!
//! Addresses and [`TypeId`]s differ from one process to the next, so a compiler emits neither. It leaves
//! room, and lists a [`Fixup`] that names what belongs there in terms of the module alone.

use std::ptr;
use std::sync::Arc;

use breakeven_module::TypeId;

use super::field;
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
/// | any other | eight bytes for the address, which on x86-64 are the immediate of a `mov` |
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

    /// Itself in one word: an index above four bits for its kind.
    pub(super) fn pack(self) -> u32 {
        let (kind, index) = match self {
            Self::Func(func) => (0, func),
            Self::Slot(func) => (1, func),
            Self::Type(index) => (2, index),
            Self::Shape(index) => (3, index),
            Self::Epoch => (4, 0),
            Self::Helper(helper) => (5, helper as u32),
            Self::HelperStub => (6, 0),
            Self::Memmove => (7, 0),
            Self::Memset => (8, 0),
        };
        index << 4 | kind
    }

    /// The reverse of [`pack`](Self::pack).
    #[inline]
    pub(super) fn unpack(word: u32) -> Self {
        let index = word >> 4;
        match word & 15 {
            0 => Self::Func(index),
            1 => Self::Slot(index),
            2 => Self::Type(index),
            3 => Self::Shape(index),
            4 => Self::Epoch,
            5 => Self::Helper(Helper::ALL[index as usize]),
            6 => Self::HelperStub,
            7 => Self::Memmove,
            8 => Self::Memset,
            _ => unreachable!("no symbol is packed so"),
        }
    }

    /// Fills in a fixup that is not a branch.
    #[inline]
    pub(super) fn write(self, module: &Module, code: &mut [u8], offset: usize) {
        let value = self.resolve(module);
        match self {
            Self::Type(_) => *field(code, offset) = (value as u32).to_le_bytes(),
            _ => *field(code, offset) = value.to_le_bytes(),
        }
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
