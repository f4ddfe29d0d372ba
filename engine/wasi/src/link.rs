//! Binds the table of signatures to a [`Linker`]. This is the only file that knows the engine.

use breakeven::{Caller, Error, Extern, Linker, Module, Result, bail, format_err};

use crate::calls::Call;
use crate::context::WasiCtx;
use crate::error::Failure;
use crate::memory::GuestMemory;
use crate::signatures::{FUNCTIONS, MODULE, Signature, for_each_function};
use crate::trace::{self, Event};

/// The snapshot before preview 1, which many tutorials still import.
const OLD_MODULE: &str = "wasi_unstable";
/// The functions whose records or constants were different there.
const CHANGED_SINCE: [&str; 4] = [
    "fd_filestat_get",
    "fd_seek",
    "path_filestat_get",
    "poll_oneoff",
];

/// Defines all 46 functions in `linker`. `get` finds the [`WasiCtx`] in the store's data.
///
/// # Errors
///
/// If one is defined already, and the linker does not allow shadowing.
pub fn add_to_linker<T: 'static>(
    linker: &mut Linker<T>,
    get: fn(&mut T) -> &mut WasiCtx,
) -> Result<()> {
    FUNCTIONS
        .iter()
        .try_for_each(|function| define(linker, MODULE, function.name, get))
}

/// Defines only the functions that `module` imports, which is quicker when the linker is used once.
/// Imports from `wasi_unstable` are defined too, where preview 1 left the function as it was.
///
/// # Errors
///
/// As for [`add_to_linker`].
pub fn add_imports_to_linker<T: 'static>(
    linker: &mut Linker<T>,
    module: &Module,
    get: fn(&mut T) -> &mut WasiCtx,
) -> Result<()> {
    let is_ours = |&(from, name): &(&str, &str)| {
        from == MODULE || from == OLD_MODULE && !CHANGED_SINCE.contains(&name)
    };
    let imports = module
        .imports()
        .map(|import| (import.module(), import.name()));
    let mut wanted: Vec<_> = imports.filter(is_ours).collect();
    wanted.sort_unstable_by_key(|&(from, name)| (name, from));
    wanted.dedup();
    wanted
        .into_iter()
        .try_for_each(|(from, name)| define(linker, from, name, get))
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
        /// Defines the function `name`, if there is one, in the import module `module`.
        fn define<T: 'static>(
            linker: &mut Linker<T>,
            module: &str,
            name: &str,
            get: fn(&mut T) -> &mut WasiCtx,
        ) -> Result<()> {
            match name {
                $(stringify!($name) => {
                    linker.func_wrap(module, name, move |mut caller: Caller<'_, T>, $($param: $ty),*| {
                        let mut call = enter(&mut caller, get);
                        let outcome = if call.ctx.tracer.is_none() {
                            call.$name($($param),*)
                        } else {
                            let args = [$($param.into()),*];
                            traced(&mut call, stringify!($name), &args, &|call| call.$name($($param),*))?
                        };
                        to_guest!($result, outcome.map_or_else(|failure| fail(&mut caller, failure), |()| Ok(0)))
                    })?;
                })*
                _ => {}
            }
            Ok(())
        }
    };
}
for_each_function!(define_functions);

/// A guest with no usable memory gets an empty one, since some functions need none.
fn enter<'a, T>(caller: &'a mut Caller<'_, T>, get: fn(&mut T) -> &mut WasiCtx) -> Call<'a> {
    let (bytes, data) = match caller.memory() {
        Some(memory) => memory.data_and_store_mut(caller),
        None => (&mut [][..], caller.data_mut()),
    };
    Call {
        ctx: get(data),
        memory: GuestMemory(bytes),
    }
}

#[cold]
fn fail<T>(caller: &mut Caller<'_, T>, failure: Failure) -> Result<u32> {
    match failure {
        Failure::Errno(errno) => Ok(errno as u32),
        Failure::Exit(exit) => Err(Error::new(exit)),
        Failure::BadPointer(pointer) => match caller.get_export("memory") {
            Some(Extern::Memory(_)) => Err(Error::new(pointer)),
            // Its bytes cannot be lent to a system call while other threads may write them.
            Some(Extern::SharedMemory(_)) => {
                bail!("WASI cannot use a shared memory; build the module without threads")
            }
            _ => bail!("WASI needs the module to export its memory under the name `memory`"),
        },
    }
}

#[cold]
fn traced(
    call: &mut Call,
    name: &str,
    args: &[i128],
    make: &dyn Fn(&mut Call) -> Result<(), Failure>,
) -> Result<Result<(), Failure>> {
    let function = Signature::named(name).expect("the name comes from the table");
    let args = trace::describe(function, args, &call.memory);
    let outcome = make(call);
    let errno = match outcome {
        Ok(()) => Some(0),
        Err(Failure::Errno(errno)) => Some(errno as u16),
        Err(Failure::Exit(_) | Failure::BadPointer(_)) => None,
    };
    if let Some(tracer) = &call.ctx.tracer {
        let event = Event::Call {
            call: name.into(),
            args,
            errno,
        };
        tracer
            .record(&event)
            .map_err(|error| format_err!("cannot write the host trace: {error}"))?;
    }
    Ok(outcome)
}
