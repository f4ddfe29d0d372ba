//! What is in the cache when a sample starts, and which build a plan is given.

use std::collections::BTreeSet;

use crate::lab::{Lab, Ran, fixture};

/// How many earlier runs each timed run found in its cache, under a plan with these lines.
fn earlier_runs(lines: &str) -> BTreeSet<usize> {
    let lab = Lab::checkout();
    let counting = r#"
        if [ "$1" = run ]; then
            touch "$XDG_CACHE_HOME/runs"
            case "$*" in *--timings*) wc -l <"$XDG_CACHE_HOME/runs" >>"$0.log" ;; esac
            echo >>"$XDG_CACHE_HOME/runs"
        fi"#;
    let engine = fixture("mock-engine.sh");
    lab.script(
        "counting",
        &format!("{counting}\nexec '{}' \"$@\"", engine.display()),
    );
    lab.plan("drag", &format!("challengers = ['on']\n{lines}"));
    Ran::of(
        lab.command("bench drag")
            .env("BREAKEVEN", lab.root.join("counting")),
    )
    .exits(0);
    assert!(!lab.home.path().join("cache/runs").exists());
    let log = lab.read("counting.log");
    log.lines()
        .map(|line| line.trim().parse().unwrap())
        .collect()
}

#[test]
fn every_sample_starts_cold() {
    assert_eq!(earlier_runs(""), BTreeSet::from([0]));
}

#[test]
fn a_warm_plan_fills_each_arms_cache_first() {
    assert_eq!(earlier_runs("warm = 3").first(), Some(&3));
}

#[test]
fn a_plan_that_needs_only_a_partial_build_waits_for_no_other() {
    let mut lab = Lab::checkout();
    lab.has_own_workloads = true;
    let config = lab.read("lab.toml");
    let run = &config[config.find("[run]").unwrap()..config.find("[[manifest]]").unwrap()];
    let builds = format!(
        r#"name = "breakeven"
        [build]
        command = "mkdir -p target/release && ln -sf '{0}' target/release/breakeven"
        partial = {{ hold = {{ skip = "off" }}, command = "ln -sf '{0}' part", program = "part" }}
        "#,
        fixture("mock-engine.sh").display()
    );
    lab.write(
        "lab.toml",
        builds + run + "[[manifest]]\npath = 'corpus/manifest.toml'",
    );
    let is_partial = |lines: &str| {
        lab.plan("drag", &format!("challengers = ['on']\n{lines}"));
        let mut bench = lab.command("bench drag --quick --no-board");
        let ran = Ran::of(bench.env_remove("BREAKEVEN").env_remove("CARGO_TARGET_DIR"));
        ran.exits(0).stdout.contains("built without the parts")
    };
    assert!(is_partial("hold = { skip = 'off' }"));
    assert!(!lab.root.join("target").exists());
    assert!(!is_partial(""));
    assert!(
        !is_partial("hold = { skip = 'off' }"),
        "the whole build is at hand"
    );
}
