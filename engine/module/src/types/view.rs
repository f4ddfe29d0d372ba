//! Reading types by id.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::sync::Arc;

use super::{ExternType, FuncType, HeldType, TypeDef, TypeId, TypeRegistry};

/// Some of a registry's types, by id: a module's own, which it holds, or else all.
#[derive(Debug, Default)]
pub struct TypeView {
    registry: Arc<TypeRegistry>,
    held: HashMap<TypeId, HeldType, BuildHasherDefault<IdHasher>>,
    sees_all: bool,
}

/// The registry chooses the ids, so they need only be spread.
#[derive(Default)]
struct IdHasher(u64);

impl Hasher for IdHasher {
    fn write(&mut self, _: &[u8]) {
        unreachable!("an id is a `u32`");
    }

    #[inline]
    fn write_u32(&mut self, id: u32) {
        self.0 = u64::from(id).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0 ^ self.0 >> 32
    }
}

impl TypeView {
    /// A view of the types that will be [added](Self::add).
    pub(crate) fn new(registry: Arc<TypeRegistry>) -> Self {
        Self {
            registry,
            held: HashMap::default(),
            sees_all: false,
        }
    }

    /// A view of every type, which holds none.
    ///
    /// # Safety
    /// Something holds each type that it is asked about, for as long as the answer is borrowed.
    pub unsafe fn of_all(registry: Arc<TypeRegistry>) -> Self {
        Self {
            sees_all: true,
            ..Self::new(registry)
        }
    }

    pub(crate) fn reserve(&mut self, count: usize) {
        self.held.reserve(count);
    }

    pub(crate) fn add(&mut self, ty: HeldType) {
        self.held.insert(ty.id(), ty);
    }

    /// The type with `id`, which has been [added](Self::add).
    pub(crate) fn held(&self, id: TypeId) -> &HeldType {
        &self.held[&id]
    }

    /// Where the types are canonical.
    pub fn registry(&self) -> &Arc<TypeRegistry> {
        &self.registry
    }

    /// The definition of `id`.
    ///
    /// # Panics
    ///
    /// If it is not in view.
    #[inline]
    pub fn get(&self, id: TypeId) -> &TypeDef {
        if !self.sees_all {
            return self.held(id);
        }
        // SAFETY: as `of_all` requires, the type is held, and so its definition stays where it is.
        unsafe { self.registry.address(id).as_ref() }.expect("a type in use is held")
    }

    /// The signature of `id`.
    ///
    /// # Panics
    ///
    /// If `id` is not a function type in view.
    #[inline]
    pub fn func_type(&self, id: TypeId) -> &FuncType {
        self.get(id).as_func().expect("a function type")
    }

    /// `ty` in the text format, with the signature of a function or a tag spelt out.
    pub fn describe(&self, ty: &ExternType) -> String {
        match *ty {
            ExternType::Func(id) => self.func_type(id).to_string(),
            ExternType::Tag(id) => self.func_type(id).to_string().replacen("func", "tag", 1),
            _ => ty.to_string(),
        }
    }
}
