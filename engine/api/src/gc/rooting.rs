//! Roots, which keep objects alive for the host.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::{Arc, Weak};

use breakeven_module::HeapType;
use breakeven_runtime::Root;

use crate::error::or_panic;
use crate::store::{Core, Stored};
use crate::{AsContext, AsContextMut, Context, Result, StoreContext, StoreContextMut};

/// Where a root is. Serial numbers are never reused, so a handle that outlives its root is noticed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    serial: u64,
    /// The position in the stack of scoped roots, or [`OWNED`].
    index: usize,
}

const OWNED: usize = usize::MAX;

/// Names a root. Each kind of reference wraps one, and vouches for the kind of its object.
pub(crate) type Handle = Stored<Place>;

/// A store's serial numbers, and its owned roots by theirs.
#[derive(Default)]
pub(crate) struct RootBook {
    serials: u64,
    owned: BTreeMap<u64, Weak<Root>>,
    /// How many owned roots were alive when the dead ones were last removed.
    survivors: usize,
}

impl RootBook {
    fn place(&mut self, index: usize) -> Place {
        self.serials += 1;
        let serial = self.serials;
        Place { serial, index }
    }

    fn own(&mut self, root: &Arc<Root>) -> Place {
        if self.owned.len() > 2 * self.survivors {
            self.owned.retain(|_, root| root.strong_count() > 0);
            self.survivors = self.owned.len();
        }
        let place = self.place(OWNED);
        self.owned.insert(place.serial, Arc::downgrade(root));
        place
    }
}

/// A kind of reference that the collector traces: [`ExternRef`](crate::ExternRef),
/// [`AnyRef`](crate::AnyRef), [`EqRef`](crate::EqRef), [`StructRef`](crate::StructRef),
/// [`ArrayRef`](crate::ArrayRef) or [`ExnRef`](crate::ExnRef).
#[allow(
    private_bounds,
    reason = "the supertrait seals this one and hides its methods"
)]
pub trait GcRef: Kind + Copy + Send + Sync + 'static {}

pub(crate) trait Kind: Sized {
    const HEAP: HeapType;

    /// # Safety
    /// The root's reference is a [`Self::HEAP`].
    unsafe fn from_handle(handle: Handle) -> Self;

    fn handle(&self) -> Handle;

    /// The reference, which is not null, if it is this store's and its root is alive.
    #[inline]
    fn bits(&self, core: &Core) -> Result<u32> {
        core.root_bits(self.handle())
    }

    /// The same root as another kind of reference.
    ///
    /// # Safety
    /// The reference is a `U::HEAP`.
    unsafe fn cast<U: GcRef>(&self) -> Rooted<U> {
        // SAFETY: as required of the caller.
        Rooted(unsafe { U::from_handle(self.handle()) })
    }
}

/// Declares a kind of reference.
macro_rules! gc_ref {
    ($(#[$doc:meta])+ $name:ident: $heap:ident) => {
        $(#[$doc])+
        #[derive(Clone, Copy, Debug)]
        pub struct $name(super::rooting::Handle);

        impl super::GcRef for $name {}

        impl super::rooting::Kind for $name {
            const HEAP: breakeven_module::HeapType = breakeven_module::HeapType::$heap;

            unsafe fn from_handle(handle: super::rooting::Handle) -> Self {
                Self(handle)
            }

            fn handle(&self) -> super::rooting::Handle {
                self.0
            }
        }
    };
}
pub(super) use gc_ref;

/// A reference that keeps its object alive until the scope that it was made in ends.
///
/// That is the innermost [`RootScope`] or host function, or else the store. Using it afterwards is an
/// error. It dereferences to `T`, which has the methods.
#[derive(Clone, Copy, Debug)]
pub struct Rooted<T: GcRef>(T);

impl<T: GcRef> Rooted<T> {
    /// A reference to the same object that belongs to no scope.
    pub fn to_owned_rooted(&self, mut store: impl AsContextMut) -> Result<OwnedRooted<T>> {
        let core = store.as_context_mut().core;
        let bits = self.bits(core)?;
        let root = Arc::new(core.raw.roots.root(bits));
        let place = core.state_mut().roots.own(&root);
        Ok(OwnedRooted {
            // SAFETY: the new root has this one's reference.
            reference: unsafe { T::from_handle(core.stored(place)) },
            _root: root,
        })
    }

    /// Whether two references, each a `Rooted` or an [`OwnedRooted`], are to the same object.
    pub fn ref_eq(
        store: impl AsContext,
        a: &impl Deref<Target = T>,
        b: &impl Deref<Target = T>,
    ) -> Result<bool> {
        let core = store.as_context().core;
        Ok(a.bits(core)? == b.bits(core)?)
    }

    pub(crate) fn bits(&self, core: &Core) -> Result<u32> {
        self.0.bits(core)
    }
}

impl<T: GcRef> Deref for Rooted<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// A reference that keeps its object alive until it and its clones are dropped.
///
/// The collector does not look into the host's values, so one that an
/// [`ExternRef`](crate::ExternRef)'s own value holds can make a cycle that lasts as long as the store.
#[derive(Clone, Debug)]
pub struct OwnedRooted<T: GcRef> {
    reference: T,
    _root: Arc<Root>,
}

impl<T: GcRef> OwnedRooted<T> {
    /// A reference to the same object in the current scope.
    #[track_caller]
    pub fn to_rooted(&self, mut store: impl AsContextMut) -> Rooted<T> {
        let core = store.as_context_mut().core;
        // SAFETY: the bits are this live reference's.
        unsafe { core.root(or_panic(self.reference.bits(core))) }
    }
}

impl<T: GcRef> Deref for OwnedRooted<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.reference
    }
}

/// A store whose new [`Rooted`] references end when this is dropped.
///
/// Use one around each turn of a long loop that makes or receives references.
pub struct RootScope<C: AsContextMut> {
    store: C,
    start: Stored<usize>,
}

impl<C: AsContextMut> RootScope<C> {
    /// Starts a scope.
    pub fn new(store: C) -> Self {
        let core = store.as_context().core;
        let start = core.stored(core.enter_scope());
        Self { store, start }
    }
}

impl<C: AsContextMut> Drop for RootScope<C> {
    fn drop(&mut self) {
        let core = self.store.as_context_mut().core;
        if let Ok(start) = self.start.get(core, "scope") {
            core.leave_scope(start);
        }
    }
}

impl<C: AsContextMut> AsContext for RootScope<C> {
    type Data = C::Data;

    fn as_context(&self) -> StoreContext<'_, C::Data> {
        self.store.as_context()
    }
}

impl<C: AsContextMut> AsContextMut for RootScope<C> {
    fn as_context_mut(&mut self) -> StoreContextMut<'_, C::Data> {
        self.store.as_context_mut()
    }
}

impl Core {
    #[inline]
    pub(crate) fn enter_scope(&self) -> usize {
        self.raw.roots.scoped.len()
    }

    #[inline]
    pub(crate) fn leave_scope(&mut self, start: usize) {
        self.raw.roots.scoped.truncate(start);
    }

    /// Roots a reference in the current scope.
    ///
    /// # Safety
    /// The bits are a live reference of this store to a `T::HEAP`, and not null.
    pub(crate) unsafe fn root<T: GcRef>(&mut self, bits: u32) -> Rooted<T> {
        let index = self.raw.roots.scoped.len();
        let place = self.state_mut().roots.place(index);
        self.raw.roots.scoped.push((bits, place.serial));
        // SAFETY: as required of the caller.
        Rooted(unsafe { T::from_handle(self.stored(place)) })
    }

    fn root_bits(&self, handle: Handle) -> Result<u32> {
        let Place { serial, index } = handle.get(self, "reference")?;
        let bits = if index == OWNED {
            let root = self.state().roots.owned.get(&serial);
            root.and_then(Weak::upgrade).map(|root| root.get())
        } else {
            let root = self.raw.roots.scoped.get(index);
            root.filter(|root| root.1 == serial).map(|root| root.0)
        };
        bits.context(
            "the reference's scope has ended; Rooted::to_owned_rooted makes one that lasts",
        )
    }
}
