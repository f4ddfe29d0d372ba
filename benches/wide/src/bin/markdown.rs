//! Renders Markdown to HTML with `pulldown-cmark`. The work is the number of blocks.

use guest::{Checksum, Rng};
use pulldown_cmark::{Options, Parser, html};

fn line(rng: &mut Rng) -> String {
    let (before, word, after) = (rng.prose(5), rng.word(), rng.prose(3));
    let (open, close) = rng.pick(&[
        ("*", "*"),
        ("**", "**"),
        ("`", "`"),
        ("~~", "~~"),
        ("[", "](/page \"A title\")"),
        ("[", "][home]"),
        ("<kbd>", "</kbd> &amp;"),
    ]);
    format!("{before}{open}{word}{close} {after}")
}

fn block(rng: &mut Rng) -> String {
    let [a, b, c] = [(); 3].map(|()| line(rng));
    match rng.below(8) {
        0 => format!("## {a}\n\n{b}\n{c}\n\n"),
        1 => format!("- {a}\n  1. {b}\n- [x] {c}\n\n"),
        2 => format!("> {a}\n> > {b}\n{c}\n\n"),
        3 => format!("```text\n{a}\n{b}\n```\n{c}\n\n"),
        4 => format!("| Item | Note |\n| :-- | --: |\n| {a} | {b} |\n| {c} | 1 |\n\n"),
        _ => format!("{a}\n{b}\n\"{c}\"\n\n"),
    }
}

fn run(work: u32, sum: &mut Checksum) {
    let options = Options::ENABLE_TABLES
        | Options::ENABLE_STRIKETHROUGH
        | Options::ENABLE_TASKLISTS
        | Options::ENABLE_SMART_PUNCTUATION;
    let mut rng = Rng::default();
    for blocks in guest::batches(work, 200) {
        let mut source = String::from("[home]: /index\n\n");
        source.extend((0..blocks).map(|_| block(&mut rng)));
        let mut page = String::new();
        html::push_html(&mut page, Parser::new_ext(&source, options));
        sum.add_bytes(page);
    }
}

guest::main!(run);
