//! The async benchmark on wasmtime, at its defaults.

peer_harness::suspend!(wasmtime);

fn main() -> anyhow::Result<()> {
    report(&wasmtime::Engine::default())
}
