//! The progress bar, on standard error.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A bar of `runs` runs with the time left. It draws only between runs, and only on a terminal.
pub fn bar(runs: usize, message: String) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{msg} [{wide_bar}] {eta} left").expect("a valid template");
    ProgressBar::new(runs as u64)
        .with_style(style.progress_chars("=> "))
        .with_message(message)
        .with_finish(ProgressFinish::AndClear)
}

/// A duration, roughly.
pub fn roughly(ns: i64) -> String {
    match ns as f64 / 1e9 {
        seconds @ ..0.095 => format!("{:.0} ms", seconds * 1e3),
        seconds @ ..9.5 => format!("{seconds:.1} s"),
        seconds @ ..180.0 => format!("{seconds:.0} s"),
        seconds => format!("{:.0} min", seconds / 60.0),
    }
}
