//! `bench peers`: rivals, peers that are there for reference, and targets.

use std::fs;

use breakeven_lab::record::Record;
use breakeven_lab::rule::{Class, Outcome, Results};

use crate::lab::{Lab, fixture};

/// A checkout in which no peer that this machine happens to have is found.
fn checkout() -> Lab {
    let lab = Lab::checkout();
    let config = lab.read("lab.toml").replace(r#", "wasmtime"]"#, "]");
    lab.write("lab.toml", config);
    lab.commit();
    lab
}

#[test]
fn sets_the_engine_beside_its_peers() {
    let lab = checkout();
    let engine = fixture("mock-engine.sh");
    let peer = |name: &str, body: &str| {
        lab.script(
            &format!("benches/peers/target/release/peer-{name}"),
            &format!("{body} exec '{}' \"$@\"", engine.display()),
        )
    };
    peer("wasmi", "MOCK_RATE=1000");
    peer(
        "winch",
        "case $4 in *weight3*) exit 1 ;; esac; MOCK_RATE=200",
    );
    peer("cranelift", "MOCK_RATE=80");
    let record = Record::open(
        &lab.ok("bench peers --seconds 0 --json")
            .says("applications is left out")
            .says("v8 is missing")
            .record(),
    )
    .unwrap();
    let Results::Standings(results) = &record.results else {
        panic!("not standings")
    };

    let speed = |group: &str, class, peer: &str| {
        let found = results.standings.iter().find(|each| {
            (each.group.as_str(), each.class, each.peer.as_str()) == (group, class, peer)
        });
        found.map(|each| (each.cells, each.speed.estimate / 10_000))
    };
    assert_eq!(speed("tuned", Class::Long, "winch"), Some((2, 199)));
    assert_eq!(speed("untuned", Class::Medium, "cranelift"), Some((1, 82)));
    assert_eq!(speed("tuned", Class::Long, "wasmi"), None);
    assert_eq!(speed("untuned", Class::Short, "winch"), None);
    let worst = &record.experiment.cells[results.worst[0]];
    assert_eq!(
        (worst.workload.as_str(), worst.size.as_str()),
        ("parse", "long")
    );
    let report = lab.read(record.folder.join("report.md"));
    assert!(
        report.contains("v8 is missing")
            && report.contains("winch is absent")
            && report.contains("peers.svg")
    );

    lab.write("mine.wasm", "");
    lab.commit();
    let own = lab.ok("bench peers --seconds 0 --json --wasm mine.wasm");
    assert_eq!(own.json()["citable"], false);
}

const PEERS: &str = r#"
[[peer]]
name = "slow"
program = "slow"

[[peer]]
name = "ahead-of-time"
program = "quick"
prepare = "{root}/compile {module} {cache}/out"
command = "{program} run {options} {cache}/out {args}"
rival = false
sizes = ["medium"]

[[peer]]
name = "outside"
program = "quick"
whole_process = true
rival = false
workloads = ["parse"]

[[target]]
name = "Met"
speed = 1.5

[[target]]
name = "The best of two"
against = ["slow", "ahead-of-time"]
measure = "execution"
speed = 1

[[target]]
name = "Worst"
worst = true

[[target]]
name = "Nothing counts"
length = "long"

[[target]]
name = "Processes"
against = ["outside"]
measure = "process"
"#;

/// A checkout with `PEERS` in place of its own. Against the engine's 100 ns for a unit of work,
/// `slow` takes 400 and `quick` 50.
fn with_targets() -> Lab {
    let lab = Lab::checkout();
    let config = lab.read("lab.toml");
    lab.write(
        "lab.toml",
        config.split("[peers]").next().unwrap().to_owned() + PEERS,
    );
    for (name, rate) in [("slow", 400), ("quick", 50)] {
        let engine = fixture("mock-engine.sh");
        lab.script(
            name,
            &format!("MOCK_RATE={rate} exec '{}' \"$@\"", engine.display()),
        );
    }
    lab.script("compile", r#"echo "$1" >>"$0.log" && cp "$1" "$2""#);
    lab.write(".gitignore", "*.log\n/results/\n");
    lab.commit();
    lab
}

const BENCH: &str = "bench peers --seconds 0 --json --workloads tuned --sizes short,medium";

#[test]
fn each_target_is_held_to_the_best_of_its_peers() {
    let lab = with_targets();
    let record = Record::open(&lab.ok(BENCH).record()).unwrap();
    let Results::Standings(results) = &record.results else {
        panic!("not standings")
    };
    let [met, best_of_two, worst, nothing, processes] = &results.targets.as_ref().unwrap()[..]
    else {
        panic!("not five targets")
    };
    let [met, best_of_two, worst, processes] =
        [met, best_of_two, worst, processes].map(|each| each.as_ref().unwrap());
    assert_eq!((met.cells.len(), met.outcome), (4, Some(Outcome::Met)));
    // A quarter of the speed on two cells, and twice the speed on the other two.
    assert_eq!(best_of_two.speed.estimate / 10_000, 141);
    assert_eq!(record.experiment.cells[worst.cells[0]].size, "short");
    assert!(nothing.is_none());
    assert_eq!((processes.cells.len(), processes.outcome), (2, None));
    assert!(results.cells.iter().all(|cell| cell.best == "slow"));

    let report = lab.read(record.folder.join("report.md"));
    assert!(report.contains("| The best of two | 4 | slow, ahead-of-time | 1.41x"));
    assert!(report.contains("meets 2 of 2 targets") && report.contains("targets.svg"));
}

#[test]
fn a_module_is_prepared_once_for_each_build_of_a_peer() {
    let lab = with_targets();
    let prepared = || {
        assert_eq!(lab.ok(BENCH).json()["citable"], true);
        lab.read("compile.log").lines().count()
    };
    let first = prepared();
    assert!(first > 0);
    assert_eq!(prepared(), first);
    fs::remove_file(lab.root.join("quick")).unwrap();
    fs::copy(fixture("mock-engine.sh"), lab.root.join("quick")).unwrap();
    lab.commit();
    assert_eq!(prepared(), 2 * first);
}

#[test]
fn a_peer_that_cannot_prepare_a_module_sits_it_out() {
    let lab = with_targets();
    lab.write("compile.sh", "exit 9");
    let why = "ahead-of-time exited with status 9 while it prepared the module";
    lab.ok(BENCH).says(why);
}

#[test]
fn a_mistake_in_a_target_is_named() {
    for (from, to, why) in [
        (r#"["outside"]"#, r#"["outsde"]"#, "did you mean `outside`"),
        ("speed = 1.5", "speed = -1", "a speed is from"),
        (
            r#"measure = "process""#,
            "",
            "its measure must be `process`",
        ),
    ] {
        let lab = with_targets();
        lab.edit("lab.toml", from, to);
        lab.refuses(BENCH, why);
    }
}
