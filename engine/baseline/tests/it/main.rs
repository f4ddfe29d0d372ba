//! What the compiler emits. The tests that run its code are the `breakeven` crate's.

mod growth;
#[cfg_attr(target_arch = "aarch64", path = "listing/aarch64.rs")]
#[cfg_attr(target_arch = "x86_64", path = "listing/x86_64.rs")]
mod listing;
mod sites;
mod snapshots;

use breakeven_baseline::{Compiler, Guidance, Options};
use breakeven_module::{Gates, ModuleInfo, Proposals};
use breakeven_runtime::code::{Declined, Fixup, Site};
use breakeven_runtime::{Engine, Module, Settings};

const PINNED: Options = Options {
    pin_locals: true,
    repeat_dispatch: true,
    count_heat: false,
    osr: false,
    inline: true,
    guess_callees: true,
    block_layout: true,
};
const COUNTING: Options = Options {
    count_heat: true,
    osr: true,
    ..PINNED
};

/// A function's code.
#[derive(Debug)]
struct Code {
    bytes: Vec<u8>,
    fixups: Vec<Fixup>,
    sites: Vec<Site>,
    entry: usize,
}

/// Compiles a module's first function.
fn compile(text: &str, guard_pages: &str, options: Options) -> Result<Code, Declined> {
    let mut gates = Gates::default().with_proposals(Proposals::ALL);
    gates.set("guard-pages", guard_pages).unwrap();
    let engine = Engine::new(
        Settings {
            gates,
            ..Settings::default()
        },
        breakeven_interpreter::INTERPRETER,
    );
    let info = ModuleInfo::decode(
        wat::parse_str(text).unwrap(),
        engine.types.registry(),
        &gates,
    )
    .unwrap();
    let (module, mut compiler) = (Module::new(engine, info, None), Compiler::default());
    let compiled = compiler.compile(&module, 0, options, Guidance::None, None)?;
    Ok(Code {
        bytes: compiled.code.to_vec(),
        fixups: compiled.fixups.to_vec(),
        sites: compiled.info.sites,
        entry: compiled.entry.unwrap() as usize,
    })
}
