//! Tests of the decoder, the validator, the op table and the gates.

mod differential;
mod errors;
mod gates;
mod info;
mod legacy;
mod limits;
mod observers;
mod opcodes;
mod oracle;

use std::sync::Arc;

use breakeven_module::{Gates, ModuleInfo, Proposals, Result};

/// Every proposal on, every strategy at its first value, and then `assignments`.
fn gates(assignments: &[&str]) -> Gates {
    let mut gates = Gates::default().with_proposals(Proposals::ALL);
    let plain = [
        "endtable=scan",
        "parallel-validate=off",
        "lazy-validate=off",
    ];
    for assignment in plain.iter().chain(assignments) {
        gates.assign(assignment).unwrap();
    }
    gates
}

fn decode(bytes: &[u8], assignments: &[&str]) -> Result<ModuleInfo> {
    ModuleInfo::decode_with(bytes, &Arc::default(), &gates(assignments), &Three)
}

/// Three threads, however many cores there are.
struct Three;

impl breakeven_module::System for Three {
    fn expect_writes(&self, _: *const [u8]) {}

    fn threads(&self) -> u32 {
        3
    }

    fn spawn(&self, stack_bytes: usize, work: Box<dyn FnOnce() + Send>) -> bool {
        let builder = std::thread::Builder::new().stack_size(stack_bytes);
        builder.spawn(work).is_ok()
    }
}

fn parse(text: &str, assignments: &[&str]) -> Result<ModuleInfo> {
    decode(&wat::parse_str(text).unwrap(), assignments)
}
