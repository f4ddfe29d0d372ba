//! The cases that criterion times and callgrind counts.

use anyhow::Context;
use breakeven::{Config, Engine, Instance, Module, Store, TypedFunc};

/// How many times a kernel's loop runs in one call.
pub const ROUNDS: u32 = 10_000;

/// One tier, alone.
#[derive(Clone, Copy, Debug)]
pub enum Tier {
    /// The interpreter as it ships, with the default `endtable`.
    Interpreter,
    /// The interpreter with this value of `endtable`.
    Endtable(&'static str),
    /// The single-pass compiler.
    Baseline,
    /// The optimizing compiler.
    Optimizer,
}

impl Tier {
    /// Its name in a benchmark's.
    pub fn name(self) -> &'static str {
        match self {
            Self::Interpreter => "interpreter",
            Self::Endtable(value) => value,
            Self::Baseline => "baseline",
            Self::Optimizer => "optimizer",
        }
    }

    fn engine(self) -> Engine {
        let others_off = [
            "baseline",
            "optimize",
            "parallel-validate",
            "parallel-compile",
        ];
        let own = match self {
            Self::Interpreter => None,
            Self::Endtable(value) => Some(("endtable", value)),
            Self::Baseline => Some(("baseline", "eager")),
            Self::Optimizer => Some(("optimize", "eager")),
        };
        let mut config = Config::new();
        for (gate, value) in others_off.map(|gate| (gate, "off")).into_iter().chain(own) {
            config.gate(gate, value).expect("a known gate");
        }
        Engine::new(&config).expect("an engine")
    }
}

/// Making one program of the corpus ready for a tier.
pub struct Prepare {
    engine: Engine,
    /// The module.
    pub bytes: &'static [u8],
}

impl Prepare {
    /// The case of the corpus's `program`.
    pub fn new(program: &str, tier: Tier) -> Self {
        Self {
            engine: tier.engine(),
            bytes: breakeven_corpus::module(&format!("modules/{program}.wasm"))
                .expect("a program of the corpus"),
        }
    }

    /// Decodes and validates it.
    pub fn decode(&self) {
        Module::validate(&self.engine, self.bytes).expect("a valid module");
    }

    /// Decodes it, and compiles every function.
    pub fn compile(&self) -> Module {
        Module::new(&self.engine, self.bytes).expect("a valid module")
    }
}

/// Running one loop of `kernels.wat`.
pub struct Dispatch {
    store: Store<()>,
    kernel: TypedFunc<u32, u32>,
}

impl Dispatch {
    /// Instantiates the kernels for a tier, and calls `kernel` once so that nothing lazy is left
    /// to do.
    pub fn new(kernel: &str, tier: Tier) -> Self {
        let engine = tier.engine();
        let module = Module::new(&engine, include_str!("kernels.wat")).expect("valid kernels");
        let mut store = Store::new(&engine, ());
        let instance = Instance::new(&mut store, &module, &[]).expect("an instance");
        let kernel = instance
            .get_typed_func(&mut store, kernel)
            .expect("a kernel");
        let mut dispatch = Self { store, kernel };
        dispatch.run();
        dispatch
    }

    /// The part that is measured.
    pub fn run(&mut self) -> u32 {
        self.kernel.call(&mut self.store, ROUNDS).expect("no trap")
    }
}

/// The default settings, but for any `NAME=VALUE` listed in the variable `GATES`.
pub fn config_from_environment() -> anyhow::Result<Config> {
    let mut config = Config::new();
    for gate in std::env::var("GATES")
        .unwrap_or_default()
        .split_whitespace()
    {
        let (name, value) = gate.split_once('=').context("GATES lists NAME=VALUE")?;
        config.gate(name, value)?;
    }
    Ok(config)
}
