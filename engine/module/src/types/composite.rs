//! Function, struct and array types.

use std::fmt;

use super::{TypeId, ValType};

/// What a field or an array element holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StorageType {
    /// A packed 8-bit integer.
    I8,
    /// A packed 16-bit integer.
    I16,
    /// A whole value.
    Val(ValType),
}

impl StorageType {
    /// The type that the stored value has on the operand stack.
    pub fn unpacked(self) -> ValType {
        match self {
            Self::I8 | Self::I16 => ValType::I32,
            Self::Val(ty) => ty,
        }
    }

    /// Whether this is `i8` or `i16`.
    pub fn is_packed(self) -> bool {
        !matches!(self, Self::Val(_))
    }

    /// The bytes that one stored value takes. A reference takes four.
    pub fn size(self) -> u32 {
        match self {
            Self::I8 => 1,
            Self::I16 => 2,
            Self::Val(ValType::I32 | ValType::F32 | ValType::Ref(_)) => 4,
            Self::Val(ValType::I64 | ValType::F64) => 8,
            Self::Val(ValType::V128) => 16,
        }
    }
}

/// A struct's field or an array's element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FieldType {
    /// What it holds.
    pub storage: StorageType,
    /// Whether it can be written after allocation.
    pub mutable: bool,
}

/// A function's signature.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FuncType {
    /// The parameters, then the results.
    pub(crate) types: Box<[ValType]>,
    pub(crate) num_params: usize,
}

impl FuncType {
    /// The signature from `params` to `results`.
    pub fn new(
        params: impl IntoIterator<Item = ValType>,
        results: impl IntoIterator<Item = ValType>,
    ) -> Self {
        let mut types: Vec<_> = params.into_iter().collect();
        let num_params = types.len();
        types.extend(results);
        Self {
            types: types.into(),
            num_params,
        }
    }

    /// The parameters' types.
    #[inline]
    pub fn params(&self) -> &[ValType] {
        &self.types[..self.num_params]
    }

    /// The results' types.
    #[inline]
    pub fn results(&self) -> &[ValType] {
        &self.types[self.num_params..]
    }
}

/// The structure of a defined type.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum CompositeType {
    /// A function type.
    Func(FuncType),
    /// A struct type, by its fields.
    Struct(Box<[FieldType]>),
    /// An array type, by its element.
    Array(FieldType),
}

/// A defined type, as the registry holds it.
#[derive(Debug)]
pub struct TypeDef {
    /// Its structure.
    pub composite: CompositeType,
    /// Whether it can have no subtypes.
    pub is_final: bool,
    /// Whether it is final, has no supertype and is alone in its recursion group, so that its
    /// structure alone identifies it.
    pub is_plain: bool,
    /// Its declared supertypes, the root first and itself last.
    pub supertypes: Box<[TypeId]>,
}

impl TypeDef {
    /// Its id.
    #[inline]
    pub fn id(&self) -> TypeId {
        self.supertypes[self.depth()]
    }

    /// How many proper supertypes it has, which is its own position in any subtype's `supertypes`.
    #[inline]
    pub fn depth(&self) -> usize {
        self.supertypes.len() - 1
    }

    /// The signature, if this is a function type.
    #[inline]
    pub fn as_func(&self) -> Option<&FuncType> {
        match &self.composite {
            CompositeType::Func(ty) => Some(ty),
            _ => None,
        }
    }

    /// The fields, if this is a struct type.
    #[inline]
    pub fn as_struct(&self) -> Option<&[FieldType]> {
        match &self.composite {
            CompositeType::Struct(fields) => Some(fields),
            _ => None,
        }
    }

    /// The element, if this is an array type.
    #[inline]
    pub fn as_array(&self) -> Option<FieldType> {
        match self.composite {
            CompositeType::Array(element) => Some(element),
            _ => None,
        }
    }
}

impl fmt::Display for StorageType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::I8 => f.write_str("i8"),
            Self::I16 => f.write_str("i16"),
            Self::Val(ty) => ty.fmt(f),
        }
    }
}

impl fmt::Display for FieldType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.mutable {
            write!(f, "(mut {})", self.storage)
        } else {
            self.storage.fmt(f)
        }
    }
}

impl fmt::Display for FuncType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(func")?;
        for (keyword, types) in [("param", self.params()), ("result", self.results())] {
            if !types.is_empty() {
                write!(f, " ({keyword}")?;
                types.iter().try_for_each(|ty| write!(f, " {ty}"))?;
                f.write_str(")")?;
            }
        }
        f.write_str(")")
    }
}

impl fmt::Display for CompositeType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Func(ty) => ty.fmt(f),
            Self::Array(element) => write!(f, "(array {element})"),
            Self::Struct(fields) => {
                f.write_str("(struct")?;
                fields
                    .iter()
                    .try_for_each(|field| write!(f, " (field {field})"))?;
                f.write_str(")")
            }
        }
    }
}
