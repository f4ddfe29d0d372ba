//! The cases that criterion times and callgrind counts. Both compilers are off in all of them.

use breakeven::{Config, Engine, Instance, Module, Store, TypedFunc};

/// How many times a kernel's loop runs in one call.
pub const ROUNDS: u32 = 10_000;

fn interpreter(endtable: &str) -> Engine {
    let mut config = Config::new();
    for (gate, value) in [
        ("endtable", endtable),
        ("baseline", "off"),
        ("optimize", "off"),
        ("parallel-validate", "off"),
    ] {
        config.gate(gate, value).expect("a known gate");
    }
    Engine::new(&config).expect("an engine")
}

/// Decoding and validating one program of the corpus, on one thread.
pub struct Decode {
    engine: Engine,
    /// The module.
    pub bytes: &'static [u8],
}

impl Decode {
    /// Prepares to decode the corpus's `program` under a value of `endtable`.
    pub fn new(program: &str, endtable: &str) -> Self {
        Self {
            engine: interpreter(endtable),
            bytes: breakeven_corpus::module(&format!("modules/{program}.wasm"))
                .expect("a program of the corpus"),
        }
    }

    /// The part that is measured.
    pub fn run(&self) {
        Module::validate(&self.engine, self.bytes).expect("a valid module");
    }
}

/// Interpreting one loop of `kernels.wat`.
pub struct Dispatch {
    store: Store<()>,
    kernel: TypedFunc<u32, u32>,
}

impl Dispatch {
    /// Instantiates the kernels under a value of `endtable`, and calls `kernel` once so that
    /// nothing lazy is left to do.
    pub fn new(kernel: &str, endtable: &str) -> Self {
        let engine = interpreter(endtable);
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
