//! Which calls are inlined. A callee is translated in place, with its arguments as its locals.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

use breakeven_runtime::{Module, Slot, Tier};
use cranelift_codegen::cursor::Cursor;

use super::{Frame, Translator};
use crate::Options;
use crate::outline::Outline;

/// A body of at most this many bytes is about as much code as a call of it.
const TINY: u32 = 40;
/// The largest body that is inlined, where the call is likely to be frequent.
const SMALL: u32 = 200;
/// How many bytes may be inlined into any function. A larger one may take half its own size more.
const ALLOWANCE: u32 = 600;
const MAX_DEPTH: usize = 4;
const MAX_LOCALS: u32 = 64;

pub(super) struct Inliner {
    /// How many more bytes may be inlined.
    allowance: u32,
    /// Whether the function has run, so that a callee that has not is one that it rarely calls.
    has_profile: bool,
    /// How many loops enclose the current instruction, in all frames.
    pub(super) loop_depth: u32,
    outlines: BTreeMap<u32, Rc<Outline>>,
}

fn size(module: &Module, func: u32) -> u32 {
    let span = module.info.body(func).span;
    span.end - span.start
}

fn has_run(slot: &Slot) -> bool {
    slot.tier() > Tier::Interpreter || !slot.prepared.load(Relaxed).is_null()
}

impl Inliner {
    pub(super) fn new(module: &Module, func: u32, options: Options) -> Self {
        Self {
            allowance: if options.inline {
                ALLOWANCE + size(module, func) / 2
            } else {
                0
            },
            has_profile: has_run(module.slot(func)),
            loop_depth: 0,
            outlines: BTreeMap::new(),
        }
    }
}

impl Translator<'_> {
    fn is_worth_inlining(&self, func: u32) -> bool {
        let (inliner, size) = (&self.inliner, size(self.module, func));
        let is_recursive = func == self.frame.func;
        let limit = if inliner.loop_depth > 0 || is_recursive {
            SMALL
        } else {
            TINY
        };
        size <= limit.min(inliner.allowance)
            && self.callers.len() < MAX_DEPTH
            && !(is_recursive && !self.callers.is_empty())
            && !self.is_before_entry()
            && (!inliner.has_profile || has_run(self.module.slot(func)))
    }

    /// Goes on in the body of a defined function instead of calling it, if that is worthwhile.
    pub(super) fn inline(&mut self, func: u32) -> bool {
        if !self.is_worth_inlining(func) {
            return false;
        }
        // A tail call would have to leave a frame that is not there.
        let facts = match self.info.ensure_valid(func) {
            Ok(facts) if !facts.flags.makes_tail_calls() && facts.num_locals <= MAX_LOCALS => facts,
            _ => return false,
        };
        let outline = match self.inliner.outlines.get(&func) {
            Some(outline) => outline.clone(),
            None => match Outline::new(self.info, func) {
                Ok(outline) => self
                    .inliner
                    .outlines
                    .entry(func)
                    .or_insert(Rc::new(outline))
                    .clone(),
                Err(_) => return false,
            },
        };
        self.inliner.allowance -= size(self.module, func);
        let locals = self.variables.len() - facts.num_params as usize;
        let callee = Frame {
            call: Some(self.cursor.srcloc().bits()),
            outer_roots: self.live_roots(locals),
            ..Frame::new(func, outline, locals)
        };
        self.callers
            .push((std::mem::replace(&mut self.frame, callee), self.reader));
        self.open_body();
        true
    }
}
