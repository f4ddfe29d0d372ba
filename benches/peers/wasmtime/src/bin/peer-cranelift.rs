//! wasmtime with Cranelift.

fn main() -> std::process::ExitCode {
    peer_harness::main(peer_wasmtime::Wasmtime(wasmtime::Strategy::Cranelift))
}
