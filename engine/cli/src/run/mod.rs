//! `breakeven run`.

mod budget;
#[cfg(feature = "components")]
pub mod component;
pub mod grants;
mod guest_options;
mod invoke;
mod link;
pub mod measures;
mod module;
pub mod options;
mod profile;
pub mod wasmtime;
mod watchdog;
#[cfg(feature = "components")]
mod wave;

use std::fs::File;
use std::mem::ManuallyDrop;
use std::time::Instant;

use anyhow::{Context, Result};
use breakeven::{Config, Engine, Module, Store, Trap};
use breakeven_wasi::WasiCtx;
use breakeven_wasi::trace::{Event, Tracer};

pub use guest_options::GuestOptions;
pub use options::Options;
#[cfg(feature = "serve")]
pub use watchdog::timed_out;

use crate::exit;
use crate::source::{Program, Source};
use budget::MemoryBudget;
use measures::{Counts, Stopwatch};
use profile::Profiler;
use watchdog::Watchdog;

/// The store's data.
pub struct Host {
    wasi: WasiCtx,
    #[cfg(feature = "components")]
    table: breakeven_component::ResourceTable,
    budget: MemoryBudget,
}

enum Job<'a> {
    Module(module::Job<'a>),
    #[cfg(feature = "components")]
    Component(component::Job),
}

pub fn run(options: &mut Options) -> Result<i32> {
    options.resolve()?;
    measures::check(options)?;
    let Some(path) = &options.trace_host else {
        return run_traced(options, None);
    };
    let unwritable = || format!("cannot write the trace `{}`", path.display());
    let tracer = Tracer::new(
        File::options()
            .create(true)
            .append(true)
            .open(path)
            .with_context(unwritable)?,
    );
    let module = options.program_name().to_string_lossy().into_owned();
    tracer
        .record(&Event::Start { module })
        .with_context(unwritable)?;
    let status = exit::report(run_traced(options, Some(tracer.clone())));
    tracer
        .record(&Event::End { status })
        .with_context(unwritable)?;
    Ok(status)
}

fn run_traced(options: &Options, tracer: Option<Tracer>) -> Result<i32> {
    execute(options, load(options)?, tracer)
}

/// What is to run. None of it is dropped: the process is about to end, which frees it sooner and does
/// not wait for a compiler's thread.
pub struct Loaded {
    engine: ManuallyDrop<Engine>,
    pub main: Program,
    preloads: Vec<Module>,
    stopwatch: Stopwatch,
}

pub fn load(options: &Options) -> Result<Loaded> {
    let config = configure(options)?;
    let start = Instant::now();
    let engine = ManuallyDrop::new(Engine::new(&config)?);
    let mut spent = start.elapsed();
    let mut read = |path| -> Result<Source<'_>> {
        let source = Source::read_or_map(path, &engine, options.guest.allow_precompiled)?;
        spent += source.binary().lookup_time();
        Ok(source)
    };
    let main = read(options.module())?;
    let preloads = options.preloads.iter().map(|(_, path)| read(path));
    let preloads = preloads.collect::<Result<Vec<_>>>()?;

    let mut stopwatch = Stopwatch::start(options);
    let main = main.decode()?;
    let preloads = preloads.into_iter().map(Source::decode_module);
    let preloads = preloads.collect::<Result<Vec<_>>>()?;
    stopwatch.decoded(spent);
    if options.verbose && main.is_precompiled() {
        tell_of_cache(&format!(
            "`{}` comes with its code",
            options.module().display()
        ));
    }
    Ok(Loaded {
        engine,
        main,
        preloads,
        stopwatch,
    })
}

pub fn execute(options: &Options, loaded: Loaded, tracer: Option<Tracer>) -> Result<i32> {
    let Loaded {
        engine,
        main,
        preloads,
        mut stopwatch,
    } = loaded;
    let program = options.program_name().to_string_lossy();
    let profiler = (options.sampling())
        .map(|sampling| Profiler::start(sampling, &program, &engine, main.as_module()))
        .transpose()?;
    let job = ManuallyDrop::new(match main {
        Program::Module(module) => Job::Module(module::Job::new(module, preloads, options)?),
        #[cfg(feature = "components")]
        Program::Component(main) => Job::Component(component::Job::new(&main, options)?),
    });
    let (mut counts, mut left) = (Counts::default(), options.repeat);
    let (store, outcome) = loop {
        let wasi = grants::context(options, tracer.clone())?;
        let mut store = ManuallyDrop::new(new_store(&engine, &options.guest, wasi)?);
        if let Some(profiler) = &profiler {
            profiler.watch(&mut store, options.guest.timeout);
        }
        let watchdog = options
            .guest
            .timeout
            .map(|timeout| Watchdog::start(&engine, timeout))
            .transpose()?;
        let outcome = match &*job {
            Job::Module(job) => job.run(&mut store, options, &mut stopwatch),
            #[cfg(feature = "components")]
            Job::Component(job) => job.run(&mut store, options, &mut stopwatch),
        };
        stopwatch.ended(store.deferred_time());
        drop(watchdog);
        counts.add(&store);
        left -= 1;
        let failed = |error| exit::status(error) != exit::SUCCESS;
        if left == 0 || outcome.as_ref().is_err_and(failed) {
            break (store, outcome);
        }
        drop(ManuallyDrop::into_inner(store));
    };

    profiler.map(Profiler::finish).transpose()?;
    // A guest that is out of time gets no more for this.
    if !(outcome.as_ref()).is_err_and(|error| error.downcast_ref() == Some(&Trap::Interrupt)) {
        match stopwatch.prepare(|| engine.save_cache()) {
            Ok(1..) if options.verbose => tell_of_cache("stored"),
            Err(error) if options.verbose => tell_of_cache(&format!("nothing is stored: {error}")),
            _ => {}
        }
    }
    if let Some(path) = &options.timings {
        measures::write(path, stopwatch.timings())?;
    }
    if let Some(path) = &options.counts {
        measures::write(path, &counts)?;
    }
    let results = outcome.map_err(|error| explain(error, &store, &options.guest))?;
    if !results.is_empty() {
        exit::print(results.join("\n"))?;
    }
    Ok(exit::SUCCESS)
}

fn tell_of_cache(message: &str) {
    exit::say(anstyle::AnsiColor::Cyan, "cache", message);
}

fn configure(options: &Options) -> Result<Config> {
    let mut config = options.guest.config()?;
    config
        .epoch_interruption(options.guest.timeout.is_some() || options.sampling().is_some())
        .count_work(options.counts.is_some())
        .time_deferred(options.timings.is_some())
        .perf_map(options.perf_map);
    if options.verbose {
        config
            .on_tier_event(|event| exit::say(anstyle::AnsiColor::Cyan, "tier", &event.to_string()));
    }
    Ok(config)
}

pub fn new_store(engine: &Engine, options: &GuestOptions, wasi: WasiCtx) -> Result<Store<Host>> {
    let budget = MemoryBudget::new(options);
    let mut store = Store::new(
        engine,
        Host {
            wasi,
            #[cfg(feature = "components")]
            table: Default::default(),
            budget,
        },
    );
    if store.data().budget.is_binding {
        store.limiter(|host| &mut host.budget);
    }
    if let Some(fuel) = options.fuel {
        store.set_fuel(fuel)?;
    }
    if options.timeout.is_some() {
        store.set_epoch_deadline(1);
    }
    Ok(store)
}

/// Names the option behind an error, where one is.
pub fn explain(error: anyhow::Error, store: &Store<Host>, options: &GuestOptions) -> anyhow::Error {
    match (error.downcast_ref(), options.fuel, options.timeout) {
        (Some(Trap::OutOfFuel), Some(fuel), _) => {
            error.context(format!("the guest used up --fuel {fuel}"))
        }
        (Some(Trap::Interrupt), _, Some(timeout)) => error.context(watchdog::timed_out(timeout)),
        (Some(Trap::StackOverflow), ..) if options.wasmtime.max_wasm_stack > Some(8 << 20) => {
            error.context("-W max-wasm-stack cannot give more than 8 MiB")
        }
        _ => match store.data().budget.refusal() {
            Some(refusal) => error.context(refusal),
            None => error,
        },
    }
}
