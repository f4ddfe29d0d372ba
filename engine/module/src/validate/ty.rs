//! Types packed into one word, and the module's declarations in that form.

use std::ops::Range;

use super::fast::{Cases, Effect};
use crate::{
    BodyFlags, Error, HeapType, Operand, RefType, Result, TypeDef, TypeId, TypeView, ValType,
};

/// A value type as one integer, so that the usual check of an operand is one comparison.
///
/// The low two bits are the [`BodyFlags`] that an operand of the type sets. Then come a bit for
/// references and a bit for nullable ones, and the rest tells number types or heap types apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Ty(pub u32);

const REF: u32 = 1 << 2;
const NULLABLE: u32 = 1 << 3;
const PAYLOAD_SHIFT: u32 = 4;

/// The abstract heap types. The payload of each is its position plus one.
const ABSTRACT: [HeapType; 12] = {
    use HeapType::*;
    [
        Func, NoFunc, Extern, NoExtern, Any, Eq, I31, Struct, Array, None, Exn, NoExn,
    ]
};

impl Ty {
    /// What unreachable code pops from an empty stack. It matches every type.
    pub const BOTTOM: Self = Self(0);
    /// A non-null reference that matches every reference type, in unreachable code.
    pub const BOTTOM_REF: Self = Self(REF);
    pub const I32: Self = Self(1 << PAYLOAD_SHIFT);
    pub const I64: Self = Self(2 << PAYLOAD_SHIFT);
    pub const F32: Self = Self(3 << PAYLOAD_SHIFT);
    pub const F64: Self = Self(4 << PAYLOAD_SHIFT);
    pub const V128: Self = Self(5 << PAYLOAD_SHIFT | BodyFlags::V128 as u32);
    pub const EXNREF: Self = Self(11 << PAYLOAD_SHIFT | REF | NULLABLE | BodyFlags::TRACED as u32);

    /// The number of types that have a [`column`](Self::column).
    pub const COLUMNS: u8 = 5;

    /// A small number for a number or vector type, and 0 for any other.
    #[inline]
    pub const fn column(self) -> u8 {
        if self.0 & REF == 0 {
            (self.0 >> PAYLOAD_SHIFT) as u8
        } else {
            0
        }
    }

    /// The type of a column other than 0.
    #[inline]
    pub const fn of_column(column: u8) -> Self {
        [Self::I32, Self::I64, Self::F32, Self::F64, Self::V128][column as usize - 1]
    }

    #[inline]
    pub fn new(ty: ValType, registry: &TypeView) -> Self {
        match ty {
            ValType::I32 => Self::I32,
            ValType::I64 => Self::I64,
            ValType::F32 => Self::F32,
            ValType::F64 => Self::F64,
            ValType::V128 => Self::V128,
            ValType::Ref(ty) => Self::reference(ty, registry),
        }
    }

    pub fn reference(ty: RefType, registry: &TypeView) -> Self {
        let payload = match ty.heap {
            HeapType::Concrete(id) => ABSTRACT.len() as u32 + id.0,
            heap => ABSTRACT
                .iter()
                .zip(1..)
                .find(|(other, _)| **other == heap)
                .map_or(0, |(_, payload)| payload),
        };
        let traced = if registry.is_traced(ty.into()) {
            BodyFlags::TRACED.into()
        } else {
            0
        };
        Self(payload << PAYLOAD_SHIFT | REF | traced).with_null(ty.nullable)
    }

    /// The type of an operand of the op table, where an address has type `address`.
    pub const fn of_operand(operand: Operand, address: Self) -> Self {
        match operand {
            Operand::I32 => Self::I32,
            Operand::I64 => Self::I64,
            Operand::F32 => Self::F32,
            Operand::F64 => Self::F64,
            Operand::V128 => Self::V128,
            Operand::Addr => address,
            Operand::Varies => panic!("the opcode needs a rule of its own"),
        }
    }

    pub fn address(is_64: bool) -> Self {
        if is_64 { Self::I64 } else { Self::I32 }
    }

    /// The value type, unless this is a bottom.
    pub fn unpack(self) -> Option<ValType> {
        Some(match self {
            Self::I32 => ValType::I32,
            Self::I64 => ValType::I64,
            Self::F32 => ValType::F32,
            Self::F64 => ValType::F64,
            Self::V128 => ValType::V128,
            Self::BOTTOM | Self::BOTTOM_REF => return None,
            Self(bits) => {
                let payload = bits >> PAYLOAD_SHIFT;
                let concrete = || HeapType::Concrete(TypeId(payload - ABSTRACT.len() as u32));
                let heap = ABSTRACT
                    .get(payload as usize - 1)
                    .copied()
                    .unwrap_or_else(concrete);
                ValType::Ref(RefType {
                    nullable: self.is_nullable(),
                    heap,
                })
            }
        })
    }

    pub fn is_ref(self) -> bool {
        self.0 & REF != 0
    }

    pub fn is_nullable(self) -> bool {
        self.0 & NULLABLE != 0
    }

    pub fn is_defaultable(self) -> bool {
        self.0 & (REF | NULLABLE) != REF
    }

    /// This reference type, with or without null.
    pub fn with_null(self, nullable: bool) -> Self {
        Self(self.0 & !NULLABLE | if nullable { NULLABLE } else { 0 })
    }

    /// The [`BodyFlags`] that a local or an operand of this type sets.
    #[inline]
    pub const fn flags(self) -> u8 {
        self.0 as u8 & (BodyFlags::V128 | BodyFlags::TRACED)
    }

    /// Whether an operand of this type will do where `expected` is required.
    #[inline]
    pub fn matches(self, expected: Self, registry: &TypeView) -> bool {
        self == expected || self.matches_unequal(expected, registry)
    }

    fn matches_unequal(self, expected: Self, registry: &TypeView) -> bool {
        match (self.unpack(), expected.unpack()) {
            (Some(actual), Some(expected)) => registry.val_matches(actual, expected),
            _ => self == Self::BOTTOM || (self == Self::BOTTOM_REF && expected.is_ref()),
        }
    }
}

/// A list of types. A single type is held in place, and more lie in the module's [`Context`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Types {
    pub len: u32,
    /// The type if there is one; otherwise the position of the first in the context's pool.
    pub one_or_start: Ty,
}

impl Types {
    pub const NONE: Self = Self {
        len: 0,
        one_or_start: Ty(0),
    };

    pub const fn one(ty: Ty) -> Self {
        Self {
            len: 1,
            one_or_start: ty,
        }
    }
}

/// The type of a function or of a block.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Signature {
    pub params: Types,
    pub results: Types,
}

/// A function type.
#[derive(Debug)]
pub(crate) struct Callee {
    /// What a call does in the fast loop.
    pub call: Effect,
    pub signature: Signature,
    /// The [`BodyFlags`] that its types set.
    pub flags: u8,
    /// The position of its parameters in the context's pool.
    start: u32,
}

/// The effect of a call, by its type index plus one.
#[derive(Debug)]
struct Calls(Box<Cases>);

impl Default for Calls {
    fn default() -> Self {
        Self(Box::new([Effect::UNFIT; _]))
    }
}

/// What validation needs to know of a module, beyond its public fields.
#[derive(Debug, Default)]
pub(crate) struct Context {
    /// Each function type's parameters, then its results or, if it has none and so can be a tag's, `exnref`.
    pool: Vec<Ty>,
    /// The function types, by type index.
    signatures: Vec<Option<Callee>>,
    /// Each global's type, and whether it is mutable.
    pub globals: Vec<(Ty, bool)>,
    /// Each tag's type index.
    pub tag_types: Vec<u32>,
    pub has_data_count: bool,
    calls: Calls,
    /// By type index, whether every field has a default, so that a wide struct is looked over once.
    pub has_defaults: Vec<bool>,
}

impl Context {
    pub fn add_type(&mut self, registry: &TypeView, def: &TypeDef) {
        let signature = def.as_func().map(|ty| {
            let (mut flags, start) = (0, self.pool.len() as u32);
            let [params, results] = [ty.params(), ty.results()].map(|types| {
                let start = self.pool.len();
                self.pool.extend(
                    types
                        .iter()
                        .map(|&ty| Ty::new(ty, registry))
                        .inspect(|ty| flags |= ty.flags()),
                );
                self.pooled(start..self.pool.len())
            });
            if results.len == 0 {
                self.pool.push(Ty::EXNREF);
            }
            let call = Effect::call(self.list(&params), self.list(&results));
            Callee {
                call,
                signature: Signature { params, results },
                flags,
                start,
            }
        });
        // The fast loop sets no flags for types.
        let plain = signature.as_ref().filter(|callee| callee.flags == 0);
        if let (Some(callee), Some(case)) = (plain, self.calls.0.get_mut(self.signatures.len() + 1))
        {
            *case = callee.call;
        }
        self.signatures.push(signature);
        let fields = def.as_struct().unwrap_or_default();
        self.has_defaults.push(
            fields
                .iter()
                .all(|field| field.storage.unpacked().is_defaultable()),
        );
    }

    /// The types at `range` of the pool.
    pub fn pooled(&self, range: Range<usize>) -> Types {
        match self.pool[range.clone()] {
            [] => Types::NONE,
            [only] => Types::one(only),
            _ => Types {
                len: range.len() as u32,
                one_or_start: Ty(range.start as u32),
            },
        }
    }

    /// Where the pool has what a catch clause sends for `tag`: its payload, and then perhaps an `exnref`.
    pub fn caught(&self, tag: u32, with_ref: bool) -> Range<usize> {
        let ty = self.get_signature(self.tag_types[tag as usize]);
        let ty = ty.expect("a tag has a function type");
        let start = ty.start as usize;
        start..start + ty.signature.params.len as usize + usize::from(with_ref)
    }

    pub fn unpacked_pool(&self) -> Box<[ValType]> {
        self.pool.iter().filter_map(|ty| ty.unpack()).collect()
    }

    pub fn calls(&self) -> &Cases {
        &self.calls.0
    }

    /// The function type at `index`.
    #[inline]
    pub fn get_signature(&self, index: u32) -> Option<&Callee> {
        self.signatures.get(index as usize)?.as_ref()
    }

    /// As [`get_signature`](Self::get_signature), for an index that was read at `offset`.
    #[inline]
    pub fn signature(&self, index: u32, offset: usize) -> Result<&Callee> {
        self.get_signature(index)
            .ok_or_else(|| self.no_signature(index, offset))
    }

    #[cold]
    fn no_signature(&self, index: u32, offset: usize) -> Error {
        if (index as usize) < self.signatures.len() {
            Error::invalid(
                offset,
                format_args!("type mismatch: type {index} is not a function type"),
            )
        } else {
            Error::unknown(offset, "type", index)
        }
    }

    #[inline]
    pub fn list<'a>(&'a self, types: &'a Types) -> &'a [Ty] {
        match types.len {
            1 => std::slice::from_ref(&types.one_or_start),
            len => &self.pool[types.one_or_start.0 as usize..][..len as usize],
        }
    }
}
