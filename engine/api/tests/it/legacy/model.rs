//! Random nests of legacy exceptions, their text, and what they compute by the proposal's own rules.
//!
//! Every statement takes an `i64` from the stack and leaves one.

use crate::generated::Random;
use crate::guest::each;

/// Tag `n` has `n` values.
const TAGS: usize = 3;

const PRELUDE: &str = r#"
    (tag) (tag (param i64)) (tag (param i64 i64))
    (global $coins (mut i64) (i64.const 0))
    (func $flip (result i32)
      (global.set $coins (i64.rotl (global.get $coins) (i64.const 1)))
      (i32.and (i32.wrap_i64 (global.get $coins)) (i32.const 1)))
    (func $mix (param i64 i64) (result i64) (i64.add (i64.mul (local.get 0) (i64.const 31)) (local.get 1)))
    (func $throw0 (param i64) (result i64) (throw 0))
    (func $throw1 (param i64) (result i64) (throw 1 (local.get 0)))
    (func $throw2 (param i64) (result i64) (throw 2 (local.get 0) (i64.const 2)))
    (func (export "run") (param i64) (result i64)
      (global.set $coins (local.get 0))
      (try (result i64) (do (call $nest)) (catch 0 (i64.const -1)) (catch 1) (catch 2 (call $mix))))"#;

enum Statement {
    Mix(i64),
    /// These three happen if a coin says so. A label counts from the body inwards.
    Throw(usize),
    Branch(usize),
    Rethrow(usize),
    /// If it has no parameter, its code starts from 7 and its result is mixed into what lay beneath.
    Block(Kind, bool, Vec<Statement>),
}

enum Kind {
    Plain,
    Loop,
    /// It catches tag 1 to a label.
    TryTable(usize),
    /// An arm with tag [`TAGS`] catches all.
    Try(Vec<(usize, Vec<Statement>)>),
    Delegate(usize),
}

#[derive(Clone, Copy, PartialEq)]
enum Label {
    Plain,
    Loop,
    Arm,
}

pub struct Nest(Vec<Statement>);

fn statements(random: &mut Random, labels: &mut Vec<Label>, own: Label) -> Vec<Statement> {
    labels.push(own);
    let code = (0..1 + random.below(4)).map(|_| statement(random, labels));
    let code = code.collect();
    labels.pop();
    code
}

fn statement(random: &mut Random, labels: &mut Vec<Label>) -> Statement {
    let any = random.below(labels.len());
    let forward = if labels[any] == Label::Loop { 0 } else { any };
    let arms = (0..labels.len()).filter(|&at| labels[at] == Label::Arm);
    let arms: Vec<_> = arms.collect();
    let kind = match random.below(if labels.len() < 6 { 13 } else { 6 }) {
        0 | 1 => return Statement::Throw(random.below(TAGS)),
        2 => return Statement::Branch(forward),
        3 | 4 if !arms.is_empty() => return Statement::Rethrow(random.pick(&arms)),
        3..6 => return Statement::Mix(random.below(1000) as i64),
        6 => Kind::Plain,
        7 => Kind::Loop,
        8 => Kind::TryTable(forward),
        9 | 10 => Kind::Delegate(any),
        _ => {
            let tags = (0..random.below(3)).map(|_| random.below(TAGS));
            let mut tags: Vec<_> = tags.collect();
            tags.extend((random.below(2) == 0).then_some(TAGS));
            let arm = |tag| (tag, statements(random, labels, Label::Arm));
            Kind::Try(tags.into_iter().map(arm).collect())
        }
    };
    let own = match kind {
        Kind::Loop => Label::Loop,
        _ => Label::Plain,
    };
    Statement::Block(kind, random.below(2) == 0, statements(random, labels, own))
}

/// The text of `code`, which is inside `open` labels.
fn text(code: &[Statement], open: usize) -> String {
    let depth = |label: usize| open - 1 - label;
    let maybe = |what: String| format!("(if (param i64) (result i64) (call $flip) (then {what}))");
    each(code, |statement| match statement {
        Statement::Mix(value) => format!("(call $mix (i64.const {value}))"),
        Statement::Throw(1) => maybe("(throw 1)".into()),
        Statement::Throw(tag) => maybe(format!("(call $throw{tag})")),
        Statement::Rethrow(label) => maybe(format!("(rethrow {})", depth(*label) + 1)),
        Statement::Branch(label) if open.is_multiple_of(2) => {
            format!("(br_if {} (call $flip))", depth(*label))
        }
        Statement::Branch(label) => format!(
            "(block (param i64) (result i64) (br_table 0 {} (call $flip)))",
            depth(*label) + 1
        ),
        Statement::Block(kind, has_param, inner) => {
            let (ty, start, end) = match has_param {
                true => ("(param i64) (result i64)", "", ""),
                false => ("(result i64)", "(i64.const 7)", "(call $mix)"),
            };
            let inner = format!("{start} {}", text(inner, open + 1));
            let arm = |(tag, code): &(usize, Vec<_>)| {
                let head = [
                    "catch 0 (i64.const 0)",
                    "catch 1",
                    "catch 2 (call $mix)",
                    "catch_all (i64.const 3)",
                ];
                format!("({} {})", head[*tag], text(code, open + 1))
            };
            match kind {
                Kind::Plain => format!("(block {ty} {inner}) {end}"),
                Kind::Loop => format!("(loop {ty} {inner}) {end}"),
                Kind::TryTable(to) => {
                    format!("(try_table {ty} (catch 1 {}) {inner}) {end}", depth(*to))
                }
                Kind::Try(arms) => format!("(try {ty} (do {inner}) {}) {end}", each(arms, arm)),
                Kind::Delegate(to) => {
                    format!("(try {ty} (do {inner}) (delegate {})) {end}", depth(*to))
                }
            }
        }
    })
}

#[derive(Clone, Copy)]
struct Exception {
    tag: usize,
    value: i64,
}

enum Jump {
    Branch(usize, i64),
    /// Only the blocks up to this label may catch it.
    Throw(usize, Exception),
}

fn mix(a: i64, b: i64) -> i64 {
    a.wrapping_mul(31).wrapping_add(b)
}

struct Machine {
    coins: i64,
    /// For each open label, the exception that it has caught.
    labels: Vec<Option<Exception>>,
}

impl Machine {
    fn flip(&mut self) -> bool {
        self.coins = self.coins.rotate_left(1);
        self.coins & 1 == 1
    }

    /// Runs `code` under a new label.
    fn run(&mut self, code: &[Statement], value: i64, caught: Option<Exception>) -> Outcome {
        self.labels.push(caught);
        let mut code = code.iter();
        let outcome = code.try_fold(value, |value, statement| self.step(statement, value));
        self.labels.pop();
        match outcome {
            Err(Jump::Branch(label, value)) if label == self.labels.len() => Ok(value),
            _ => outcome,
        }
    }

    fn step(&mut self, statement: &Statement, value: i64) -> Outcome {
        let jump = match *statement {
            Statement::Mix(other) => return Ok(mix(value, other)),
            Statement::Block(ref kind, true, ref code) => return self.block(kind, code, value),
            Statement::Block(ref kind, false, ref code) => {
                return Ok(mix(value, self.block(kind, code, 7)?));
            }
            Statement::Throw(tag) => Jump::Throw(usize::MAX, Exception { tag, value }),
            Statement::Rethrow(label) => Jump::Throw(usize::MAX, self.labels[label].unwrap()),
            Statement::Branch(label) => Jump::Branch(label, value),
        };
        if self.flip() { Err(jump) } else { Ok(value) }
    }

    fn block(&mut self, kind: &Kind, code: &[Statement], value: i64) -> Outcome {
        let outcome = self.run(code, value, None);
        let exception = match outcome {
            Err(Jump::Throw(innermost, exception)) if self.labels.len() <= innermost => exception,
            _ => return outcome,
        };
        let Exception { tag, value } = exception;
        match kind {
            Kind::TryTable(label) if tag == 1 => Err(Jump::Branch(*label, value)),
            Kind::Delegate(label) => Err(Jump::Throw(*label, exception)),
            Kind::Try(arms) => match arms.iter().find(|arm| [tag, TAGS].contains(&arm.0)) {
                Some((tag, code)) => {
                    self.run(code, [0, value, mix(value, 2), 3][*tag], Some(exception))
                }
                None => outcome,
            },
            _ => outcome,
        }
    }
}

type Outcome = Result<i64, Jump>;

impl Nest {
    pub fn new(random: &mut Random) -> Self {
        let code = (0..6).map(|_| statement(random, &mut vec![Label::Plain]));
        Self(code.collect())
    }

    /// A module that exports `run`, which takes the coins.
    pub fn text(&self) -> String {
        let code = text(&self.0, 1);
        format!("{PRELUDE} (func $nest (result i64) (i64.const 1) {code})")
    }

    /// What `run` returns.
    pub fn result(&self, coins: i64) -> i64 {
        let labels = Vec::new();
        match (Machine { coins, labels }).run(&self.0, 1, None) {
            Ok(value) | Err(Jump::Branch(_, value)) => value,
            Err(Jump::Throw(_, Exception { tag, value })) => [-1, value, mix(value, 2)][tag],
        }
    }
}
