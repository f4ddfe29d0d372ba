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

fn check_corpus(gates: &str) {
    let gates: String = gates
        .split(' ')
        .map(|gate| format!("--gate {gate} "))
        .collect();
    let proposals = "--gate simd=on --gate gc=on --gate exceptions=on";
    let manifest: Manifest = toml::from_str(breakeven_corpus::MANIFEST).unwrap();
    assert!(manifest.workload.len() >= 8);
    for Workload { module, sizes } in manifest.workload {
        let Size { work, sha256 } = &sizes["tiny"];
        let scene = Scene::new().file(&module, breakeven_corpus::module(&module).unwrap());
        let output = scene
            .run(&format!("run {proposals} {gates} {module} {work}"))
            .output();
        let hash: String = Sha256::digest(&output)
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect();
        assert_eq!(&hash, sha256, "{module} printed {output:?}");
    }
}

macro_rules! lanes {
    ($($(#[$only:meta])* $name:ident: $gates:literal;)*) => {$(
        #[test]
        $(#[$only])*
        fn $name() {
            check_corpus($gates);
        }
    )*};
}

lanes! {
    interpreted_by_scanning: "baseline=off optimize=off endtable=scan";
    interpreted_with_eager_tables: "baseline=off optimize=off endtable=eager";
    interpreted_with_lazy_tables: "baseline=off optimize=off endtable=lazy";
    compiled_by_the_baseline_tier: "baseline=lazy optimize=off";
    moving_up_through_every_tier: "endtable=lazy baseline=hot optimize=hot osr=on optimize-threshold=100";
}
