//! The types of values.

use std::fmt;

/// A defined type, canonical in one [`TypeRegistry`](crate::TypeRegistry).
///
/// Two types of one registry are equivalent exactly when their ids are equal. Ids are dense and
/// start at 1, so that 0 can stand for "no type" in a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(transparent)]
pub struct TypeId(pub u32);

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ValType {
    /// A 32-bit integer.
    I32,
    /// A 64-bit integer.
    I64,
    /// A 32-bit float.
    F32,
    /// A 64-bit float.
    F64,
    /// A 128-bit vector.
    V128,
    /// A reference.
    Ref(RefType),
}

impl ValType {
    /// `funcref`.
    pub const FUNCREF: Self = Self::Ref(RefType::FUNCREF);
    /// `externref`.
    pub const EXTERNREF: Self = Self::Ref(RefType::EXTERNREF);

    /// The type that `byte` encodes all by itself.
    #[inline]
    pub const fn from_byte(byte: u8) -> Option<Self> {
        Some(match (byte, HeapType::from_byte(byte)) {
            (0x7f, _) => Self::I32,
            (0x7e, _) => Self::I64,
            (0x7d, _) => Self::F32,
            (0x7c, _) => Self::F64,
            (0x7b, _) => Self::V128,
            (_, Some(heap)) => Self::Ref(RefType::null(heap)),
            _ => return None,
        })
    }

    /// The reference type, if this is one.
    pub fn as_ref(self) -> Option<RefType> {
        match self {
            Self::Ref(ty) => Some(ty),
            _ => None,
        }
    }

    /// The defined type that this is a reference to, if any.
    pub fn concrete(self) -> Option<TypeId> {
        match self.as_ref()?.heap {
            HeapType::Concrete(id) => Some(id),
            _ => None,
        }
    }

    /// Whether this is a reference type.
    pub fn is_ref(self) -> bool {
        matches!(self, Self::Ref(_))
    }

    /// Whether the type has a default value: zero or null.
    pub fn is_defaultable(self) -> bool {
        self.as_ref().is_none_or(|ty| ty.nullable)
    }
}

impl From<RefType> for ValType {
    fn from(ty: RefType) -> Self {
        Self::Ref(ty)
    }
}

/// The type of a reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RefType {
    /// Whether null is a value of the type.
    pub nullable: bool,
    /// What the reference points to.
    pub heap: HeapType,
}

impl RefType {
    /// `funcref`.
    pub const FUNCREF: Self = Self::null(HeapType::Func);
    /// `externref`.
    pub const EXTERNREF: Self = Self::null(HeapType::Extern);
    /// `anyref`.
    pub const ANYREF: Self = Self::null(HeapType::Any);
    /// `exnref`.
    pub const EXNREF: Self = Self::null(HeapType::Exn);

    /// The byte before the heap type in the encoding of `(ref null heap)`.
    pub const NULLABLE_BYTE: u8 = 0x63;
    /// The byte before the heap type in the encoding of `(ref heap)`.
    pub const NON_NULL_BYTE: u8 = 0x64;

    /// `(ref null heap)`.
    pub const fn null(heap: HeapType) -> Self {
        Self {
            nullable: true,
            heap,
        }
    }

    /// `(ref heap)`.
    pub const fn non_null(heap: HeapType) -> Self {
        Self {
            nullable: false,
            heap,
        }
    }
}

/// What a reference points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum HeapType {
    /// Any function.
    Func,
    /// The bottom of the function hierarchy.
    NoFunc,
    /// Any host value.
    Extern,
    /// The bottom of the host hierarchy.
    NoExtern,
    /// Any internal value.
    Any,
    /// Any value that `ref.eq` can compare.
    Eq,
    /// An unboxed 31-bit integer.
    I31,
    /// Any struct.
    Struct,
    /// Any array.
    Array,
    /// The bottom of the internal hierarchy.
    None,
    /// Any exception.
    Exn,
    /// The bottom of the exception hierarchy.
    NoExn,
    /// A defined function, struct or array type.
    Concrete(TypeId),
}

impl HeapType {
    /// The abstract heap type that `byte` encodes.
    #[inline]
    pub const fn from_byte(byte: u8) -> Option<Self> {
        Some(match byte {
            0x74 => Self::NoExn,
            0x73 => Self::NoFunc,
            0x72 => Self::NoExtern,
            0x71 => Self::None,
            0x70 => Self::Func,
            0x6f => Self::Extern,
            0x6e => Self::Any,
            0x6d => Self::Eq,
            0x6c => Self::I31,
            0x6b => Self::Struct,
            0x6a => Self::Array,
            0x69 => Self::Exn,
            _ => return None,
        })
    }
}

impl fmt::Display for TypeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "$t{}", self.0)
    }
}

impl fmt::Display for ValType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::I32 => "i32",
            Self::I64 => "i64",
            Self::F32 => "f32",
            Self::F64 => "f64",
            Self::V128 => "v128",
            Self::Ref(ty) => return ty.fmt(f),
        })
    }
}

impl fmt::Display for RefType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.nullable, self.heap) {
            (false, heap) => write!(f, "(ref {heap})"),
            (true, HeapType::Concrete(id)) => write!(f, "(ref null {id})"),
            (true, HeapType::None) => f.write_str("nullref"),
            (true, HeapType::NoFunc) => f.write_str("nullfuncref"),
            (true, HeapType::NoExtern) => f.write_str("nullexternref"),
            (true, HeapType::NoExn) => f.write_str("nullexnref"),
            (true, heap) => write!(f, "{heap}ref"),
        }
    }
}

impl fmt::Display for HeapType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Func => "func",
            Self::NoFunc => "nofunc",
            Self::Extern => "extern",
            Self::NoExtern => "noextern",
            Self::Any => "any",
            Self::Eq => "eq",
            Self::I31 => "i31",
            Self::Struct => "struct",
            Self::Array => "array",
            Self::None => "none",
            Self::Exn => "exn",
            Self::NoExn => "noexn",
            Self::Concrete(id) => return id.fmt(f),
        })
    }
}
