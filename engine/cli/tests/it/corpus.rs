//! Real programs give their native builds' output under every way of running them.

use std::collections::BTreeMap;

use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::scene::Scene;

#[derive(Deserialize)]
struct Manifest {
    workload: Vec<Workload>,
}

#[derive(Deserialize)]
struct Workload {
    module: String,
    sizes: BTreeMap<String, Size>,
}

#[derive(Deserialize)]
struct Size {
    work: u64,
    sha256: String,
}

/// Runs each module of up to `max_bytes`.
fn check_corpus(gates: &str, max_bytes: usize) {
    let gates: String = gates
        .split(' ')
        .map(|gate| format!("--gate {gate} "))
        .collect();
    let proposals = "--gate simd=on --gate gc=on --gate exceptions=on";
    let manifest: Manifest = toml::from_str(breakeven_corpus::MANIFEST).unwrap();
    let mut checked = 0;
    for Workload { module, sizes } in manifest.workload {
        let Size { work, sha256 } = &sizes["tiny"];
        let bytes = breakeven_corpus::module(&module).unwrap();
        if bytes.len() > max_bytes {
            continue;
        }
        checked += 1;
        let scene = Scene::new().file(&module, bytes);
        let output = scene
            .run(&format!("run {proposals} {gates} {module} {work}"))
            .output();
        let hash: String = Sha256::digest(&output)
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect();
        assert_eq!(&hash, sha256, "{module} printed {output:?}");
    }
    assert!(checked >= 4);
}

#[test]
fn interpreted_under_each_endtable() {
    for value in ["scan", "eager", "lazy"] {
        check_corpus(
            &format!("baseline=off optimize=off endtable={value}"),
            usize::MAX,
        );
    }
}

#[test]
#[cfg(feature = "baseline")]
fn compiled_by_the_baseline_tier() {
    check_corpus("baseline=lazy optimize=off", usize::MAX);
}

/// Without optimisation Cranelift is too slow for the larger modules.
#[test]
#[cfg(feature = "optimizer")]
fn compiled_by_the_optimizer() {
    let max_bytes = if cfg!(debug_assertions) {
        50_000
    } else {
        usize::MAX
    };
    check_corpus("baseline=off optimize=eager", max_bytes);
}

#[test]
fn moving_up_through_the_tiers_that_are_built() {
    check_corpus(
        "endtable=lazy baseline=hot optimize=hot osr=on optimize-threshold=100",
        usize::MAX,
    );
}
