//! The gate registry. No test here depends on a default, so that a flip changes none.

use breakeven_module::gates::{Baseline, Endtable, GateKind, GateState, Optimize};
use breakeven_module::{Gate, Gates, Proposal, Proposals};

#[test]
fn each_gate_starts_at_its_default_and_takes_each_of_its_values() {
    let mut gates = Gates::default();
    for info in Gates::all() {
        assert_eq!(Gates::default().get(info.gate), info.default);
        for value in if info.values.is_empty() {
            &["0", "4294967295"]
        } else {
            info.values
        } {
            gates.set(info.name, value).unwrap();
            assert_eq!(gates.get(info.gate), *value);
        }
    }
}

#[test]
fn the_registry_keeps_its_rules() {
    for info in Gates::all() {
        let is_proposal = Proposal::ALL
            .iter()
            .any(|proposal| proposal.gate() == info.gate);
        assert_eq!(
            info.kind == GateKind::Proposal,
            is_proposal,
            "{}",
            info.name
        );
        assert_eq!(
            info.state == GateState::Experimental,
            info.record.is_empty(),
            "{}",
            info.name
        );
        assert!(
            info.kind != GateKind::Test || !Gates::default().is_on(info.gate),
            "{}",
            info.name
        );
    }
    assert!(!Gates::default().is_on(Gate::LazyValidate));
}

#[test]
fn typed_values_are_in_the_order_of_their_names() {
    let with = |assignment: String| crate::gates(&[&assignment.to_lowercase()]);
    for value in [Endtable::Scan, Endtable::Eager, Endtable::Lazy] {
        assert_eq!(with(format!("endtable={value:?}")).endtable(), value);
    }
    for value in [
        Baseline::Off,
        Baseline::Eager,
        Baseline::Lazy,
        Baseline::Hot,
    ] {
        assert_eq!(with(format!("baseline={value:?}")).baseline(), value);
    }
    for value in [Optimize::Off, Optimize::Eager, Optimize::Hot] {
        assert_eq!(with(format!("optimize={value:?}")).optimize(), value);
    }
}

#[test]
fn a_proposal_brings_what_it_builds_on_and_goes_with_it() {
    let mut gates = Gates::default().with_proposals(Proposals::NONE);
    gates.assign("gc=on").unwrap();
    assert_eq!(
        Vec::from_iter(gates.proposals().iter()),
        [Proposal::FunctionReferences, Proposal::Gc]
    );
    gates.assign("function-references=off").unwrap();
    assert_eq!(gates.proposals(), Proposals::NONE);
}

#[test]
fn a_mistake_names_the_nearest_choice_and_changes_nothing() {
    for (assignment, hint) in [
        ("endtabel=eager", "did you mean `endtable`?"),
        ("endtable=eagre", "did you mean `eager`?"),
        ("simd=1", "the choices are off, on"),
        ("tier-seed=-1", "a whole number"),
        ("simd", "NAME=VALUE"),
    ] {
        let mut gates = Gates::default();
        let error = gates.assign(assignment).unwrap_err().to_string();
        assert!(error.contains(hint), "{error}");
        assert_eq!(gates, Gates::default());
    }
}
