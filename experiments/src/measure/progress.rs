//! The progress bar, on standard error.

use std::time::Instant;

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

/// One bar for a whole experiment, whose length is the longest that it may still take.
pub struct Progress {
    bar: ProgressBar,
    start: Instant,
    step: String,
}

impl Progress {
    /// A bar that starts now.
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("[{bar:30}] {msg}").expect("a valid template");
        Self {
            bar: bar(0, String::new()).with_style(style.progress_chars("=> ")),
            start: Instant::now(),
            step: String::new(),
        }
    }

    /// Shows the step at hand, and the least and the most time left. Without a terminal, each step
    /// gets one line.
    pub fn show(&mut self, step: &str, left_ns: [i64; 2]) {
        let message = format!("{step}: {} left", between(left_ns));
        if self.bar.is_hidden() && self.step != step {
            eprintln!("{message}");
        }
        step.clone_into(&mut self.step);
        let elapsed = self.start.elapsed().as_nanos() as u64;
        self.bar.update(|state| {
            state.set_len(elapsed + left_ns[1].max(0) as u64);
            state.set_pos(elapsed);
        });
        self.bar.set_message(message);
    }
}

/// The least and the most of a duration, roughly.
pub fn between([least, most]: [i64; 2]) -> String {
    match [least, most.max(0)].map(roughly) {
        [_, most] if least <= 0 => format!("at most {most}"),
        [least, most] if least == most => format!("about {most}"),
        [least, most] => format!("{least} to {most}"),
    }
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
