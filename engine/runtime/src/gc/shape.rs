//! The layout of objects.

use std::sync::OnceLock;

use breakeven_module::{CompositeType, HeldType, StorageType, TypeId, TypeView, ValType};

use super::FIRST_FIELD;
use crate::Value;

/// How many of a type's supertypes, itself included, a cast finds in its shape.
pub const DISPLAY_LEN: usize = 8;

/// What an object is. Structs and arrays come first, being the ones that `eq` covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    /// A struct.
    Struct = 0,
    /// An array.
    Array = 1,
    /// An exception.
    Exception = 2,
    /// The host's data, behind an `externref`.
    Host = 3,
}

/// Where a value lies in an object. It may not be aligned to its size.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    /// Its offset from the object's start.
    pub offset: u32,
    /// Its size in bytes.
    pub size: u32,
    /// Whether it is a reference that the collector follows.
    pub is_traced: bool,
}

impl Field {
    /// Reads it, zero-extended.
    ///
    /// # Safety
    /// The object at that address has this field.
    #[inline]
    pub unsafe fn read(self, object: *const u8) -> Value {
        // SAFETY: as required of the caller.
        unsafe {
            let at = object.add(self.offset as usize);
            match self.size {
                1 => Value::scalar(at.read().into()),
                2 => Value::scalar(at.cast::<u16>().read_unaligned().into()),
                4 => Value::scalar(at.cast::<u32>().read_unaligned().into()),
                8 => Value::scalar(at.cast::<u64>().read_unaligned()),
                _ => at.cast::<Value>().read_unaligned(),
            }
        }
    }

    /// Writes it in a new object, truncating. Any other needs [`Heap::set`](super::Heap::set).
    ///
    /// # Safety
    /// The object at that address has this field, and the value has the field's type.
    #[inline]
    pub unsafe fn write(self, object: *mut u8, value: Value) {
        // SAFETY: as required of the caller.
        unsafe {
            let at = object.add(self.offset as usize);
            match self.size {
                1 => at.write(value.low as u8),
                2 => at.cast::<u16>().write_unaligned(value.low as u16),
                4 => at.cast::<u32>().write_unaligned(value.low as u32),
                8 => at.cast::<u64>().write_unaligned(value.low),
                _ => at.cast::<Value>().write_unaligned(value),
            }
        }
    }
}

/// What all objects of one type have in common.
#[derive(Debug)]
#[repr(C)]
pub struct Shape {
    /// Its supertypes' ids by depth, its own last, and then zeros. An object has a type of depth
    /// `d < DISPLAY_LEN` exactly if `display[d]` is that type's id.
    pub display: [u32; DISPLAY_LEN],
    /// Its type.
    pub id: TypeId,
    /// How many proper supertypes it has.
    pub depth: u32,
    /// The address of their ids by depth, and then its own, for a cast that the display cannot decide.
    pub supertypes: usize,
    /// What it is.
    pub kind: Kind,
    /// Whether an array's elements are traced.
    pub traced_elements: bool,
    /// An object's size, a multiple of 8; or an array's size without its elements.
    pub size: u32,
    /// The size of an array's element, or 0.
    pub element_size: u32,
    /// Its fields, in the order declared. A subtype's begin with its supertype's.
    pub fields: Box<[Field]>,
    /// The offsets of its traced fields.
    pub(crate) traced: Box<[u32]>,
    /// Keeps `id` and `display` meaning what they do.
    ty: Option<HeldType>,
}

impl Shape {
    pub(crate) fn new(def: HeldType, types: &TypeView) -> Self {
        let is_traced = |storage: StorageType| types.is_traced(storage.unpacked());
        let mut shape = match &def.composite {
            CompositeType::Struct(fields) => {
                Self::record(Kind::Struct, fields.iter().map(|f| f.storage), is_traced)
            }
            CompositeType::Func(ty) => {
                let fields = [ValType::I32]
                    .iter()
                    .chain(ty.params())
                    .map(|&ty| StorageType::Val(ty));
                Self::record(Kind::Exception, fields, is_traced)
            }
            CompositeType::Array(element) => Self {
                size: (FIRST_FIELD + 4).next_multiple_of(element.storage.size()),
                element_size: element.storage.size(),
                traced_elements: is_traced(element.storage),
                ..Self::record(Kind::Array, [], is_traced)
            },
        };
        (shape.id, shape.depth) = (def.id(), def.depth() as u32);
        shape.supertypes = def.supertypes.as_ptr().expose_provenance();
        for (entry, supertype) in shape.display.iter_mut().zip(&def.supertypes) {
            *entry = supertype.0;
        }
        shape.ty = Some(def);
        shape
    }

    pub(crate) fn host() -> &'static Self {
        static HOST: OnceLock<Shape> = OnceLock::new();
        breakeven_sys::fork::get_or_init(&HOST, || {
            Shape::record(Kind::Host, [StorageType::Val(ValType::I32)], |_| false)
        })
    }

    fn record(
        kind: Kind,
        types: impl IntoIterator<Item = StorageType>,
        is_traced: impl Fn(StorageType) -> bool,
    ) -> Self {
        let (mut end, mut traced) = (FIRST_FIELD, Vec::new());
        let place = |storage: StorageType| {
            let size = storage.size();
            let offset = end.next_multiple_of(size.min(4));
            end = offset + size;
            let is_traced = is_traced(storage);
            traced.extend(is_traced.then_some(offset));
            Field {
                offset,
                size,
                is_traced,
            }
        };
        let fields = types.into_iter().map(place).collect();
        Self {
            display: [0; DISPLAY_LEN],
            id: TypeId(0),
            depth: 0,
            supertypes: 0,
            kind,
            traced_elements: false,
            size: end.next_multiple_of(8),
            element_size: 0,
            fields,
            traced: traced.into(),
            ty: None,
        }
    }

    /// An array's element, given an index below its length.
    #[inline]
    pub fn element(&self, index: u32) -> Field {
        Field {
            offset: self.size + index * self.element_size,
            size: self.element_size,
            is_traced: self.traced_elements,
        }
    }

    /// The bytes that an object takes, given its length if it is an array.
    #[inline]
    pub fn bytes(&self, len: u32) -> usize {
        (self.size as usize + len as usize * self.element_size as usize + 7) & !7
    }
}
