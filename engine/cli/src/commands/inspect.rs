//! `breakeven inspect`.

use std::cmp::Reverse;
use std::path::PathBuf;

use anyhow::Result;
use breakeven::gates::{Gates, Proposals};
use breakeven::{Config, Engine, Module};

use super::columns;
use crate::exit;
use crate::source::Source;

const LARGEST: usize = 10;

#[derive(clap::Args)]
pub struct Options {
    /// A .wasm or .wat file, or - for standard input
    module: PathBuf,
}

pub fn run(options: &Options) -> Result<i32> {
    let mut config = Config::new();
    config.gates(Gates::default().with_proposals(Proposals::ALL));
    let module = Source::read(&options.module)?.decode(&Engine::new(&config)?)?;
    let parts = [
        ("sections", sections(&module)),
        ("imports", imports(&module)),
        ("exports", exports(&module)),
        ("proposals needed", proposals(&module)),
        ("largest functions", largest_functions(&module)),
    ];
    let parts = parts.map(|(title, rows)| {
        format!(
            "{title}\n{}",
            if rows.is_empty() { "  none\n" } else { &rows }
        )
    });
    let size = module.info().bytes.len();
    exit::print(format!(
        "{}: {size} bytes\n\n{}",
        options.module.display(),
        parts.join("\n")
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
