//! wasmparser as an oracle, and modules to put before it. The fuzzer uses this too.

mod bodies;
pub mod generate;
pub mod soup;

use std::sync::Arc;

use breakeven_module::{ErrorKind, Gates, ModuleInfo, Proposal, Proposals};
use wasmparser::{Validator, WasmFeatures};

/// wasmparser's features for Wasm 2.0 without SIMD, and those of `proposals` that concern core modules.
pub fn features(proposals: Proposals) -> WasmFeatures {
    let flag = |proposal: Proposal| {
        WasmFeatures::from_name(&proposal.name().replace('-', "_").to_uppercase()).unwrap()
    };
    proposals
        .iter()
        .filter(|&proposal| Proposals::CORE.contains(proposal))
        .map(flag)
        .fold(WasmFeatures::WASM2 - WasmFeatures::SIMD, |a, b| a | b)
}

fn decode(
    bytes: &[u8],
    proposals: Proposals,
    endtable: &str,
) -> breakeven_module::Result<ModuleInfo> {
    let mut gates = Gates::default().with_proposals(proposals);
    gates.set("endtable", endtable).unwrap();
    ModuleInfo::decode(bytes, &Arc::default(), &gates)
}

/// Panics unless we and wasmparser reach the same verdict and, on a valid module, the same facts.
/// Returns whether the module is valid.
pub fn compare(bytes: &[u8]) -> bool {
    let theirs = Validator::new_with_features(features(Proposals::ALL)).validate_all(bytes);
    let ours = decode(bytes, Proposals::ALL, "scan");
    let eager = decode(bytes, Proposals::ALL, "eager");
    assert_eq!(
        ours.as_ref().err(),
        eager.as_ref().err(),
        "building tables changed the verdict"
    );
    match (ours, theirs) {
        (Ok(module), Ok(_)) => {
            bodies::compare(
                &eager.unwrap(),
                &module,
                &decode(bytes, Proposals::ALL, "lazy").unwrap(),
            );
            check_needs(bytes, &module);
            true
        }
        (Err(_), Err(_)) => false,
        // Limits are each engine's own.
        (Err(ours), Ok(_)) if ours.kind() == ErrorKind::Limit => false,
        (Ok(_), Err(theirs)) => panic!("only wasmparser refuses the module: {theirs}"),
        (Err(ours), Ok(_)) => panic!("only we refuse the module: {ours}"),
    }
}

/// The proposals that a module is said to need are enough, and each is necessary.
fn check_needs(bytes: &[u8], module: &ModuleInfo) {
    let needs = decode(bytes, module.needs, "scan")
        .unwrap()
        .gates
        .proposals();
    for proposal in module.needs.iter() {
        let mut gates = module.gates;
        gates.set_proposal(proposal, false);
        let error = decode(bytes, gates.proposals(), "scan").unwrap_err();
        assert!(
            matches!(error.kind(), ErrorKind::Gated { .. }),
            "without {proposal}: {error}"
        );
        assert!(
            error.missing_proposals().contains(proposal),
            "without {proposal}: {error}"
        );
    }
    if let Err(error) = Validator::new_with_features(features(needs)).validate_all(bytes) {
        // Without these two proposals wasmparser reads an older grammar, in which numbers are shorter.
        let older = needs.with(Proposal::MultiMemory).with(Proposal::Memory64);
        let retried = Validator::new_with_features(features(older)).validate_all(bytes);
        let is_encoding = ["var_u32", "zero byte"]
            .iter()
            .any(|text| error.message().contains(text));
        assert!(
            is_encoding && retried.is_ok(),
            "wasmparser needs more than {needs:?}: {error}"
        );
    }
}
