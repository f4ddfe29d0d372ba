//! Running a component: as a command, or by calling one function with arguments in WAVE.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use breakeven::Store;
use breakeven_component::types::{ComponentFunc, ComponentItem};
use breakeven_component::wasm_wave::{self, untyped::UntypedFuncCall};
use breakeven_component::{Component, ComponentExportIndex, InstancePre, Linker, Val};
use breakeven_wasi::{I32Exit, WasiCtxView, WasiView, p2};

use super::measures::Stopwatch;
use super::{GuestOptions, Host, Options};
use crate::exit::{self, Usage};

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
}

struct Call {
    export: ComponentExportIndex,
    args: Vec<Val>,
    result_count: usize,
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
            call.is_some()
                || component
                    .get_export_index(None, "wasi:cli/run@0.2.0")
                    .is_some(),
            "`{path}` is a component, but not a command: it does not export `wasi:cli/run@0.2`. \
             Put --invoke 'NAME(ARGS)' before it to call a function"
        );
        let mut linker = Linker::new(component.engine());
        if !asked.without_wasi {
            p2::add_to_linker_sync(&mut linker)?;
        }
        #[cfg(feature = "serve")]
        if asked
            .http
            .unwrap_or(asked.inherit_network || !options.guest.resolved_hosts.is_empty())
        {
            p2::http::add_only_http_to_linker_sync(&mut linker)?;
        }
        let linked = link(linker, component, &options.guest, options.module())?;
        Ok(Self { linked, call })
    }

    /// Gives the lines to print.
    pub fn run(
        &self,
        store: &mut Store<Host>,
        options: &Options,
        stopwatch: &mut Stopwatch,
    ) -> Result<Vec<String>> {
        let instance = self.linked.instantiate(&mut *store)?;
        stopwatch.instantiated(store.deferred_time());
        let Some(call) = &self.call else {
            let command = p2::Command::new(&mut *store, &instance)?;
            let ending = stopwatch.call(|| command.wasi_cli_run().call_run(store))?;
            ending.map_err(|()| I32Exit(exit::FAILURE))?;
            return Ok(Vec::new());
        };
        let func = instance
            .get_func(&*store, call.export)
            .expect("the export is a function");
        let mut results = vec![Val::Bool(false); call.result_count];
        for _ in 0..options.calls {
            stopwatch.call(|| func.call(&mut *store, &call.args, &mut results))?;
        }
        let text = results
            .first()
            .map_or(Ok("()".into()), wasm_wave::to_string);
        Ok(vec![text?])
    }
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
        let lacks_http = error.to_string().starts_with("unknown import: `wasi:http/");
        let hint = if lacks_http {
            " without -S http or --allow-host"
        } else {
            ""
        };
        error.context(format!("cannot instantiate `{}`{hint}", path.display()))
    })
}

impl Call {
    fn parse(component: &Component, text: &str) -> Result<Self> {
        let (name, args) = text.split_once('(').with_context(|| {
            format!("a component's function is called with its arguments in WAVE, as in --invoke '{text}(1, \"a\")'")
        })?;
        let (export, ty) = find(component, name.trim())?;
        let types: Vec<_> = ty.params().map(|(_, ty)| ty).collect();
        ensure!(
            types
                .iter()
                .cloned()
                .chain(ty.results())
                .all(|ty| ty.has_wave_text()),
            "`{name}` has the type `{ty}`, and WAVE has no text for handles, maps or lists of a fixed length"
        );
        let plain = format!("call({args}");
        let args = UntypedFuncCall::parse(&plain).and_then(|call| call.to_wasm_params(&types));
        let args = args.map_err(|error| {
            let at = plain.get(error.span()).unwrap_or_default();
            anyhow::format_err!(
                "wrong arguments for `{name}: {ty}`: {} at `{at}`",
                error.kind()
            )
        })?;
        Ok(Self {
            export,
            args,
            result_count: ty.results().len(),
        })
    }
}

/// Finds a function by its own name, or with its interface's as in `docs:calc/sums.add@1.0.0`.
fn find<'a>(
    component: &'a Component,
    wanted: &str,
) -> Result<(ComponentExportIndex, &'a ComponentFunc)> {
    let mut funcs = Vec::new();
    for (outer, item) in component.exports() {
        let export = component.get_export_index(None, outer);
        match item {
            ComponentItem::ComponentFunc(ty) => funcs.push((vec![outer.to_owned()], export, ty)),
            ComponentItem::ComponentInstance(items) => {
                let (interface, version) = outer.split_at(outer.find('@').unwrap_or(outer.len()));
                for (name, item) in items.iter() {
                    if let ComponentItem::ComponentFunc(ty) = item {
                        let names = vec![
                            format!("{interface}.{name}{version}"),
                            format!("{interface}.{name}"),
                            name.to_string(),
                        ];
                        funcs.push((names, component.get_export_index(export.as_ref(), name), ty));
                    }
                }
            }
            _ => {}
        }
    }
    let all: Vec<_> = funcs
        .iter()
        .map(|(names, ..)| format!("`{}`", names[0]))
        .collect();
    let is_exact = funcs.iter().any(|(names, ..)| names[0] == wanted);
    funcs.retain(|(names, ..)| {
        if is_exact {
            names[0] == wanted
        } else {
            names.iter().any(|name| name == wanted)
        }
    });
    match &funcs[..] {
        [(_, Some(export), ty)] => Ok((*export, ty)),
        [] => bail!(
            "the component exports no function `{wanted}`; it has [{}]",
            all.join(", ")
        ),
        several => {
            let names: Vec<_> = several
                .iter()
                .map(|(names, ..)| format!("`{}`", names[0]))
                .collect();
            bail!(
                "`{wanted}` could be any of {}; give the whole name",
                names.join(", ")
            )
        }
    }
}
