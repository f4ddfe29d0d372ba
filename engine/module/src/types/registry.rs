//! Canonical ids for defined types.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use super::group::{Group, HeldType, SubType};
use super::{CompositeType, TypeDef, TypeId};
use crate::{Result, limits};

/// The defined types of one engine. Equivalent types have one id.
///
/// A type stays for as long as a [`HeldType`] holds it, or a type that names it. Then its id is free
/// for another. A [`TypeView`](super::TypeView) reads types by id, and takes no lock.
#[derive(Debug, Default)]
pub struct TypeRegistry {
    /// The type with id `n` is at index `n - 1`. It is null if there is none.
    defs: boxcar::Vec<AtomicPtr<TypeDef>>,
    /// No group may be dropped under this lock, which that takes.
    book: Mutex<Book>,
    section: Option<CriticalSection>,
}

#[derive(Debug, Default)]
struct Book {
    groups: HashMap<Arc<[SubType]>, Weak<Group>>,
    /// As for `defs`, each type's group and its position there.
    places: Vec<(Weak<Group>, u32)>,
    free: Vec<TypeId>,
    /// The types that stay for good.
    pinned: HashMap<TypeId, HeldType>,
}

/// Calls its argument once, which waits for nothing but a lock of this crate's. A host that may fork
/// keeps that from happening meanwhile, or the child would find the lock held for ever.
pub type CriticalSection = fn(&mut dyn FnMut());

impl TypeId {
    #[inline]
    fn index(self) -> usize {
        (self.0 as usize).wrapping_sub(1)
    }
}

impl TypeRegistry {
    /// An empty registry.
    pub fn new() -> Self {
        Self::default()
    }

    /// An empty registry that, like its modules, takes its locks only within `section`.
    pub fn with_critical_section(section: CriticalSection) -> Self {
        let section = Some(section);
        Self {
            section,
            ..Self::default()
        }
    }

    /// Runs `work` in the host's critical section.
    pub(crate) fn critical<T>(&self, work: impl FnOnce() -> T) -> T {
        let Some(section) = self.section else {
            return work();
        };
        let (mut work, mut result) = (Some(work), None);
        section(&mut || result = work.take().map(|work| work()));
        result.expect("a critical section runs its work")
    }

    fn with_book<T>(&self, work: impl FnOnce(&mut Book) -> T) -> T {
        self.critical(|| work(&mut self.book.lock().unwrap_or_else(PoisonError::into_inner)))
    }

    /// How many types it has now.
    pub fn count(&self) -> usize {
        self.with_book(|book| book.places.len() - book.free.len())
    }

    /// Fails, at `offset`, unless it has room for `more` types.
    pub(crate) fn check_room(&self, more: usize, offset: usize) -> Result<()> {
        // The most that it has ever had is known without the lock.
        let check = |count| limits::ENGINE_TYPES.check(count + more, offset);
        check(self.defs.count()).or_else(|_| check(self.count()))
    }

    /// Where the definition of `id` is while something holds it; otherwise null.
    #[inline]
    pub(super) fn address(&self, id: TypeId) -> *const TypeDef {
        self.defs[id.index()].load(Ordering::Acquire)
    }

    /// Holds the type with `id`.
    ///
    /// # Panics
    ///
    /// If nothing else does.
    pub fn hold(&self, id: TypeId) -> HeldType {
        let held = self.with_book(|book| {
            let (group, position) = book.places.get(id.index())?;
            let (group, position) = (group.upgrade()?, *position);
            Some(HeldType { group, position })
        });
        held.expect("a type in use is held")
    }

    /// Keeps a type for as long as the registry lives.
    pub fn pin(&self, ty: &HeldType) {
        self.with_book(|book| _ = book.pinned.entry(ty.id()).or_insert_with(|| ty.clone()));
    }

    /// A final type with no supertype, alone in its recursion group.
    ///
    /// # Panics
    ///
    /// If nothing holds a type that it names.
    pub fn intern(self: &Arc<Self>, composite: CompositeType) -> HeldType {
        let member = SubType {
            composite,
            is_final: true,
            supertype: None,
        };
        let mut held = self.intern_group(Arc::new([member]), &|id| self.hold(id));
        held.next().expect("the group has a member")
    }

    /// The types of a group, in order. `hold` gives those outside it that it names.
    pub(crate) fn intern_group(
        self: &Arc<Self>,
        members: Arc<[SubType]>,
        hold: &dyn Fn(TypeId) -> HeldType,
    ) -> impl Iterator<Item = HeldType> + use<> {
        let mut outside: Vec<_> = members.iter().flat_map(SubType::outside).collect();
        outside.sort_unstable();
        outside.dedup();
        let mut outside: Vec<_> = outside.into_iter().map(hold).collect();
        let len = members.len() as u32;
        let group = self.with_book(|book| {
            let known = book.groups.entry(members.clone()).or_default();
            // A group that nothing holds may be here still, waiting for the lock to leave.
            if let Some(group) = known.upgrade() {
                return group;
            }
            let new_id = || {
                book.places.push((Weak::new(), 0));
                TypeId(self.defs.push(AtomicPtr::default()) as u32 + 1)
            };
            let free = std::iter::from_fn(|| book.free.pop());
            let ids = free.chain(std::iter::repeat_with(new_id));
            let ids: Vec<_> = ids.take(members.len()).collect();
            let (registry, outside) = (Arc::downgrade(self), std::mem::take(&mut outside));
            let group = Arc::new(Group::new(registry, members, &ids, outside));
            *known = Arc::downgrade(&group);
            for (def, position) in group.defs.iter().zip(0..) {
                book.places[def.id().index()] = (Arc::downgrade(&group), position);
                self.defs[def.id().index()].store(ptr::from_ref(def).cast_mut(), Ordering::Release);
            }
            group
        });
        (0..len).map(move |position| HeldType {
            group: group.clone(),
            position,
        })
    }

    /// Forgets a group that is being dropped.
    pub(super) fn remove(&self, group: &Group) {
        self.with_book(|book| {
            // Meanwhile an equivalent group may have taken its place.
            if let Entry::Occupied(known) = book.groups.entry(group.members.clone())
                && known.get().strong_count() == 0
            {
                known.remove();
            }
            for id in group.defs.iter().map(TypeDef::id) {
                self.defs[id.index()].store(ptr::null_mut(), Ordering::Release);
                book.places[id.index()].0 = Weak::new();
                book.free.push(id);
            }
        });
    }
}
