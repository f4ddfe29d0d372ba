//! Checked access to the values in any object: a struct's fields, an array's elements, or an
//! exception's payload.

use std::sync::Arc;

use breakeven_module::{CompositeType, FieldType, StorageType, TypeId};
use breakeven_runtime::gc::{Field, Kind as ShapeKind, Shape};

use super::rooting::Kind;
use crate::error::{cause_to_error, or_panic};
use crate::store::{Core, Stored};
use crate::types::Defined;
use crate::{AsContextMut, Context, GcRef, Result, Rooted, Trap, Val, ensure};

/// A live object of a store. It is good until that store next allocates.
#[derive(Clone, Copy)]
pub(super) struct Object(pub(super) u32);

impl Object {
    /// The object of a struct, an array or an exception reference.
    pub(super) fn of(core: &Core, reference: &impl Kind) -> Result<Self> {
        reference.bits(core).map(Self)
    }

    pub(super) fn shape(self, core: &Core) -> &Shape {
        // SAFETY: the object is live.
        unsafe { core.raw.heap.shape(self.0) }
    }

    pub(super) fn ty(self, core: &Core) -> Defined {
        Defined::new(core.engine(), self.shape(core).id)
    }

    /// How many values it holds. An exception's tag is not one of them.
    pub(super) fn len(self, core: &Core) -> usize {
        let shape = self.shape(core);
        match shape.kind {
            // SAFETY: the object is a live array.
            ShapeKind::Array => unsafe { core.raw.heap.first_field(self.0) as usize },
            ShapeKind::Exception => shape.fields.len() - 1,
            _ => shape.fields.len(),
        }
    }

    /// Where the value at `index` lies, and its type.
    fn locate(self, core: &Core, index: usize) -> Result<(Field, FieldType)> {
        let (shape, len) = (self.shape(core), self.len(core));
        let field = || {
            (index < len)
                .then_some(())
                .with_context(|| format!("the object has no field {index}"))
        };
        Ok(match &core.engine().registry().get(shape.id).composite {
            CompositeType::Array(_) if index >= len => Err(Trap::ArrayOutOfBounds)?,
            CompositeType::Array(element) => (shape.element(index as u32), *element),
            CompositeType::Struct(fields) => {
                field().map(|()| (shape.fields[index], fields[index]))?
            }
            CompositeType::Func(ty) => {
                field()?;
                let (storage, mutable) = (StorageType::Val(ty.params()[index]), false);
                (shape.fields[index + 1], FieldType { storage, mutable })
            }
        })
    }

    /// The value at `index`. A packed one is zero-extended.
    pub(super) fn get(self, core: &mut Core, index: usize) -> Result<Val> {
        let (field, ty) = self.locate(core, index)?;
        // SAFETY: the object has that field, which holds a value of its type.
        Ok(unsafe {
            core.lift(
                field.read(core.raw.heap.address(self.0)),
                ty.storage.unpacked(),
            )
        })
    }

    /// Every value. The borrow keeps the store from allocating meanwhile.
    pub(super) fn values(self, core: &mut Core) -> impl ExactSizeIterator<Item = Val> {
        (0..self.len(core)).map(move |index| or_panic(self.get(core, index)))
    }

    /// Sets the value at `index`, which must be mutable.
    pub(super) fn set(self, core: &mut Core, index: usize, value: &Val) -> Result<()> {
        let (_, ty) = self.locate(core, index)?;
        ensure!(ty.mutable, "the field or element is immutable");
        self.initialize(core, index, value)
    }

    fn initialize(self, core: &mut Core, index: usize, value: &Val) -> Result<()> {
        let (field, ty) = self.locate(core, index)?;
        let bits = core.lower(value, ty.storage.unpacked())?;
        // SAFETY: the object has that field, and the value has its type.
        unsafe { core.raw.heap.set(self.0, field, bits) };
        Ok(())
    }
}

/// The layout of one type's objects, looked up once for one store.
#[derive(Clone, Debug)]
pub(super) struct Allocator {
    ty: Stored<TypeId>,
    shape: Arc<Shape>,
}

impl Allocator {
    #[track_caller]
    pub(super) fn new(mut store: impl AsContextMut, ty: &Defined) -> Self {
        let core = store.as_context_mut().core;
        let id = or_panic(ty.lower(core.engine()));
        let (ty, shape) = (core.stored(id), core.raw.keep_type(id));
        Self { ty, shape }
    }

    pub(super) fn ty(&self, core: &Core) -> Result<TypeId> {
        self.ty.get(core, "allocator")
    }

    /// Makes an object, with `len` elements if it is an array, and lets `fill` initialise it. If that
    /// fails, nothing ever reaches the object.
    ///
    /// # Safety
    /// The type is a `T::HEAP`, and `fill` leaves a value of its type in each field, without allocating.
    pub(super) unsafe fn allocate<T: GcRef>(
        &self,
        core: &mut Core,
        len: usize,
        fill: impl FnOnce(&mut Core, Object) -> Result<()>,
    ) -> Result<Rooted<T>> {
        self.ty(core)?;
        let len = u32::try_from(len).map_err(|_| Trap::AllocationTooLarge)?;
        let object = core
            .raw
            .allocate(&self.shape, len)
            .map_err(cause_to_error)?;
        fill(core, Object(object))?;
        // SAFETY: as required of the caller.
        Ok(unsafe { core.root(object) })
    }
}

/// Initialises each value of a new object.
pub(super) fn initialize_all(core: &mut Core, object: Object, values: &[Val]) -> Result<()> {
    crate::error::check_count("the type has", object.len(core), "field", values.len())?;
    let mut values = values.iter().enumerate();
    values.try_for_each(|(index, value)| object.initialize(core, index, value))
}
