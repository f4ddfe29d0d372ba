//! `verify`, beyond the kit: old records, and what a record cannot make it do.

use std::fs;

use breakeven_lab::record::Record;

use crate::forgery::Forgery;
use crate::lab::{Lab, Ran, fixture, fixture_record};

#[test]
fn every_released_fixture_still_verifies() {
    let formats = fs::read_dir(fixture("records"))
        .unwrap()
        .map(|format| format.unwrap().path());
    let records: Vec<_> = formats
        .flat_map(|format| fs::read_dir(format).unwrap())
        .map(|record| record.unwrap().path())
        .collect();
    assert!(records.len() >= 7);
    for folder in records {
        Record::open(&folder).unwrap();
    }
}

#[test]
fn what_is_not_at_hand_is_skipped_by_name() {
    let lab = Lab::empty();
    let line = format!("verify '{}'", fixture_record("gate").display());
    let partial = |variable: &str, value: &str, why: &str| {
        Ran::of(lab.command(&line).env(variable, value))
            .exits(0)
            .says("PASS-PARTIAL\n")
            .says(why)
    };
    assert_eq!(lab.ok(&line).stdout, "PASS\n");
    partial("BREAKEVEN", "/nowhere", "not checked: workloads");

    lab.write("suite/other.wast", "");
    partial(
        "BREAKEVEN_SUITE",
        "suite",
        "not checked: board: the suite at hand is not the recorded one",
    );
    crate::lab::copy(&fixture("checkout/corpus"), &lab.root.join("corpus"));
    lab.write("corpus/weight2.wasm", "rebuilt");
    partial(
        "BREAKEVEN_CORPUS",
        "corpus/manifest.toml",
        "not checked: workloads: pack (short): the corpus has another module",
    );
}

#[test]
fn a_record_cannot_name_a_command_or_a_path() {
    let lab = Lab::empty();
    let mut record = Record::open(&fixture_record("board-changed")).unwrap();
    record.experiment.cells[0].workload = "../corpus/weight1.wasm".into();
    for arm in &mut record.experiment.arms {
        arm.command = "touch made".into();
        // The mock engine would evaluate this.
        arm.gates.insert("skip".into(), "on; touch made".into());
    }
    Forgery::concluded(record).write(&lab.root.join("record"));
    lab.ok("verify record")
        .says("gate values are not at hand")
        .says("no such workload");
    assert!(!lab.root.join("made").exists());

    fs::rename(
        lab.root.join("record/samples.csv"),
        lab.root.join("outside.csv"),
    )
    .unwrap();
    std::os::unix::fs::symlink("../outside.csv", lab.root.join("record/samples.csv")).unwrap();
    lab.run("verify record").exits(3).says("not a regular file");
}

#[test]
fn a_newer_format_is_refused_by_name_and_a_usage_error_is_no_verdict() {
    let lab = Lab::empty();
    lab.write("record/record.json", r#"{"format": 3}"#);
    lab.run("verify record")
        .exits(3)
        .says("record format 3 is not known");
    lab.run("verify nowhere").exits(3);
    lab.run("verify").exits(64);
}

#[test]
fn a_work_count_must_be_exact_unless_the_workload_never_repeats_one() {
    let lab = Lab::empty();
    for (off_by, wander, status) in [(1, "", 2), (0, "runs", 0), (5000, "runs", 2)] {
        let mut record = Record::open(&fixture_record("gate")).unwrap();
        record.experiment.cells[0].units = Some(20_050 + off_by);
        Forgery::concluded(record).write(&lab.root.join("record"));
        Ran::of(lab.command("verify record").env("MOCK_WANDER", wander)).exits(status);
    }
}
