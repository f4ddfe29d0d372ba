//! `compare`, on commands and on revisions.

use breakeven_lab::record::Record;

use crate::lab::{Lab, Ran, fixture};

#[test]
fn no_shell_sees_a_command() {
    let lab = Lab::empty();
    let line =
        r#"compare --quick --json "echo $HOME; touch made" "printf '%s\n' '$HOME; touch made'""#;
    let record = Record::open(&lab.run(line).record()).unwrap();
    assert!(record.experiment.fault.is_none());
    assert!(!lab.root.join("made").exists());
}

#[test]
fn outputs_must_be_equal_across_arms() {
    let lab = Lab::empty();
    let ran = lab
        .run("compare --json 'echo {n}' 'echo 1' --work 1,2")
        .exits(1)
        .says("wrong answer")
        .says("command: echo 1");
    assert_eq!(ran.json()["verdict"], "invalid");
    assert!(ran.record().starts_with(lab.root.join("results/compare")));
}

#[test]
fn an_incumbent_that_never_prints_the_same_is_the_one_blamed() {
    Lab::empty()
        .run("compare 'mktemp -u' 'echo 1'")
        .exits(1)
        .says("the arm A twin printed a wrong answer")
        .says(">/dev/null");
}

#[test]
fn a_shell_operator_gets_a_warning_unless_it_is_quoted() {
    let lab = Lab::empty();
    let warns = |command: &str| {
        let ran = lab.run(&format!("compare false \"{command}\""));
        ran.stderr.contains("is a plain argument")
    };
    assert!(warns("true | wc") && warns("true 2>/dev/null") && warns("true && true"));
    assert!(!warns("true '|'") && !warns("sh -c 'true | wc'"));
}

#[test]
fn each_size_has_a_verdict_and_the_record_has_no_absolute_path() {
    let lab = Lab::empty();
    let command = format!(
        "\"true '{0}' --in={1}/input {{n}}\"",
        lab.root.display(),
        lab.home.path().display()
    );
    let ran = lab.run(&format!(
        "compare --quick --json --results elsewhere --work 5,1,3 {command} {command}"
    ));
    let json = ran.json();
    let sizes: Vec<_> = json["cells"]
        .as_array()
        .unwrap()
        .iter()
        .map(|cell| (cell["work"].as_i64().unwrap(), cell["verdict"].is_string()))
        .collect();
    assert_eq!(sizes, [(5, true), (1, true), (3, true)]);
    assert_eq!(json["time_ppm"], json["cells"][2]["time_ppm"]);
    assert!(
        ["shape", "estimate", "low", "high"]
            .iter()
            .all(|key| json["break_even"].get(key).is_some())
    );
    assert!(ran.record().starts_with(lab.root.join("elsewhere")));
    assert_eq!(
        Record::open(&ran.record()).unwrap().experiment.arms[0].command,
        "true '…/mon dépôt' --in=…/input {n}"
    );
}

#[test]
fn a_mistaken_command_is_named() {
    let lab = Lab::empty();
    lab.refuses(
        "compare true no-such-program",
        "no program `no-such-program`",
    );
    lab.refuses("compare true \"echo 'open\"", "quote is not closed");
    lab.refuses("compare true ''", "empty");
    lab.refuses("compare true true --work 1,2", "{n}");
    lab.refuses("compare true 'echo {n}'", "--work");
    lab.run("compare true").exits(64);
    assert!(lab.folders().is_empty());
}

#[test]
#[cfg(target_os = "linux")]
fn arms_can_be_held_to_one_core() {
    let lab = Lab::empty();
    let record = Record::open(
        &lab.run("compare --quick --json --cores 1 'echo 1' nproc")
            .record(),
    )
    .unwrap();
    assert!(record.experiment.fault.is_none());
}

#[test]
fn revisions_are_built_outside_the_work_tree_and_their_interval_is_widened() {
    let lab = Lab::checkout();
    let engine = |rate| {
        format!(
            "#!/bin/sh\nMOCK_RATE={rate} exec '{}' \"$@\"\n",
            fixture("mock-engine.sh").display()
        )
    };
    lab.script("cargo", r#"mkdir -p "$CARGO_TARGET_DIR/release"; install engine.sh "$CARGO_TARGET_DIR/release/breakeven""#);
    for rate in [100, 50] {
        lab.write("engine.sh", engine(rate));
        lab.commit();
    }
    let run = |line| Ran::of(lab.command(line).env("CARGO", lab.root.join("cargo")));
    let json = run("compare --rev HEAD~1 --rev HEAD --workloads parse --quick --json")
        .exits(0)
        .json();
    // 1,030,000 ns, and 20,050 units at 50 ns instead of 100.
    assert_eq!(
        json["time_ppm"],
        serde_json::json!({ "estimate": 669_686, "low": 653_686, "high": 685_686 })
    );
    assert_eq!(lab.git(&["status", "--porcelain"]), "");
    run("compare --rev HEAD --rev nowhere")
        .exits(1)
        .says("`nowhere` does not name a commit");
}
