//! What all of an engine's modules and stores share.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Weak};

use breakeven_module::{Gate, Gates, MemoryType, TypeId, TypeRegistry, TypeView};
use breakeven_sys::{Mutex, fork, limits};

use crate::gc::Shape;
use crate::interpreter::Interpreter;
use crate::memory::Pool;
use crate::stack;

/// What is fixed for an engine's life, so that shared code has one form.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The gates.
    pub gates: Gates,
    /// Whether code is charged fuel.
    pub fuel: bool,
    /// Whether code polls the epoch.
    pub epochs: bool,
    /// Whether every tier gives the same NaNs, and overflows its stack at the same depth.
    pub deterministic: bool,
    /// Whether the work done is counted, in [`Store::counts`](crate::Store). Only the interpreter counts.
    pub count_work: bool,
    /// Whether preparation that was put off is timed, by [`Store::deferring`](crate::Store::deferring).
    pub time_deferred: bool,
    /// The guest's native stack, of at most [`stack::MAX_GUEST_STACK`] bytes.
    pub stack_bytes: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            gates: Gates::default(),
            fuel: false,
            epochs: false,
            deterministic: false,
            count_work: false,
            time_deferred: false,
            stack_bytes: stack::MAX_GUEST_STACK,
        }
    }
}

/// Types, settings and the epoch.
pub struct Engine {
    /// Its settings.
    pub settings: Settings,
    /// Its canonical types. It may be asked only about those that something holds: a module holds its
    /// own, a host function its type, and a store those and the rest that it has
    /// [been given](crate::Store::keep_type).
    pub types: TypeView,
    /// The clock that stores' deadlines are measured by.
    pub epoch: AtomicU64,
    pub(crate) interpreter: Interpreter,
    pub(crate) pool: Arc<Pool>,
    /// Whether address space is spent to make code faster.
    pub guard_pages: bool,
    /// A shape holds its type, so one that is alive is of the type that has its id now.
    shapes: Mutex<BTreeMap<TypeId, Weak<Shape>>>,
}

impl Engine {
    /// An engine whose tier 0 is `interpreter`.
    pub fn new(settings: Settings, interpreter: Interpreter) -> Arc<Self> {
        let registry = TypeRegistry::with_critical_section(|work| {
            let _hold = fork::hold();
            work();
        });
        Arc::new(Self {
            guard_pages: settings.gates.is_on(Gate::GuardPages)
                && !limits::address_space_is_capped(),
            settings,
            // SAFETY: see the field.
            types: unsafe { TypeView::of_all(Arc::new(registry)) },
            epoch: AtomicU64::new(0),
            interpreter,
            pool: Arc::default(),
            shapes: Mutex::default(),
        })
    }

    /// Whether memories of this type never move, and are followed by inaccessible pages up to
    /// 4 GiB + [`GUARD_BYTES`](crate::memory::GUARD_BYTES). Types that match agree on it.
    #[inline]
    pub fn is_guarded(&self, ty: &MemoryType) -> bool {
        self.guard_pages && !ty.is_64 && ty.page_size_log2 == MemoryType::DEFAULT_PAGE_SIZE_LOG2
    }

    /// The layout of a struct or array type's objects, or of the exceptions of tags with a function
    /// type. There is one at a time for each type, which it holds.
    pub fn shape(&self, id: TypeId) -> Arc<Shape> {
        let mut shapes = self.shapes.lock();
        let known = shapes.entry(id).or_default();
        known.upgrade().unwrap_or_else(|| {
            let shape = Arc::new(Shape::new(self.types.registry().hold(id), &self.types));
            *known = Arc::downgrade(&shape);
            shape
        })
    }
}
