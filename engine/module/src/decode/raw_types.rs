//! The grammar of types, and the step from their type indices to canonical ids.

use super::Cursor;
use crate::{
    BlockType, BrOnCast, Error, ErrorKind, HeapType, Proposal, Proposals, RefType, Result, TypeId,
    ValType,
};

/// A type as the binary has it: each [`TypeId`] inside is still an index into the module's types.
#[derive(Clone, Copy)]
pub(crate) struct Raw<T>(pub T);

impl Cursor<'_> {
    /// Reads the byte that selects a kind of type, which is a 7-bit LEB128.
    pub fn type_byte(&mut self) -> Result<u8> {
        Ok(self.leb::<7, false>()? as u8)
    }

    /// Reads a type index where a negative number would mean something else.
    fn signed_index(&mut self, what: &str) -> Result<TypeId> {
        let index = u32::try_from(self.leb::<33, true>()?);
        index
            .map(TypeId)
            .map_err(|_| self.malformed(format_args!("malformed {what}")))
    }

    pub fn heap_type(&mut self) -> Result<Raw<HeapType>> {
        if let Some(heap) = HeapType::from_byte(self.peek()?) {
            self.position += 1;
            return Ok(Raw(heap));
        }
        Ok(Raw(HeapType::Concrete(self.signed_index("heap type")?)))
    }

    #[inline]
    pub fn val_type(&mut self) -> Result<Raw<ValType>> {
        if let Some(ty) = ValType::from_byte(self.peek()?) {
            self.position += 1;
            return Ok(Raw(ty));
        }
        Ok(Raw(self.ref_type_or("value type")?.0.into()))
    }

    pub fn ref_type(&mut self) -> Result<Raw<RefType>> {
        self.ref_type_or("reference type")
    }

    fn ref_type_or(&mut self, what: &str) -> Result<Raw<RefType>> {
        Ok(Raw(match self.type_byte()? {
            RefType::NULLABLE_BYTE => RefType::null(self.heap_type()?.0),
            RefType::NON_NULL_BYTE => RefType::non_null(self.heap_type()?.0),
            byte => match HeapType::from_byte(byte) {
                Some(heap) => RefType::null(heap),
                None => return Err(self.malformed(format_args!("malformed {what} {byte:#04x}"))),
            },
        }))
    }

    pub fn block_type(&mut self) -> Result<Raw<BlockType>> {
        Ok(Raw(match self.peek()? {
            _ if self.eat(0x40) => BlockType::Empty,
            0x41..0x80 => BlockType::Value(self.val_type()?.0),
            _ => BlockType::Func(self.signed_index("block type")?),
        }))
    }

    pub fn br_on_cast(&mut self) -> Result<Raw<BrOnCast>> {
        let flags = self.byte()?;
        if flags > 3 {
            return Err(self.malformed("malformed br_on_cast flags"));
        }
        Ok(Raw(BrOnCast {
            label: self.u32()?,
            from: RefType {
                nullable: flags & 1 != 0,
                heap: self.heap_type()?.0,
            },
            to: RefType {
                nullable: flags & 2 != 0,
                heap: self.heap_type()?.0,
            },
        }))
    }

    pub fn mutability(&mut self) -> Result<bool> {
        match self.byte()? {
            byte @ (0 | 1) => Ok(byte == 1),
            _ => Err(self.malformed("malformed mutability")),
        }
    }
}

/// The proposals that a module may use, and those that it has been seen to.
#[derive(Clone, Copy)]
pub(crate) struct Features {
    pub allowed: Proposals,
    pub needs: Proposals,
}

impl Features {
    /// Notes that `what`, at `offset`, needs `proposal`.
    #[inline]
    pub fn require(&mut self, proposal: Proposal, what: &str, offset: usize) -> Result<()> {
        self.needs = self.needs.with(proposal);
        if self.allowed.contains(proposal) {
            Ok(())
        } else {
            Err(gated(proposal, what, offset))
        }
    }

    /// The canonical form of `ty`, given that of each type index.
    #[inline]
    pub fn resolve(
        &mut self,
        Raw(ty): Raw<ValType>,
        types: impl Fn(usize) -> Option<TypeId>,
        offset: usize,
    ) -> Result<ValType> {
        match ty {
            ValType::V128 => self.require(Proposal::Simd, "v128", offset).map(|()| ty),
            ValType::Ref(ty) => self.resolve_ref(Raw(ty), &types, offset).map(ValType::Ref),
            _ => Ok(ty),
        }
    }

    /// As [`resolve`](Self::resolve), for a reference type.
    pub fn resolve_ref(
        &mut self,
        Raw(mut ty): Raw<RefType>,
        types: &dyn Fn(usize) -> Option<TypeId>,
        offset: usize,
    ) -> Result<RefType> {
        match &mut ty.heap {
            HeapType::Func | HeapType::Extern => {}
            HeapType::Exn | HeapType::NoExn => {
                self.require(Proposal::Exceptions, "exception references", offset)?
            }
            HeapType::Concrete(id) => {
                self.require(Proposal::FunctionReferences, "typed references", offset)?;
                *id = types(id.0 as usize).ok_or_else(|| Error::unknown(offset, "type", id.0))?;
            }
            _ => self.require(Proposal::Gc, "garbage-collected references", offset)?,
        }
        if !ty.nullable {
            self.require(Proposal::FunctionReferences, "non-null references", offset)?;
        }
        Ok(ty)
    }
}

#[cold]
fn gated(proposal: Proposal, what: &str, offset: usize) -> Error {
    let message = format_args!("{what}: the {proposal} proposal is off");
    Error::new(ErrorKind::Gated { proposal }, offset, message)
}
