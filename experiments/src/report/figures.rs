//! How numbers and names are written. The record format fixes each of these.

use crate::record::Basis;
use crate::rule::stats::{Interval, ONE};
use crate::rule::{Crossing, CurveShape};

/// Text with a space for each control character, fit for a terminal or a plot.
pub fn plain(text: &str) -> String {
    text.replace(|c: char| c.is_ascii_control(), " ")
}

/// Text that Markdown shows as it is.
pub fn text(text: &str) -> String {
    let mut escaped = String::new();
    for c in plain(text).chars() {
        if r"\`*_[]<>|&~$#!@".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

/// A count with commas between thousands.
pub fn count(n: i64) -> String {
    match n {
        ..1000 => n.to_string(),
        _ => format!("{},{:03}", count(n / 1000), n % 1000),
    }
}

/// The units of work at a crossing.
pub fn units(crossing: Crossing) -> String {
    crossing.finite().map_or("infinity".into(), count)
}

/// `value / unit`, rounded half away from zero.
fn fixed(value: i64, unit: i64, decimals: usize) -> String {
    let (scale, unit) = (10i128.pow(decimals as u32), i128::from(unit));
    let scaled = (2 * i128::from(value).abs() * scale + unit) / (2 * unit);
    format!(
        "{}{}.{:0decimals$}",
        if value < 0 { "-" } else { "" },
        scaled / scale,
        scaled % scale
    )
}

/// Nanoseconds as milliseconds.
pub fn ms(ns: i64) -> String {
    fixed(ns, 1_000_000, 3) + " ms"
}

/// What an arm is judged on: a time, or a count of instructions.
pub fn total(metric: Basis, value: i64) -> String {
    match metric {
        Basis::Time | Basis::Cpu => ms(value),
        Basis::Instructions => count(value),
    }
}

/// Parts per million as a percentage.
pub fn percent(ppm: i64) -> String {
    fixed(ppm, 10_000, 2) + "%"
}

/// A ratio as a signed change.
pub fn change(ratio: i64) -> String {
    format!(
        "{}{}",
        if ratio >= ONE { "+" } else { "" },
        percent(ratio.saturating_sub(ONE))
    )
}

/// A ratio as a multiple.
pub fn times(ratio: i64) -> String {
    fixed(ratio, ONE, 2) + "x"
}

/// An estimate with its interval, which it is never shown without.
pub fn interval<T>(show: fn(T) -> String, interval: Interval<T>) -> String {
    format!(
        "{} ({} to {})",
        show(interval.estimate),
        show(interval.low),
        show(interval.high)
    )
}

/// A break-even's shape and, if the lines cross, where.
pub fn even(shape: CurveShape, crossing: Option<Interval<Crossing>>) -> String {
    crossing.map_or(shape.to_string(), |crossing| {
        format!("{shape} {}", interval(units, crossing))
    })
}

/// A number with its noun: "1 cell", "2 cells".
pub fn plural(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}
