//! From a component's bytes to the plan for instantiating it.
//!
//! 1. `decode` has wasmparser validate the component layer, and lists each component's definitions.
//! 2. `flatten` runs those on symbols, nested components included. What is left is a list of core modules
//!    to instantiate and core functions to make, so instantiating looks nothing up in a component.

mod canon;
mod convert;
mod decode;
mod flatten;
mod gates;

use std::ops::Range;
use std::sync::Arc;

use breakeven::{Engine, FuncType, Module, Result};
pub use gates::GatedError;

use crate::types::{ComponentFunc, ComponentItem, Items, Type};
pub(crate) use canon::{Builtin, End, Next};

/// All that instantiating a component takes.
#[derive(Default)]
pub(crate) struct Plan {
    /// Functions and modules are numbered in the order in which a walk of this tree meets them.
    pub imports: Items,
    pub steps: Vec<Step>,
    pub lifts: Vec<Lift>,
    /// For each resource type, the component instance that defines it, unless it is imported.
    pub resources: Vec<Option<u32>>,
    /// For each component instance, the index after the last one inside it. The outermost is first.
    pub instance_ends: Vec<u32>,
    /// Every export, those of exported instances included.
    pub exports: Vec<Export>,
    /// Where the component's own are among them.
    pub own_exports: Range<u32>,
}

impl Plan {
    /// Plans a component, and has `module` make each of its core modules from a range of its bytes.
    pub fn new(
        engine: &Engine,
        bytes: &[u8],
        module: impl FnMut(Range<usize>) -> Result<Module>,
    ) -> Result<(Self, Vec<Module>)> {
        let decoded = gates::validated(engine, |features| decode::decode(bytes, features))?;
        let modules = decoded.modules.into_iter().map(module);
        let modules = modules.collect::<Result<Vec<_>>>()?;
        Ok((
            flatten::flatten(engine, &decoded.components, &modules)?,
            modules,
        ))
    }

    /// Whether two component instances are the same, or one is inside the other.
    pub fn are_nested(&self, a: u32, b: u32) -> bool {
        a.max(b) < self.instance_ends[a.min(b) as usize]
    }
}

/// One thing to do, for a component instance.
pub(crate) struct Step {
    pub instance: u32,
    pub action: Action,
}

pub(crate) enum Action {
    /// Makes the next core instance. A module of the component's own has its imports in this order.
    Instantiate(ModuleRef, Vec<CoreImport>),
    /// Makes the next canonical function.
    Canon(FuncType, Options, Canon),
    /// Gives a resource type its destructor.
    Destructor(u32, CoreRef),
}

pub(crate) enum Canon {
    Lower(FuncRef, ComponentFunc),
    Builtin(Arc<Builtin>, Option<CoreRef>),
}

pub(crate) struct CoreImport {
    pub module: Box<str>,
    pub name: Box<str>,
    pub item: CoreRef,
}

/// A core function, table, memory, global or tag.
#[derive(Clone)]
pub(crate) enum CoreRef {
    /// A core instance's export.
    Export(u32, Arc<str>),
    Canon(u32),
}

#[derive(Clone)]
pub(crate) enum ModuleRef {
    Own(Module),
    Import(u32),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum FuncRef {
    Lift(u32),
    Import(u32),
}

/// A core function as a component's.
pub(crate) struct Lift {
    pub instance: u32,
    pub core: CoreRef,
    pub ty: ComponentFunc,
    pub options: Options,
}

/// How strings are kept in a memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Encoding {
    #[default]
    Utf8,
    Utf16,
    /// Latin-1, or UTF-16 if the length's top bit is set.
    Compact,
}

/// Canonical options.
#[derive(Clone, Default)]
pub(crate) struct Options {
    pub encoding: Encoding,
    pub is_async: bool,
    pub memory: Option<CoreRef>,
    pub realloc: Option<CoreRef>,
    pub post_return: Option<CoreRef>,
    pub callback: Option<CoreRef>,
}

pub(crate) struct Export {
    pub name: Box<str>,
    pub ty: ComponentItem,
    pub item: Exported,
}

pub(crate) enum Exported {
    Func(FuncRef),
    Module(ModuleRef),
    /// Where its exports are among the plan's.
    Instance(Range<u32>),
    /// A type or a component.
    Static,
}

/// A tuple of a result, if there is one.
fn results(ty: Option<Type>) -> Result<Type> {
    Ok(Type::Tuple(crate::types::Record::new(
        ty.map(|ty| ("", ty)),
    )?))
}
