//! Seeded fuzzing of the readers of plans and records: any input gets an answer, never a panic.
//! `FUZZ_CASES` and `FUZZ_SEED` make a longer or another run.

use std::panic::catch_unwind;

use breakeven_lab::record::{Flaw, Record, Store};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::forgery::Forgery;
use crate::lab::{FIXTURE_RECORDS, Lab, fixture_record};

pub fn seeds(usual: u64) -> impl Iterator<Item = u64> {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    (number("FUZZ_SEED", 0)..).take(number("FUZZ_CASES", usual) as usize)
}

fn mutate_bytes(random: &mut Rng, bytes: &mut Vec<u8>, tokens: &[&str]) {
    let start = random.usize(..=bytes.len());
    let end = bytes.len().min(start + random.usize(..12));
    let insert = match random.u8(..4) {
        0 => Vec::new(),
        1 => vec![random.u8(..)],
        2 => bytes[random.usize(..=start)..start]
            .iter()
            .take(80)
            .copied()
            .collect(),
        _ => random.choice(tokens).unwrap().as_bytes().to_vec(),
    };
    bytes.splice(start..end, insert);
}

/// Replaces, removes or repeats a part of a document.
fn mutate_value(random: &mut Rng, value: &mut Value) {
    let deeper = random.u8(..8) > 0;
    match value {
        Value::Object(object) if deeper && !object.is_empty() => {
            let index = random.usize(..object.len());
            mutate_value(random, object.values_mut().nth(index).unwrap());
        }
        Value::Array(items) if !items.is_empty() => {
            match (random.usize(..items.len()), random.u8(..5)) {
                (index, 0) => drop(items.remove(index)),
                (index, 1) => items.push(items[index].clone()),
                (index, _) => mutate_value(random, &mut items[index]),
            }
        }
        Value::Number(_) if deeper => {
            *value = random
                .choice([0, 1, 2, 3, 12, 24, 48, 999_999, -1, (1i64 << 53) - 1])
                .into()
        }
        Value::Bool(flag) => *flag = !*flag,
        _ => {
            *value = random
                .choice([
                    json!(null),
                    json!([]),
                    json!({}),
                    json!(""),
                    json!("last"),
                    json!("é\u{0}<"),
                    json!(1),
                    json!([1]),
                    json!([0, 1, 2, 3]),
                ])
                .unwrap()
        }
    }
}

/// A fixture with a few changes, and its hashes made to match so that the change is what is read.
pub fn damaged_record(seed: u64) -> Forgery {
    let mut random = Rng::with_seed(seed);
    let name = random.choice(FIXTURE_RECORDS).unwrap();
    let mut forgery = Forgery::of(&fixture_record(name));
    for _ in 0..random.u8(1..3) {
        match random.u8(..8) {
            0 => {
                let file = random
                    .choice(forgery.files.values_mut().collect::<Vec<_>>())
                    .unwrap();
                mutate_bytes(
                    &mut random,
                    file,
                    &[",", "\n", "\r\n", "-1", "007", "check", "\n| "],
                );
            }
            1 if forgery.files["samples.csv"]
                == Forgery::of(&fixture_record(name)).files["samples.csv"] =>
            {
                forgery.rows("samples.csv", |rows| {
                    let (column, extreme) = (
                        random.usize(4..11),
                        random.choice(["0", "1", "999999999999999"]).unwrap(),
                    );
                    rows.iter_mut()
                        .filter(|_| random.bool())
                        .for_each(|row| row[column] = extreme.into());
                })
            }
            _ => {
                let keys = [
                    "plan",
                    "plan",
                    "arms",
                    "cells",
                    "cells",
                    "checks",
                    "searches",
                    "searches",
                    "tries",
                    "held_out",
                    "break_even",
                    "board",
                    "decode_pairs",
                    "fault",
                    "files",
                    "kind",
                    "results",
                    "context",
                ];
                let key = random.choice(keys).unwrap();
                mutate_value(&mut random, &mut forgery.record[key]);
            }
        }
    }
    forgery.reseal();
    if random.u8(..10) == 0 {
        let mut text = forgery.record.to_string().into_bytes();
        mutate_bytes(
            &mut random,
            &mut text,
            &[
                "1e3",
                "-0",
                "\\ud800",
                &"[".repeat(200),
                "\u{feff}",
                "9007199254740992",
            ],
        );
        forgery.files.insert("record.json".into(), text);
    }
    forgery
}

#[test]
fn a_damaged_record_gets_a_verdict() {
    let mut verdicts = [0; 4];
    for seed in seeds(300) {
        let folder = tempfile::tempdir().unwrap();
        damaged_record(seed).write(&folder.path().join("record"));
        let verdict = catch_unwind(|| match Record::verified(&folder.path().join("record")) {
            // Whatever verifies can also be reported and plotted.
            Ok(record) => Store {
                root: folder.path().into(),
            }
            .add(record.experiment, record.samples, record.context)
            .map_or(0, |_| 0),
            Err(Flaw::Fail(_)) => 1,
            Err(Flaw::NotEvaluable(_)) => 2,
            Err(Flaw::Tampered(_)) => 3,
        });
        verdicts[verdict.unwrap_or_else(|_| panic!("seed {seed}"))] += 1;
    }
    assert!(
        verdicts.iter().all(|&count| count > 0),
        "the damage is too uniform: {verdicts:?}"
    );
}

#[test]
fn a_damaged_plan_is_read_or_refused_with_its_line() {
    const TOKENS: &[&str] = &[
        "\"",
        "[",
        "]",
        "{",
        "\n",
        "=",
        "-1",
        "1e400",
        "inf",
        "99999999999999999999",
        "\u{feff}",
        "é",
        "\"\"",
        "/0",
        "[[a]]",
        "\nsweep = [1, 1]\n",
        "\ncores = 0\n",
        "\ntimeout_seconds = 1e300\n",
        "\nincumbent = 2027-01-01\n",
        "\nfactors = []\n",
    ];
    let lab = Lab::checkout();
    lab.ok("status --write");
    let plans =
        ["endtable", "threshold"].map(|name| lab.read(format!("experiments/plans/{name}.toml")));
    let (seeds, mut refused): (Vec<u64>, _) = (seeds(1000).collect(), 0);
    // The audit reads every plan, so one process takes a thousand.
    for batch in seeds.chunks(1000) {
        for &seed in batch {
            let mut random = Rng::with_seed(seed);
            let mut plan = random.choice(&plans).unwrap().clone().into_bytes();
            (0..random.u8(1..3)).for_each(|_| mutate_bytes(&mut random, &mut plan, TOKENS));
            lab.write(format!("experiments/plans/fuzz-{}.toml", seed % 1000), plan);
        }
        let ran = lab.run("audit").exits(1).says("the audit found");
        for error in ran
            .stderr
            .lines()
            .filter(|line| line.starts_with("error: /"))
        {
            assert!(
                error
                    .split_once(".toml:")
                    .unwrap()
                    .1
                    .starts_with(|c: char| c.is_ascii_digit()),
                "{error}"
            );
            refused += 1;
        }
    }
    assert!(
        0 < refused && refused < seeds.len(),
        "{refused} were refused"
    );
}
