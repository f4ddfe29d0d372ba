//! Tables.

use breakeven_module::HeapType;

use crate::error::{cause_to_error, or_panic};
use crate::store::{Core, Stored};
use crate::{AsContext, AsContextMut, Context, Ref, Result, TableType, ensure};

/// A table of references in a store.
///
/// Writing fails if a reference does not have the elements' type, and with
/// [`Trap::TableOutOfBounds`](crate::Trap::TableOutOfBounds) past the end. Then nothing is written.
#[derive(Clone, Copy, Debug)]
pub struct Table(pub(super) Stored);

impl Table {
    /// A table of its type's minimum size, full of `init`.
    pub fn new(mut store: impl AsContextMut, ty: TableType, init: Ref) -> Result<Self> {
        let core = store.as_context_mut().core;
        let ty = ty.lower(core.engine())?;
        if let HeapType::Concrete(id) = ty.element.heap {
            core.raw.keep_type(id);
        }
        core.check_room([0, 0, 1])?;
        let init = core.lower_ref(init, ty.element)?;
        let index = core.raw.add_table(ty, init).map_err(cause_to_error)?;
        Ok(Self(core.stored(index)))
    }

    /// Its type, with its present size as the minimum.
    #[track_caller]
    pub fn ty(&self, store: impl AsContext) -> TableType {
        let core = store.as_context().core;
        TableType::lift(
            core.engine(),
            core.raw.tables[or_panic(self.index(core))].ty(),
        )
    }

    /// How many elements it has.
    #[track_caller]
    pub fn size(&self, store: impl AsContext) -> u64 {
        self.ty(store).minimum()
    }

    /// The element at `index`, or `None` past the end.
    #[track_caller]
    pub fn get(&self, mut store: impl AsContextMut, index: u64) -> Option<Ref> {
        let core = store.as_context_mut().core;
        let table = &core.raw.tables[or_panic(self.index(core))];
        let (bits, ty) = (*table.elements().get(index as usize)?, table.ty().element);
        // SAFETY: a table holds references of its type.
        Some(unsafe { core.lift_ref(bits, ty) })
    }

    /// Sets the element at `index`.
    pub fn set(&self, store: impl AsContextMut, index: u64, val: Ref) -> Result<()> {
        self.fill(store, index, val, 1)
    }

    /// Sets `len` elements from `dst`.
    pub fn fill(&self, mut store: impl AsContextMut, dst: u64, val: Ref, len: u64) -> Result<()> {
        let core = store.as_context_mut().core;
        let (index, bits) = self.with_element(core, val)?;
        core.raw.tables[index].range_mut(dst, len)?.fill(bits);
        Ok(())
    }

    /// Adds `delta` elements of `init`, and returns the old size.
    ///
    /// # Errors
    ///
    /// If that is past its maximum or a limit.
    pub fn grow(&self, mut store: impl AsContextMut, delta: u64, init: Ref) -> Result<u64> {
        let core = store.as_context_mut().core;
        let (index, bits) = self.with_element(core, init)?;
        let grown = core.raw.grow_table(index, delta, bits);
        grown.map_err(cause_to_error)?.with_context(|| {
            let ty = core.raw.tables[index].ty();
            format!("{ty} cannot grow by {delta}: that is past its maximum or a limit")
        })
    }

    /// Copies `len` elements, as if through a buffer.
    pub fn copy(
        mut store: impl AsContextMut,
        dst_table: &Self,
        dst_index: u64,
        src_table: &Self,
        src_index: u64,
        len: u64,
    ) -> Result<()> {
        let core = store.as_context_mut().core;
        let (to, from) = (dst_table.index(core)?, src_table.index(core)?);
        let [expected, found] = [to, from].map(|index| core.raw.tables[index].ty().element);
        ensure!(
            core.engine().registry().ref_matches(found, expected),
            "type mismatch: expected a table of {expected}, found one of {found}"
        );
        Ok(core
            .raw
            .tables
            .copy((to, dst_index), (from, src_index), len)?)
    }

    #[inline]
    pub(super) fn index(&self, core: &Core) -> Result<u32> {
        self.0.get(core, "table")
    }

    /// Its index, and the bits of an element that it may hold.
    fn with_element(&self, core: &Core, element: Ref) -> Result<(u32, u32)> {
        let index = self.index(core)?;
        let ty = core.raw.tables[index].ty().element;
        Ok((index, core.lower_ref(element, ty)?))
    }
}
