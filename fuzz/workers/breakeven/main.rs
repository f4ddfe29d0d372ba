//! Breakeven, for the fuzzer. A request's settings are gates, as `NAME=VALUE`, and the words `fuel` and `epochs`.

#[path = "../serve/mod.rs"]
mod serve;

use breakeven as engine;
use breakeven::gates::{Gates, Proposals};

fn main() {
    // The optimizer outlives its own panics, which would hide them from the fuzzer.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::abort();
    }));
    serve::serve(engine, collect_at_polls);
}

fn engine(settings: &str) -> engine::Engine {
    let mut config = engine::Config::new();
    let mut gates = Gates::default().with_proposals(Proposals::ALL);
    for setting in settings.split_whitespace() {
        match setting {
            "fuel" => _ = config.consume_fuel(true),
            "epochs" => _ = config.epoch_interruption(true),
            _ => gates.assign(setting).expect("a gate"),
        }
    }
    engine::Engine::new(config.gates(gates)).expect("an engine")
}

/// With epochs, every poll is late, and some move the guest's objects. It must not notice.
fn collect_at_polls(store: &mut engine::Store<serve::Host>) {
    let mut polls = 0_u64;
    store.epoch_deadline_callback(move |mut store| {
        polls += 1;
        if polls.is_multiple_of(7) {
            store.gc(None)?;
        }
        Ok(engine::UpdateDeadline::Continue(0))
    });
}
