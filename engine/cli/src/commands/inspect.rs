//! `breakeven inspect`.

use std::cmp::Reverse;
use std::path::PathBuf;

use anyhow::Result;
use breakeven::gates::{Gates, Proposals};
use breakeven::{Config, Engine, Module};
#[cfg(feature = "components")]
use breakeven_component::types::ComponentItem;

use super::columns;
use crate::exit;
use crate::source::{Program, Source};

const LARGEST: usize = 10;

#[derive(clap::Args)]
pub struct Options {
    /// A .wasm or .wat file, or - for standard input
    module: PathBuf,
}

pub fn run(options: &Options) -> Result<i32> {
    let mut config = Config::new();
    config.gates(Gates::default().with_proposals(Proposals::ALL));
    let (summary, parts) = match Source::read(&options.module, &Engine::new(&config)?)?.decode()? {
        Program::Module(module) => (
            format!("{} bytes", module.info().bytes.len()),
            vec![
                ("sections", sections(&module)),
                ("imports", imports(&module)),
                ("exports", exports(&module)),
                ("proposals needed", proposals(&module)),
                ("largest functions", largest_functions(&module)),
            ],
        ),
        #[cfg(feature = "components")]
        Program::Component(component) => (
            "a component".into(),
            vec![
                ("imports", world(component.imports(), "  ")),
                ("exports", world(component.exports(), "  ")),
            ],
        ),
    };
    let parts = parts.into_iter().map(|(title, rows)| {
        format!(
            "{title}\n{}",
            if rows.is_empty() { "  none\n" } else { &rows }
        )
    });
    exit::print(format!(
        "{}: {summary}\n\n{}",
        options.module.display(),
        parts.collect::<Vec<_>>().join("\n")
    ))?;
    Ok(exit::SUCCESS)
}

/// A module's names may hold anything, terminal controls included.
fn printable(name: &str) -> String {
    name.escape_debug().to_string()
}

fn sections(module: &Module) -> String {
    let info = module.info();
    let rows = info.sections.iter().map(|section| {
        let name = section
            .custom_name
            .map(|name| format!(" \"{}\"", printable(info.str(name))));
        [
            format!("{}{}", section.kind(), name.unwrap_or_default()),
            format!("{:>9} bytes", section.contents.len()),
            format!("at {:#x}", section.contents.start),
        ]
    });
    columns("  ", rows)
}

fn imports(module: &Module) -> String {
    let rows = module.imports().map(|import| {
        [
            printable(&format!("{}::{}", import.module(), import.name())),
            import.ty().to_string(),
        ]
    });
    columns("  ", rows)
}

fn exports(module: &Module) -> String {
    columns(
        "  ",
        module
            .exports()
            .map(|export| [printable(export.name()), export.ty().to_string()]),
    )
}

fn proposals(module: &Module) -> String {
    let rows = module.info().needs.iter().map(|proposal| {
        let is_on = Gates::default().allows(proposal);
        [
            proposal.to_string(),
            if is_on {
                String::new()
            } else {
                format!("pass --gate {proposal}=on")
            },
        ]
    });
    columns("  ", rows)
}

fn largest_functions(module: &Module) -> String {
    let info = module.info();
    let mut funcs: Vec<u32> = (info.imported.funcs..info.funcs.len() as u32).collect();
    funcs.sort_by_key(|&func| Reverse(info.body(func).span.len()));
    let rows = funcs.into_iter().take(LARGEST).map(|func| {
        let name = breakeven::info::demangle(info.func_name(func).unwrap_or_default());
        let name = printable(&name);
        [
            format!("{:>9} bytes", info.body(func).span.len()),
            format!("function {func}"),
            name,
        ]
    });
    columns("  ", rows)
}

/// A component's imports or exports, much as WIT has them. Value types are written where they are used.
#[cfg(feature = "components")]
fn world<'a>(items: impl Iterator<Item = (&'a str, &'a ComponentItem)>, indent: &str) -> String {
    let lines = items.map(|(name, item)| {
        let name = printable(name);
        match item {
            ComponentItem::ComponentFunc(ty) => format!("{indent}{name}: {ty}\n"),
            ComponentItem::ComponentInstance(inner) => {
                let inner: Vec<_> = inner.iter().map(|(name, item)| (&**name, item)).collect();
                format!(
                    "{indent}{name}\n{}",
                    world(inner.into_iter(), &format!("{indent}  "))
                )
            }
            ComponentItem::Resource(_) => format!("{indent}resource {name}\n"),
            ComponentItem::Module => format!("{indent}module {name}\n"),
            ComponentItem::Component => format!("{indent}component {name}\n"),
            ComponentItem::Type(_) | ComponentItem::OtherType => String::new(),
        }
    });
    lines.collect()
}
