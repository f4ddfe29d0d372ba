//! Breakeven behind the peers' harness, so that `embed` times the very same embedding code on every
//! engine. It runs at its defaults, but for any `NAME=VALUE` listed in the variable `GATES`.

use breakeven::Engine;

struct Breakeven;

fn engine(_: &Breakeven, metered: bool) -> anyhow::Result<Engine> {
    Engine::new(breakeven_micro::config_from_environment()?.consume_fuel(metered))
}

peer_harness::peer! {
    Breakeven, breakeven,
    engine: engine,
    instantiate: instantiate,
    error: breakeven::Error::msg,
    code_bytes: |module: &breakeven::Module| Some(module.code_bytes()),
}

fn main() -> std::process::ExitCode {
    peer_harness::main(Breakeven)
}
