//! `bench` on a user's own program, and a manifest's: folders, input, statuses and output files.

use breakeven_lab::record::Record;

use crate::lab::{Lab, Ran, fixture};

const BENCH: &str = "bench endtable --json --wasm mine.wasm";

/// A checkout whose engine first does what `guest` says. There, `$dir` is the folder that it was
/// given, and `$*` is its whole command line.
fn running(guest: &str) -> Lab {
    let lab = Lab::checkout();
    lab.plan("endtable", "challengers = ['lazy']");
    lab.write("mine.wasm", "");
    lab.write("data/in.txt", "fresh\n");
    let body = format!(
        r#"for word; do case $word in *::*) dir=${{word%::*}} ;; esac; done
        case $1 in run) '{mock}' "$@" >/dev/null; {guest} ;; *) exec '{mock}' "$@" ;; esac"#,
        mock = fixture("mock-engine.sh").display()
    );
    lab.script("guest", &body);
    lab
}

fn run(lab: &Lab, line: &str) -> Ran {
    lab.shell(&format!(
        "BREAKEVEN=./guest; {}",
        line.replace("bench ", "\"$0\" bench ")
    ))
}

#[test]
fn each_sample_gets_the_same_folder_and_the_users_is_never_written() {
    let lab = running(
        r#"[ "$(cat "$dir/in.txt")" = fresh ] && mkdir "$dir/new" && [ -f "$dir/sub/kept" ] || exit 5
        echo stale >"$dir/in.txt"; rm -r "$dir/sub"; echo made >"$dir/out.txt""#,
    );
    lab.write("data/sub/kept", "");
    for output in ["data/out.txt", "/d/out.txt"] {
        run(&lab, &format!("{BENCH} --dir data::/d --output {output}")).exits(0);
    }
    assert_eq!(
        lab.shell("find data -type f | sort; cat data/in.txt")
            .stdout,
        "data/in.txt\ndata/sub/kept\nfresh\n"
    );
    run(&lab, BENCH).exits(1).says("give --dir");
    run(&lab, &format!("{BENCH} --dir nowhere"))
        .exits(1)
        .says("there is no folder nowhere");
    run(&lab, &format!("{BENCH} --dir data --output data/other"))
        .exits(1)
        .says("did not write other");
    run(&lab, &format!("{BENCH} --dir data --output other"))
        .exits(1)
        .says("none of the program's folders");
}

#[test]
fn an_output_file_that_differs_between_arms_is_a_wrong_answer() {
    let lab = running(r#"case $* in *=lazy*) echo 1 ;; *) echo 2 ;; esac >"$dir/out""#);
    let ran = run(
        &lab,
        &format!("{BENCH} --dir data --output data/out --output-varies"),
    );
    ran.exits(1).says("the arm lazy wrote a wrong answer: out");
}

#[test]
fn every_run_reads_the_input_however_it_is_given() {
    let lab = running(r#"[ "$(cat)" = fresh ]"#);
    for line in [
        format!("{BENCH} --input data/in.txt"),
        format!("{BENCH} <data/in.txt"),
        format!("cat data/in.txt | {BENCH}"),
        format!("cat data/in.txt | {BENCH} --input -"),
    ] {
        run(&lab, &line).exits(0);
    }
    run(&lab, BENCH).exits(1).says("--input");
    run(&lab, &format!("{BENCH} --input absent"))
        .exits(1)
        .says("cannot read absent");
}

#[test]
fn a_status_and_an_output_that_varies_can_be_expected() {
    let lab = running("echo $$; exit 3");
    run(&lab, BENCH).exits(1).says("give --status");
    run(&lab, &format!("{BENCH} --status 4"))
        .exits(1)
        .says("status 3, not 4");
    run(&lab, &format!("{BENCH} --status 3"))
        .exits(1)
        .says("say --output-varies");
    let ran = run(&lab, &format!("{BENCH} --status 3 --output-varies")).exits(0);
    assert_eq!(
        Record::open(&ran.record()).unwrap().samples.rows[0]
            .1
            .status,
        3
    );
}

#[test]
fn the_engines_options_and_the_work_size_reach_the_program() {
    let lab = running(
        r#"case $* in *"--env N="[0-9]*"--invoke go --preload lib=/"*"mine.wasm "[0-9]*) ;; *) exit 5 ;; esac"#,
    );
    let line = format!("{BENCH} --env N={{n}} --invoke go --preload lib=mine.wasm");
    let json = run(&lab, &format!("{line} --work 2,300 -- {{n}}"))
        .exits(0)
        .json();
    assert_eq!(
        [&json["cells"][0]["verdict"], &json["verdict"]],
        ["decline", "accept"]
    );
    run(&lab, &line).exits(1).says("give its sizes with --work");
    run(&lab, &format!("{BENCH} --work 2"))
        .exits(1)
        .says("--work needs {n}");
}

#[test]
fn the_engine_can_be_made_deterministic() {
    let lab = running(r#"case $* in *" --deterministic "*) ;; *) exit 5 ;; esac"#);
    run(&lab, &format!("{BENCH} --deterministic")).exits(0);
    run(&lab, BENCH).exits(1);
}

#[test]
fn a_misspelt_key_of_a_manifest_is_named_with_its_line() {
    let lab = running("");
    lab.write(
        "own.toml",
        "[[workload]]\nname = 'parse'\nlanguage = 'c'\ndeterminstic = true",
    );
    let why = "own.toml:4: unknown key `determinstic`; did you mean `deterministic`";
    run(&lab, "bench endtable --corpus own.toml")
        .exits(1)
        .says(why);
}

#[test]
fn a_manifest_takes_the_same_needs() {
    let lab = running(r#"[ "$(cat)" = fresh ] && rm "$dir/in.txt" && exit 3"#);
    lab.write(
        "own.toml",
        "[[workload]]\nname = 'parse'\nmodule = 'mine.wasm'\ndir = ['data::/']\ninput = 'data/in.txt'\nstatus = 3\nargs = ['300']",
    );
    run(&lab, "bench endtable --corpus own.toml --expect accept").exits(0);
}

#[test]
fn a_module_with_no_entry_point_is_refused() {
    let lab = running("true");
    lab.write("mine.wasm", b"\0asm\x01\0\0\0\x07\x07\x01\x03add\0\0");
    run(&lab, BENCH)
        .exits(1)
        .says("no entry point")
        .says("It exports: add");
    run(&lab, &format!("{BENCH} --invoke add")).exits(0);

    // Text is not parsed, but is seen to run nothing.
    lab.write("mine.wat", "(module)");
    let ran = run(&lab, "export MOCK_UNITS=0; bench endtable --wasm mine.wat");
    ran.exits(1).says("no entry point");
}

#[test]
fn an_output_may_be_named_under_a_guests_dot() {
    let lab = running(r#"echo made >"$dir/out.txt""#);
    run(&lab, &format!("{BENCH} --dir data::. --output out.txt")).exits(0);
}

#[test]
fn what_would_be_measured_wrongly_is_refused() {
    let lab = running(":");
    lab.write(
        "m.toml",
        "[[workload]]\nname = 'mine'\nmodule = 'mine.wasm'\nsets = ['embedded']\nstdin = 'data/in.txt'",
    );
    run(&lab, "bench endtable --corpus m.toml")
        .exits(1)
        .says("unknown key `stdin`");
    lab.plan(
        "endtable",
        "challengers = ['lazy']\nunit = 'instantiations'",
    );
    run(&lab, "bench endtable")
        .exits(1)
        .says("counts instantiations");
}
