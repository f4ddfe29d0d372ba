//! One implementation of [`Peer`](crate::Peer) for every engine with wasmtime's shape of API.

/// Implements [`Peer`](crate::Peer) for `$peer` on the crate `$api`.
///
/// The arguments name what differs between the engines:
///
/// - `engine`: `fn(&$peer, metered: bool) -> anyhow::Result<Engine>`
/// - `instantiate`: the linker's method that also runs the start function
/// - `error`: `fn(&'static str) -> Error`
/// - `code_bytes`: `fn(&Module) -> Option<usize>`
#[macro_export]
macro_rules! peer {
    (
        $peer:ty, $api:ident,
        engine: $engine:expr,
        instantiate: $instantiate:ident,
        error: $error:expr,
        code_bytes: $code_bytes:expr $(,)?
    ) => {
        const _: () = {
            use $api::{Caller, Engine, ExternType, Instance, Linker, Memory, Module, Store, Val};
            use $crate::embed::{self, Costs};
            use $crate::wasi::{self, Errno, Wasi};

            pub struct Host {
                wasi: Wasi,
                /// Looked up once, so that no WASI call searches the exports.
                memory: Option<Memory>,
            }

            fn link(engine: &Engine, module: &Module) -> anyhow::Result<Linker<Host>> {
                let mut linker = Linker::new(engine);
                linker.allow_shadowing(true);
                for import in module.imports() {
                    let ty = import.ty();
                    let (wasi::MODULE, ExternType::Func(ty)) = (import.module(), &ty) else {
                        continue;
                    };
                    $crate::link_wasi!(linker, import.name(), {
                        args_get(pointers: u32, text: u32)
                        args_sizes_get(count: u32, size: u32)
                        clock_time_get(clock: u32, lag: u64, out: u32)
                        environ_get(pointers: u32, text: u32)
                        environ_sizes_get(count: u32, size: u32)
                        fd_fdstat_get(fd: u32, out: u32)
                        fd_prestat_get(fd: u32, out: u32)
                        fd_read(fd: u32, iovecs: u32, count: u32, out: u32)
                        fd_write(fd: u32, iovecs: u32, count: u32, out: u32)
                        poll_oneoff(subscriptions: u32, events: u32, count: u32, out: u32)
                        random_get(at: u32, len: u32)
                        sched_yield()
                    } {
                        "proc_exit" => linker.func_wrap(
                            wasi::MODULE,
                            "proc_exit",
                            |mut caller: Caller<'_, Host>, status: u32| {
                                caller.data_mut().wasi.proc_exit(status);
                                Err::<(), $api::Error>($error("the guest exited"))
                            },
                        )?,
                        name => linker.func_new(wasi::MODULE, name, ty.clone(), |_, _, results| {
                            results.fill(Val::I32(Errno::Nosys as i32));
                            Ok(())
                        })?,
                    });
                }
                Ok(linker)
            }

            fn time_instantiate<T: 'static>(
                engine: &Engine,
                linker: &Linker<T>,
                module: &Module,
                data: impl Fn() -> anyhow::Result<T>,
            ) -> anyhow::Result<u128> {
                let making_data = embed::time_each(|n| {
                    (0..n).try_for_each(|_| std::hint::black_box(data()).map(drop))
                })?;
                let all = embed::time_each(|n| {
                    for _ in 0..n {
                        linker.$instantiate(&mut Store::new(engine, data()?), module)?;
                    }
                    Ok(())
                })?;
                Ok(all.saturating_sub(making_data))
            }

            impl $crate::Peer for $peer {
                type Decoded = (Engine, Module);
                type Running = (Store<Host>, Instance);

                fn decode(&self, bytes: &[u8], metered: bool) -> anyhow::Result<Self::Decoded> {
                    let engine = $engine(self, metered)?;
                    let module = Module::new(&engine, bytes)?;
                    Ok((engine, module))
                }

                fn instantiate(
                    (engine, module): &Self::Decoded,
                    wasi: Wasi,
                    fuel: Option<u64>,
                ) -> anyhow::Result<Self::Running> {
                    let mut store = Store::new(engine, Host { wasi, memory: None });
                    if let Some(fuel) = fuel {
                        store.set_fuel(fuel)?;
                    }
                    let instance = link(engine, module)?.$instantiate(&mut store, module)?;
                    store.data_mut().memory = instance.get_memory(&mut store, "memory");
                    Ok((store, instance))
                }

                fn execute((store, instance): &mut Self::Running) -> anyhow::Result<()> {
                    let start = instance.get_typed_func::<(), ()>(&mut *store, "_start")?;
                    start.call(store, ())?;
                    Ok(())
                }

                fn wasi((store, _): &Self::Running) -> &Wasi {
                    &store.data().wasi
                }

                fn code_bytes((_, module): &Self::Decoded) -> Option<usize> {
                    $code_bytes(module)
                }

                fn embed(&self, bytes: &[u8]) -> anyhow::Result<Costs> {
                    let (engine, module) = self.decode(bytes, false)?;
                    let guest = Module::new(&engine, embed::GUEST)?;
                    let mut linker = Linker::<()>::new(&engine);
                    linker.func_wrap("host", "next", |count: u32| count + 1)?;
                    let mut store = Store::new(&engine, ());
                    let instance = linker.$instantiate(&mut store, &guest)?;
                    let count_to = instance.get_typed_func::<u32, u32>(&mut store, "count_to")?;
                    let add = instance.get_typed_func::<(u32, u32), u32>(&mut store, "add")?;
                    Ok(Costs {
                        host_call: embed::time_each(|n| {
                            anyhow::ensure!(count_to.call(&mut store, n)? == n, "miscounted");
                            Ok(())
                        })?,
                        guest_call: embed::time_each(|n| {
                            let sum =
                                (0..n).try_fold(0, |sum, _| add.call(&mut store, (sum, 1)))?;
                            anyhow::ensure!(sum == n, "misadded");
                            Ok(())
                        })?,
                        instantiate_small: time_instantiate(&engine, &linker, &guest, || Ok(()))?,
                        instantiate_module: time_instantiate(
                            &engine,
                            &link(&engine, &module)?,
                            &module,
                            || {
                                let wasi = Wasi::new(&[])?;
                                Ok(Host { wasi, memory: None })
                            },
                        )?,
                    })
                }
            }
        };
    };
}

/// Defines the import `$import` as the shim's method of that name, or by the other match arms.
#[doc(hidden)]
#[macro_export]
macro_rules! link_wasi {
    ($linker:ident, $import:expr, { $($name:ident($($param:ident: $ty:ty),*))* } { $($other:tt)* }) => {
        match $import {
            $(stringify!($name) => $linker.func_wrap(
                wasi::MODULE,
                stringify!($name),
                |mut caller: Caller<'_, Host>, $($param: $ty),*| -> i32 {
                    let Some(memory) = caller.data().memory else {
                        return Errno::Fault as i32;
                    };
                    let (memory, host) = memory.data_and_store_mut(&mut caller);
                    host.wasi.$name(memory, $($param),*).map_or_else(|errno| errno as i32, |()| 0)
                },
            )?,)*
            $($other)*
        }
    };
}
