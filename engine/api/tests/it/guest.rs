//! Runs a test under every tier and several mixes of them.

use std::fmt::{Debug, Display};
use std::io::Write;

use breakeven::gates::{Gates, Proposals};
use breakeven::*;

/// Each tier alone with each of its switches, tiering up at once, and tiers drawn at random.
pub const MIXES: &[&str] = &[
    "endtable=scan defer-state=off",
    "endtable=eager defer-state=on",
    "endtable=lazy gc-stress=on",
    "baseline=eager pin-locals=off guard-pages=off repeat-dispatch=off",
    "baseline=eager pin-locals=on guard-pages=on repeat-dispatch=on gc-stress=on",
    "baseline=lazy pin-locals=on guard-pages=off repeat-dispatch=on",
    "baseline=hot baseline-threshold=1 osr=on pin-locals=on guard-pages=on repeat-dispatch=on",
    "optimize=eager inline=off guard-pages=off",
    "optimize=eager inline=on guard-pages=on gc-stress=on",
    "baseline=hot baseline-threshold=1 optimize=hot optimize-threshold=2 osr=on inline=on",
    "optimize=eager profile-seed=1 guard-pages=off block-layout=on guess-callees=on",
    "baseline=lazy optimize=hot optimize-threshold=1 profile-seed=2 gc-stress=on",
    "tier-seed=1 pin-locals=on guard-pages=on",
    "tier-seed=2 osr=on gc-stress=on",
    "tier-seed=3 inline=on pin-locals=on",
];

/// Every proposal, the interpreter alone, and then the gates of `mix`.
pub fn config(mix: &str) -> Config {
    let mut gates = Gates::default().with_proposals(Proposals::ALL);
    for gate in ["baseline=off", "optimize=off"]
        .into_iter()
        .chain(mix.split_whitespace())
    {
        gates.assign(gate).unwrap();
    }
    strict(gates)
}

/// A compiler's bug ends the test run, since the tier below would hide it.
fn strict(gates: Gates) -> Config {
    let mut config = Config::new();
    config.gates(gates).on_tier_event(|event| {
        if event.is_bug {
            // The harness would capture `eprintln!`, and the engine would catch a panic.
            let _ = writeln!(std::io::stderr(), "{event}");
            std::process::abort();
        }
    });
    config
}

/// An engine with every proposal on and the default strategies.
pub fn engine() -> Engine {
    Engine::new(&strict(Gates::default().with_proposals(Proposals::ALL))).unwrap()
}

pub fn each_mix(test: impl Fn(&mut Guest)) {
    each_mix_with(|_| {}, test);
}

pub fn each_mix_with(configure: impl Fn(&mut Config), mut test: impl FnMut(&mut Guest)) {
    for mix in MIXES {
        println!("under {mix}");
        let mut config = config(mix);
        configure(&mut config);
        test(&mut Guest::new(&Engine::new(&config).unwrap()));
    }
}

/// Makes the observation under every mix, requires them all to be equal, and returns it.
pub fn observed<T: PartialEq + Debug>(
    configure: impl Fn(&mut Config),
    observe: impl Fn(&mut Guest) -> T,
) -> T {
    let mut first = None;
    each_mix_with(configure, |guest| match (observe(guest), &first) {
        (seen, Some(first)) => assert_eq!(&seen, first),
        (seen, None) => first = Some(seen),
    });
    first.unwrap()
}

/// A store whose calls go to the instance loaded last.
pub struct Guest {
    pub store: Store<()>,
    pub linker: Linker<()>,
    instance: Option<Instance>,
}

impl Guest {
    pub fn new(engine: &Engine) -> Self {
        Self {
            store: Store::new(engine, ()),
            linker: Linker::new(engine),
            instance: None,
        }
    }

    pub fn try_load(&mut self, module: impl AsRef<[u8]>) -> Result<&mut Self> {
        self.instantiate(&Module::new(self.store.engine(), module)?)
    }

    pub fn instantiate(&mut self, module: &Module) -> Result<&mut Self> {
        self.instance = Some(self.linker.instantiate(&mut self.store, module)?);
        Ok(self)
    }

    #[track_caller]
    pub fn load(&mut self, module: impl AsRef<[u8]>) -> &mut Self {
        self.try_load(module).unwrap()
    }

    pub fn instance(&self) -> Instance {
        self.instance.unwrap()
    }

    /// Lets later modules import from the last one.
    pub fn register(&mut self, name: &str) {
        let instance = self.instance();
        self.linker
            .instance(&mut self.store, name, instance)
            .unwrap();
    }

    #[track_caller]
    pub fn try_call<P: WasmParams, R: WasmResults>(&mut self, name: &str, args: P) -> Result<R> {
        let func = self
            .instance()
            .get_typed_func(&mut self.store, name)
            .unwrap();
        func.call(&mut self.store, args)
    }

    #[track_caller]
    pub fn call<P: WasmParams, R: WasmResults>(&mut self, name: &str, args: P) -> R {
        self.try_call(name, args).unwrap()
    }

    #[track_caller]
    pub fn int(&mut self, name: &str, args: impl WasmParams) -> i32 {
        self.call(name, args)
    }

    /// Calls with any values.
    pub fn run(&mut self, name: &str, args: &[Val]) -> Result<Vec<Val>> {
        let func = self.instance().require_func(&mut self.store, name)?;
        let mut results = vec![Val::I32(0); func.ty(&self.store).results().len()];
        func.call(&mut self.store, args, &mut results)?;
        Ok(results)
    }

    #[track_caller]
    pub fn trap(&mut self, name: &str, args: &[i32]) -> Trap {
        let args: Vec<_> = args.iter().map(|&arg| Val::I32(arg)).collect();
        trap_of(self.run(name, &args))
    }

    pub fn memory(&mut self, name: &str) -> &mut [u8] {
        let memory = self.instance().get_memory(&mut self.store, name).unwrap();
        memory.data_mut(&mut self.store)
    }
}

#[track_caller]
pub fn trap_of<T>(result: Result<T>) -> Trap {
    *error_of(result).downcast_ref().expect("a trap")
}

#[track_caller]
pub fn error_of<T>(result: Result<T>) -> Error {
    result.err().expect("an error")
}

#[track_caller]
pub fn assert_error<T>(result: Result<T>, expected: &str) {
    let message = format!("{:#}", error_of(result));
    assert!(message.contains(expected), "{message}");
}

/// Text for each item, with spaces between.
pub fn each<T, S: Display>(items: impl IntoIterator<Item = T>, text: impl Fn(T) -> S) -> String {
    items
        .into_iter()
        .map(|item| format!("{} ", text(item)))
        .collect()
}

/// A number's type and bits, for comparing.
pub fn bits(values: &[Val]) -> Vec<(&'static str, u128)> {
    let bits = |value: &Val| match *value {
        Val::I32(value) => ("i32", value as u32 as u128),
        Val::I64(value) => ("i64", value as u64 as u128),
        Val::F32(bits) => ("f32", bits.into()),
        Val::F64(bits) => ("f64", bits.into()),
        Val::V128(value) => ("v128", value.as_u128()),
        _ => panic!("{value:?} is no number"),
    };
    values.iter().map(bits).collect()
}
