//! `report`, `status` and `export`.

use breakeven_lab::record::Record;

use crate::forgery::Forgery;
use crate::lab::{Lab, fixture_record};

#[test]
fn a_pull_request_gets_the_new_records_verdict_first() {
    let lab = Lab::checkout();
    lab.adopt("board-changed");
    lab.ok("report --since HEAD")
        .says("No record has been added");
    let record = lab.adopt("gate");
    let markdown = lab
        .ok("report --since HEAD~1 --base-url https://example.com/raw/")
        .stdout;
    let verdict = markdown.find("**Verdict: accept lazy**").unwrap();
    assert!(
        verdict
            < markdown
                .find(&format!("](https://example.com/raw/{record}/ratios.svg)"))
                .unwrap()
    );
    let plots = |markdown: &str| -> Vec<String> {
        let titles = markdown
            .lines()
            .filter_map(|line| line.strip_prefix("![")?.split(']').next());
        titles.map(str::to_owned).collect()
    };
    assert_eq!(
        plots(&markdown),
        plots(&lab.read(format!("{record}/report.md")))
    );
    assert!(!markdown.contains("skip=on") && !markdown.contains("<b>"));
    assert_eq!(
        lab.ok("report").stdout,
        lab.ok(&format!("report {record}")).stdout
    );
    lab.refuses("report --since nowhere", "does not name a commit");
}

#[test]
fn a_comment_leads_with_a_line_for_each_record_and_folds_the_rest() {
    let lab = Lab::checkout();
    let first = lab.git(&["rev-parse", "HEAD"]);
    let deciding = lab.adopt("gate");
    lab.ok("flip endtable");
    lab.plan("drag", "challengers = ['on']");
    for _ in 0..2 {
        lab.ok("bench drag");
    }
    let top = "https://example.com/raw/blob";
    let report = |view| {
        lab.ok(&format!(
            "report --since {first} --base-url {top}/{view}/main"
        ))
    };
    let comment = report("raw").stdout;
    assert_eq!(comment, report("blob").stdout);

    let (lead, folds) = comment.split_once("\n\n").unwrap();
    let lines = Vec::from_iter(lead.lines());
    assert_eq!(lines.len(), 3);
    assert!(lines[0].starts_with("- **endtable: accept lazy** (decides the gate). "));
    assert!(lines[0].ends_with(&format!("({top}/blob/main/{deciding}/report.md)")));
    assert!(lines[1].starts_with("- **drag: decline**. "));
    assert!(lines[2].starts_with("- **drag: decline** (an earlier try). "));
    assert!(folds.contains(&format!("({top}/raw/main/{deciding}/ratios.svg)")));
    let mut folds = folds.split_terminator("</details>\n");
    assert!(folds.all(|fold| fold.trim_start().starts_with("<details>")));
}

#[test]
fn a_comment_that_is_too_long_keeps_every_line() {
    let lab = Lab::checkout();
    for copy in 0..20 {
        let folder = lab.root.join(format!("results/endtable/{copy}"));
        crate::lab::copy(&fixture_record("gate"), &folder);
    }
    let comment = lab
        .ok("report --since HEAD")
        .says("There is no room")
        .stdout;
    assert!(comment.len() < 61_000);
    assert_eq!(comment.matches("- **endtable: ").count(), 20);
}

#[test]
fn status_shows_the_deciding_record_and_a_newer_one_that_differs() {
    let lab = Lab::checkout();
    let record = lab.adopt("gate");
    lab.ok("flip endtable");
    lab.plan("endtable", "incumbent = 'lazy'\nchallengers = ['scan']");
    lab.ok("bench endtable");
    let status = lab.ok("status").stdout;
    let line = status
        .lines()
        .find(|line| line.starts_with("endtable"))
        .unwrap();
    for part in [
        "accepted",
        "accept lazy (newest: decline)",
        "block entries",
        &record,
    ] {
        assert!(line.contains(part), "no {part} in {line}");
    }
    lab.write(format!("{record}/record.json"), "{");
    lab.ok("status").says("unreadable");
}

#[test]
fn export_has_a_row_for_each_sample_and_no_formula() {
    let lab = Lab::checkout();
    lab.refuses("export", "no citable record");
    let records = ["gate", "peers", "fault"].map(|name| lab.adopt(name));
    let rows: usize = records
        .iter()
        .map(|path| lab.read(format!("{path}/samples.csv")).lines().count() - 1)
        .sum();
    let csv = lab.ok("export").stdout;
    assert_eq!(csv.lines().count(), rows + 1);
    assert!(
        csv.starts_with(
            "record,topic,stage,block,arm,role,workload,size,work,units,unit,decode_ns,"
        )
    );
    assert!(
        csv.contains(",endtable,main,11,lazy,challenger,<b>|=1+1,short,200,20050,block_entries,")
    );
    assert!(csv.contains(",check,0,scan,incumbent,pack,N/4,"));

    let mut record = Record::open(&fixture_record("board-changed")).unwrap();
    record.experiment.cells[0].workload = "=1+1,\"x\"".into();
    Forgery::concluded(record).write(&lab.root.join("odd"));
    lab.ok("export odd --output odd.csv");
    assert!(lab.read("odd.csv").contains(",\"'=1+1,\"\"x\"\"\",short,"));
}
