//! A process that runs modules and writes down all that can be seen of them.
//!
//! Breakeven's API has wasmtime's names, so this one file is compiled against each. Every engine
//! has its own process, so that a crash or a hang is a finding and not the end of the run.
//!
//! A request on standard input is a line, `LENGTH SEED SETTINGS`, and then a module of that length.
//! The answer on standard output is the transcript's lines, and then an empty line.

use std::fmt::Write as _;
use std::hash::{DefaultHasher, Hasher};
use std::io::{BufRead, Read, Write, stdin, stdout};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use crate::engine::{
    Engine, Error, Extern, Func, Instance, Module, Store, StoreLimits, StoreLimitsBuilder,
    ThrownException, Trap, Val, ValType,
};

/// How long one module may take before it counts as a hang.
const PATIENCE: Duration = Duration::from_secs(60);

/// How many times each exported function is called.
const ROUNDS: usize = 3;

/// Answers requests until standard input ends. `engine` makes an engine from a request's settings.
pub fn serve(mut engine: impl FnMut(&str) -> Engine) {
    let (busy, changes) = mpsc::channel();
    std::thread::spawn(move || {
        while changes.recv().is_ok() {
            if changes.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
                eprintln!("no answer after {PATIENCE:?}");
                std::process::abort();
            }
        }
    });
    let (mut input, mut output) = (stdin().lock(), stdout().lock());
    let mut line = String::new();
    while input.read_line(&mut line).expect("a request") > 0 {
        let mut words = line.trim_end_matches('\n').splitn(3, ' ');
        let mut number = || {
            words
                .next()
                .and_then(|word| word.parse::<u64>().ok())
                .expect("a number")
        };
        let (mut bytes, seed) = (vec![0; number() as usize], number());
        input.read_exact(&mut bytes).expect("a module");
        busy.send(()).expect("a watchdog");
        let transcript = transcribe(&engine(words.next().unwrap_or("")), &bytes, seed);
        busy.send(()).expect("a watchdog");
        output
            .write_all((transcript + "\n").as_bytes())
            .and_then(|()| output.flush())
            .expect("a reader");
        line.clear();
    }
}

type Limited = Store<StoreLimits>;

fn transcribe(engine: &Engine, bytes: &[u8], seed: u64) -> String {
    let limits = StoreLimitsBuilder::new()
        .memory_size(16 << 20)
        .table_elements(10_000)
        .build();
    let mut store = Store::new(engine, limits);
    store.limiter(|limits| limits);
    // This fails unless the settings ask for fuel.
    let _ = store.set_fuel(1 << 40);
    let module = match Module::from_binary(engine, bytes) {
        Ok(module) => module,
        Err(error) => return format!("refused: {}\n", one_line(&error)),
    };
    let instance = match Instance::new(&mut store, &module, &[]) {
        Ok(instance) => instance,
        Err(error) => return format!("instantiate: {}\n", failure(&mut store, &error)),
    };
    let exports: Vec<_> = instance
        .exports(&mut store)
        .map(|export| export.into_extern())
        .collect();
    let (mut text, mut arguments) = (String::new(), Arguments(seed));
    for _ in 0..ROUNDS {
        for (index, export) in exports.iter().enumerate() {
            if let Extern::Func(func) = export {
                let _ = writeln!(
                    text,
                    "call {index}: {}",
                    call(&mut store, func, &mut arguments)
                );
            }
        }
    }
    for (index, export) in exports.iter().enumerate() {
        let state = match export {
            Extern::Global(global) => show(&global.get(&mut store)),
            Extern::Memory(memory) => {
                let mut hasher = DefaultHasher::new();
                hasher.write(memory.data(&store));
                format!(
                    "{} pages with hash {:x}",
                    memory.size(&store),
                    hasher.finish()
                )
            }
            Extern::Table(table) => {
                let is_null = |at| {
                    table
                        .get(&mut store, at)
                        .map(|element| if element.is_null() { '0' } else { '1' })
                };
                (0..).map_while(is_null).collect()
            }
            _ => continue,
        };
        let _ = writeln!(text, "export {index}: {state}");
    }
    text + "done\n"
}

fn call(store: &mut Limited, func: &Func, arguments: &mut Arguments) -> String {
    let ty = func.ty(&*store);
    let Some(params) = ty
        .params()
        .map(|ty| arguments.next(&ty))
        .collect::<Option<Vec<_>>>()
    else {
        return "skipped".into();
    };
    let mut results = vec![Val::I32(0); ty.results().len()];
    let before = store.get_fuel();
    match func.call(&mut *store, &params, &mut results) {
        Ok(()) => {
            let shown: Vec<_> = results.iter().map(show).collect();
            let spent =
                before.and_then(|before| Ok(format!(" | fuel {}", before - store.get_fuel()?)));
            format!("[{}]{}", shown.join(" "), spent.unwrap_or_default())
        }
        Err(error) => failure(store, &error),
    }
}

fn failure(store: &mut Limited, error: &Error) -> String {
    match error.downcast_ref::<Trap>() {
        Some(trap) => format!("trap {trap:?}"),
        None if error.is::<ThrownException>() && store.take_pending_exception().is_some() => {
            "exception".into()
        }
        None => format!("error {}", one_line(error)),
    }
}

fn one_line(error: &Error) -> String {
    format!("{error:#}").replace('\n', " ")
}

fn show(value: &Val) -> String {
    match value {
        Val::I32(value) => format!("i32:{value:x}"),
        Val::I64(value) => format!("i64:{value:x}"),
        Val::F32(bits) => format!("f32:{bits:x}"),
        Val::F64(bits) => format!("f64:{bits:x}"),
        Val::V128(value) => format!("v128:{:x}", value.as_u128()),
        Val::FuncRef(None) | Val::ExternRef(None) | Val::AnyRef(None) | Val::ExnRef(None) => {
            "null".into()
        }
        _ => "ref".into(),
    }
}

/// Seeded arguments, many of them small.
struct Arguments(u64);

impl Arguments {
    fn bits(&mut self) -> u64 {
        let mut hasher = DefaultHasher::new();
        hasher.write_u64(self.0);
        self.0 = hasher.finish();
        (self.0 as i64 >> [0, 0, 32, 58][self.0 as usize % 4]) as u64
    }

    /// A value of `ty`, unless it is a reference that cannot be null.
    fn next(&mut self, ty: &ValType) -> Option<Val> {
        let bits = self.bits();
        Some(match ty {
            ValType::I32 => Val::I32(bits as i32),
            ValType::I64 => Val::I64(bits as i64),
            ValType::F32 => Val::F32((bits as i32 as f32 / 8.0).to_bits()),
            ValType::F64 => Val::F64((bits as i64 as f64 / 8.0).to_bits()),
            ValType::V128 => Val::V128((u128::from(bits) << 64 | u128::from(self.bits())).into()),
            ValType::Ref(_) => Val::default_for_ty(ty)?,
        })
    }
}
