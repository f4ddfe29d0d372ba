//! The search for the break-even, through `bench`.

use breakeven_lab::record::Record;
use serde_json::Value;

use crate::lab::{Lab, Ran, fixture};

/// A checkout with a plan that searches, and a module `mine.wasm`.
fn searching(gate: &str, lines: &str) -> Lab {
    let lab = Lab::checkout();
    lab.plan(gate, lines);
    // No test waits on this budget; it is so that a loaded machine does not cut a search short.
    lab.edit(
        format!("experiments/plans/{gate}.toml"),
        "checks = false",
        "search_seconds = 3000",
    );
    lab.write("mine.wasm", "");
    lab.commit();
    lab
}

#[track_caller]
fn assert_measured(json: &Value, unit: &str, truth: i64) {
    let even = &json["break_even"];
    let [low, estimate, high] = ["low", "estimate", "high"].map(|key| even[key].as_i64().unwrap());
    assert!(
        even["measured"] == true && even["shape"] == "after" && even["unit"] == unit,
        "{even}"
    );
    assert!(
        low <= truth && truth <= high && (estimate - truth).abs() <= truth / 50,
        "{even}"
    );
}

#[test]
fn a_program_with_no_work_size_is_stopped_by_fuel() {
    let lab = searching("endtable", "challengers = ['lazy']");
    let ran = lab.ok("bench endtable --json --wasm mine.wasm -- 300");
    assert_measured(&ran.json(), "instructions", 7 * 1250);
    let report = lab.read(ran.record().join("report.md"));
    assert!(report.contains("| metered |") && report.contains("stopped by fuel"));
}

#[test]
fn sizes_that_a_user_gives_bound_the_search() {
    let lab = searching("endtable", "challengers = ['eager']");
    let ran = lab.ok("bench endtable --json --wasm mine.wasm --work 10,400 -- {n}");
    assert_measured(&ran.json(), "work", 49);
    let points = Record::open(&ran.record())
        .unwrap()
        .experiment
        .searches
        .remove(0)
        .points;
    assert!(
        points
            .iter()
            .all(|point| (10..=400).contains(&point.units) && point.fuel.is_none())
    );
}

#[test]
fn a_winner_that_never_changes_is_reported_with_the_range_tried() {
    let lab = searching("skip", "challengers = ['on']\nunit = 'block_entries'");
    let stdout = lab.ok("bench skip --no-board").stdout;
    assert_eq!(
        stdout.lines().last().unwrap(),
        "skip=on wins: it is faster than skip=off, with 16.47% less time (-16.47% to -16.47%); \
         it pays on every run, from 2 up to the 20,050 block entries tried."
    );
}

#[test]
fn a_models_figure_says_so_and_is_not_the_headline() {
    let lab = Lab::checkout();
    lab.plan("endtable", "challengers = ['lazy']\nunit = 'block_entries'");
    let json = lab.ok("bench endtable --json").json();
    let even = &json["break_even"];
    assert!(
        even["measured"] == false && even["estimate"] == 1250,
        "{even}"
    );
    assert!(!json["answer"].as_str().unwrap().contains("1,250"));
    assert!(!lab.ok("cite endtable").stdout.contains("1,250"));
    lab.ok("status").says("not measured (model: after 1,250");
}

#[test]
fn a_cost_that_is_paid_once_is_repaid_in_runs() {
    let lab = searching("drag", "challengers = ['on']\nunit = 'runs'\nruns = 6");
    // Filling the cache costs 3.5 times what a run then saves.
    let body = r#"case $* in run*drag=on*) export MOCK_RATE=70
        mkdir "$XDG_CACHE_HOME/entry" 2>/dev/null && export MOCK_RATE=105 ;; esac"#;
    lab.script(
        "caching",
        &format!(
            "{body}; exec '{}' \"$@\"",
            fixture("mock-engine.sh").display()
        ),
    );
    let ran = Ran::of(
        lab.command("bench drag --json")
            .env("BREAKEVEN", lab.root.join("caching")),
    );
    let even = &ran.exits(0).json()["break_even"];
    assert!(
        even["unit"] == "runs" && even["low"] == 3 && even["high"] == 4,
        "{even}"
    );
}

#[test]
fn the_report_opens_with_the_answer_and_the_cells_are_behind_a_flag() {
    let lab = searching("endtable", "challengers = ['lazy']");
    let ran = lab.ok("bench endtable --json");
    let report = lab.read(ran.record().join("report.md"));
    let parts: Vec<&str> = report.split("\n\n").collect();
    assert_eq!(parts[1], ran.json()["answer"]);
    assert!(
        parts[1].contains("it pays from 12 units of work (measured between 11 and 13)"),
        "{report}"
    );
    assert_eq!(parts[2], "![crossing](crossing.svg)");
    assert!(
        parts[3].contains("| lazy | 2.283 ms | 1.000 ms | 0.030 ms | 1.253 ms |"),
        "{report}"
    );
    let has_cells = |line| lab.ok(line).stdout.contains("Model's cost");
    assert!(!has_cells("bench endtable") && has_cells("bench endtable --cells"));
}
