//! Exception tags.

use breakeven_module::{ExternType, TypeId};
use breakeven_runtime as rt;

use crate::error::or_panic;
use crate::store::{Core, Stored};
use crate::types::Defined;
use crate::{AsContext, AsContextMut, FuncType, Result, TagType, ensure};

/// An exception tag in a store. A handler catches the exceptions that have its tag.
#[derive(Clone, Copy, Debug)]
pub struct Tag(pub(crate) Stored);

impl Tag {
    /// A tag that differs from every other. Its type must have no results.
    pub fn new(mut store: impl AsContextMut, ty: &TagType) -> Result<Self> {
        let core = store.as_context_mut().core;
        ensure!(ty.ty().results().len() == 0, "{ty} must have no results");
        let id = ty.ty().0.lower(core.engine())?;
        core.raw.keep_type(id);
        let index = core.raw.add_tag(id);
        Ok(Self(core.stored(index)))
    }

    /// Its type.
    #[track_caller]
    pub fn ty(&self, store: impl AsContext) -> TagType {
        let core = store.as_context().core;
        let id = or_panic(self.type_id(core));
        TagType::new(FuncType(Defined::new(core.engine(), id)))
    }

    /// Whether two handles are to the same tag.
    pub fn eq(a: &Self, b: &Self, _store: impl AsContext) -> bool {
        a.0 == b.0
    }

    #[inline]
    pub(crate) fn index(&self, core: &Core) -> Result<u32> {
        self.0.get(core, "tag")
    }

    pub(crate) fn type_id(&self, core: &Core) -> Result<TypeId> {
        match core.raw.extern_type(rt::Extern::Tag(self.index(core)?)) {
            ExternType::Tag(id) => Ok(id),
            _ => unreachable!("a tag has a tag's type"),
        }
    }
}
