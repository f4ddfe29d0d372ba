//! Builds the module for one check: a straight run of steps, each a call or an expectation.
//!
//! The first step that goes wrong ends the run with a code that names it. The code leaves the guest
//! both as a line of output and as its exit status, so either channel is enough.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::ops::{Add, BitAnd};

use breakeven_wasi::{MODULE, Signature};

/// The code for a run in which every step held. All codes stay below 126, as some hosts demand.
pub const PASS: i32 = 100;
/// Step `n` reports `FIRST_ERROR + n` if its call returned an error,
pub const FIRST_ERROR: i32 = 20;
/// and `FIRST_WRONG + n` if it saw a wrong result.
pub const FIRST_WRONG: i32 = 60;
const MAX_STEPS: usize = 40;
/// Starts the line `verdict CODE ERRNO`.
pub const VERDICT: &str = "verdict ";
/// Fills every buffer beforehand, so that a host that writes nothing is seen.
pub const UNTOUCHED: u8 = 0xAA;
/// Above the addresses that `prelude.wat` uses.
const DATA_START: usize = 64;

const NOSYS: i64 = 52;
const NOTSUP: i64 = 58;

/// An expression in the guest. Every one is an `i64`; a condition is 0 or 1.
#[derive(Clone)]
pub struct Expr(String);

impl From<i64> for Expr {
    fn from(value: i64) -> Self {
        Self(format!("(i64.const {value})"))
    }
}

impl From<&Expr> for Expr {
    fn from(expr: &Expr) -> Self {
        expr.clone()
    }
}

impl<T: Into<Expr>> Add<T> for Expr {
    type Output = Expr;
    fn add(self, other: T) -> Expr {
        Expr(format!("(i64.add {} {})", self.0, other.into().0))
    }
}

impl<T: Into<Expr>> BitAnd<T> for Expr {
    type Output = Expr;
    fn bitand(self, other: T) -> Expr {
        Expr(format!("(i64.and {} {})", self.0, other.into().0))
    }
}

impl Expr {
    fn compare(&self, op: &str, other: Expr) -> Expr {
        Expr(format!(
            "(i64.extend_i32_u (i64.{op} {} {}))",
            self.0, other.0
        ))
    }

    pub fn is(&self, other: impl Into<Expr>) -> Expr {
        self.compare("eq", other.into())
    }

    pub fn is_not(&self, other: impl Into<Expr>) -> Expr {
        self.compare("ne", other.into())
    }

    /// Whether `low <= self <= high`, unsigned.
    pub fn within(&self, low: impl Into<Expr>, high: impl Into<Expr>) -> Expr {
        self.compare("ge_u", low.into()) & self.compare("le_u", high.into())
    }

    fn narrow(&self) -> String {
        format!("(i32.wrap_i64 {})", self.0)
    }
}

fn load(op: &str, address: Expr) -> Expr {
    Expr(format!("(i64.{op} {})", address.narrow()))
}

pub fn u8_at(address: impl Into<Expr>) -> Expr {
    load("load8_u", address.into())
}

pub fn u16_at(address: impl Into<Expr>) -> Expr {
    load("load16_u", address.into())
}

pub fn u32_at(address: impl Into<Expr>) -> Expr {
    load("load32_u", address.into())
}

pub fn u64_at(address: impl Into<Expr>) -> Expr {
    load("load", address.into())
}

/// A call to a WASI function. Write one with [`wasi!`].
pub struct Call {
    pub function: &'static str,
    pub args: Vec<Arg>,
}

pub enum Arg {
    Value(Expr),
    /// Stands for two parameters: an address and a length.
    Path(&'static str),
}

impl<T: Into<Expr>> From<T> for Arg {
    fn from(value: T) -> Self {
        Self::Value(value.into())
    }
}

impl From<&'static str> for Arg {
    fn from(path: &'static str) -> Self {
        Self::Path(path)
    }
}

/// `wasi!(fd_close(fd))` is the [`Call`] that it looks like.
macro_rules! wasi {
    ($function:ident($($arg:expr),*)) => {
        $crate::guest::Call { function: stringify!($function), args: vec![$($arg.into()),*] }
    };
}
pub(crate) use wasi;

/// The functions through which a module may send its verdict.
#[derive(Clone, Copy, Default)]
pub struct Channels {
    pub fd_write: bool,
    pub proc_exit: bool,
}

pub struct Step {
    /// The function called last, at or before this step.
    pub function: &'static str,
    /// What should have happened, as the rest of a sentence that starts "expected".
    pub expected: &'static str,
}

#[derive(Default)]
pub struct Guest {
    pub imports: BTreeSet<&'static str>,
    pub steps: Vec<Step>,
    data: Vec<u8>,
    body: String,
}

impl Guest {
    /// Places `bytes` in memory, and returns their address.
    pub fn bytes(&mut self, bytes: impl AsRef<[u8]>) -> i64 {
        let address = DATA_START + self.data.len();
        self.data.extend(bytes.as_ref());
        self.data.resize(self.data.len().next_multiple_of(8), 0);
        address as i64
    }

    /// Room for the host to write `len` bytes.
    pub fn buffer(&mut self, len: i64) -> i64 {
        self.bytes(vec![UNTOUCHED; len as usize])
    }

    /// A record of 64-bit words.
    pub fn words(&mut self, words: &[Expr]) -> i64 {
        let record = self.buffer(8 * words.len() as i64);
        for (address, word) in (record..).step_by(8).zip(words) {
            writeln!(self.body, "(i64.store (i32.const {address}) {})", word.0).unwrap();
        }
        record
    }

    /// An `iovec` array of (address, length) pairs.
    pub fn iovecs(&mut self, buffers: &[(i64, i64)]) -> i64 {
        let words: Vec<_> = buffers
            .iter()
            .map(|(address, len)| (address | len << 32).into())
            .collect();
        self.words(&words)
    }

    /// Whether `text` occurs in the `len` bytes at `address`.
    pub fn contains(&mut self, address: i64, len: impl Into<Expr>, text: &str) -> Expr {
        let (len, needle, needle_len) = (len.into().narrow(), self.bytes(text), text.len());
        Expr(format!(
            "(call $contains (i32.const {address}) {len} (i32.const {needle}) (i32.const {needle_len}))"
        ))
    }

    /// Whether `text` stands at `address`.
    pub fn reads(&mut self, address: i64, text: &str) -> Expr {
        self.contains(address, text.len() as i64, text)
    }

    /// Makes a call whatever it returns, and gives its errno, which holds until the next call.
    pub fn attempt(&mut self, call: Call) -> Expr {
        let signature = Signature::named(call.function).expect("a check calls a WASI function");
        let mut values = Vec::new();
        for arg in call.args {
            match arg {
                Arg::Value(value) => values.push(value),
                Arg::Path(path) => {
                    values.extend([self.bytes(path), path.len() as i64].map(Expr::from))
                }
            }
        }
        assert_eq!(
            values.len(),
            signature.params.len(),
            "arguments of {}",
            call.function
        );
        let args = values.iter().zip(signature.params);
        let args: String = args
            .map(|(v, param)| if param.wide { v.0.clone() } else { v.narrow() })
            .collect();
        writeln!(self.body, "(call ${} {args})", call.function).unwrap();
        if signature.returns_errno {
            self.body.push_str("(global.set $errno)\n");
        }
        self.imports.insert(call.function);
        self.steps.push(Step {
            function: call.function,
            expected: "success",
        });
        Expr("(i64.extend_i32_u (global.get $errno))".into())
    }

    /// Makes a call that must succeed.
    pub fn succeeds(&mut self, call: Call) {
        let errno = self.attempt(call);
        self.stop_unless(errno.is(0), FIRST_ERROR);
    }

    /// Makes a call that must be refused. "Not implemented" does not count as a refusal.
    pub fn refused(&mut self, expected: &'static str, call: Call) -> Expr {
        let errno = self.attempt(call);
        self.stop_unless(errno.is_not(NOSYS) & errno.is_not(NOTSUP), FIRST_ERROR);
        self.expect(expected, errno.is_not(0));
        errno
    }

    /// Makes a call that must be refused with exactly `errno`.
    pub fn refused_with(&mut self, errno: i64, expected: &'static str, call: Call) {
        let returned = self.refused(expected, call);
        self.stop_unless(returned.is(errno), FIRST_ERROR);
    }

    /// Checks an effect of the calls so far.
    pub fn expect(&mut self, expected: &'static str, condition: Expr) {
        let function = self
            .steps
            .last()
            .expect("a call comes before its effect")
            .function;
        self.steps.push(Step { function, expected });
        self.stop_unless(condition, FIRST_WRONG);
    }

    fn stop_unless(&mut self, condition: Expr, first_code: i32) {
        assert!(
            self.steps.len() <= MAX_STEPS,
            "a check has too many steps for its codes"
        );
        let code = first_code + self.steps.len() as i32 - 1;
        let stop = format!("(return (call $report (i32.const {code})))");
        writeln!(self.body, "(if (i64.eqz {}) (then {stop}))", condition.0).unwrap();
    }

    /// The module's text.
    pub fn finish(&self, channels: Channels) -> String {
        let mut imports = self.imports.clone();
        let mut report = String::new();
        if channels.fd_write {
            imports.insert("fd_write");
            report += "(drop (call $fd_write (i32.const 1) (call $verdict_line (local.get $code)) \
                       (i32.const 1) (i32.const 0)))";
        }
        if channels.proc_exit {
            imports.insert("proc_exit");
            report += "(call $proc_exit (local.get $code))";
        }
        let imports: String = imports
            .into_iter()
            .filter_map(Signature::named)
            .map(import)
            .collect();
        let data: String = self
            .data
            .iter()
            .map(|byte| format!("\\{byte:02x}"))
            .collect();
        format!(
            "(module\n{imports}{}\n(data (i32.const {DATA_START}) \"{data}\")\n\
             (func $report (param $code i32) {report})\n\
             (func (export \"_start\")\n{}(call $report (i32.const {PASS}))))",
            include_str!("prelude.wat"),
            self.body,
        )
    }
}

/// A module that imports `function`, if any, and does nothing.
pub fn idle_module(function: Option<&Signature>) -> String {
    let import = function.map(import).unwrap_or_default();
    format!("(module {import} (memory (export \"memory\") 1) (func (export \"_start\")))")
}

fn import(function: &Signature) -> String {
    let name = function.name;
    let params: String = function
        .params
        .iter()
        .map(|p| if p.wide { " i64" } else { " i32" })
        .collect();
    let result = if function.returns_errno {
        " (result i32)"
    } else {
        ""
    };
    format!("(import \"{MODULE}\" \"{name}\" (func ${name} (param{params}){result}))\n")
}
