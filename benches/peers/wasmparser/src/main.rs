//! wasmparser's validator on one thread, reusing its allocations from one function to the next.

use std::process::ExitCode;
use std::time::Instant;

use peer_harness::Timings;

fn main() -> ExitCode {
    peer_harness::with_command(|command, bytes| {
        anyhow::ensure!(command.verb == "validate", "wasmparser can only validate");
        let start = Instant::now();
        let _types = wasmparser::Validator::new().validate_all(bytes)?;
        Timings::of_decode(start.elapsed()).write(command)?;
        Ok(ExitCode::SUCCESS)
    })
}
