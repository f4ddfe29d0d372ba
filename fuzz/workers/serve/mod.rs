//! A process that runs modules and writes down all that can be seen of them.
//!
//! Breakeven's API has wasmtime's names, so this module is compiled against each. Every engine
//! has its own process, so that a crash or a hang is a finding and not the end of the run.
//!
//! A request on standard input is a line, `LENGTH SEED SETTINGS`, and then a module of that length.
//! The answer on standard output is the transcript's lines, and then an empty line.

mod imports;
mod values;

use std::fmt::Write as _;
use std::hash::{DefaultHasher, Hasher};
use std::io::{BufRead, Read, Write, stdin, stdout};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use crate::engine::{
    AsContextMut, Engine, Error, Extern, Func, Instance, Module, Store, StoreContextMut,
    StoreLimits, StoreLimitsBuilder, ThrownException, Trap, Val,
};
use values::{Arguments, show, show_all};

/// How long one module may take before it counts as a hang.
const PATIENCE: Duration = Duration::from_secs(60);

/// How many times each exported function is called.
const ROUNDS: usize = 3;

/// Answers requests until standard input ends. `engine` makes an engine from a request's settings,
/// and `prepare` is given each new store.
pub fn serve(mut engine: impl FnMut(&str) -> Engine, prepare: fn(&mut Store<Host>)) {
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
        let transcript = transcribe(&engine(words.next().unwrap_or("")), &bytes, seed, prepare);
        busy.send(()).expect("a watchdog");
        output
            .write_all((transcript + "\n").as_bytes())
            .and_then(|()| output.flush())
            .expect("a reader");
        line.clear();
    }
}

/// What the host keeps in a store.
pub struct Host {
    limits: StoreLimits,
    arguments: Arguments,
    transcript: String,
    /// The exported functions, which an imported one may call back.
    funcs: Vec<Func>,
    /// How many such calls are under way.
    nesting: u32,
}

impl Host {
    fn note(&mut self, line: std::fmt::Arguments<'_>) {
        let _ = writeln!(self.transcript, "{line}");
    }
}

fn transcribe(engine: &Engine, bytes: &[u8], seed: u64, prepare: fn(&mut Store<Host>)) -> String {
    let limits = StoreLimitsBuilder::new()
        .memory_size(16 << 20)
        .table_elements(10_000)
        .build();
    let host = Host {
        limits,
        arguments: Arguments(seed),
        transcript: String::new(),
        funcs: Vec::new(),
        nesting: 0,
    };
    let mut store = Store::new(engine, host);
    store.limiter(|host| &mut host.limits);
    prepare(&mut store);
    // This fails unless the settings ask for fuel.
    let _ = store.set_fuel(1 << 40);
    let module = match Module::from_binary(engine, bytes) {
        Ok(module) => module,
        Err(error) => return format!("refused: {}\n", one_line(&error)),
    };
    let Some(imports) = imports::supply(&mut store, &module) else {
        return "an import needs a reference that cannot be null\n".into();
    };
    let instance = match Instance::new(&mut store, &module, &imports) {
        Ok(instance) => instance,
        Err(error) => {
            let failure = failure(store.as_context_mut(), &error);
            return format!("{}instantiate: {failure}\n", store.data().transcript);
        }
    };
    let exports: Vec<_> = instance
        .exports(&mut store)
        .map(|export| export.into_extern())
        .collect();
    let funcs = exports
        .iter()
        .filter_map(|export| export.clone().into_func());
    store.data_mut().funcs = funcs.collect();
    for _ in 0..ROUNDS {
        (0..store.data().funcs.len()).for_each(|index| call(store.as_context_mut(), index));
    }
    let mut text = std::mem::take(&mut store.data_mut().transcript);
    for (index, export) in exports.iter().chain(&imports).enumerate() {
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

/// Calls an exported function, and notes the outcome.
fn call(mut store: StoreContextMut<'_, Host>, index: usize) {
    let func = store.data().funcs[index];
    let ty = func.ty(&store);
    let params = ty.params().map(|ty| store.data_mut().arguments.next(&ty));
    let Some(params) = params.collect::<Option<Vec<_>>>() else {
        return;
    };
    let mut results = vec![Val::I32(0); ty.results().len()];
    let before = store.get_fuel();
    let outcome = match func.call(&mut store, &params, &mut results) {
        Ok(()) => {
            let spent =
                before.and_then(|before| Ok(format!(" | fuel {}", before - store.get_fuel()?)));
            format!("[{}]{}", show_all(&results), spent.unwrap_or_default())
        }
        Err(error) => {
            // How much a trap leaves differs between tiers.
            let _ = before.and_then(|fuel| store.set_fuel(fuel));
            failure(store.as_context_mut(), &error)
        }
    };
    store
        .data_mut()
        .note(format_args!("call {index}: {outcome}"));
}

fn failure(mut store: StoreContextMut<'_, Host>, error: &Error) -> String {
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
