//! Searches a server's log with the `regex` crate: captures, alternation and replacement.
//! The work is the number of lines.

use std::fmt::Write;

use guest::{Checksum, Rng};
use regex::Regex;

fn log(rng: &mut Rng, lines: u32) -> String {
    let mut log = String::new();
    for _ in 0..lines {
        let [a, b, day, size] = [256, 256, 28, 90_000].map(|limit| rng.below(limit));
        let verb = rng.pick(&["GET", "GET", "POST", "PUT"]);
        let status = rng.pick(&[200, 200, 200, 304, 404, 500]);
        let [folder, page, user, host] = [(); 4].map(|()| rng.word());
        let remark = rng.prose(6);
        writeln!(
            log,
            "10.0.{a}.{b} [2024-03-{day:02}] \"{verb} /{folder}/{page}\" {status} {size} {user}@{host}.example {remark}"
        )
        .unwrap();
    }
    log
}

fn run(work: u32, sum: &mut Checksum) {
    let [request, address, places] = [
        r#"(?m)^([0-9.]+) \[([0-9-]+)\] "([A-Z]+) ([^"]+)" ([45][0-9]{2}) ([0-9]+)"#,
        r"[a-z]+@([a-z]+)\.example",
        r"(?i-u)\b(river|harbour|village|market|bridge)\b",
    ]
    .map(|pattern| Regex::new(pattern).unwrap());
    let mut rng = Rng::default();
    for lines in guest::batches(work, 500) {
        let log = log(&mut rng, lines);
        for failure in request.captures_iter(&log) {
            sum.add_bytes(&failure[4]);
            sum.add(failure[6].parse().unwrap());
        }
        sum.add(places.find_iter(&log).count() as u64);
        sum.add_bytes(address.replace_all(&log, "someone at $1").as_bytes());
    }
}

guest::main!(run);
