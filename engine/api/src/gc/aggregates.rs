//! Structs and arrays.

use breakeven_module::StorageType;

use super::object::{Allocator, Object, initialize_all};
use super::rooting::gc_ref;
use crate::error::check_count;
use crate::store::Core;
use crate::{
    ArrayType, AsContext, AsContextMut, Result, Rooted, StoreContextMut, StructType, Val, ensure,
};

gc_ref! {
    /// A struct. A packed field takes the low bits of an `i32`, and reads zero-extended.
    StructRef: Struct
}

gc_ref! {
    /// An array. A packed element takes the low bits of an `i32`, and reads zero-extended.
    ArrayRef: Array
}

macro_rules! aggregates {
    ($($name:ident $pre:ident $ty:ident $values:ident,)+) => {$(
        #[doc = concat!("What one store needs to make many [`", stringify!($name), "`]s of one type.")]
        #[derive(Clone, Debug)]
        pub struct $pre(Allocator);

        impl $pre {
            /// Prepares `store` for objects of the type `ty`.
            #[track_caller]
            pub fn new(store: impl AsContextMut, ty: $ty) -> Self {
                Self(Allocator::new(store, &ty.0))
            }
        }

        impl $name {
            /// The type that it was made with.
            pub fn ty(&self, store: impl AsContext) -> Result<$ty> {
                let core = store.as_context().core;
                Ok($ty(Object::of(core, self)?.ty(core)))
            }

            /// Whether it has the type `ty`.
            pub fn matches_ty(&self, store: impl AsContext, ty: &$ty) -> Result<bool> {
                Ok(self.ty(store)?.matches(ty))
            }

            /// Its values, in order.
            pub fn $values<'a, T: 'static>(
                &self,
                store: impl Into<StoreContextMut<'a, T>>,
            ) -> Result<impl ExactSizeIterator<Item = Val>> {
                let core = store.into().core;
                Ok(Object::of(core, self)?.values(core))
            }
        }
    )+};
}

aggregates! {
    StructRef StructRefPre StructType fields,
    ArrayRef ArrayRefPre ArrayType elems,
}

impl StructRef {
    /// A struct with these fields, which must fit the allocator's type.
    pub fn new(
        mut store: impl AsContextMut,
        allocator: &StructRefPre,
        fields: &[Val],
    ) -> Result<Rooted<Self>> {
        let fill = |core: &mut Core, object| initialize_all(core, object, fields);
        // SAFETY: the type is a struct's, and each field is checked and written.
        unsafe { allocator.0.allocate(store.as_context_mut().core, 0, fill) }
    }

    /// The field at `index`.
    pub fn field(&self, mut store: impl AsContextMut, index: usize) -> Result<Val> {
        let core = store.as_context_mut().core;
        Object::of(core, self)?.get(core, index)
    }

    /// Sets the field at `index`, which must be mutable and have the value's type.
    pub fn set_field(&self, mut store: impl AsContextMut, index: usize, value: Val) -> Result<()> {
        let core = store.as_context_mut().core;
        Object::of(core, self)?.set(core, index, &value)
    }
}

impl ArrayRef {
    /// An array of `len` copies of `elem`.
    pub fn new(
        mut store: impl AsContextMut,
        allocator: &ArrayRefPre,
        elem: &Val,
        len: u32,
    ) -> Result<Rooted<Self>> {
        let fill = |core: &mut Core, array: Object| {
            let bits = core.lower(elem, element(core, array).unpacked())?;
            // SAFETY: the array is live, and the value has its elements' type.
            Ok(unsafe { core.raw.heap.fill_array(array.0, 0, bits, len) }?)
        };
        // SAFETY: the type is an array's, and each element is written.
        unsafe {
            allocator
                .0
                .allocate(store.as_context_mut().core, len as usize, fill)
        }
    }

    /// An array of these elements.
    pub fn new_fixed(
        mut store: impl AsContextMut,
        allocator: &ArrayRefPre,
        elems: &[Val],
    ) -> Result<Rooted<Self>> {
        let fill = |core: &mut Core, array| initialize_all(core, array, elems);
        // SAFETY: the type is an array's, and each element is checked and written.
        unsafe {
            allocator
                .0
                .allocate(store.as_context_mut().core, elems.len(), fill)
        }
    }

    /// An array of `i8` with these bytes.
    pub fn new_from_i8_slice(
        mut store: impl AsContextMut,
        allocator: &ArrayRefPre,
        elems: &[u8],
    ) -> Result<Rooted<Self>> {
        let fill = |core: &mut Core, array| {
            // SAFETY: the array has that many bytes, and is not the host's slice.
            unsafe {
                bytes(core, array, elems.len())?
                    .copy_from_nonoverlapping(elems.as_ptr(), elems.len())
            };
            Ok(())
        };
        // SAFETY: the type is an array's, and each element is written.
        unsafe {
            allocator
                .0
                .allocate(store.as_context_mut().core, elems.len(), fill)
        }
    }

    /// Copies an array of `i8` to `dst`, which must have its length.
    pub fn copy_to_i8_slice(&self, store: impl AsContext, dst: &mut [u8]) -> Result<()> {
        let core = store.as_context().core;
        let source = bytes(core, Object::of(core, self)?, dst.len())?;
        // SAFETY: the array has that many bytes, and is not the host's slice.
        unsafe { source.copy_to_nonoverlapping(dst.as_mut_ptr(), dst.len()) };
        Ok(())
    }

    /// How many elements it has.
    pub fn len(&self, store: impl AsContext) -> Result<u32> {
        let core = store.as_context().core;
        Ok(Object::of(core, self)?.len(core) as u32)
    }

    /// The element at `index`.
    pub fn get(&self, mut store: impl AsContextMut, index: u32) -> Result<Val> {
        let core = store.as_context_mut().core;
        Object::of(core, self)?.get(core, index as usize)
    }

    /// Sets the element at `index`. The array must be mutable and of the value's type.
    pub fn set(&self, mut store: impl AsContextMut, index: u32, value: Val) -> Result<()> {
        let core = store.as_context_mut().core;
        Object::of(core, self)?.set(core, index as usize, &value)
    }
}

fn element(core: &Core, array: Object) -> StorageType {
    let ty = core.engine().registry().get(array.shape(core).id);
    ty.as_array().expect("an array's type").storage
}

/// The first element's address, if this is an array of `len` bytes.
fn bytes(core: &Core, array: Object, len: usize) -> Result<*mut u8> {
    let found = element(core, array);
    ensure!(
        found == StorageType::I8,
        "type mismatch: expected an array of i8, found one of {found}"
    );
    check_count("the array has", array.len(core), "byte", len)?;
    Ok(core
        .raw
        .heap
        .address(array.0 + array.shape(core).element(0).offset))
}
