//! Which calls are worth inlining.

use std::rc::Rc;

use breakeven_module::{Op, TypeId};
use breakeven_runtime::Module;

use super::Inliner;
use crate::profile::{Callee, Counts, Profile};

/// What a call and its return cost, in bytes of code run.
const CALL_COST: f32 = 40.0;
/// A callee of this many bytes would have to save all of the caller's time, and a smaller one in proportion.
const PRICE: f32 = 50_000.0;
/// A body of at most this many bytes is no more code than a call of it.
const TINY: u32 = 24;
const LARGEST: u32 = 1200;
/// A callee that runs more bytes than this in a call gains too little, and is better off with all the registers.
const LONGEST_RUN: f32 = 600.0;
/// How many bytes may be inlined into any function. It may take its own size more.
const ALLOWANCE: u32 = 3000;
const MAX_DEPTH: usize = 6;
/// How many frames of one function may be nested, the compiled one included.
const MAX_RECURSION: usize = 2;
/// The most locals that a function may come to have.
const MAX_LOCALS: u32 = 50_000;
/// A profile of fewer calls says too little.
const FEWEST_CALLS: f32 = 16.0;
/// An indirect call tests for at most this many callees, each with at least this share of what is left.
const MAX_GUESSES: usize = 4;
const LEAST_SHARE: f32 = 0.25;

/// What is left to spend on one function.
pub(super) struct Budget {
    bytes: u32,
    /// The bytes that its own code ran.
    work: f32,
}

impl Budget {
    pub fn new(module: &Module, func: u32, profile: &Profile) -> Self {
        let code = module.info.code(func);
        Self {
            // A deterministic engine counts each frame's depth.
            bytes: match module.engine.settings.deterministic {
                true => 0,
                false => ALLOWANCE + code.len(),
            },
            work: profile.counts.work(code.end),
        }
    }

    /// Whether saving so many calls is worth so much code.
    fn allows(&self, bytes: u32, calls: f32) -> bool {
        let price = self.work * bytes.saturating_sub(TINY) as f32 / PRICE;
        bytes <= self.bytes && calls * CALL_COST > price
    }
}

/// A function that can be inlined.
pub(super) struct Candidate {
    pub profile: Profile,
    /// For each local, whether anything writes it.
    pub is_written: Vec<bool>,
    /// Whether it has a block or a branch, and so needs a block of its own.
    pub has_branches: bool,
}

impl Inliner<'_> {
    /// The function, if a call of it that runs so often is to be inlined. It is then paid for.
    pub(super) fn choose(&mut self, func: u32, count: f32) -> Option<Rc<Candidate>> {
        let info = &self.module.info;
        let bytes = (func >= info.imported.funcs).then(|| info.code(func).len())?;
        let nested = self.open.iter().filter(|&&open| open == func).count();
        if !self.options.inline
            || bytes > LARGEST
            || !self.budget.allows(bytes, count)
            || self.open.len() > MAX_DEPTH
            || nested >= MAX_RECURSION
        {
            return None;
        }
        if !self.candidates.contains_key(&func) {
            let candidate = self.examine(func).map(Rc::new);
            self.candidates.insert(func, candidate);
        }
        let candidate = self.candidates[&func].clone()?;
        let locals = candidate.is_written.len() as u32;
        (locals <= bytes + TINY && self.facts.num_locals + locals <= MAX_LOCALS).then(|| {
            self.budget.bytes -= bytes;
            candidate
        })
    }

    fn examine(&mut self, func: u32) -> Option<Candidate> {
        let info = &self.module.info;
        let (facts, code) = (info.ensure_valid(func).ok()?, info.code(func));
        // A tail call can leave only a real frame, and a handler makes its function save every register.
        if facts.flags.makes_tail_calls() || facts.flags.has_try_table() || facts.num_results > 1 {
            return None;
        }
        let (mut is_written, mut has_branches) = (vec![false; facts.num_locals as usize], false);
        let mut reader = info.reader(facts.code_start);
        while reader.offset() < code.end - 1 {
            let (op, mut immediates) = (reader.op(), reader);
            reader.skip_immediates(op);
            match op {
                Op::LocalSet | Op::LocalTee => is_written[immediates.u32() as usize] = true,
                Op::End | Op::Br | Op::BrIf | Op::BrTable | Op::Return | Op::Unreachable => {
                    has_branches = true;
                }
                Op::BrOnNull | Op::BrOnNonNull | Op::BrOnCast | Op::BrOnCastFail => {
                    has_branches = true;
                }
                Op::Throw | Op::ThrowRef => has_branches = true,
                _ => {}
            }
        }
        let straight = || Profile {
            counts: Counts(vec![(facts.code_start, 1.0)]),
            callees: Vec::new(),
        };
        let profile = (self.profiles)(func).filter(|it| it.counts.entries() >= FEWEST_CALLS);
        let is_plain = !has_branches && !facts.flags.makes_calls();
        if profile.is_none() && !is_plain {
            self.unprofiled.push(func);
        }
        let profile = profile.or_else(|| (!has_branches).then(straight))?;
        (profile.counts.work(code.end) <= LONGEST_RUN * profile.counts.entries()).then_some(
            Candidate {
                profile,
                is_written,
                has_branches,
            },
        )
    }

    /// The callees to test for at an indirect call of a type, which runs so often.
    pub(super) fn usual(&mut self, seen: &[Callee], ty: TypeId, count: f32) -> Vec<Callee> {
        let info = &self.module.info;
        let signature = info.registry.func_type(ty);
        let locals = (MAX_GUESSES + signature.params().len()) as u32;
        let bytes = 2 * TINY + 2 * locals;
        let (mut usual, mut left) = (Vec::new(), 1.0);
        if !self.options.guess_callees
            || signature.results().len() > 1
            || self.facts.num_locals + locals > MAX_LOCALS
        {
            return usual;
        }
        for &callee in seen.iter().take(MAX_GUESSES) {
            if callee.share < LEAST_SHARE * left
                || !self.budget.allows(bytes, count * callee.share)
                || !(info.registry).is_subtype(info.funcs[callee.func as usize].ty, ty)
            {
                break;
            }
            self.budget.bytes -= bytes;
            left -= callee.share;
            usual.push(callee);
        }
        usual
    }
}
