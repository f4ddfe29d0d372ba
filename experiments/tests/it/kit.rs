//! The kit: records crossed with a battery of edits, and the contract between the two verifiers.
//! `BLESS=1` rewrites the expectations, for review.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use breakeven_lab::record::{Board, Record, Store};
use breakeven_lab::rule::conclude;
use serde_json::{Value, json};

use crate::forgery::Forgery;
use crate::fuzz::{damaged_record, seeds};
use crate::lab::{FIXTURE_RECORDS, Lab, Ran, fixture, fixture_record};

const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

fn plus(by: i64) -> impl Fn(&Value) -> Value {
    move |value| value.as_i64().map_or(value.clone(), |n| (n + by).into())
}

/// Halves the times of the last arm's samples, or only of the first `count` of them.
fn speed_up(forgery: &mut Forgery, count: usize) {
    let arm = (forgery.record["arms"].as_array().unwrap().len() - 1).to_string();
    forgery.rows("samples.csv", |rows| {
        for field in rows
            .iter_mut()
            .filter(|row| row[2] == arm)
            .take(count)
            .flat_map(|row| &mut row[4..9])
        {
            *field = (field.parse::<i64>().unwrap() / 2).to_string();
        }
    });
}

type Edit = (&'static str, fn(&mut Forgery));

/// Edits that leave the conclusions as they were.
const EDITS: &[Edit] = &[
    ("changed-sample", |f| speed_up(f, 1)),
    ("changed-arm", |f| speed_up(f, usize::MAX)),
    ("changed-decode-pairs", |f| {
        f.rows("decode.csv", |rows| {
            rows.iter_mut().for_each(|row| row[3] = "1".into())
        })
    }),
    ("dropped-decode-pair", |f| {
        f.rows("decode.csv", |rows| drop(rows.pop()))
    }),
    ("dropped-block", |f| {
        f.rows("samples.csv", |rows| rows.retain(|row| row[1] != "1"))
    }),
    ("dropped-row", |f| {
        f.rows("samples.csv", |rows| drop(rows.pop()))
    }),
    ("repeated-row", |f| {
        f.rows("samples.csv", |rows| rows.push(rows[0].clone()))
    }),
    ("reordered-rows", |f| {
        f.rows("samples.csv", |rows| rows.swap(0, 1))
    }),
    ("arm-out-of-range", |f| {
        f.rows("samples.csv", |rows| rows[0][2] = "99".into())
    }),
    ("fraction-in-samples", |f| {
        f.rows("samples.csv", |rows| rows[0][8] += ".5")
    }),
    ("crlf-samples", |f| {
        f.text("samples.csv", |text| text.replace('\n', "\r\n"))
    }),
    ("swapped-arm", |f| {
        let arms = f.record["arms"].as_array_mut().unwrap();
        let last = arms.len() - 1;
        arms.swap(0, last);
    }),
    ("moved-margin", |f| f.set("/plan/margin_ppm", plus(200_000))),
    ("moved-worst-loss", |f| {
        f.set("/plan/worst_loss_ppm", plus(10_000))
    }),
    ("negative-margin", |f| {
        f.set("/plan/margin_ppm", |_| json!(-30_000))
    }),
    ("changed-seed", |f| f.set("/seed", plus(1))),
    ("forged-verdict", |f| {
        f.set("/results/verdict", |verdict| {
            json!(if verdict == "accept" {
                "decline"
            } else {
                "accept"
            })
        })
    }),
    ("forged-interval", |f| {
        f.set("/results/main/judgements/0/time/high", plus(-1))
    }),
    ("forged-break-even", |f| {
        f.set("/results/challengers/0/break_even/units/estimate", plus(1));
        f.set("/results/challengers/0/break_even/estimate", plus(1));
    }),
    ("forged-standing", |f| {
        f.set("/results/standings/0/speed/estimate", plus(1))
    }),
    ("forged-crossing", |f| {
        f.set("/results/searches/0/crossings/0/estimate", plus(1))
    }),
    ("forged-headline", |f| {
        f.set("/break_even/measured", |measured| json!(measured == false))
    }),
    ("moved-point", |f| {
        f.set("/searches/0/points/1/units", plus(100_000))
    }),
    ("dropped-point", |f| {
        f.set("/searches/0/points", |points| {
            json!(points.as_array().unwrap()[1..])
        })
    }),
    ("point-out-of-range", |f| {
        f.set("/searches/0/points/0/cell", |_| json!(256))
    }),
    ("search-of-the-twin", |f| {
        f.set("/searches/0/arm", |_| json!(1))
    }),
    ("hidden-tries", |f| f.set("/tries", |_| json!([]))),
    ("forgiven-try", |f| {
        f.set("/tries/0/verdict", |_| json!("accept"))
    }),
    ("tried-held-out", |f| {
        let tried = f.record.pointer("/tries/0/workloads/0").cloned();
        f.set("/held_out/0/workload", |name| tried.unwrap_or(name.clone()));
    }),
    ("declared-niche", |f| {
        let first = f.record["cells"][0]["workload"].clone();
        f.set("/plan/niche", |_| json!([first]));
    }),
    ("unknown-niche", |f| {
        f.set("/plan/niche", |_| json!(["nowhere"]))
    }),
    ("changed-metric", |f| {
        f.set("/plan/metric", |_| json!("cpu"))
    }),
    ("later-first-look", |f| {
        f.set("/plan/first_look", |_| json!(48))
    }),
    ("forged-swings", |f| f.set("/results/main/swings", plus(1))),
    ("forged-without-best", |f| {
        f.set(
            "/results/main/judgements/0/without_best/time/high",
            plus(-1),
        )
    }),
    ("forged-arm-total", |f| {
        f.set("/results/arms/0/phases_ns/2", plus(1))
    }),
    ("forged-effect", |f| {
        f.set("/results/effects/2/time/estimate", plus(1))
    }),
    ("other-format", |f| {
        f.set("/format", |format| json!(if format == 1 { 2 } else { 1 }))
    }),
    ("extra-result", |f| {
        f.record["results"]["note"] = json!("trust me")
    }),
    ("forged-work-count", |f| f.set("/cells/0/units", plus(1000))),
    ("forged-output", |f| {
        f.set("/cells/0/output", |_| json!("0".repeat(64)))
    }),
    ("forged-tally", |f| f.set("/board/arms/2/pass", plus(1))),
    ("forged-report-verdict", |f| {
        f.text("report.md", |text| {
            text.replacen("**Verdict: ", "**Verdict: not ", 1)
        })
    }),
    ("forged-report-figure", |f| {
        f.text("report.md", |text| text.replacen(" ms |", "1 ms |", 1))
    }),
    ("reworded-report", |f| {
        f.text("report.md", |text| text.replacen("# ", "# Really: ", 1))
    }),
    ("changed-plot", |f| {
        f.text("ratios.svg", |text| text.replacen("Total", "Whole", 1))
    }),
    ("changed-context", |f| {
        f.set("/context/machine", |_| json!("another"))
    }),
    ("missing-samples", |f| drop(f.files.remove("samples.csv"))),
    ("missing-key", |f| {
        drop(f.record.as_object_mut().unwrap().remove("arms"))
    }),
    ("path-outside", |f| {
        f.record["files"]["../outside.csv"] = json!("0".repeat(64))
    }),
    ("fraction", |f| f.set("/plan/margin_ppm", |_| json!(0.03))),
    ("overridden-fraction", |f| {
        let text = f.record.to_string().replacen('{', r#"{"seed":0.5,"#, 1);
        f.files.insert("record.json".into(), text.into());
    }),
    ("newer-format", |f| f.set("/format", plus(100))),
    ("unknown-rule", |f| f.set("/rule", |_| json!("verdict-100"))),
    ("truncated", |f| {
        drop(f.files.insert(
            "record.json".into(),
            f.record.to_string().as_bytes()[..200].into(),
        ))
    }),
];

type Lie = (&'static str, fn(&mut Record));

/// Lies that are carried through to the results and the report, so that only the engine can tell.
const LIES: &[Lie] = &[
    ("forged-work-count", |record| {
        record
            .experiment
            .cells
            .iter_mut()
            .flat_map(|cell| &mut cell.units)
            .for_each(|units| *units *= 2)
    }),
    ("forged-tally", |record| {
        if let Board::Checked { arms, .. } = &mut record.experiment.board {
            let honest = arms[2].clone();
            arms[2] = arms[0].clone();
            arms[2].totals.pass += i64::from(honest == arms[0]);
        }
    }),
];

/// A record's cases. Stale hashes are caught the same way in any record, so few need them.
fn cases(folder: &Path, stale: bool) -> Vec<(String, Forgery)> {
    let honest = Forgery::of(folder);
    let mut cases = vec![("honest".to_owned(), honest.clone())];
    for (name, edit) in EDITS {
        let mut forgery = honest.clone();
        edit(&mut forgery);
        if forgery != honest {
            cases.extend(stale.then(|| (format!("{name} stale"), forgery.clone())));
            forgery.reseal();
            cases.push((format!("{name} resealed"), forgery));
        }
    }
    for (name, lie) in LIES {
        let mut record = Record::open(folder).unwrap();
        let before = json!(record.experiment);
        lie(&mut record);
        // A lie that changes which stages are called for cannot be carried through.
        if json!(record.experiment) != before
            && conclude(&record.experiment, &record.samples).is_ok()
        {
            cases.push((format!("{name} concluded"), Forgery::concluded(record)));
        }
    }
    cases
}

/// The fixtures that are crossed with every edit. Any other is only verified as it is.
const EDITED: [&str; 8] = [
    "gate",
    "board-changed",
    "compare",
    "peers",
    "2/gate",
    "2/holdout",
    "2/factors",
    "2/two-crossings",
];

fn fixture_cases() -> Vec<(String, Forgery)> {
    let of = |name: &'static str| {
        let cases = match EDITED.contains(&name) {
            true => cases(&fixture_record(name), name == "gate"),
            false => vec![("honest".into(), Forgery::of(&fixture_record(name)))],
        };
        (cases.into_iter()).map(move |(case, forgery)| (format!("{name} {case}"), forgery))
    };
    FIXTURE_RECORDS.into_iter().flat_map(of).collect()
}

/// A verifier's verdict, which must go with its exit status.
fn verdict(ran: &Ran) -> &str {
    let verdict = ran
        .stdout
        .split_whitespace()
        .next()
        .unwrap_or_default()
        .trim_end_matches(':');
    let statuses = [
        ("PASS", 0),
        ("PASS-PARTIAL", 0),
        ("FAIL", 2),
        ("NOT-EVALUABLE", 3),
        ("TAMPERED", 4),
    ];
    assert!(statuses.contains(&(verdict, ran.code)), "{ran:?}");
    verdict
}

/// The checks that a verifier names in the lines that start this way.
fn named(ran: &Ran, start: &str) -> BTreeSet<String> {
    let rests = ran
        .stdout
        .lines()
        .filter_map(|line| line.strip_prefix(start));
    rests
        .map(|rest| rest.split([':', ' ']).next().unwrap().to_owned())
        .collect()
}

/// The checks that the manual says the portable verifier declines.
fn declined() -> BTreeSet<String> {
    let manual = fs::read_to_string(format!("{REPOSITORY}/docs/lab/verifying.md")).unwrap();
    let section = manual
        .split("## What the portable verifier declines")
        .nth(1)
        .unwrap()
        .split("\n## ")
        .next()
        .unwrap();
    section
        .lines()
        .filter_map(|line| Some(line.strip_prefix("| `")?.split('`').next()?.to_owned()))
        .collect()
}

fn reference(lab: &Lab, forgery: &Forgery) -> (PathBuf, Ran) {
    let folder = lab.root.join("case");
    let _ = fs::remove_dir_all(&folder);
    forgery.write(&folder);
    (folder, lab.run("verify case"))
}

/// Runs both verifiers, holds them to their contract, and returns the case's line of expectations.
fn compared(lab: &Lab, name: &str, forgery: &Forgery) -> String {
    let (folder, reference) = reference(lab, forgery);
    let portable = Ran::of(
        Command::new("node")
            .arg(format!("{REPOSITORY}/experiments/verifier/verify.mjs"))
            .arg(folder),
    );
    let causes = named(&reference, "failed: ");
    let agree = match verdict(&portable) {
        "PASS-PARTIAL" => {
            assert_eq!(named(&portable, "not checked: "), declined(), "{name}");
            reference.code == 0
                || (reference.code == 2 && !causes.is_empty() && causes.is_subset(&declined()))
        }
        "PASS" => false,
        // This is stricter than the contract, under which a FAIL may also meet a TAMPERED.
        other => other == verdict(&reference),
    };
    assert!(agree, "{name}:\n{reference:?}\n{portable:?}");
    let causes = Vec::from_iter(causes).join(" ");
    format!(
        "{name:50}{:15}{:15}{causes}",
        verdict(&reference),
        verdict(&portable)
    )
    .trim_end()
    .to_owned()
        + "\n"
}

#[test]
fn the_reference_gives_the_expected_verdicts() {
    let (lab, expected) = (
        Lab::empty(),
        fs::read_to_string(fixture("kit-expectations.txt")).unwrap(),
    );
    let found = fixture_cases()
        .into_iter()
        .map(|(name, forgery)| format!("{name:50}{:15}", verdict(&reference(&lab, &forgery).1)));
    let (found, expected): (Vec<String>, Vec<&str>) = (
        found.collect(),
        expected.lines().skip(1).map(|line| &line[..65]).collect(),
    );
    assert!(found.len() >= 25);
    assert_eq!(found, expected);
}

#[test]
#[ignore = "needs Node"]
fn both_verifiers_agree_on_the_fixtures() {
    assert_eq!(Vec::from_iter(declined()), ["board", "workloads"]);
    let (lab, path) = (Lab::empty(), fixture("kit-expectations.txt"));
    let header = format!(
        "{:50}{:15}{:15}engine checks that fail\n",
        "case", "reference", "portable"
    );
    let lines = fixture_cases()
        .iter()
        .fold(header, |lines, (name, forgery)| {
            lines + &compared(&lab, name, forgery)
        });
    if std::env::var_os("BLESS").is_some() {
        fs::write(&path, &lines).unwrap();
    }
    assert_eq!(lines, fs::read_to_string(path).unwrap());
}

/// Committed records come and go, so their cases are held to the contract but not pinned.
#[test]
#[ignore = "needs Node"]
fn both_verifiers_agree_on_the_newest_committed_record() {
    let lab = Lab::empty();
    let newest = Store {
        root: format!("{REPOSITORY}/results").into(),
    }
    .newest();
    for (name, forgery) in cases(&newest.unwrap_or(fixture_record("sweep")), false) {
        let line = compared(&lab, &name, &forgery);
        assert!(name != "honest" || line.contains("PASS-PARTIAL"), "{line}");
    }
}

#[test]
#[ignore = "needs Node"]
fn both_verifiers_agree_on_damaged_records() {
    let lab = Lab::empty();
    for seed in seeds(40) {
        compared(&lab, &format!("seed {seed}"), &damaged_record(seed));
    }
}
