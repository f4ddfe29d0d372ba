//! A call of a component's function, written in WAVE.

use anyhow::{Context, Result, bail, ensure};
use breakeven_component::types::{ComponentFunc, ComponentItem};
use breakeven_component::wasm_wave::untyped::UntypedFuncCall;
use breakeven_component::{Component, ComponentExportIndex, Val};

pub struct Call {
    pub export: ComponentExportIndex,
    pub args: Vec<Val>,
    pub result_count: usize,
}

impl Call {
    pub fn parse(component: &Component, text: &str) -> Result<Self> {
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
