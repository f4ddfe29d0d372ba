//! The validator against wasmparser.

use std::panic;

use anyhow::Result;
use fastrand::Rng;

use crate::oracle::{compare, generate, soup};
use crate::{Findings, programs};

/// A real compiler's output, to be damaged.
const REAL: &[u8] = include_bytes!("../../../benches/corpus/modules/lzh.wasm");

/// Makes the modules of one seed.
fn cases(seed: u64, mut judge: impl FnMut(&[u8]) -> bool) {
    let rng = &mut Rng::with_seed(seed);
    let (original, mutants) = match seed % 16 {
        0 => (REAL.to_vec(), 4),
        1 => (programs::generate(rng, true), 20),
        2..6 => {
            soup::grow(rng, 80, judge);
            return;
        }
        _ => (generate::smith(rng, |_| {}).to_bytes(), 30),
    };
    judge(&original);
    (0..mutants).for_each(|_| _ = judge(&generate::mutate(rng, &original)));
}

pub fn run(first_seed: u64, count: u64, findings: &mut Findings<'_>) -> Result<()> {
    let (mut seed, mut tried, mut valid) = (first_seed, 0, 0);
    while tried < count && findings.has_room() {
        let mut finding = None;
        cases(seed, |module| {
            tried += 1;
            let verdict = panic::catch_unwind(|| compare(module)).unwrap_or_else(|panic| {
                let message = panic
                    .downcast_ref::<String>()
                    .map_or("a panic", String::as_str);
                finding.get_or_insert((module.to_vec(), message.to_owned()));
                false
            });
            valid += u64::from(verdict);
            verdict
        });
        if let Some((module, report)) = finding {
            findings.add("validate", seed, &module, &report)?;
        }
        seed += 1;
    }
    println!("validated {tried} modules, of which {valid} were valid; the next seed is {seed}");
    Ok(())
}
