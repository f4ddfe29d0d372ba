//! Samples as folded stacks, `outer;inner MICROSECONDS`, and as the flame graph of those.

use std::io::{self, Write};
use std::time::Duration;

use inferno::flamegraph::{self, Options, TextTruncateDirection};

use super::samples::Samples;

pub fn write_folded(samples: &Samples, out: &mut dyn Write) -> io::Result<()> {
    folded(samples).try_for_each(|line| writeln!(out, "{line}"))
}

pub fn write_graph(samples: &Samples, out: &mut dyn Write) -> io::Result<()> {
    let mut options = Options::default();
    options.title = as_frame(samples.program());
    options.count_name = "µs".into();
    options.deterministic = true;
    options.text_truncate_direction = TextTruncateDirection::Right;
    let lines = Vec::from_iter(folded(samples));
    flamegraph::from_lines(&mut options, lines.iter().map(String::as_str), out)
}

fn folded(samples: &Samples) -> impl Iterator<Item = String> {
    let mut times = vec![None; samples.stacks.len()];
    for sample in &samples.taken {
        *times[sample.stack].get_or_insert(Duration::ZERO) += sample.weight;
    }
    // A graph needs one line, even if no code ran.
    if samples.taken.is_empty() {
        times[0] = Some(Duration::ZERO);
    }
    let names = Vec::from_iter(samples.names.iter().map(|name| as_frame(name)));
    (times.into_iter().zip(&samples.stacks)).filter_map(move |(time, stack)| {
        let microseconds = time?.as_micros().max(1);
        let frames = std::iter::successors(Some(stack), |it| Some(&samples.stacks[it.caller?]));
        let mut frames = Vec::from_iter(frames.map(|frame| names[frame.name].as_str()));
        frames.reverse();
        Some(format!("{} {microseconds}", frames.join(";")))
    })
}

/// `name`, without what would mean something in a line of folded stacks or in XML.
fn as_frame(name: &str) -> String {
    // A space before a last number would make that a count, and `# ` would begin a comment.
    let last_word = name.trim_end().rsplit(' ').next().unwrap_or_default();
    let keeps_spaces = last_word.parse::<f64>().is_err() && !name.trim_start().starts_with('#');
    let harmless = |char: char| match char {
        ';' => ',',
        ' ' if !keeps_spaces => '_',
        '\u{fffe}' | '\u{ffff}' => char::REPLACEMENT_CHARACTER,
        _ if char.is_control() => char::REPLACEMENT_CHARACTER,
        _ => char,
    };
    name.chars().map(harmless).collect()
}
