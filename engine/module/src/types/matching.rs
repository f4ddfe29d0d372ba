//! Subtyping: the specification's "matching" relation, on canonical types.

use super::{
    CompositeType, ExternType, FieldType, HeapType, RefType, StorageType, TypeId, TypeView, ValType,
};

impl TypeView {
    /// Whether `sub` is `sup` or declares it as a supertype, directly or not.
    #[inline]
    pub fn is_subtype(&self, sub: TypeId, sup: TypeId) -> bool {
        sub == sup || self.get(sub).supertypes.get(self.get(sup).depth()) == Some(&sup)
    }

    /// `func`, `struct` or `array` for a defined type; any other heap type unchanged.
    pub fn abstract_of(&self, heap: HeapType) -> HeapType {
        let HeapType::Concrete(id) = heap else {
            return heap;
        };
        match self.get(id).composite {
            CompositeType::Func(_) => HeapType::Func,
            CompositeType::Struct(_) => HeapType::Struct,
            CompositeType::Array(_) => HeapType::Array,
        }
    }

    /// The top of `heap`'s hierarchy: `func`, `extern`, `exn` or `any`.
    pub fn top(&self, heap: HeapType) -> HeapType {
        match self.abstract_of(heap) {
            HeapType::Func | HeapType::NoFunc => HeapType::Func,
            HeapType::Extern | HeapType::NoExtern => HeapType::Extern,
            HeapType::Exn | HeapType::NoExn => HeapType::Exn,
            _ => HeapType::Any,
        }
    }

    /// The bottom of `heap`'s hierarchy: `nofunc`, `noextern`, `noexn` or `none`.
    pub fn bottom(&self, heap: HeapType) -> HeapType {
        match self.top(heap) {
            HeapType::Func => HeapType::NoFunc,
            HeapType::Extern => HeapType::NoExtern,
            HeapType::Exn => HeapType::NoExn,
            _ => HeapType::None,
        }
    }

    /// Whether the collector must see values of `ty`: every reference but those to functions.
    pub fn is_traced(&self, ty: ValType) -> bool {
        ty.as_ref()
            .is_some_and(|ty| self.top(ty.heap) != HeapType::Func)
    }

    /// Whether `sub` is a subtype of `sup`.
    pub fn heap_matches(&self, sub: HeapType, sup: HeapType) -> bool {
        use HeapType::{Array, Concrete, Eq, I31, Struct};
        if let (Concrete(sub), Concrete(sup)) = (sub, sup) {
            return self.is_subtype(sub, sup);
        }
        let kind = self.abstract_of(sub);
        kind == sup
            || sup == self.top(kind)
            || sub == self.bottom(sup)
            || (sup == Eq && matches!(kind, I31 | Struct | Array))
    }

    /// Whether `sub` is a subtype of `sup`.
    pub fn ref_matches(&self, sub: RefType, sup: RefType) -> bool {
        (sup.nullable || !sub.nullable) && self.heap_matches(sub.heap, sup.heap)
    }

    /// Whether `sub` is a subtype of `sup`.
    pub fn val_matches(&self, sub: ValType, sup: ValType) -> bool {
        match (sub, sup) {
            (ValType::Ref(sub), ValType::Ref(sup)) => self.ref_matches(sub, sup),
            _ => sub == sup,
        }
    }

    /// Whether `sub` is a subtype of `sup`.
    pub fn storage_matches(&self, sub: StorageType, sup: StorageType) -> bool {
        match (sub, sup) {
            (StorageType::Val(sub), StorageType::Val(sup)) => self.val_matches(sub, sup),
            _ => sub == sup,
        }
    }

    fn field_matches(&self, sub: &FieldType, sup: &FieldType) -> bool {
        if sub.mutable || sup.mutable {
            sub == sup
        } else {
            self.storage_matches(sub.storage, sup.storage)
        }
    }

    /// Whether a type of structure `sub` may declare one of structure `sup` as its supertype.
    pub fn composite_matches(&self, sub: &CompositeType, sup: &CompositeType) -> bool {
        let all = |subs: &[ValType], sups: &[ValType]| {
            subs.len() == sups.len() && subs.iter().zip(sups).all(|(a, b)| self.val_matches(*a, *b))
        };
        match (sub, sup) {
            (CompositeType::Func(sub), CompositeType::Func(sup)) => {
                all(sup.params(), sub.params()) && all(sub.results(), sup.results())
            }
            (CompositeType::Struct(sub), CompositeType::Struct(sup)) => {
                sub.len() >= sup.len() && sub.iter().zip(sup).all(|(a, b)| self.field_matches(a, b))
            }
            (CompositeType::Array(sub), CompositeType::Array(sup)) => self.field_matches(sub, sup),
            _ => false,
        }
    }

    /// Whether something of type `actual` satisfies an import of type `expected`.
    ///
    /// The `min` of an actual table or memory should be its current size.
    pub fn extern_matches(&self, actual: &ExternType, expected: &ExternType) -> bool {
        match (actual, expected) {
            (ExternType::Func(a), ExternType::Func(e)) => self.is_subtype(*a, *e),
            (ExternType::Tag(a), ExternType::Tag(e)) => a == e,
            (ExternType::Table(a), ExternType::Table(e)) => {
                (a.element, a.is_64) == (e.element, e.is_64)
                    && limits_match((a.min, a.max), (e.min, e.max))
            }
            (ExternType::Memory(a), ExternType::Memory(e)) => {
                (a.is_64, a.shared, a.page_size_log2) == (e.is_64, e.shared, e.page_size_log2)
                    && limits_match((a.min, a.max), (e.min, e.max))
            }
            (ExternType::Global(a), ExternType::Global(e)) if a.mutable || e.mutable => a == e,
            (ExternType::Global(a), ExternType::Global(e)) => {
                self.val_matches(a.content, e.content)
            }
            _ => false,
        }
    }
}

fn limits_match(actual: (u64, Option<u64>), expected: (u64, Option<u64>)) -> bool {
    actual.0 >= expected.0
        && expected
            .1
            .is_none_or(|most| actual.1.is_some_and(|max| max <= most))
}
