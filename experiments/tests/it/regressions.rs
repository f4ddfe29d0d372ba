//! Finding what got slower: `compare --rev`, `bisect`, `history` and `explain`, on a small project
//! whose program reports the time that its source says.

use breakeven_lab::record::Record;
use serde_json::{Value, json};

use crate::lab::Lab;

/// The build stamps its folder and the time into the program, as compilers do, and logs itself.
const LAB_TOML: &str = r##"name = "tool"
[build]
command = '''
test ! -e broken
echo "$PWD" >>"$XDG_CACHE_HOME/builds"
{ cat rates main.sh; echo "# $PWD ${SOURCE_DATE_EPOCH:-$(date +%N)}"; } >tool
'''
[run]
program = "tool"
interpreter = "sh"
command = "{program} {options} {workload}"
phases = ["load", "work"]
[run.options]
profile = "{value}.folded"
[[workload]]
name = "parse"
sizes.short = { work = 1 }
[[workload]]
name = "sort"
sizes.short = { work = 1 }
"##;

const MAIN: &str = r#"[ $# = 1 ] || { printf 'main;parse %s\nmain;sort %s\n' $parse $sort >"$1"; shift; }
eval rate=\$$1
echo "{\"load_ns\":0,\"work_ns\":$((${DRIFT:-1} * rate * (10000 + $$ % 50)))}" >"$BREAKEVEN_LAB_REPORT"
"#;

fn project() -> Lab {
    let mut lab = Lab::empty();
    lab.has_own_workloads = true;
    lab.write("lab.toml", LAB_TOML);
    lab.write("main.sh", MAIN);
    lab.write(".gitignore", "/results/scratch/\n");
    lab.git(&["init", "--quiet", "--initial-branch", "main"]);
    commit(&lab, 100, 100);
    lab
}

/// Commits a change to the sources that leaves the workloads with these times.
fn commit(lab: &Lab, parse: u32, sort: u32) -> String {
    let change = lab.shell("git rev-list --count --all").stdout;
    lab.write("rates", format!("parse={parse} sort={sort} # {change}"));
    lab.commit();
    head(lab)
}

fn head(lab: &Lab) -> String {
    lab.git(&["rev-parse", "HEAD"]).trim().into()
}

fn builds(lab: &Lab) -> usize {
    lab.read(lab.home.path().join("cache/builds"))
        .lines()
        .count()
}

#[test]
fn a_change_gets_one_of_four_words_and_a_shown_loss_fails() {
    let lab = project();
    for (sort, word, status) in [
        (184, "slower", 3),
        (184, "the same", 0),
        (100, "faster", 0),
        (103, "unclear", 0),
    ] {
        commit(&lab, 100, sort);
        let line =
            "compare --rev HEAD~1 --rev HEAD --workloads sort --fail-if-slower 10 --max-runs 12";
        lab.run(line).exits(status).says(word);
        assert_eq!(lab.run(&format!("{line} --json")).json()["change"], word);
    }
}

#[test]
fn a_loss_in_one_cell_fails_though_another_hides_it() {
    let lab = project();
    commit(&lab, 50, 150);
    lab.run("compare --rev HEAD~1..HEAD --fail-if-slower 20")
        .exits(3)
        .says("B is more than 20.00% slower on sort");
    lab.ok("compare --rev HEAD~1..HEAD --fail-if-slower 60");
}

#[test]
fn builds_are_kept_and_the_same_source_gives_the_same_bytes() {
    let lab = project();
    for path in ["CHANGELOG.md", "docs/page.md"] {
        lab.write(path, "Words.\n");
        lab.commit();
    }
    let record =
        Record::open(&lab.ok("compare --rev HEAD~2..HEAD --quick --json").record()).unwrap();
    assert_eq!(builds(&lab), 2, "a page of the docs needs no build");
    let hashes = &record.context.binaries;
    assert!(hashes["A"] == hashes["B"] && hashes["B"] == hashes["C"]);
    assert_eq!(record.experiment.plan.widen_ppm, 0);
    assert_eq!(record.experiment.cells.len(), 2, "--quick drops nothing");

    lab.ok("compare --rev HEAD~2 --rev HEAD --quick");
    assert_eq!(builds(&lab), 2);
    assert_eq!(lab.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_build_does_not_wait_for_the_lock() {
    let lab = project();
    commit(&lab, 100, 100);
    let lock = std::fs::File::create(lab.home.path().join("lock")).unwrap();
    lock.lock().unwrap();
    let mut child = lab.command("compare --rev HEAD~1..HEAD --quick");
    let mut child = child.stderr(std::process::Stdio::piped()).spawn().unwrap();
    let mut lines = std::io::BufRead::lines(std::io::BufReader::new(child.stderr.take().unwrap()));
    assert!(lines.any(|line| line.unwrap().contains("Another lab is measuring")));
    assert_eq!(builds(&lab), 2);
    lock.unlock().unwrap();
    assert!(child.wait().unwrap().success());
}

#[test]
fn bisect_finds_a_tenth_among_thirty_commits_and_leaves_a_record() {
    let lab = project();
    let good = head(&lab);
    let commits: Vec<String> = (1..=30)
        .map(|n| commit(&lab, 100, if n < 19 { 100 } else { 110 }))
        .collect();
    let ran = lab.ok(&format!("bisect {good} HEAD --json"));
    assert_eq!(ran.json()["commit"], commits[18]);
    assert!(builds(&lab) <= 7);

    let record = Record::open(&ran.record()).unwrap();
    assert!(record.context.scratch.is_none() && record.files.contains(&"bisect.svg".into()));
    assert_eq!(
        Vec::from_iter(record.context.commits.values()),
        [&commits[17], &commits[18]]
    );
    assert_eq!(record.experiment.workloads(), ["sort"]);
    assert_eq!(head(&lab), commits[29]);
}

#[test]
fn bisect_follows_a_merged_branch() {
    let lab = project();
    let good = head(&lab);
    lab.git(&["switch", "--quiet", "--create", "side"]);
    commit(&lab, 100, 100);
    let culprit = commit(&lab, 130, 130);
    commit(&lab, 130, 130);
    lab.git(&["switch", "--quiet", "main"]);
    lab.write("other", "");
    lab.commit();
    lab.git(&["merge", "--quiet", "--no-edit", "side"]);
    lab.ok(&format!("bisect {good} HEAD"))
        .says(&format!("{culprit} is the first slow commit"));
}

#[test]
fn bisect_names_no_single_commit_without_evidence() {
    let lab = project();
    let good = head(&lab);
    let same = commit(&lab, 100, 100);
    lab.write("broken", "");
    let broken = commit(&lab, 100, 100);
    lab.git(&["rm", "--quiet", "broken"]);
    let slow = commit(&lab, 130, 130);
    let found = lab
        .run(&format!("bisect {good} HEAD --json"))
        .exits(3)
        .json();
    assert_eq!(found["commit"], Value::Null);
    let suspects = found["suspects"].as_array().unwrap();
    assert!(
        suspects.len() == 2
            && [broken, slow]
                .iter()
                .all(|each| suspects.contains(&json!(each)))
    );

    lab.refuses(
        &format!("bisect {good} {same}"),
        "is not shown to be slower",
    );
    lab.refuses(&format!("bisect HEAD {good}"), "does not come before");

    let start = head(&lab);
    for rate in 131..=142 {
        commit(&lab, rate, rate);
    }
    lab.run(&format!("bisect {start} HEAD --max-runs 12"))
        .exits(3)
        .says("a little at a time");
}

#[test]
fn history_marks_where_a_workload_stepped_in_the_order_of_commits() {
    let lab = project();
    let commits = [100, 100, 125, 125].map(|sort| commit(&lab, 100, sort));
    // The later commits are measured first.
    lab.ok("compare --rev HEAD~1..HEAD --max-runs 12");
    lab.ok("compare --rev HEAD~4..HEAD~2 --max-runs 12");
    let history = lab.ok("history --json").json();
    let points = history["points"].as_array().unwrap();
    assert_eq!(points.len(), 10);
    let steps: Vec<&Value> = points
        .iter()
        .filter(|point| !point["step"].is_null())
        .collect();
    let [step] = steps[..] else {
        panic!("{steps:?}")
    };
    assert_eq!(
        [&step["workload"], &step["step"]["since"], &step["commit"]],
        ["sort", &commits[1], &commits[2]]
    );
    assert!(
        lab.read("results/scratch/history/history-2.svg")
            .contains(&format!("at {:.7}", commits[2]))
    );
    lab.refuses("history srot", "did you mean `sort`");
}

#[test]
fn history_does_not_take_drift_for_a_step_between_commits_that_ran_together() {
    let lab = project();
    for drift in ["1", "2", "2"] {
        commit(&lab, 100, 100);
        let mut compare = lab.command("compare --rev HEAD~1..HEAD --workloads sort -M 12");
        crate::lab::Ran::of(compare.env("DRIFT", drift)).exits(0);
    }
    lab.ok("history").says("0 steps over 4 commits");
}

#[test]
fn history_says_on_which_machines_a_verdict_holds() {
    let lab = Lab::checkout();
    lab.plan("skip", "challengers = ['on']");
    lab.ok("bench skip --no-board");
    // With a slow enough engine, half of the decoding is no longer worth the margin.
    lab.plan("skip", "challengers = ['on']\ncores = 1");
    let mut elsewhere = lab.command("bench skip --no-board --results elsewhere");
    crate::lab::Ran::of(elsewhere.env("MOCK_RATE", "100000")).exits(0);
    lab.shell("rm -r results/scratch").exits(0);
    let history = lab.ok("history --also elsewhere --json").json();
    let found =
        |index: usize| ["finding", "verdict"].map(|key| history["verdicts"][index][key].clone());
    assert_eq!(
        [found(0), found(1)],
        [["holds", "accept on"], ["does not hold", "decline"]]
    );
}

#[test]
fn explain_names_the_cell_the_phase_and_the_guests_function() {
    let lab = project();
    commit(&lab, 100, 150);
    lab.ok("compare --rev HEAD~1..HEAD");
    let found = lab.ok("explain compare --json").json();
    assert_eq!(
        [&found["workload"], &found["phases_ns"][0]["name"]],
        ["sort", "work"]
    );
    assert_eq!(
        found["guest_function_ns"][0],
        json!({ "name": "sort", "incumbent": 100_000, "challenger": 150_000 })
    );
    assert_eq!(builds(&lab), 2);
}

#[test]
fn explain_runs_only_commands_that_were_typed_here() {
    let lab = Lab::empty();
    let record = lab
        .run("compare --quick --json 'touch ran' 'touch ran ran'")
        .record();
    lab.shell("rm -r ran \"$XDG_CACHE_HOME\"").exits(0);
    lab.ok(&format!("explain '{}'", record.display()))
        .says("not typed on this machine");
    assert!(!lab.root.join("ran").exists());
}
