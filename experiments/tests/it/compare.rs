//! `compare`, on commands and on revisions.

use breakeven_lab::record::Record;

use crate::lab::{Lab, Ran, fixture};

/// The record of one look, in which no run went wrong.
#[track_caller]
fn measured(lab: &Lab, arguments: &str) -> Record {
    let ran = lab.run(&format!("compare --quick --json {arguments}"));
    assert!(!ran.stdout.is_empty(), "{}", ran.stderr);
    let record = Record::open(&ran.record()).unwrap();
    assert!(record.experiment.fault.is_none(), "{}", ran.stderr);
    record
}

/// Fails if a run went wrong. A busy machine may leave the comparison invalid all the same.
#[track_caller]
fn ran_well(ran: Ran) -> Ran {
    if ran.code == 0 {
        ran
    } else {
        ran.says("too unsteady")
    }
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
        .says("--outputs-differ");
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
    lab.refuses("compare", "no command");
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

#[test]
fn shell_syntax_means_what_it_does_in_a_shell_and_every_arm_pays_for_it() {
    let lab = Lab::empty();
    lab.write("three", "a\nb\nc\n");
    let record = measured(
        &lab,
        "'echo 3' 'true && wc -l <three' 'cat t*e | wc -l' 'N=3 printenv N'",
    );
    assert!(
        record
            .context
            .notes
            .iter()
            .any(|note| note.contains("every command ran in sh"))
    );
    let plain = measured(&lab, "\"echo 'a|b'\" \"printf '%s\\n' 'a|b'\"");
    assert!(
        plain
            .context
            .notes
            .iter()
            .all(|note| !note.contains("ran in"))
    );
    measured(&lab, "'cd .' :");

    ran_well(
        lab.run(
            r#"compare -N --quick "echo $HOME; touch made" "printf '%s\n' '$HOME; touch made'""#,
        ),
    );
    assert!(!lab.root.join("made").exists());
}

#[test]
fn hooks_run_around_each_run_and_each_series() {
    let lab = Lab::empty();
    let log = |word| format!("'printf {word} >>log'");
    let [setup, prepare, run, conclude, cleanup] = ["S", "p", "r", "c", "E"].map(log);
    lab.ok(&format!(
        "compare -s {setup} -p {prepare} -C {conclude} -c {cleanup} -w 2 -r 3 {run}"
    ));
    assert_eq!(lab.read("log"), format!("S{}E", "prc".repeat(5)));

    lab.write("log", "");
    lab.run(&format!("compare -s {setup} -c {cleanup} true false"))
        .exits(1);
    assert_eq!(lab.read("log"), "SE");
    lab.refuses(
        "compare --prepare 'exit 4' true true",
        "the prepare command `exit 4` exited with status 4",
    );
    measured(
        &lab,
        "-p 'echo a >f' -p 'echo b >f' 'grep -q a f' 'grep -q b f'",
    );
}

#[test]
fn a_setup_that_depends_on_the_arm_is_in_force_for_each_of_its_runs() {
    let record = measured(
        &Lab::empty(),
        "-L v x,y --setup 'echo {v} >built' 'grep -q {v} built'",
    );
    let names: Vec<_> = record.experiment.arms.iter().map(|arm| &arm.name).collect();
    assert_eq!(names, ["v=x", "v=x twin", "v=y"]);
}

#[test]
fn a_parameter_that_every_command_has_makes_workloads() {
    let lab = Lab::empty();
    let record = measured(
        &lab,
        "-n old -n new -L w a,b -P k 1 2 'echo {w}' 'sh -c \"echo {w}\" {k}'",
    );
    let names: Vec<_> = record.experiment.arms.iter().map(|arm| &arm.name).collect();
    assert_eq!(names, ["old", "old twin", "new (k=1)", "new (k=2)"]);
    assert_eq!(record.experiment.workloads(), ["w=a", "w=b"]);
    lab.refuses("compare -L w a,b true true", "no command has {w}");
}

#[test]
fn every_run_reads_the_whole_input() {
    let lab = Lab::empty();
    lab.write("three", "a\nb\nc\n");
    measured(&lab, "--input three 'echo 3' 'wc -l'");
    ran_well(lab.shell("cat three | \"$0\" compare --quick --input - 'echo 3' 'wc -l'"));
    ran_well(lab.shell("cat three | \"$0\" compare --quick 'echo 0' 'wc -l'")).says("--input -");
    lab.refuses("compare --input missing cat cat", "missing");
}

#[test]
fn failures_and_differing_outputs_pass_only_when_they_are_declared() {
    let lab = Lab::empty();
    measured(&lab, "--outputs-differ 'mktemp -u' 'echo 1'");
    measured(&lab, "--output null 'echo 2' 'echo 1'");
    let record = measured(&lab, "-i true 'exit 7'");
    assert!(
        record
            .samples
            .rows
            .iter()
            .all(|(slot, run)| run.status == if slot.arm == 2 { 7 } else { 0 })
    );
    lab.ok("compare -r 2 --ignore-failure=1,7 false 'exit 7'")
        .says("exited with status 7 in 2 of 2 runs");
    lab.refuses("compare --ignore-failure=1 false 'exit 7'", "status 7");
}

#[test]
fn exports_have_hyperfines_keys_and_keep_text_as_text() {
    let lab = Lab::empty();
    let files =
        "--export-json j --export-csv c --export-markdown m --export-asciidoc a --export-orgmode o";
    ran_well(lab.run(&format!(
        "compare --runs 24 {files} -u microsecond -n '=a|b' -n *c* true true"
    )))
    .says("System");
    let json: serde_json::Value = serde_json::from_str(&lab.read("j")).unwrap();
    let first = &json["results"][0];
    assert_eq!(
        (&first["command"], first["times"].as_array().unwrap().len()),
        (&"=a|b".into(), 24)
    );
    assert!(
        ["mean", "stddev", "median", "user", "system", "min", "max"]
            .iter()
            .all(|key| first[key].is_f64())
    );
    assert!(
        lab.read("c")
            .starts_with("command,mean,stddev,median,user,system,min,max\n'=a|b,")
    );
    assert!(lab.read("m").contains(r"| =a\|b | ") && lab.read("m").contains(" µs"));
    assert!(lab.read("a").contains(r"|=a\|b |") && lab.read("o").contains("| =*c*= |"));
    lab.refuses(
        "compare --export-json nowhere/j true true",
        "cannot write nowhere/j",
    );
}

#[test]
fn a_quick_run_drops_no_size_however_slow() {
    // Only the pilot of the larger size sleeps, which is all that a block's time is judged by.
    let command = "'test {n} = 1 -o -e slept || { sleep 0.7; touch slept; }'";
    let record = measured(&Lab::empty(), &format!("--work 1,0.4k {command} true"));
    let sizes: Vec<_> = record
        .experiment
        .cells
        .iter()
        .map(|cell| cell.work)
        .collect();
    assert_eq!(sizes, [Some(1), Some(400)]);
}

#[test]
fn a_comparison_leaves_the_ledger_alone() {
    let lab = Lab::checkout();
    lab.ok("status --write");
    lab.commit();
    assert_eq!(
        lab.run("compare --json --max-runs 12 true true").json()["citable"],
        true
    );
    assert_eq!(lab.git(&["status", "--porcelain"]), "?? results/compare/\n");
    lab.ok("audit");
}

#[test]
fn a_plan_fixes_the_commands_and_the_terms() {
    let lab = Lab::empty();
    let plan = "\u{feff}question = 'Which?'\r\ncommands = ['echo {w}', 'echo {w} {w}']\r\nparameters.w = [1, 'x']\r\n\
                prepare = 'true'\r\noutputs_differ = true\r\nmargin_percent = 7.5\r\nmetric = 'cpu'\r\nruns = 12\r\n";
    lab.write("plan.toml", plan);
    let record = Record::open(&lab.run("compare --plan plan.toml --json").record()).unwrap();
    let terms = &record.experiment.plan;
    assert_eq!(
        (&*terms.question, terms.margin_ppm, terms.metric.word()),
        ("Which?", 75_000, "cpu")
    );
    assert_eq!(record.experiment.workloads(), ["w=1", "w=x"]);
    lab.run("compare --plan plan.toml --margin 1").exits(64);
    lab.edit("plan.toml", "margin_percent", "margin");
    lab.refuses(
        "compare --plan plan.toml",
        "plan.toml:6: unknown key `margin`",
    );
}

/// A command that reports this time, and these latencies of an operation.
const REPORTS: &str = r#"echo "{\"load_ns\":0,\"work_ns\":$1,\"latencies_ns\":{\"get\":[$(seq -s, 1 97),$2,$2,$2]}}" >"$BREAKEVEN_LAB_REPORT""#;

#[test]
fn a_faster_arm_is_declined_for_its_tail() {
    let lab = Lab::empty();
    lab.write("report", REPORTS);
    let arms = "--phases load,work 'sh report 1000 100' 'sh report 500 300'";
    assert_eq!(measured(&lab, arms).results.winner(), Some("B"));
    let record = measured(&lab, &format!("--worst-tail-loss 50 {arms}"));
    let judgement = record.results.decision().unwrap().featured().unwrap();
    assert_eq!(
        (judgement.verdict.word(), judgement.reason.unwrap().word()),
        ("decline", "tail")
    );
    assert!(record.files.contains(&"latency-1.svg".into()));
    assert!(
        lab.read(record.folder.join("latency.csv"))
            .contains("get,command,as given,B,1200,0.99,300\n")
    );
    lab.refuses(
        "compare --worst-tail-loss 5 true true",
        "reported no latencies",
    );
}

#[test]
fn factors_and_gates_are_run_in_every_combination_and_their_interaction_is_given() {
    let lab = Lab::checkout();
    lab.write("report", REPORTS);
    // Each alone changes nothing, and together they halve the time, of which the contrast is the root.
    let line = "--phases load,work --factor a 0,1 --factor b 0,1 'sh report $((1000 - 500 * {a} * {b})) 99'";
    let record = measured(&lab, line);
    assert_eq!(record.results.winner(), Some("a=1, b=1"));
    let effects = &record.results.decision().unwrap().effects;
    assert_eq!(effects.last().unwrap().time.estimate, 707_106);

    let record = measured(
        &lab,
        "--gate skip=off,on --gate drag=off,on --gate endtable=lazy --workloads parse",
    );
    let gates: Vec<_> = (record.experiment.arms.iter())
        .map(|arm| Vec::from_iter(arm.gates.values().map(String::as_str)).join(" "))
        .collect();
    assert_eq!(
        gates,
        [
            "off lazy off",
            "off lazy off",
            "off lazy on",
            "on lazy off",
            "on lazy on"
        ]
    );
    lab.refuses(
        "compare --gate endtable=scan,eager,lazy --gate skip=off,on",
        "each with two values",
    );
}
