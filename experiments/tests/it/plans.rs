//! Writing plans, well and badly.

use breakeven_lab::record::Record;

use crate::lab::Lab;

const PLAN: &str = "experiments/plans/endtable.toml";

#[test]
fn a_mistake_gets_its_line_and_the_nearest_choice() {
    let lab = Lab::checkout();
    let mistakes = [
        (
            "gate = \"endtable\"",
            "gate = \"endtabel\"",
            ":2: unknown gate `endtabel`; did you mean `endtable`?",
        ),
        (
            "gate = \"endtable\"",
            "gate = \"simd\"",
            ":2: simd is a proposal",
        ),
        (
            "\"scan\"",
            "\"scam\"",
            ":3: unknown value of endtable `scam`; did you mean `scan`?",
        ),
        (
            "\"lazy\"",
            "\n\"lasy\"",
            ":5: unknown value of endtable `lasy`; did you mean `lazy`?",
        ),
        ("\"lazy\"", "\"scan\"", ":4: `scan` is an arm already"),
        (
            "challengers",
            "chalengers",
            ":4: unknown key `chalengers`; did you mean `challengers`?",
        ),
        (
            "challengers",
            "# challengers",
            ":2: give one of `challengers`",
        ),
        (
            "drag = \"off\"",
            "darg = \"off\"",
            ":5: unknown gate `darg`; did you mean `drag`?",
        ),
        (
            "drag = \"off\"",
            "threshold = -1",
            ":5: threshold takes a whole number",
        ),
        (
            "drag = \"off\"",
            "endtable = \"scan\"",
            ":5: the gate that is measured",
        ),
        (
            "\"wide\"",
            "\"embeded\"",
            ":6: unknown workload or set `embeded`; did you mean `embedded`?",
        ),
        ("[\"wide\"]", "[]", ":6: this list must not be empty"),
        (
            "\"short\"",
            "\"shrot\"",
            ":7: unknown size of parse `shrot`; did you mean `short`?",
        ),
        ("\"short\"", "\"short/0\"", ":7: in the size `short/0`"),
        (
            "block_entries",
            "blocks",
            ":8: unknown unit `blocks`; did you mean `block_entries`?",
        ),
        (
            "margin_percent = 3",
            "margin_percent = 100",
            ":9: this must be from",
        ),
        (
            "margin_percent = 3",
            "margin_percent = nan",
            ":9: this must be from",
        ),
        (
            "margin_percent = 3",
            "margin_percent = \"3%\"",
            ":9: invalid type",
        ),
        ("margin_percent = 3", "margin_percent = 2,5", ":9: "),
        (
            "decode_pairs = 48",
            "last_look = 30",
            ":11: a look is after 12, 24, 48, 96, 192 or 384 blocks",
        ),
        ("sizes = [\"short\"]", "", "missing field `sizes`"),
    ];
    for (from, to, message) in mistakes {
        lab.edit(PLAN, from, to);
        lab.refuses("bench endtable", message);
        lab.git(&["checkout", "--quiet", PLAN]);
    }
    lab.refuses("bench endtabel", "did you mean `endtable`?");
    lab.refuses("bench drag", "`new drag` writes one");
    assert!(lab.folders().is_empty());
}

#[test]
fn a_bom_and_crlf_change_nothing() {
    let lab = Lab::checkout();
    let clean = lab
        .read(PLAN)
        .replace(
            "\"Does a table repay its cost?\"",
            "\"\"\"\nDoes a table\nrepay its cost?\"\"\"",
        )
        .replace("wide", "parse");
    let outcomes = [
        clean.clone(),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
    ]
    .map(|text| {
        lab.write("mon plan é.toml", text);
        let record =
            Record::open(&lab.ok("bench 'mon plan é.toml' --quick --json").record()).unwrap();
        serde_json::json!([
            record.experiment.plan,
            record.experiment.arms,
            record.results.decision().unwrap().headline()
        ])
    });
    assert_eq!(outcomes[0], outcomes[1]);
    assert_eq!(outcomes[0][0]["question"], "Does a table repay its cost?");

    lab.write(
        PLAN,
        format!(
            "\u{feff}{}",
            clean.replace("\"scan\"", "\"scam\"").replace('\n', "\r\n")
        ),
    );
    lab.refuses("bench endtable", ":5: unknown value");
    lab.write(
        PLAN,
        clean
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .chain([0xff, 0xfe])
            .collect::<Vec<u8>>(),
    );
    lab.refuses("bench endtable", "UTF-8");
}

#[test]
fn new_writes_a_plan_that_runs() {
    let lab = Lab::checkout();
    lab.git(&["rm", "--quiet", "experiments/plans/threshold.toml"]);
    for (gate, verdict) in [("drag", "decline"), ("threshold", "accept")] {
        lab.ok(&format!("new {gate}"));
        lab.ok(&format!("bench {gate} --quick --expect {verdict}"));
        lab.refuses(&format!("new {gate}"), "exists already");
    }
    lab.refuses("new darg", "did you mean `drag`?");
}

#[test]
fn a_size_can_be_divided() {
    let lab = Lab::checkout();
    lab.edit(PLAN, "\"short\"", "\"medium/8\"");
    assert_eq!(
        lab.ok("bench endtable --quick --json").json()["cells"][0]["work"],
        250
    );
}

#[test]
fn the_reference_lists_every_key() {
    let lab = Lab::checkout();
    lab.edit(PLAN, "question", "x");
    let message = lab.run("bench endtable").stderr;
    let keys: Vec<&str> = message
        .trim()
        .split_once("The choices are ")
        .unwrap()
        .1
        .split(", ")
        .collect();
    let reference =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/lab/plans.md"))
            .unwrap();
    let listed: Vec<&str> = reference
        .lines()
        .filter_map(|line| line.strip_prefix("| `")?.split('`').next())
        .collect();
    assert_eq!(listed, keys);
}
