//! wasmi at its defaults: eager validation, and translation at a function's first call.

struct Wasmi;

fn engine(_: &Wasmi, metered: bool) -> anyhow::Result<wasmi::Engine> {
    Ok(wasmi::Engine::new(
        wasmi::Config::default().consume_fuel(metered),
    ))
}

peer_harness::peer! {
    Wasmi, wasmi,
    engine: engine,
    instantiate: instantiate_and_start,
    error: wasmi::Error::new,
    code_bytes: |_| None,
}

fn main() -> std::process::ExitCode {
    peer_harness::main(Wasmi)
}
