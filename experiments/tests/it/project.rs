//! Any project, through `lab.toml`, `init` and the report file.

use std::fs;

use crate::lab::{Lab, Ran};

/// Sorting first costs 1 ms, and saves 9 us on each of N searches.
const SEARCH: &str = r#"
case $1 in on) sort=1000000 each=1000 ;; *) sort=0 each=10000 ;; esac
echo "{\"sort_ns\":$sort,\"search_ns\":$(($2 * each + 5000))}" >"$BREAKEVEN_LAB_REPORT"
echo "found $2"
"#;

/// A repository that `init` has made a project of, with more of its arguments.
fn searching(more: &str) -> Lab {
    let lab = Lab::empty();
    lab.write("search.sh", SEARCH);
    lab.git(&["init", "--quiet"]);
    lab.ok(&format!(
        "init 'sh search.sh {{gate.sorted}} {{n}}' --gate sorted=off,on --work 1000 --phases sort,search {more}"
    ));
    own(&lab, "new sorted").exits(0);
    lab.write(
        "plans/sorted.toml",
        lab.read("plans/sorted.toml") + "witness = false\n",
    );
    lab.commit();
    lab
}

/// Runs the lab on the project's own workloads.
fn own(lab: &Lab, line: &str) -> Ran {
    Ran::of(lab.command(line).env_remove("BREAKEVEN_CORPUS"))
}

#[test]
fn another_project_goes_from_init_to_a_cited_adr() {
    let lab = searching("--check true");
    let outcome = own(&lab, "bench sorted --json").exits(0).json();
    assert_eq!(
        (&outcome["winner"], &outcome["citable"]),
        (&"on".into(), &true.into())
    );
    let crossing = outcome["break_even"]["estimate"].as_i64().unwrap();
    assert!((100..=122).contains(&crossing), "{crossing}");

    let before = lab.read("lab.toml");
    own(&lab, "flip sorted").exits(0);
    let after = lab.read("lab.toml");
    assert!(after.contains("default = \"on\"\nstate = \"accepted\"\nrecord = \"results/sorted/"));
    assert_eq!(after.lines().count(), before.lines().count() + 2);
    assert!(lab.read("docs/adr/0001-sorted.md").contains("([record "));
    own(&lab, "audit").exits(0);
    own(
        &lab,
        &format!("verify '{}'", outcome["record"].as_str().unwrap()),
    )
    .exits(0);
    assert_eq!(lab.git(&["status", "--porcelain"]), "");
}

#[test]
fn the_sample_that_init_writes_runs_as_it_is() {
    let lab = Lab::empty();
    lab.ok("init").says("`new level`");
    lab.refuses("init", "exists already");
    own(&lab, "new level").exits(0);
    // Its times are real, so any verdict will do.
    let ran = own(&lab, "bench level --quick --json");
    assert_eq!(ran.json()["arm"], "1", "{ran:?}");
}

#[test]
fn init_writes_nothing_that_the_lab_would_refuse() {
    let lab = Lab::empty();
    lab.refuses("init 'a {gate.x} | b' --gate x=1,2", "sh -c");
    lab.refuses("init 'a {gate.y}' --gate x=1,2", "did you mean `x`?");
    lab.refuses("init a --gate x=1,2", "never told x");
    lab.refuses("init 'a {gate.x}' --gate x=1", "two values");
    assert_eq!(fs::read_dir(&lab.root).unwrap().count(), 0);
}

#[test]
fn a_value_that_fails_the_check_is_declined() {
    let lab = searching("--check 'test {gate.sorted} = off'");
    own(&lab, "bench sorted --quick --expect decline").exits(0);
    lab.edit("lab.toml", "test {gate.sorted} = off", "false");
    own(&lab, "bench sorted --quick")
        .exits(1)
        .says("nothing passes the check");
}

#[test]
fn the_build_runs_first_and_keeps_off_standard_output() {
    let lab = searching("--build 'echo building && mv source.sh search.sh'");
    fs::rename(lab.root.join("search.sh"), lab.root.join("source.sh")).unwrap();
    let ran = own(&lab, "bench sorted --quick --json")
        .exits(0)
        .says("building");
    assert_eq!(ran.json()["winner"], "on");
    own(&lab, "bench sorted --quick")
        .exits(1)
        .says("the build, `echo building");
}

#[test]
fn a_bad_report_is_named() {
    let lab = searching("");
    for (report, why) in [
        ("{\"sort_ns\": 1}", "did not write search_ns"),
        ("{\"sort_ns\": 1.5}", "reported sort_ns as 1.5"),
        ("sort_ns=1", "not a valid JSON object"),
    ] {
        lab.write(
            "search.sh",
            format!("echo '{report}' >\"$BREAKEVEN_LAB_REPORT\""),
        );
        own(&lab, "bench sorted --quick").exits(1).says(why);
    }
}

#[test]
fn a_mistake_in_lab_toml_gets_its_line() {
    let lab = searching("");
    let good = lab.read("lab.toml");
    for (from, to, why) in [
        ("{n}", "{work}", "unknown placeholder `work`"),
        (
            "phases = [\"sort\"",
            "phase = [\"sort\"",
            "unknown field `phase`",
        ),
        ("name = \"sorted\"", "name = \"../x\"", "a name has only"),
    ] {
        let line = 1 + good[..good.find(from).unwrap()].matches('\n').count();
        lab.write("lab.toml", good.replacen(from, to, 1));
        own(&lab, "new sorted")
            .exits(1)
            .says(&format!("lab.toml:{line}: {why}"));
    }
}

#[test]
fn a_flip_keeps_a_bom_and_crlf() {
    let lab = searching("");
    lab.write(
        "lab.toml",
        format!("\u{feff}{}", lab.read("lab.toml").replace('\n', "\r\n")),
    );
    lab.commit();
    own(&lab, "bench sorted").exits(0);
    own(&lab, "flip sorted").exits(0);
    let changes = lab.git(&["show", "--format=", "--numstat", "--", "lab.toml"]);
    assert_eq!(changes, "3\t1\tlab.toml\n");
}
