//! Binds the table of signatures to a [`Linker`], and sees each call through.

use std::mem::ManuallyDrop;
use std::time::Instant;

use breakeven::{
    AsContextMut, Caller, Error, Extern, Linker, Module, Result, SharedMemory, bail, format_err,
};

use super::describe::describe;
use super::error::Failure;
use super::memory::GuestMemory;
use super::signatures::for_each_function;
use super::{Call, Snapshot};
use crate::host::Waiter;
use crate::trace::Event;
use crate::waiting::{self, Waiting};
use crate::{FUNCTIONS, Signature, WasiCtx};

/// Defines all 46 functions in `linker`. `get` finds the [`WasiCtx`] in the store's data.
///
/// # Errors
///
/// If one is defined already, and the linker does not allow shadowing.
pub fn add_to_linker<T: 'static>(
    linker: &mut Linker<T>,
    get: fn(&mut T) -> &mut WasiCtx,
) -> Result<()> {
    super::add_to_linker_sync(linker, get)
}

/// Defines only the functions that `module` imports, from preview 1 or from `wasi_unstable`, which
/// is quicker when the linker is used once.
///
/// # Errors
///
/// As for [`add_to_linker`].
pub fn add_imports_to_linker<T: 'static>(
    linker: &mut Linker<T>,
    module: &Module,
    get: fn(&mut T) -> &mut WasiCtx,
) -> Result<()> {
    let wanted = module.imports().filter_map(|import| {
        let is_its = |snapshot: &Snapshot| snapshot.module() == import.module();
        Some((import.name(), Snapshot::ALL.into_iter().find(is_its)?))
    });
    let mut wanted: Vec<_> = wanted.collect();
    wanted.sort_unstable();
    wanted.dedup();
    wanted.into_iter().try_for_each(|(name, snapshot)| {
        Binding::blocking(linker, snapshot, get).define(linker, name)
    })
}

/// What the functions in one import module have in common.
pub(crate) struct Binding<T: 'static, G> {
    get: G,
    snapshot: Snapshot,
    may_block: bool,
    wait: Waiting<T>,
}

impl<T, G: Copy> Clone for Binding<T, G> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, G: Copy> Copy for Binding<T, G> {}

type Outcome = Result<(), Failure>;

impl<T: 'static, G> Binding<T, G>
where
    G: Fn(&mut T) -> &mut WasiCtx + Copy + Send + Sync + 'static,
{
    /// Functions that block the thread while they wait.
    pub fn blocking(linker: &Linker<T>, snapshot: Snapshot, get: G) -> Self {
        Self {
            get,
            snapshot,
            may_block: !linker.engine().get_epoch_interruption(),
            wait: waiting::blocking,
        }
    }

    /// Functions that suspend the async call while they wait.
    #[cfg(feature = "tokio")]
    pub fn suspending(snapshot: Snapshot, get: G) -> Self
    where
        T: Send,
    {
        Self {
            get,
            snapshot,
            may_block: false,
            wait: waiting::tokio::suspending,
        }
    }

    pub fn define_all(self, linker: &mut Linker<T>) -> Result<()> {
        let mut functions = FUNCTIONS.iter();
        functions.try_for_each(|function| self.define(linker, function.name))
    }

    /// Makes the usual kind of call: untraced, and on a memory that is the guest's alone.
    #[inline(always)]
    fn try_quickly(
        &self,
        caller: &mut Caller<'_, T>,
        waiter: &mut Waiter,
        make: impl Fn(&mut Call) -> Outcome,
    ) -> Option<Outcome> {
        let (bytes, data) = caller.memory()?.data_and_store_mut(caller);
        let ctx = (self.get)(data);
        ctx.tracer.is_none().then(|| {
            make(&mut Call {
                ctx,
                memory: GuestMemory {
                    own: bytes,
                    shared: &[],
                },
                waiter,
                snapshot: self.snapshot,
            })
        })
    }

    /// Takes a call of any kind to its end, from the outcome of its first attempt if it has had one.
    #[cold]
    fn see_through(
        &self,
        caller: &mut Caller<'_, T>,
        mut waiter: Waiter,
        first: Option<Outcome>,
        (name, args): (&str, &[i128]),
        make: &dyn Fn(&mut Call) -> Outcome,
    ) -> Result<u32> {
        let export = caller.get_export("memory");
        let shared = match &export {
            Some(Extern::SharedMemory(shared)) => Some(shared),
            _ => None,
        };
        if shared.is_some() {
            waiter.take_small_steps();
        }
        let trace = (self.get)(caller.data_mut()).tracer.clone().map(|tracer| {
            let function = Signature::named(name).expect("the name comes from the table");
            let call = self.enter(caller, shared, &mut waiter);
            (tracer, describe(function, args, &call.memory))
        });

        let (mut outcome, mut since) = (first, None);
        let result = loop {
            let attempt = || make(&mut self.enter(caller, shared, &mut waiter));
            match outcome.take().unwrap_or_else(attempt) {
                Ok(()) => break Ok(0),
                Err(Failure::Errno(errno)) => break Ok(errno as u32),
                Err(Failure::Exit(exit)) => break Err(Error::new(exit)),
                Err(Failure::BadPointer(pointer)) => match export {
                    Some(Extern::Memory(_) | Extern::SharedMemory(_)) => {
                        break Err(Error::new(pointer));
                    }
                    _ => {
                        break Err(format_err!(
                            "WASI needs the module to export its memory under the name `memory`"
                        ));
                    }
                },
                Err(Failure::Pending) => {
                    let since = *since.get_or_insert_with(Instant::now);
                    if let Err(error) =
                        (self.wait)(&mut caller.as_context_mut(), waiter.take_wait(), since)
                    {
                        break Err(error);
                    }
                }
            }
        };

        if let Some((tracer, args)) = trace {
            let (call, errno) = (name.into(), result.as_ref().ok().map(|&errno| errno as u16));
            if let Err(error) = tracer.record(&Event::Call { call, args, errno }) {
                bail!("cannot write the host trace: {error}");
            }
        }
        result
    }

    /// A guest with no memory gets an empty one, since some functions need none.
    fn enter<'a>(
        &self,
        caller: &'a mut Caller<'_, T>,
        shared: Option<&'a SharedMemory>,
        waiter: &'a mut Waiter,
    ) -> Call<'a> {
        let (own, data) = match caller.memory() {
            Some(memory) => memory.data_and_store_mut(caller),
            None => (&mut [][..], caller.data_mut()),
        };
        let shared = shared.map_or(&[][..], SharedMemory::atomic_data);
        Call {
            ctx: (self.get)(data),
            memory: GuestMemory { own, shared },
            waiter,
            snapshot: self.snapshot,
        }
    }
}

macro_rules! to_guest {
    (errno, $result:expr) => {
        $result
    };
    (noreturn, $result:expr) => {
        $result.map(drop)
    };
}

macro_rules! define_functions {
    ($($name:ident($($param:ident: $ty:ty),*) -> $result:ident;)*) => {
        impl<T: 'static, G> Binding<T, G>
        where
            G: Fn(&mut T) -> &mut WasiCtx + Copy + Send + Sync + 'static,
        {
            /// Defines the function `name`, if there is one.
            fn define(self, linker: &mut Linker<T>, name: &str) -> Result<()> {
                let module = self.snapshot.module();
                match name {
                    _ if !self.snapshot.has(name) => {}
                    $(stringify!($name) => {
                        linker.func_wrap(module, name, move |mut caller: Caller<'_, T>, $($param: $ty),*| {
                            let make = move |call: &mut Call| call.$name($($param),*);
                            // It owns nothing until a call is left pending, and dropping it would
                            // add a tenth to the shortest calls.
                            let mut waiter = ManuallyDrop::new(Waiter::new(self.may_block));
                            to_guest!($result, match self.try_quickly(&mut caller, &mut waiter, make) {
                                Some(Ok(())) => Ok(0),
                                Some(Err(Failure::Errno(errno))) => Ok(errno as u32),
                                first => {
                                    let call = (stringify!($name), &[$($param.into()),*][..]);
                                    let waiter = ManuallyDrop::into_inner(waiter);
                                    self.see_through(&mut caller, waiter, first, call, &make)
                                }
                            })
                        })?;
                    })*
                    _ => {}
                }
                Ok(())
            }
        }
    };
}
for_each_function!(define_functions);
