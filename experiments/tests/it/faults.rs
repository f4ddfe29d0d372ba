//! Arms that go wrong, and a lab that is stopped, starved or doubled.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::time::Duration;

use crate::lab::Lab;

#[track_caller]
fn eventually(what: &str, holds: impl Fn() -> bool) {
    for _ in 0..6000 {
        if holds() {
            return;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    panic!("never: {what}");
}

fn is_running(lab: &Lab, pid: &str) -> bool {
    let state = lab.shell(&format!("ps -o stat= -p {pid}")).stdout;
    !state.trim().is_empty() && !state.trim().starts_with('Z')
}

/// A lab whose arm has started a child of its own, and waits; and the ids of those two.
fn stuck(lab: &Lab) -> (Child, Vec<String>) {
    lab.script(
        "arm",
        "sleep 120 & echo $$ $! >pids.new; mv pids.new pids; wait",
    );
    let child = lab
        .command("compare ./arm ./arm --timeout 120")
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    eventually("the arm starts", || lab.root.join("pids").exists());
    (
        child,
        lab.read("pids")
            .split_whitespace()
            .map(str::to_owned)
            .collect(),
    )
}

#[test]
fn an_arm_that_goes_wrong_makes_the_experiment_invalid() {
    let lab = Lab::checkout();
    for (value, limit, problem) in [
        ("crash", 30, "stderr: the mock fell over"),
        ("wrong", 30, "printed a wrong answer"),
        ("hang", 1, "hung"),
    ] {
        lab.plan(
            "broken",
            &format!("challengers = ['{value}']\ntimeout_seconds = {limit}"),
        );
        let ran = lab
            .run("bench broken --json --expect invalid")
            .exits(1)
            .says(problem)
            .says(&format!("--gate broken={value}"));
        assert_eq!(ran.json()["verdict"], "invalid");
        lab.ok(&format!("verify '{}'", ran.record().display()));
        lab.refuses("flip broken", "is invalid");
        lab.refuses("cite broken", "is invalid");
    }
}

#[test]
fn an_interrupt_leaves_no_record_and_no_process() {
    let lab = Lab::empty();
    let (mut child, pids) = stuck(&lab);
    lab.shell(&format!("kill -INT {}", child.id())).exits(0);
    assert_eq!(child.wait().unwrap().code(), Some(130));
    eventually("the arm and its child end", || {
        pids.iter().all(|pid| !is_running(&lab, pid))
    });
    assert!(lab.folders().is_empty());
}

#[test]
#[cfg(target_os = "linux")]
fn an_arm_dies_with_a_lab_that_is_killed() {
    let lab = Lab::empty();
    let (mut child, pids) = stuck(&lab);
    child.kill().unwrap();
    child.wait().unwrap();
    eventually("the arm ends", || !is_running(&lab, &pids[0]));
    lab.shell(&format!("kill {}", pids[1]));
    assert!(lab.folders().is_empty());
}

#[test]
fn a_second_lab_waits_for_the_first() {
    let lab = Lab::empty();
    let (mut first, _) = stuck(&lab);
    let mut second = lab
        .command("compare 'touch ran' true --quick")
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(second.stderr.take().unwrap()).lines();
    assert!(
        lines
            .next()
            .unwrap()
            .unwrap()
            .contains("Another lab is measuring")
    );
    assert!(!lab.root.join("ran").exists());
    lab.shell(&format!("kill {}", first.id())).exits(0);
    first.wait().unwrap();
    second.wait().unwrap();
    assert!(lab.root.join("ran").exists());
}

/// A limit on the size of a file stops the lab in the middle of writing: with an error, as a full
/// disk does, if its signal is ignored, and otherwise dead.
#[test]
fn a_lab_stopped_while_writing_leaves_no_half_record() {
    let lab = Lab::checkout();
    let earlier = lab.adopt("board-changed");
    lab.plan("skip", "challengers = ['on']");
    for blocks in [3, 5] {
        lab.shell(&format!(
            "trap '' XFSZ; ulimit -f {blocks}; \"$0\" bench skip"
        ))
        .exits(1)
        .says("none was added");
        assert_eq!(lab.folders(), [earlier.as_str()]);

        assert!(
            lab.shell(&format!(
                "ulimit -c 0; ulimit -f {blocks}; \"$0\" bench skip"
            ))
            .code
                > 128
        );
        assert_eq!(lab.git(&["status", "--porcelain"]), "");
        assert_eq!(lab.ok("status --json").json()[3]["records"], 1);
    }
    assert!(lab.folders()[0].starts_with("results/scratch/.partial-"));
    lab.ok(&format!("verify {earlier}"));
    lab.ok("bench skip");
    assert!(
        lab.folders()
            .iter()
            .all(|folder| folder.starts_with("results/skip/"))
    );
}

#[test]
fn a_results_folder_that_cannot_be_written_is_refused_before_measuring() {
    let lab = Lab::empty();
    lab.write("file", "");
    lab.refuses(
        "compare 'touch ran' true --results file/results",
        "cannot write to",
    );
    assert!(!lab.root.join("ran").exists());
}
