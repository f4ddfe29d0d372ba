//! Exceptions as objects, and the one that a store holds pending.

use breakeven_runtime::{Root, Value};

use super::object::{Allocator, Object, initialize_all};
use super::rooting::gc_ref;
use crate::store::Core;
use crate::{
    AsContext, AsContextMut, Engine, Error, FuncType, Result, Rooted, StoreContextMut, Tag,
    TagType, ThrownException, Val, ValType, ensure,
};

/// The type of the exceptions of the tags that have one [`TagType`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ExnType(TagType);

impl ExnType {
    /// The type of exceptions that carry these values.
    pub fn new(engine: &Engine, fields: impl IntoIterator<Item = ValType>) -> Result<Self> {
        Ok(Self(TagType::new(FuncType::try_new(engine, fields, [])?)))
    }

    /// The type of the exceptions of tags of the type `tag`, which must have no results.
    pub fn from_tag_type(tag: &TagType) -> Result<Self> {
        ensure!(tag.ty().results().len() == 0, "{tag} must have no results");
        Ok(Self(tag.clone()))
    }

    /// The type of its tags.
    pub fn tag_type(&self) -> TagType {
        self.0.clone()
    }
}

/// What one store needs to make many [`ExnRef`]s of one type.
#[derive(Clone, Debug)]
pub struct ExnRefPre(Allocator);

impl ExnRefPre {
    /// Prepares `store` for exceptions of the type `ty`.
    #[track_caller]
    pub fn new(store: impl AsContextMut, ty: ExnType) -> Self {
        Self(Allocator::new(store, &ty.0.ty().0))
    }
}

gc_ref! {
    /// An exception: a tag and the values that it carries. [`Caller::throw`](crate::Caller::throw)
    /// throws one.
    ExnRef: Exn
}

impl ExnRef {
    /// An exception with this tag and these values, which must fit the allocator's type.
    pub fn new(
        mut store: impl AsContextMut,
        allocator: &ExnRefPre,
        tag: &Tag,
        fields: &[Val],
    ) -> Result<Rooted<Self>> {
        let core = store.as_context_mut().core;
        let fits = tag.type_id(core)? == allocator.0.ty(core)?;
        ensure!(
            fits,
            "type mismatch: the tag does not have the allocator's type"
        );
        let fill = |core: &mut Core, exception: Object| {
            let (field, tag) = (exception.shape(core).fields[0], tag.index(core)?);
            // SAFETY: an exception's first field is its tag, whose type has been checked.
            unsafe {
                field.write(
                    core.raw.heap.address(exception.0),
                    Value::scalar(tag.into()),
                )
            };
            initialize_all(core, exception, fields)
        };
        // SAFETY: the type is an exception's, and each field is checked and written.
        unsafe { allocator.0.allocate(core, 0, fill) }
    }

    /// Its type.
    pub fn ty(&self, store: impl AsContext) -> Result<ExnType> {
        Ok(ExnType(self.tag(&store)?.ty(&store)))
    }

    /// Its tag.
    pub fn tag(&self, store: impl AsContext) -> Result<Tag> {
        let core = store.as_context().core;
        // SAFETY: the object is a live exception.
        let index = unsafe { core.raw.heap.first_field(Object::of(core, self)?.0) };
        Ok(Tag(core.stored(index)))
    }

    /// The value at `index` of those that it carries.
    pub fn field(&self, mut store: impl AsContextMut, index: usize) -> Result<Val> {
        let core = store.as_context_mut().core;
        Object::of(core, self)?.get(core, index)
    }

    /// The values that it carries.
    pub fn fields<'a, T: 'static>(
        &self,
        store: impl Into<StoreContextMut<'a, T>>,
    ) -> Result<impl ExactSizeIterator<Item = Val>> {
        let core = store.into().core;
        Ok(Object::of(core, self)?.values(core))
    }
}

impl Core {
    /// Makes one of this store's exceptions pending, and returns the error that says so.
    pub(crate) fn set_pending(&mut self, exception: Root) -> Error {
        self.state_mut().pending = Some(exception);
        ThrownException(self.id()).into()
    }

    pub(crate) fn throw(&mut self, exception: Rooted<ExnRef>) -> Result<Error> {
        let bits = exception.bits(self)?;
        let root = self.raw.roots.root(bits);
        Ok(self.set_pending(root))
    }

    pub(crate) fn take_pending(&mut self) -> Option<Rooted<ExnRef>> {
        let root = self.state_mut().pending.take()?;
        // SAFETY: what is pending is an exception of this store, which its root has kept alive.
        Some(unsafe { self.root(root.get()) })
    }
}
