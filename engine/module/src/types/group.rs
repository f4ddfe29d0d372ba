//! Recursion groups: what makes two equal, and who keeps one alive.

use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, Weak};

use super::{
    CompositeType, FieldType, FuncType, HeapType, RefType, StorageType, TypeDef, TypeId,
    TypeRegistry, ValType,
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

    /// The position that it stands for, if it is a stand-in.
    fn position(self) -> Option<usize> {
        Some(self.0.checked_sub(Self::IN_GROUP)? as usize)
    }
}

impl HeapType {
    /// Whether this is a stand-in made by [`TypeId::in_group`].
    pub(crate) fn is_in_group(self) -> bool {
        matches!(self, Self::Concrete(id) if id.position().is_some())
    }
}

impl SubType {
    /// The types outside its group that it names.
    pub(super) fn outside(&self) -> impl Iterator<Item = TypeId> {
        let (values, fields) = match &self.composite {
            CompositeType::Func(ty) => (&ty.types[..], &[][..]),
            CompositeType::Struct(fields) => (&[][..], &fields[..]),
            CompositeType::Array(element) => (&[][..], std::slice::from_ref(element)),
        };
        let fields = fields.iter().map(|field| field.storage.unpacked());
        let named = values.iter().copied().chain(fields);
        let named = named.filter_map(ValType::concrete).chain(self.supertype);
        named.filter(|id| id.position().is_none())
    }
}

/// A registered group. Its ids are its own until it is dropped.
pub(super) struct Group {
    registry: Weak<TypeRegistry>,
    pub members: Arc<[SubType]>,
    pub defs: Box<[TypeDef]>,
    /// The types outside it that it names, in order of id.
    outside: Vec<HeldType>,
}

impl Group {
    /// The group of `members`, which are to have `ids`.
    pub fn new(
        registry: Weak<TypeRegistry>,
        members: Arc<[SubType]>,
        ids: &[TypeId],
        outside: Vec<HeldType>,
    ) -> Self {
        let mut defs: Vec<TypeDef> = Vec::with_capacity(ids.len());
        for (member, &id) in members.iter().zip(ids) {
            let inherited = member.supertype.map_or(&[][..], |above| {
                let def = match above.position() {
                    Some(position) => &defs[position],
                    None => &outside[outside.partition_point(|held| held.id() < above)],
                };
                &def.supertypes
            });
            defs.push(TypeDef {
                composite: resolve(&member.composite, ids),
                is_final: member.is_final,
                is_plain: member.is_final && inherited.is_empty() && ids.len() == 1,
                supertypes: [inherited, &[id]].concat().into(),
            });
        }
        Self {
            registry,
            members,
            defs: defs.into(),
            outside,
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(registry) = self.registry.upgrade() {
            registry.remove(self);
        }
        // Groups can form a chain of a million, so none is dropped from inside another.
        let mut released = std::mem::take(&mut self.outside);
        while let Some(held) = released.pop() {
            if let Some(mut group) = Arc::into_inner(held.group) {
                released.append(&mut group.outside);
            }
        }
    }
}

fn resolve(composite: &CompositeType, ids: &[TypeId]) -> CompositeType {
    let value = |ty: &ValType| match *ty {
        ValType::Ref(RefType {
            nullable,
            heap: HeapType::Concrete(id),
        }) => ValType::Ref(RefType {
            nullable,
            heap: HeapType::Concrete(id.position().map_or(id, |position| ids[position])),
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

/// A defined type, which this keeps registered under its id, with every type that it names.
#[derive(Clone)]
pub struct HeldType {
    pub(super) group: Arc<Group>,
    pub(super) position: u32,
}

impl Deref for HeldType {
    type Target = TypeDef;

    #[inline]
    fn deref(&self) -> &TypeDef {
        &self.group.defs[self.position as usize]
    }
}

impl fmt::Debug for HeldType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
