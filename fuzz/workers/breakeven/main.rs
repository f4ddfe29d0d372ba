//! Breakeven, for the fuzzer. A request's settings are gates, as `NAME=VALUE`, and the word `fuel`.

#[path = "../serve.rs"]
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
    serve::serve(|settings| {
        let mut config = engine::Config::new();
        let mut gates = Gates::default().with_proposals(Proposals::ALL);
        for setting in settings.split_whitespace() {
            match setting {
                "fuel" => _ = config.consume_fuel(true),
                _ => gates.assign(setting).expect("a gate"),
            }
        }
        engine::Engine::new(config.gates(gates)).expect("an engine")
    });
}
