//! Casts.

use breakeven_module::{HeapType, RefType};

use super::{Kind, is_object};
use crate::{FuncRef, Store};

impl Store {
    /// The meaning of `ref.test`.
    ///
    /// # Safety
    /// The reference is a live one of this store, in the same hierarchy as the type.
    #[inline]
    pub unsafe fn ref_test(&self, reference: u32, ty: RefType) -> bool {
        if reference == 0 {
            return ty.nullable;
        }
        let types = &self.engine.types;
        // SAFETY: this is called only where the hierarchy is a traced one.
        let shape = || is_object(reference).then(|| unsafe { self.heap.shape(reference) });
        match ty.heap {
            HeapType::Func | HeapType::Extern | HeapType::Any | HeapType::Exn => true,
            HeapType::NoFunc | HeapType::NoExtern | HeapType::None | HeapType::NoExn => false,
            HeapType::I31 => !is_object(reference),
            HeapType::Eq => shape().is_none_or(|shape| shape.kind != Kind::Host),
            HeapType::Struct => shape().is_some_and(|shape| shape.kind == Kind::Struct),
            HeapType::Array => shape().is_some_and(|shape| shape.kind == Kind::Array),
            HeapType::Concrete(id) if types.get(id).as_func().is_some() => {
                types.is_subtype(self.funcs.get(FuncRef(reference)).ty, id)
            }
            HeapType::Concrete(id) => shape().is_some_and(|shape| {
                shape.id == id || shape.kind != Kind::Host && types.is_subtype(shape.id, id)
            }),
        }
    }
}
