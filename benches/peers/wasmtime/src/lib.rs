//! wasmtime at its defaults, parallel compilation included, with either of its compilers.

use wasmtime::Strategy;

/// wasmtime with the given compiler.
pub struct Wasmtime(pub Strategy);

fn engine(peer: &Wasmtime, metered: bool) -> anyhow::Result<wasmtime::Engine> {
    Ok(wasmtime::Engine::new(
        wasmtime::Config::new()
            .strategy(peer.0)
            .consume_fuel(metered),
    )?)
}

/// Trampolines and padding are left out.
fn code_bytes(module: &wasmtime::Module) -> Option<usize> {
    Some(module.functions().map(|function| function.len).sum())
}

peer_harness::peer! {
    Wasmtime, wasmtime,
    engine: engine,
    instantiate: instantiate,
    error: wasmtime::Error::msg,
    code_bytes: code_bytes,
}
