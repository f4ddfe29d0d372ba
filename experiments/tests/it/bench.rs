//! `bench`, from a plan to a record.

use breakeven_lab::record::{Board, Record};
use breakeven_lab::rule::{CurveShape, Test, Verdict};

use crate::forgery::Forgery;
use crate::lab::{Lab, Ran};

#[test]
fn finds_the_planted_break_evens_and_the_winner() {
    let lab = Lab::checkout();
    let ran = lab
        .ok("bench endtable --json --expect accept")
        .says("Estimated time");
    assert_eq!(ran.json()["winner"], "lazy");
    let record = Record::open(&ran.record()).unwrap();
    assert!(record.folder.starts_with(lab.root.join("results/endtable")));

    let decision = record.results.decision().unwrap();
    let models = |arm: &str| -> Vec<i64> {
        let cells = decision.challenger(arm).unwrap().cells.iter();
        (cells.map(|cell| cell.model.as_ref().unwrap()))
            .inspect(|line| assert_eq!(line.shape, CurveShape::After))
            .map(|line| line.units.unwrap().estimate.finite().unwrap())
            .collect()
    };
    assert_eq!(models("eager"), [5000, 10_000, 15_000]);
    assert_eq!(models("lazy"), [1250, 2500, 3750]);
    let even = &ran.json()["break_even"];
    let figure = |key: &str| even[key].as_i64().unwrap();
    assert_eq!(
        (&even["measured"], &even["shape"]),
        (&true.into(), &"after".into())
    );
    assert!(figure("low") <= 2500 && 2500 <= figure("high"), "{even}");
    assert!((2490..=2510).contains(&figure("estimate")), "{even}");
    assert_eq!(Forgery::of(&record.folder).record["break_even"], *even);
    assert_eq!(record.experiment.cells[1].code_bytes, Some(200));

    assert_eq!(
        lab.ok(&format!("verify '{}'", record.folder.display()))
            .stdout,
        "PASS\n"
    );
    for file in record
        .files
        .iter()
        .map(String::as_str)
        .chain(["record.json"])
    {
        let text = lab.read(record.folder.join(file));
        assert!(
            !text.contains(lab.home.path().to_str().unwrap())
                && !text.contains(env!("CARGO_MANIFEST_DIR")),
            "{file} has a path"
        );
        assert!(
            file == "record.json" || !text.contains("<b>"),
            "{file} has markup"
        );
    }
    assert!(
        lab.read(record.folder.join("ratios.svg"))
            .contains("&lt;b&gt;|=1+1")
    );
    assert!(
        lab.read(record.folder.join("report.md"))
            .contains(r"| \<b\>\|=1+1 |")
    );
}

#[test]
fn declines_a_faster_arm_that_changes_the_board() {
    let lab = Lab::checkout();
    lab.plan("skip", "challengers = ['on']");
    let record = Record::open(&lab.ok("bench skip --json").record()).unwrap();
    let judgement = record.results.decision().unwrap().featured().unwrap();
    assert!(judgement.time.high < 900_000);
    assert_eq!(
        (judgement.verdict, judgement.reason),
        (Verdict::Decline, Some(Test::Board))
    );
    lab.refuses("flip skip", "changes the board");
}

#[test]
#[cfg(target_os = "linux")]
fn callgrind_counts_on_one_core() {
    let lab = Lab::checkout();
    lab.script(
        "bin/valgrind",
        r#"printf 'fn=main\n0 %s\n' "$(nproc)" >"${1#*=}"; echo checksum 200"#,
    );
    lab.plan("drag", "challengers = ['on']");
    lab.edit("experiments/plans/drag.toml", "witness = false", "");
    lab.shell(r#"PATH=$PWD/bin:$PATH "$0" bench drag"#)
        .exits(0)
        .says("callgrind's instructions on parse (short): off 1; on 1");
}

#[test]
fn another_verdict_than_the_expected_exits_3() {
    let lab = Lab::checkout();
    lab.plan("drag", "challengers = ['on']");
    lab.run("bench drag --expect accept")
        .exits(3)
        .says("Verdict: decline");
}

#[test]
fn quick_runs_and_uncommitted_changes_go_to_scratch() {
    let lab = Lab::checkout();
    lab.plan("drag", "challengers = ['on']");
    let is_scratch = |line| {
        lab.ok(line)
            .record()
            .starts_with(lab.root.join("results/scratch"))
    };
    let quick = lab.ok("bench drag --quick --json").record();
    lab.refuses(&format!("cite '{}'", quick.display()), "quick run");

    lab.write("docs/note.md", "Docs do not change a measurement.");
    assert!(!is_scratch("bench drag --json"));
    lab.write("engine/new.rs", "");
    assert!(is_scratch("bench drag --json"));
    lab.commit();
    lab.write("docs/plan.toml", lab.read("experiments/plans/drag.toml"));
    lab.ok("bench docs/plan.toml")
        .says("its plan is not committed");
}

#[test]
fn the_sources_hash_survives_a_squash_and_records_name_the_earlier_ones() {
    let lab = Lab::checkout();
    lab.plan("drag", "challengers = ['on']");
    let bench = || Record::open(&lab.ok("bench drag --json").record()).unwrap();
    let first = bench();
    lab.commit();
    lab.git(&["commit", "--quiet", "--amend", "--message", "Squashed"]);
    let second = bench();
    assert_ne!(first.context.commit, second.context.commit);
    assert_eq!(first.context.sources, second.context.sources);
    assert_eq!(
        second.context.earlier,
        [first.folder.file_name().unwrap().to_str().unwrap()]
    );
    lab.plan("drag", "challengers = ['on']\nmargin_percent = 4");
    assert_ne!(bench().context.sources, first.context.sources);
}

#[test]
fn measures_the_users_own_module_with_its_arguments() {
    let lab = Lab::checkout();
    lab.write("mine.wasm", "");
    let ran = lab.ok("bench endtable --quick --json --wasm mine.wasm -- 300");
    let cells = Record::open(&ran.record()).unwrap().experiment.cells;
    assert_eq!(
        (cells.len(), cells[0].workload.as_str(), cells[0].units),
        (1, "mine", Some(30_050))
    );
    lab.refuses(
        "bench endtable --wasm absent.wasm",
        "cannot read absent.wasm",
    );
}

#[test]
fn works_in_an_empty_folder_on_the_built_in_plan_and_corpus() {
    let lab = Lab::empty();
    // It has the real plan's gates, and can print no real answer, but is given a real module.
    lab.script("bin/breakeven", r#"case $1 in
        gates) echo '[{"name":"endtable","kind":"strategy","values":["scan","eager","lazy"],"default":"scan","state":"experimental"},
            {"name":"baseline","kind":"strategy","values":["off"],"default":"off","state":"experimental"},
            {"name":"optimize","kind":"strategy","values":["off"],"default":"off","state":"experimental"}]' ;;
        *) shift $(($# - 2)); head -c 4 "$1" | tail -c 3 >&2 ;;
    esac"#);
    let mut command = lab.command("bench endtable --json");
    let path = format!(
        "{}:{}",
        lab.root.join("bin").display(),
        std::env::var("PATH").unwrap()
    );
    command
        .env_remove("BREAKEVEN_CORPUS")
        .env_remove("BREAKEVEN_SUITE")
        .env("BREAKEVEN", "breakeven")
        .env("PATH", path);
    let record = Record::open(
        &Ran::of(&mut command)
            .exits(1)
            .says("wrong answer")
            .says("stderr: asm")
            .record(),
    )
    .unwrap();
    assert!(record.folder.starts_with(lab.root.join("results/endtable")));
    assert!(record.experiment.workloads().len() >= 8);
    assert!(matches!(record.experiment.board, Board::Unchecked(_)));
}

#[test]
fn calibrate_reports_the_noise_that_there_is() {
    let lab = Lab::checkout();
    let calibrate = |noise| {
        Ran::of(
            lab.command("calibrate --json --workloads parse")
                .env("MOCK_NOISE", noise),
        )
        .exits(0)
        .json()
    };
    let quiet = calibrate("0");
    assert_eq!(
        (
            quiet["least_margin_ppm"].as_i64(),
            quiet["outliers_ppm"].as_i64()
        ),
        (Some(20_000), Some(0))
    );
    assert!(calibrate("900")["outliers_ppm"].as_i64().unwrap() > 100_000);
}
