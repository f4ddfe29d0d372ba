//! Running a component: as a command, or by calling one function with arguments in WAVE.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use breakeven::{Store, Trap};
use breakeven_component::{Component, InstancePre, Linker, UnknownImportError, Val, wasm_wave};
use breakeven_wasi::{I32Exit, WasiCtxView, WasiView, p2, p3};
use tokio::runtime::{self, Runtime};
use tokio::time::{Instant, timeout_at};

use super::measures::Stopwatch;
use super::wave::Call;
use super::{GuestOptions, Host, Options};
use crate::exit::{self, Usage};

const RUN_P2: &str = "wasi:cli/run@0.2.0";
const RUN_P3: &str = "wasi:cli/run@0.3.0";

impl WasiView for Host {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView {
            ctx: &mut self.wasi,
            table: &mut self.table,
        }
    }
}

/// A component with its imports, and what is to be called. It is checked before any guest code runs.
pub struct Job {
    linked: InstancePre<Host>,
    call: Option<Call>,
    /// What a guest of WASI 0.3 runs on. Any other blocks its thread.
    runtime: Option<Runtime>,
}

impl Job {
    pub fn new(component: &Component, options: &Options) -> Result<Self> {
        let (asked, path) = (&options.guest.wasmtime, options.module().display());
        ensure!(
            options.preloads.is_empty(),
            Usage("--preload is for core modules, and this is a component".into())
        );
        ensure!(
            options.listen.is_empty() && asked.tcplisten.is_empty(),
            Usage("a component opens its own sockets; instead of a listener, give it -S inherit-network".into())
        );
        let call = options
            .invoke
            .as_deref()
            .map(|text| Call::parse(component, text));
        let call = call
            .transpose()
            .map_err(|error| Usage(format!("{error:#}")))?;
        ensure!(
            call.is_some() || exports(component, RUN_P2) || exports(component, RUN_P3),
            "`{path}` is a component, but not a command: it does not export `wasi:cli/run` 0.2 or 0.3. \
             Put --invoke 'NAME(ARGS)' before it to call a function"
        );
        let has_network = asked.inherit_network || !options.guest.resolved_hosts.is_empty();
        let (has_wasi, has_http) = (!asked.without_wasi, asked.http.unwrap_or(has_network));
        let mut linker = Linker::new(component.engine());
        let runtime = if uses_p3(component) {
            define_async(&mut linker, component, has_wasi, has_http)?;
            let runtime = runtime::Builder::new_current_thread().enable_all().build();
            Some(runtime.context("cannot start the event loop that WASI 0.3 needs")?)
        } else {
            define_sync(&mut linker, has_wasi, has_http)?;
            None
        };
        let linked = link(linker, component, &options.guest, options.module())?;
        Ok(Self {
            linked,
            call,
            runtime,
        })
    }

    /// Gives the lines to print.
    pub fn run(
        &self,
        store: &mut Store<Host>,
        options: &Options,
        stopwatch: &mut Stopwatch,
    ) -> Result<Vec<String>> {
        let deadline = options
            .guest
            .timeout
            .and_then(|timeout| Instant::now().checked_add(timeout));
        let events = self
            .runtime
            .as_ref()
            .map(|runtime| EventLoop { runtime, deadline });
        let instance = match &events {
            Some(events) => events.run(self.linked.instantiate_async(&mut *store)),
            None => self.linked.instantiate(&mut *store),
        }?;
        stopwatch.instantiated(store.deferred_time());
        let Some(call) = &self.call else {
            let ending = stopwatch.call(|| match &events {
                Some(events) if exports(self.linked.component(), RUN_P3) => events.run(
                    p3::Command::new(&mut *store, &instance)?
                        .wasi_cli_run()
                        .call_run_async(&mut *store),
                ),
                Some(events) => events.run(
                    p2::Command::new(&mut *store, &instance)?
                        .wasi_cli_run()
                        .call_run_async(&mut *store),
                ),
                None => p2::Command::new(&mut *store, &instance)?
                    .wasi_cli_run()
                    .call_run(&mut *store),
            })?;
            ending.map_err(|()| I32Exit(exit::FAILURE))?;
            return Ok(Vec::new());
        };
        let func = instance
            .get_func(&*store, call.export)
            .expect("the export is a function");
        let mut results = vec![Val::Bool(false); call.result_count];
        for _ in 0..options.calls {
            stopwatch.call(|| match &events {
                Some(events) => events.run(func.call_async(&mut *store, &call.args, &mut results)),
                None => func.call(&mut *store, &call.args, &mut results),
            })?;
        }
        let text = results
            .first()
            .map_or(Ok("()".into()), wasm_wave::to_string);
        Ok(vec![text?])
    }
}

struct EventLoop<'a> {
    runtime: &'a Runtime,
    /// A guest that only waits meets no check of its epoch, so this ends it.
    deadline: Option<Instant>,
}

impl EventLoop<'_> {
    fn run<R>(&self, call: impl Future<Output = Result<R>>) -> Result<R> {
        self.runtime.block_on(async {
            match self.deadline {
                Some(deadline) => timeout_at(deadline, call)
                    .await
                    .map_err(|_| Trap::Interrupt)?,
                None => call.await,
            }
        })
    }
}

pub fn exports(component: &Component, interface: &str) -> bool {
    component.get_export_index(None, interface).is_some()
}

fn uses_p3(component: &Component) -> bool {
    let is_p3 = |name: &str| name.starts_with("wasi:") && name.contains("@0.3.");
    component.imports().any(|(name, _)| is_p3(name)) || exports(component, RUN_P3)
}

#[cfg_attr(not(feature = "serve"), expect(unused_variables))]
fn define_sync(linker: &mut Linker<Host>, has_wasi: bool, has_http: bool) -> Result<()> {
    if has_wasi {
        p2::add_to_linker_sync(linker)?;
    }
    #[cfg(feature = "serve")]
    if has_http {
        p2::http::add_only_http_to_linker_sync(linker)?;
    }
    Ok(())
}

/// Defines WASI 0.2 for async calls, and 0.3 if the component uses it.
#[cfg_attr(not(feature = "serve"), expect(unused_variables))]
pub fn define_async(
    linker: &mut Linker<Host>,
    component: &Component,
    has_wasi: bool,
    has_http: bool,
) -> Result<()> {
    let has_p3 = uses_p3(component);
    if has_wasi {
        p2::add_to_linker_async(linker)?;
    }
    if has_wasi && has_p3 {
        p3::add_to_linker(linker)?;
    }
    #[cfg(feature = "serve")]
    if has_http {
        p2::http::add_only_http_to_linker_async(linker)?;
        if has_p3 {
            p3::http::add_to_linker(linker)?;
        }
    }
    Ok(())
}

/// Finds the imports of the component that came from `path`.
pub fn link(
    mut linker: Linker<Host>,
    component: &Component,
    options: &GuestOptions,
    path: &Path,
) -> Result<InstancePre<Host>> {
    if options.wasmtime.unknown_imports_trap {
        linker.define_unknown_imports_as_traps(component)?;
    }
    linker.instantiate_pre(component).map_err(|error| {
        let lacks_http = error
            .downcast_ref::<UnknownImportError>()
            .is_some_and(|unknown| unknown.name().starts_with("wasi:http/"));
        let hint = if lacks_http {
            " without -S http or --allow-host"
        } else {
            ""
        };
        error.context(format!("cannot instantiate `{}`{hint}", path.display()))
    })
}
