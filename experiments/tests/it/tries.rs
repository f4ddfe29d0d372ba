//! A gate that is measured again: its earlier tries, the edits to its plan, and the confirming run.

use std::fs;

use breakeven_lab::record::{Record, name_of};

use crate::forgery::Forgery;
use crate::lab::{Lab, REGISTRY, Ran, fixture};

const EDIT: &str = "margin_percent from 50 to 3";

/// A checkout in which `lazy` has been declined at a margin of 50%, and the name of that record.
fn declined_once() -> (Lab, String) {
    let lab = Lab::checkout();
    lab.plan("endtable", "challengers = ['lazy']\nmargin_percent = 50");
    let first = lab.ok("bench endtable --json --expect decline").record();
    (lab, name_of(&first))
}

fn try_again(lab: &Lab, lines: &str) -> Ran {
    lab.plan(
        "endtable",
        &format!("challengers = ['lazy']\nmargin_percent = 3\n{lines}"),
    );
    lab.ok("bench endtable --json")
}

#[test]
fn an_accept_after_a_decline_needs_workloads_that_no_try_has_run() {
    let (lab, _) = declined_once();
    for lines in ["", "confirm_on = ['parse']"] {
        let ran = try_again(&lab, lines).says("workloads that no try has run");
        assert_eq!(ran.json()["verdict"], "inconclusive");
        lab.refuses("flip endtable", "needs a confirming run");
        lab.refuses("decline endtable", "is inconclusive");
    }
    let record = Record::open(&try_again(&lab, "confirm_on = ['embedded']").record()).unwrap();
    let held_out: Vec<_> = record
        .experiment
        .held_out
        .iter()
        .map(|cell| &cell.workload)
        .collect();
    assert_eq!(held_out, ["pack"]);
    assert_eq!(
        (record.results.winner(), record.experiment.tries.len()),
        (Some("lazy"), 3)
    );
    assert_eq!(try_again(&lab, "").json()["verdict"], "accept");
}

#[test]
fn the_ledger_the_report_and_the_adr_show_each_try_and_edit_and_the_audit_checks_it() {
    let (lab, first) = declined_once();
    let second = try_again(&lab, "confirm_on = ['pack']").record();
    lab.ok("flip endtable");
    lab.ok("audit");
    let adr = "docs/adr/0001-endtable.md";
    for page in [
        adr.into(),
        "results/README.md".into(),
        second.join("report.md"),
    ] {
        let page = lab.read(page).replace('\\', "");
        assert!(
            page.contains(&format!("| {first} | decline |")) && page.contains(EDIT),
            "{page}"
        );
    }

    for hidden in ["| decline |", "from 50 to 3"] {
        lab.edit(adr, hidden, "");
        lab.refuses("audit", "does not show every earlier try");
        lab.git(&["checkout", "--quiet", "."]);
    }
    fs::remove_dir_all(second.with_file_name(&first)).unwrap();
    lab.ok("status --write");
    lab.refuses("audit", "which is gone");
}

#[test]
fn a_deciding_record_that_hides_a_try_fails_the_audit() {
    let (lab, first) = declined_once();
    let first = lab.root.join("results/endtable").join(first);
    let hidden = Forgery::of(&first);
    fs::remove_dir_all(&first).unwrap();
    assert_eq!(try_again(&lab, "").json()["verdict"], "accept");
    lab.ok("flip endtable");
    hidden.write(&first);
    lab.ok("status --write");
    lab.refuses("audit", "leaves out the earlier try");
}

#[test]
fn a_users_own_program_is_no_try() {
    let lab = Lab::checkout();
    lab.plan("endtable", "challengers = ['lazy']");
    lab.write("mine.wasm", "");
    lab.commit();
    lab.ok("bench endtable --results mine --expect decline --wasm mine.wasm -- 1");
    lab.ok("bench endtable --results mine --expect accept --wasm mine.wasm -- 300");
    lab.ok("bench endtable --results mine --expect accept");
}

#[test]
fn a_gate_with_no_measurable_gain_is_closed_as_that() {
    let lab = Lab::checkout();
    lab.plan("drag", "challengers = ['on']\nlast_look = 12");
    // The challenger gains 10% in every other run, and nothing in the rest.
    let body = "case $* in run*--timings*drag=on*|run*drag=on*--timings*) echo >>\"$0.runs\"; \
                export MOCK_RATE=$((80 - $(wc -l <\"$0.runs\") % 2 * 15)) ;; esac";
    let engine = lab.home.path().join("wavering");
    lab.script(
        engine.to_str().unwrap(),
        &format!(
            "{body}; exec '{}' \"$@\"",
            fixture("mock-engine.sh").display()
        ),
    );
    Ran::of(
        lab.command("bench drag --expect inconclusive")
            .env("BREAKEVEN", engine),
    )
    .exits(0);
    lab.ok("decline drag")
        .says("Keep drag=off: no measurable gain");
    assert!(lab.read(REGISTRY).contains("declined"));
    lab.ok("status").says("no measurable gain");
    lab.ok("audit");
}

#[test]
fn a_plan_for_a_niche_names_both_lists() {
    let lab = Lab::checkout();
    let plan = "experiments/plans/endtable.toml";
    lab.edit(
        plan,
        r#"workloads = ["wide"]"#,
        "must_gain = ['parse']\nchecks = false",
    );
    lab.refuses("bench endtable", "both `must_gain` and `must_not_lose`");
    lab.edit(plan, "checks", "must_not_lose = ['wide']\nchecks");
    let record = Record::open(
        &lab.ok("bench endtable --json")
            .says("on its niche (parse)")
            .record(),
    )
    .unwrap();
    assert_eq!(record.experiment.workloads().len(), 3);
    assert_eq!(record.experiment.plan.niche, ["parse"]);
}
