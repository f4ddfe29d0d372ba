//! Function references, and the records that they lead to.

use std::ptr;
use std::sync::Arc;

use breakeven_module::TypeId;

use crate::abi::Callee;
use crate::{HostFunc, Instance, Slot, Store, Trap};

/// The byte offset of a function's record from [`Instance::records`], or 0 for null.
///
/// Records are not in the GC heap, and are never moved or collected.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct FuncRef(pub u32);

/// All that a call needs. Null has one too, whose type matches nothing.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct FuncRecord {
    /// The function's slot.
    pub slot: *const Slot,
    /// Its instance. For a host function this is the store, whose first field is an instance's too.
    pub instance: *mut Instance,
    /// Its type.
    pub ty: TypeId,
    /// The reference that leads here.
    pub reference: FuncRef,
}

impl FuncRecord {
    /// The distance between consecutive references.
    pub const SIZE: u32 = size_of::<Self>() as u32;

    pub(crate) const NULL: Self = Self {
        slot: ptr::null(),
        instance: ptr::null_mut(),
        ty: TypeId(0),
        reference: FuncRef(0),
    };

    /// What to call.
    ///
    /// # Safety
    /// This is not null's record, and its store is alive.
    #[inline]
    pub unsafe fn callee(&self) -> Callee {
        Callee {
            instance: self.instance,
            slot: self.slot,
            // SAFETY: the store keeps the module or host function that owns the slot.
            entry: unsafe { (*self.slot).entry() },
        }
    }
}

/// A store's function records, and the host functions that they keep alive.
pub struct Funcs {
    records: Vec<FuncRecord>,
    hosts: Vec<Arc<HostFunc>>,
}

impl Default for Funcs {
    fn default() -> Self {
        let mut records = Vec::with_capacity(16);
        records.push(FuncRecord::NULL);
        let hosts = Vec::new();
        Self { records, hosts }
    }
}

impl Funcs {
    /// A function's record.
    #[inline]
    pub fn get(&self, func: FuncRef) -> &FuncRecord {
        &self.records[(func.0 / FuncRecord::SIZE) as usize]
    }

    /// # Safety
    /// The reference is this store's.
    #[inline]
    pub(crate) unsafe fn get_unchecked(&self, func: FuncRef) -> &FuncRecord {
        // SAFETY: a reference is the offset of a record.
        unsafe { &*self.base().byte_add(func.0 as usize) }
    }

    /// What references are offsets from.
    #[inline]
    pub(crate) fn base(&self) -> *const FuncRecord {
        self.records.as_ptr()
    }

    /// Adds records for which [`Store::reserve_records`] has made room.
    pub(crate) fn extend(&mut self, records: impl Iterator<Item = FuncRecord>) {
        self.records.extend(records);
    }
}

impl Store {
    /// Adds a host function that was made for this store's engine and for the type `ty`.
    pub fn add_host_func(&mut self, func: Arc<HostFunc>, ty: TypeId) -> FuncRef {
        let reference = self
            .reserve_records(1)
            .expect("a store holds at most 178 million functions");
        self.funcs.records.push(FuncRecord {
            slot: Arc::as_ptr(&func).cast::<Slot>(),
            instance: self.this.cast(),
            ty,
            reference,
        });
        self.funcs.hosts.push(func);
        reference
    }

    /// Makes room for `count` more records, and returns the first one's reference.
    pub(crate) fn reserve_records(&mut self, count: usize) -> Option<FuncRef> {
        let records = &mut self.funcs.records;
        u32::try_from((records.len() + count) * size_of::<FuncRecord>()).ok()?;
        if records.len() + count > records.capacity() {
            breakeven_sys::expect_items(records, count);
            for &instance in &self.instances {
                // SAFETY: the store owns its instances.
                unsafe { (*instance).records = records.as_ptr() };
            }
        }
        Some(FuncRef(records.len() as u32 * FuncRecord::SIZE))
    }

    /// Decides an indirect call whose callee does not have exactly the expected type.
    #[cold]
    pub fn check_callee(&self, callee: &FuncRecord, expected: TypeId) -> Result<(), Trap> {
        if callee.slot.is_null() {
            Err(Trap::IndirectCallToNull)
        } else if self.engine.types.is_subtype(callee.ty, expected) {
            Ok(())
        } else {
            Err(Trap::BadSignature)
        }
    }
}
