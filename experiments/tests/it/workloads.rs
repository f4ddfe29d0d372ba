//! `workloads`, on peers whose timings follow from their work.

use crate::lab::{Lab, fixture};

const MANIFEST: &str = "corpus/manifest.toml";

/// A checkout whose peers take these nanoseconds for each unit of work.
fn with_peers(rates: [(&str, u32); 3]) -> Lab {
    let lab = Lab::checkout();
    for (name, rate) in rates {
        let engine = fixture("mock-engine.sh");
        lab.script(
            &format!("benches/peers/target/release/peer-{name}"),
            &format!("MOCK_RATE={rate} exec '{}' \"$@\"", engine.display()),
        );
    }
    for name in ["name = \"v8\"", "name = \"jsc\""] {
        lab.edit("lab.toml", name, &format!("{name}\nranked = false"));
    }
    lab.edit(
        "lab.toml",
        "\"cranelift\", \"v8\", \"wasmi\"",
        "\"cranelift\", \"wasmi\"",
    );
    lab
}

fn lab() -> Lab {
    with_peers([("wasmi", 1000), ("winch", 200), ("cranelift", 100)])
}

#[test]
fn run_times_each_engine_and_names_a_wrong_answer() {
    let lab = lab();
    let table = lab.ok("workloads run parse --rounds 2").stdout;
    let row = table.lines().find(|line| line.contains("parse")).unwrap();
    let times = Vec::from_iter(row.split_whitespace().filter(|word| word.contains('.')));
    assert_eq!(times, ["3.04", "21.08", "5.04", "3.04"]);

    let second = |gate| {
        lab.run(&format!(
            "workloads run parse --engine wasmi --engine 'breakeven --gate broken={gate}'"
        ))
    };
    second("wrong").exits(1).says("  wrong");
    second("crash").exits(0).says("refused");
    lab.refuses(
        "workloads run --engine 'breakeven --gate broken=crash'",
        "the mock fell over",
    );
    lab.refuses("workloads run --engine wasmy", "did you mean `wasmi`?");
}

#[test]
fn hash_restores_an_answer_and_changes_nothing_else() {
    let lab = lab();
    lab.edit(MANIFEST, "name = \"parse\"", "# Kept.\nname   = 'parse'");
    let before = lab.read(MANIFEST);
    lab.edit(MANIFEST, "da7f65", "000000");
    lab.ok(&format!("workloads hash --corpus {MANIFEST}"));
    assert_eq!(lab.read(MANIFEST), before);

    lab.write("benches/peers/target/release/peer-wasmi.sh", "exit 1");
    lab.refuses(&format!("workloads hash --corpus {MANIFEST}"), "no two");
    let entry = format!("[[manifest]]\npath = '{MANIFEST}'\nreference = 'echo checksum {{n}}'\n");
    lab.write("lab.toml", lab.read("lab.toml") + &entry);
    lab.ok(&format!("workloads hash --corpus {MANIFEST}"));
    assert_eq!(lab.read(MANIFEST), before);
}

#[test]
fn an_answer_with_no_work_size_is_pinned_with_its_files() {
    let lab = lab();
    lab.write("corpus/in/note", "right");
    let workload = "name = 'copy'\nmodule = 'weight1.wasm'\ndir = ['in::/']\noutput = ['/copy']";
    lab.write(MANIFEST, format!("[[workload]]\n{workload}\n"));
    // It copies the note in the folder that `--dir` gives it, and reports a run's times.
    let copier = r#"while [ $# -gt 0 ]; do case $1 in
        --dir) cp "${2%::*}/note" "${2%::*}/copy" ;;
        --timings) echo '{"decode_ns":1,"instantiate_ns":1,"execute_ns":1,"deferred_ns":0}' >"$2" ;;
        esac; shift; done"#;
    lab.write("benches/peers/target/release/peer-wasmi.sh", copier);
    let reference = "reference = 'benches/peers/target/release/peer-wasmi {options}'";
    let entry = format!("[[manifest]]\npath = '{MANIFEST}'\n{reference}\n");
    lab.write("lab.toml", lab.read("lab.toml") + &entry);
    lab.ok(&format!("workloads hash --corpus {MANIFEST}"));

    let run = format!("workloads run --corpus {MANIFEST} --engine wasmi");
    lab.ok(&run);
    lab.write("corpus/in/note", "other");
    lab.run(&run).exits(1).says("wrong");
}

#[test]
fn size_puts_each_size_in_its_class() {
    let lab = lab();
    lab.write(
        MANIFEST,
        "[[workload]]\nname = 'new'\nmodule = 'weight1.wasm'\n",
    );
    // Each takes 1.03 ms to start. A step of work takes 10 us on the best, and 100 on the yardstick.
    lab.ok(&format!("workloads size --corpus {MANIFEST}"))
        .says("new: tiny 6, short 400, medium 3200, long 40000");
    lab.ok(&format!(
        "workloads run --corpus {MANIFEST} --sizes long --engine cranelift"
    ))
    .says("401.0");
}
