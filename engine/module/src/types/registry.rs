//! Canonical ids for defined types.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use super::{
    CompositeType, ExternType, FieldType, FuncType, HeapType, RefType, StorageType, TypeDef,
    TypeId, ValType,
};

/// One member of a recursion group that has no ids yet.
///
/// It names the group's own members by [`TypeId::in_group`], which makes equivalent groups equal.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct SubType {
    pub composite: CompositeType,
    pub is_final: bool,
    /// An earlier member of the group, or a registered type.
    pub supertype: Option<TypeId>,
}

impl TypeId {
    const IN_GROUP: u32 = 1 << 31;

    /// A stand-in for the member at `position` of the group that is being decoded.
    pub(crate) fn in_group(position: u32) -> Self {
        Self(Self::IN_GROUP | position)
    }

    /// Replaces a stand-in by its real id, given the id of its group's first member.
    fn resolved(self, first: Self) -> Self {
        if self.0 & Self::IN_GROUP == 0 {
            self
        } else {
            Self(first.0 + (self.0 ^ Self::IN_GROUP))
        }
    }
}

impl HeapType {
    /// Whether this is a stand-in made by [`TypeId::in_group`].
    pub(crate) fn is_in_group(self) -> bool {
        matches!(self, Self::Concrete(id) if id.0 & TypeId::IN_GROUP != 0)
    }
}

/// The defined types of one engine.
///
/// Types are only ever added, and reading one takes no lock.
#[derive(Debug, Default)]
pub struct TypeRegistry {
    /// The type with id `n` is at index `n - 1`.
    defs: boxcar::Vec<TypeDef>,
    /// The id of each group's first member. Holding the lock keeps a group's ids consecutive.
    groups: Mutex<HashMap<Box<[SubType]>, TypeId>>,
    section: Option<CriticalSection>,
}

/// Calls its argument once, which waits for nothing but a lock of this crate's. A host that may fork
/// keeps that from happening meanwhile, or the child would find the lock held for ever.
pub type CriticalSection = fn(&mut dyn FnMut());

impl TypeRegistry {
    /// An empty registry.
    pub fn new() -> Self {
        Self::default()
    }

    /// An empty registry that, like its modules, takes its locks only within `section`.
    pub fn with_critical_section(section: CriticalSection) -> Self {
        let section = Some(section);
        Self {
            section,
            ..Self::default()
        }
    }

    /// Runs `work` in the host's critical section.
    pub(crate) fn critical<T>(&self, work: impl FnOnce() -> T) -> T {
        let Some(section) = self.section else {
            return work();
        };
        let (mut work, mut result) = (Some(work), None);
        section(&mut || result = work.take().map(|work| work()));
        result.expect("a critical section runs its work")
    }

    /// How many types it holds. Their ids are 1 to this number.
    pub fn count(&self) -> u32 {
        self.defs.count() as u32
    }

    /// The definition of `id`.
    ///
    /// # Panics
    ///
    /// If `id` is not from this registry.
    #[inline]
    pub fn get(&self, id: TypeId) -> &TypeDef {
        &self.defs[(id.0 as usize).wrapping_sub(1)]
    }

    /// The signature of `id`.
    ///
    /// # Panics
    ///
    /// If `id` is not a function type of this registry.
    #[inline]
    pub fn func_type(&self, id: TypeId) -> &FuncType {
        self.get(id).as_func().expect("a function type")
    }

    /// The id of a final type with no supertype, alone in its recursion group.
    pub fn intern(&self, composite: CompositeType) -> TypeId {
        self.intern_group(Box::new([SubType {
            composite,
            is_final: true,
            supertype: None,
        }]))
    }

    /// The id of a plain function type.
    pub fn intern_func(&self, ty: FuncType) -> TypeId {
        self.intern(CompositeType::Func(ty))
    }

    /// The id of the group's first member. The others follow it in order.
    pub(crate) fn intern_group(&self, group: Box<[SubType]>) -> TypeId {
        self.critical(|| self.find_or_add(group))
    }

    fn find_or_add(&self, group: Box<[SubType]>) -> TypeId {
        let mut groups = self.groups.lock().unwrap_or_else(PoisonError::into_inner);
        *groups.entry(group).or_insert_with_key(|group| {
            let first = TypeId(self.count() + 1);
            for (member, id) in group.iter().zip(first.0..) {
                let inherited = match member.supertype {
                    Some(supertype) => &*self.get(supertype.resolved(first)).supertypes,
                    None => &[],
                };
                self.defs.push(TypeDef {
                    composite: resolve(&member.composite, first),
                    is_final: member.is_final,
                    is_plain: member.is_final && inherited.is_empty() && group.len() == 1,
                    supertypes: [inherited, &[TypeId(id)]].concat().into(),
                });
            }
            first
        })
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

fn resolve(composite: &CompositeType, first: TypeId) -> CompositeType {
    let value = |ty: &ValType| match *ty {
        ValType::Ref(RefType {
            nullable,
            heap: HeapType::Concrete(id),
        }) => ValType::Ref(RefType {
            nullable,
            heap: HeapType::Concrete(id.resolved(first)),
        }),
        other => other,
    };
    let field = |field: &FieldType| match &field.storage {
        StorageType::Val(ty) => FieldType {
            storage: StorageType::Val(value(ty)),
            ..*field
        },
        _ => *field,
    };
    match composite {
        CompositeType::Func(ty) => CompositeType::Func(FuncType {
            types: ty.types.iter().map(value).collect(),
            num_params: ty.num_params,
        }),
        CompositeType::Struct(fields) => CompositeType::Struct(fields.iter().map(field).collect()),
        CompositeType::Array(element) => CompositeType::Array(field(element)),
    }
}
