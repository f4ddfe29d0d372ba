//! A store: everything that a group of instances owns, and the state of the code running in them.

use std::ops::{Deref, DerefMut};
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::time::Instant;

use breakeven_module::{ExternType, GlobalType, TypeId};

use crate::abi::{Callee, SCRATCH_LEN};
use crate::gc::{Heap, Roots};
use crate::interpreter::Interpreter;
use crate::meter::Meter;
use crate::stack::depth::Allowance;
use crate::stack::{self, CallCount, Coroutines, Fibers};
use crate::walk::Resume;
use crate::{
    Cause, Engine, Fault, FuncRecord, FuncRef, HostFunc, Instance, MAX_OPERANDS, Memory, Raised,
    Run, Table, Trap, Value,
};

/// Exact counts of the work done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Executions of `block`, `loop` (each time round), `if` and `try_table`.
    pub block_entries: u64,
    /// Calls of any kind.
    pub calls: u64,
    /// Opcodes executed.
    pub instructions: u64,
}

/// Decides whether a memory or a table may be made or grow. The GC heap counts as a memory.
pub trait Limiter: Send + Sync {
    /// Sizes are in bytes. `Ok(false)` makes `memory.grow` fail, and an error ends the call.
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> Result<bool, Cause>;
    /// The same for a table, in elements.
    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> Result<bool, Cause>;
}

/// An item of a store, by its index there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extern {
    /// A function.
    Func(FuncRef),
    /// A table.
    Table(u32),
    /// A memory.
    Memory(u32),
    /// A global.
    Global(u32),
    /// A tag.
    Tag(u32),
}

/// A global, whose value lies in its instance or, if the host made it, in a box of the store's.
#[derive(Clone, Copy, Debug)]
pub struct Global {
    /// Its type.
    pub ty: GlobalType,
    pub(crate) cell: *mut Value,
}

/// A store. Instances point to it, so it lives behind an [`OwnedStore`] and never moves.
#[repr(C)]
pub struct Store {
    /// Itself, where an instance has its store, so that it can stand in for a host function's instance.
    pub(crate) this: *mut Self,
    /// Its fuel and deadline.
    pub meter: Meter,
    /// The instance that last made a call which may have reached the host; null if the host made it.
    pub caller: *mut Instance,
    /// The exception being thrown, or null.
    pub exception: u32,
    /// The GC heap.
    pub heap: Heap,
    /// Where the running code has got to.
    pub run: Run,
    /// What a stub calls next.
    pub callee: Callee,
    /// Where compiled code puts the operands for [`helpers::perform`](crate::helpers::perform).
    pub operands: [u64; MAX_OPERANDS],
    /// The buffer for on-stack replacement: see [`Self::reserve_osr_values`].
    pub osr_values: *mut Value,
    /// The work done, if the engine counts it.
    pub counts: Counts,
    /// The time that [`Self::deferring`] has measured.
    pub deferred_ns: u64,
    /// The embedding API's own data.
    pub host_data: *mut (),
    /// The references that the host holds.
    pub roots: Roots,
    /// Who is asked before anything grows.
    pub limiter: Option<Box<dyn Limiter>>,
    /// Its engine.
    pub engine: Arc<Engine>,

    pub(crate) fibers: Fibers,
    pub(crate) coroutines: Coroutines,
    pub(crate) calls: CallCount,
    pub(crate) resume: Resume,
    pub(crate) interpreter: Interpreter,
    pub(crate) allowance: Allowance,
    pub(crate) fault: Option<Box<Fault>>,
    osr_buffer: Vec<Value>,

    pub(crate) instances: Vec<*mut Instance>,
    pub(crate) records: Vec<FuncRecord>,
    pub(crate) host_funcs: Vec<Arc<HostFunc>>,
    pub(crate) memories: Vec<Arc<Memory>>,
    pub(crate) tables: Vec<Table>,
    pub(crate) table_elements: u64,
    pub(crate) globals: Vec<Global>,
    host_globals: Vec<*mut Value>,
    pub(crate) tags: Vec<TypeId>,

    /// Arguments and results: see [`crate::abi`].
    pub scratch: [Value; SCRATCH_LEN],
}

/// The owner of a [`Store`].
pub struct OwnedStore(NonNull<Store>);

// SAFETY: every pointer in a store is to something that it owns or that is `Sync`, except those of its
// calls. These lead to stacks that serve this store alone, and to their entrances, which last as long as
// the call that borrows the store. No other store or thread keeps a pointer to it. `host_data` is the
// embedding API's to answer for.
unsafe impl Send for OwnedStore {}
// SAFETY: as above, and nothing in a store changes through a shared reference.
unsafe impl Sync for OwnedStore {}

/// Builds a store in place, and leaves its scratch array as the allocator gave it. Few stores use more
/// than the start of those 16 KB, and writing them would be most of a store's time and memory.
macro_rules! boxed_store {
    ($($field:ident: $value:expr,)+) => {{
        let _names_every_field = |Store { $($field: _,)+ scratch: _ }: &Store| ();
        $(let $field = $value;)+
        let mut store = Box::<Store>::new_uninit();
        let place = store.as_mut_ptr();
        // SAFETY: every other field is written. To the compiler, the assembly fills the array with bits of
        // its own choosing, and any bits are a `Value`.
        unsafe {
            $((&raw mut (*place).$field).write($field);)+
            std::arch::asm!("/* {} */", in(reg) &raw mut (*place).scratch, options(nostack, preserves_flags));
            store.assume_init()
        }
    }};
}

impl OwnedStore {
    /// An empty store, with no fuel and a deadline that has passed.
    pub fn new(engine: Arc<Engine>) -> Self {
        let mut records = Vec::with_capacity(16);
        records.push(FuncRecord::NULL);
        let store = boxed_store! {
            this: ptr::null_mut(),
            meter: Meter::default(),
            caller: ptr::null_mut(),
            exception: 0,
            heap: Heap::default(),
            run: Run::IDLE,
            callee: Callee {
                instance: ptr::null_mut(),
                slot: ptr::null(),
                entry: ptr::null(),
            },
            operands: [0; MAX_OPERANDS],
            osr_values: ptr::null_mut(),
            counts: Counts::default(),
            deferred_ns: 0,
            host_data: ptr::null_mut(),
            roots: Roots::default(),
            limiter: None,
            fibers: Fibers::default(),
            coroutines: Coroutines::default(),
            calls: CallCount::default(),
            resume: Resume::default(),
            interpreter: engine.interpreter,
            allowance: Allowance::new(&engine.settings),
            fault: None,
            osr_buffer: Vec::new(),
            instances: Vec::new(),
            records: records,
            host_funcs: Vec::new(),
            memories: Vec::new(),
            tables: Vec::new(),
            table_elements: 0,
            globals: Vec::new(),
            host_globals: Vec::new(),
            tags: Vec::new(),
            engine: engine,
        };
        let mut owner = Self(NonNull::from(Box::leak(store)));
        owner.this = owner.0.as_ptr();
        owner
    }
}

impl Deref for OwnedStore {
    type Target = Store;

    #[inline]
    fn deref(&self) -> &Store {
        // SAFETY: this owns the store.
        unsafe { self.0.as_ref() }
    }
}

impl DerefMut for OwnedStore {
    #[inline]
    fn deref_mut(&mut self) -> &mut Store {
        // SAFETY: this owns the store.
        unsafe { self.0.as_mut() }
    }
}

impl Drop for OwnedStore {
    fn drop(&mut self) {
        if self.calls.is_high() {
            stack::pool::tidy();
        }
        // SAFETY: the store, its instances and its host globals were each leaked from a box or allocated
        // by `Instance::allocate`, and no code is running in them.
        unsafe {
            let store = Box::from_raw(self.0.as_ptr());
            for &instance in &store.instances {
                Instance::release(instance, &store.memories);
            }
            for &cell in &store.host_globals {
                drop(Box::from_raw(cell));
            }
        }
    }
}

impl Store {
    /// Records why the running code must unwind, with a backtrace unless it is an exception.
    #[cold]
    pub fn raise(&mut self, cause: Cause) -> Raised {
        match cause {
            Cause::Exception(root) => self.throw(root.get()),
            cause => {
                if matches!(cause, Cause::Trap(Trap::StackOverflow)) {
                    // SAFETY: only running code raises an overflow.
                    unsafe { self.deepen_values() };
                }
                self.fault = Some(self.fault_here(cause));
                Raised(())
            }
        }
    }

    #[cold]
    pub(crate) fn fault_here(&self, cause: Cause) -> Box<Fault> {
        Box::new(Fault {
            cause,
            backtrace: self.backtrace(),
        })
    }

    /// Starts to throw an exception object, as `throw_ref` does.
    pub fn throw(&mut self, exception: u32) -> Raised {
        if exception == 0 {
            return self.raise(Trap::NullExceptionReference.into());
        }
        self.exception = exception;
        Raised(())
    }

    /// Does preparation that was put off until now, timing it if the engine wants that.
    #[inline]
    pub fn deferring<T>(&mut self, prepare: impl FnOnce() -> T) -> T {
        let start = self.engine.settings.time_deferred.then(Instant::now);
        let prepared = prepare();
        self.deferred_ns += start.map_or(0, |start| start.elapsed().as_nanos() as u64);
        prepared
    }

    /// Makes [`Self::osr_values`] hold at least `count` values, and returns it.
    pub fn reserve_osr_values(&mut self, count: usize) -> *mut Value {
        if self.osr_buffer.len() < count {
            self.osr_buffer.resize(count, Value::default());
        }
        self.osr_values = self.osr_buffer.as_mut_ptr();
        self.osr_values
    }

    /// An instance, by its index here.
    #[inline]
    pub fn instance(&self, index: u32) -> &Instance {
        // SAFETY: the store owns its instances.
        unsafe { &*self.instances[index as usize] }
    }

    /// How many instances, memories and tables it holds.
    pub fn population(&self) -> [usize; 3] {
        [self.instances.len(), self.memories.len(), self.tables.len()]
    }

    /// Adds a global of the host's, and returns its index.
    pub fn add_global(&mut self, ty: GlobalType, value: Value) -> u32 {
        let cell = Box::into_raw(Box::new(value));
        self.host_globals.push(cell);
        self.globals.push(Global { ty, cell });
        self.globals.len() as u32 - 1
    }

    /// A global's type and value.
    #[inline]
    pub fn global(&self, index: u32) -> (GlobalType, Value) {
        let global = self.globals[index as usize];
        // SAFETY: the store owns the cell.
        (global.ty, unsafe { *global.cell })
    }

    /// Sets a global.
    #[inline]
    pub fn set_global(&mut self, index: u32, value: Value) {
        // SAFETY: the store owns the cell.
        unsafe { *self.globals[index as usize].cell = value };
    }

    /// Adds a tag with a function type, and returns its index, which is its identity.
    pub fn add_tag(&mut self, ty: TypeId) -> u32 {
        self.tags.push(ty);
        self.tags.len() as u32 - 1
    }

    /// An item's type, with a memory's or a table's present size as its minimum.
    pub fn extern_type(&self, item: Extern) -> ExternType {
        match item {
            Extern::Func(func) => ExternType::Func(self.record(func).ty),
            Extern::Table(index) => ExternType::Table(self.table(index).ty()),
            Extern::Memory(index) => ExternType::Memory(self.memory(index).ty()),
            Extern::Global(index) => ExternType::Global(self.globals[index as usize].ty),
            Extern::Tag(index) => ExternType::Tag(self.tags[index as usize]),
        }
    }
}
