//! The type section: recursion groups, made canonical one at a time.

use super::{Decoder, reserve};
use crate::types::SubType;
use crate::{
    CompositeType, Error, FieldType, FuncType, Proposal, Result, StorageType, TypeId, ValType,
    limits,
};

const REC: u8 = 0x4e;
const SUB_FINAL: u8 = 0x4f;
const SUB: u8 = 0x50;

/// The recursion group that is being decoded.
#[derive(Clone, Copy)]
struct Group {
    /// The type index of its first member.
    first: usize,
    len: usize,
}

impl Group {
    /// The id of the type at `index`, or a stand-in if it is in this group.
    fn id(self, types: &[TypeId], index: usize) -> Option<TypeId> {
        match index.checked_sub(self.first) {
            Some(position) => (position < self.len).then(|| TypeId::in_group(position as u32)),
            None => types.get(index).copied(),
        }
    }
}

impl Decoder<'_> {
    pub(super) fn type_section(&mut self) -> Result<()> {
        let groups = self.count(limits::GROUPS, 0)?;
        reserve(&mut self.module.types, groups);
        self.module.registry.reserve(self.module.types.capacity());
        let mut first = 0;
        let mut depths = Vec::new();
        for _ in 0..groups {
            let start = self.cursor.position;
            let mut len = 1;
            if self.cursor.eat(REC) {
                self.require(Proposal::Gc, "recursion groups");
                len = self.cursor.len()?;
            }
            limits::TYPES.check(first + len, start)?;
            let group = Group { first, len };
            let members = (0..len)
                .map(|_| self.sub_type(group, &mut depths))
                .collect::<Result<_>>()?;
            self.check(|decoder| decoder.register(members, start));
            first += len;
        }
        Ok(())
    }

    /// Reads the next type. `depths` has the number of supertypes of each type before it.
    fn sub_type(&mut self, group: Group, depths: &mut Vec<u8>) -> Result<SubType> {
        let start = self.cursor.position;
        let is_final = !self.cursor.eat(SUB);
        let (mut supertype, mut depth) = (None, 0);
        if !is_final || self.cursor.eat(SUB_FINAL) {
            self.require(Proposal::Gc, "subtypes");
            for _ in 0..self.cursor.len()? {
                let index = self.cursor.u32()?;
                self.check(|decoder| {
                    let own = depths.len();
                    let id = group.id(&decoder.module.types, index as usize);
                    let id = id.ok_or_else(|| Error::unknown(start, "type", index))?;
                    if supertype.replace(id).is_some() {
                        return Err(Error::invalid(
                            start,
                            format_args!("sub type {own} has more than one supertype"),
                        ));
                    }
                    let Some(above) = depths.get(index as usize) else {
                        return Err(Error::invalid(
                            start,
                            format_args!("sub type {own} comes before its supertype {index}"),
                        ));
                    };
                    depth = above + 1;
                    limits::SUPERTYPES.check(depth.into(), start)
                });
            }
        }
        depths.push(depth);
        Ok(SubType {
            composite: self.composite_type(group)?,
            is_final,
            supertype,
        })
    }

    fn composite_type(&mut self, group: Group) -> Result<CompositeType> {
        match self.cursor.type_byte()? {
            0x60 => {
                let mut types = Vec::new();
                let mut num_params = 0;
                for limit in [limits::PARAMS, limits::RESULTS] {
                    num_params = types.len();
                    let count = self.count(limit, 0)?;
                    types.reserve_exact(count + usize::from(num_params == 0));
                    for _ in 0..count {
                        types.push(self.member_type(group)?);
                    }
                }
                Ok(CompositeType::Func(FuncType {
                    types: types.into(),
                    num_params,
                }))
            }
            0x5f => {
                self.require(Proposal::Gc, "struct types");
                let fields = (0..self.count(limits::FIELDS, 0)?).map(|_| self.field_type(group));
                Ok(CompositeType::Struct(fields.collect::<Result<_>>()?))
            }
            0x5e => {
                self.require(Proposal::Gc, "array types");
                Ok(CompositeType::Array(self.field_type(group)?))
            }
            byte => Err(self
                .cursor
                .malformed(format_args!("malformed definition type {byte:#04x}"))),
        }
    }

    fn field_type(&mut self, group: Group) -> Result<FieldType> {
        let storage = if self.cursor.eat(0x78) {
            StorageType::I8
        } else if self.cursor.eat(0x77) {
            StorageType::I16
        } else {
            StorageType::Val(self.member_type(group)?)
        };
        Ok(FieldType {
            storage,
            mutable: self.cursor.mutability()?,
        })
    }

    /// Reads a value type that may refer to the members of `group`.
    fn member_type(&mut self, group: Group) -> Result<ValType> {
        let start = self.cursor.position;
        let raw = self.cursor.val_type()?;
        let resolved = self.check(
            |Self {
                 features, module, ..
             }| {
                let ty = features.resolve(raw, |index| group.id(&module.types, index), start)?;
                if ty.as_ref().is_some_and(|ty| ty.heap.is_in_group()) {
                    features.require(Proposal::Gc, "recursive types", start)?;
                }
                Ok(ty)
            },
        );
        Ok(resolved.unwrap_or(raw.0))
    }

    /// Gives a group its ids, and checks each member against its supertype.
    fn register(&mut self, members: Vec<SubType>, offset: usize) -> Result<()> {
        let module = &mut self.module;
        let view = &module.registry;
        view.registry().check_room(members.len(), offset)?;
        let group = (view.registry()).intern_group(members.into(), &|id| view.held(id).clone());
        let first = module.types.len();
        for ty in group {
            module.types.push(ty.id());
            module.registry.add(ty);
        }
        let registry = &module.registry;
        for (own, &id) in module.types.iter().enumerate().skip(first) {
            let def = registry.get(id);
            if let [.., supertype, _] = *def.supertypes {
                let above = registry.get(supertype);
                if above.is_final {
                    return Err(Error::invalid(
                        offset,
                        format_args!("sub type {own} has a final supertype"),
                    ));
                }
                if !registry.composite_matches(&def.composite, &above.composite) {
                    return Err(Error::invalid(
                        offset,
                        format_args!("sub type {own} does not match its supertype"),
                    ));
                }
            }
            module.context.add_type(registry, def);
        }
        Ok(())
    }
}
