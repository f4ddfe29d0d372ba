//! Inlining, by rewriting a function's code before it is compiled.
//!
//! A call that is [worth it](choice) becomes writes of its arguments to new locals, and a block with the
//! callee's code. An indirect call becomes a test for each callee that it often has, with a direct call
//! for that one. So the rest of the compiler sees one large function, with a profile of its own, and roots
//! and exceptions need nothing more. The [`Origins`] lead back from there to the module, for backtraces.
//!
//! Where fuel is counted the new code costs what the old did, and polls at the same points: a `nop` in it
//! pays for the opcode that follows, and an empty `loop` polls.

mod choice;
mod origins;
mod writer;

use std::collections::BTreeMap;
use std::rc::Rc;

use breakeven_module::{BlockType, BodyFacts, Code, FuncType, Op, Reader, ValType};
use breakeven_runtime::Module;

use crate::Options;
use crate::profile::{Callee, Counts, Profile};
use choice::{Budget, Candidate};
use origins::Origins;
use writer::{Argument, Writer};

/// Finds a function's profile, if it has one.
pub type Profiles<'a> = &'a dyn Fn(u32) -> Option<Profile>;

/// A function with its callees in it.
pub struct Rewritten {
    bytes: Vec<u8>,
    pub(crate) facts: BodyFacts,
    /// The types of the locals that follow its own.
    pub(crate) locals: Vec<ValType>,
    pub(crate) counts: Counts,
    pub(crate) origins: Origins,
    /// The callees that might have been inlined if they had a profile.
    pub unprofiled: Vec<u32>,
}

impl Rewritten {
    pub(crate) fn code(&self) -> Code<'_> {
        Code {
            bytes: &self.bytes,
            base: 0,
        }
    }
}

/// The function whose code is being copied.
struct Frame<'a> {
    profile: &'a Profile,
    /// What its counts are multiplied by.
    scale: f32,
    /// What each of its locals has become.
    locals: Vec<Argument>,
    /// The call that it replaces, as [`Origins`] numbers them.
    call: Option<u32>,
}

struct Inliner<'a> {
    module: &'a Module,
    options: Options,
    profiles: Profiles<'a>,
    candidates: BTreeMap<u32, Option<Rc<Candidate>>>,
    budget: Budget,
    /// The functions that are being copied, the outermost first.
    open: Vec<u32>,
    out: Writer,
    facts: BodyFacts,
    locals: Vec<ValType>,
    unprofiled: Vec<u32>,
}

/// Rewrites a function, given its profile.
pub fn rewrite(
    module: &Module,
    func: u32,
    options: Options,
    profile: &Profile,
    profiles: Profiles,
) -> Rewritten {
    let facts = *module.info.facts(func);
    let mut inliner = Inliner {
        module,
        options,
        profiles,
        candidates: BTreeMap::new(),
        budget: Budget::new(module, func, profile),
        open: Vec::new(),
        out: Writer::new(module.engine.settings.fuel),
        facts,
        locals: Vec::new(),
        unprofiled: Vec::new(),
    };
    let frame = Frame {
        profile,
        scale: 1.0,
        locals: (0..facts.num_locals).map(Argument::Local).collect(),
        call: None,
    };
    // This gives the function's entry an offset of its own, whatever becomes of its first instruction.
    inliner.out.count(profile.counts.entries());
    inliner.out.originate(facts.code_start, None);
    inliner.out.open(Op::Block, BlockType::Empty, &module.info);
    inliner.out.op(Op::End);
    inliner.copy(func, &frame);
    inliner.out.op(Op::End);
    let (bytes, counts, origins) = inliner.out.finish();
    Rewritten {
        bytes,
        facts: BodyFacts {
            code_start: 0,
            ..inliner.facts
        },
        locals: inliner.locals,
        counts,
        origins,
        unprofiled: inliner.unprofiled,
    }
}

impl Inliner<'_> {
    /// Copies a function's code, but for its last `end`.
    fn copy(&mut self, func: u32, frame: &Frame) {
        let info = &self.module.info;
        let mut reader = info.reader(info.facts(func).code_start);
        let (mut counts, mut depth) = (frame.profile.counts.walk(), 0);
        self.open.push(func);
        loop {
            let (start, op) = (reader, reader.op());
            let (offset, mut immediates) = (start.offset(), reader);
            reader.skip_immediates(op);
            let count = counts.at(offset) * frame.scale;
            if counts.starts_at(offset) {
                self.out.count(count);
            }
            self.out.originate(offset, frame.call);
            let site = Site {
                start,
                next: reader.offset(),
                frame: frame.call,
                count,
            };
            match op {
                Op::Nop => {}
                Op::End if depth == 0 => break,
                Op::LocalGet | Op::LocalSet | Op::LocalTee => {
                    self.out.access(op, frame.locals[immediates.u32() as usize]);
                }
                Op::I32Const => self.out.access(op, Argument::Const(immediates.i32())),
                Op::Return if frame.call.is_some() => self.out.unpaid(Op::Br, &[depth]),
                Op::Call => self.call(immediates.u32(), site),
                Op::CallIndirect | Op::CallRef => {
                    self.call_indirectly(op, immediates, frame.profile.callees(offset), site);
                }
                _ => {
                    depth += u32::from(matches!(op, Op::Block | Op::Loop | Op::If | Op::TryTable));
                    depth -= u32::from(op == Op::End);
                    self.out.copy(site.bytes());
                }
            }
        }
        self.open.pop();
    }

    fn new_local(&mut self, ty: ValType) -> u32 {
        self.locals.push(ty);
        self.facts.num_locals += 1;
        self.facts.num_locals - 1
    }

    /// Takes the top operands, of these types. One is left where it came from if `may_stay` says so of its
    /// position, and otherwise goes to a new local.
    fn take(&mut self, types: &[ValType], may_stay: impl Fn(usize) -> bool) -> Vec<Argument> {
        let mut arguments = Vec::with_capacity(types.len());
        let mut sources: Vec<_> = types.iter().map(|_| self.out.take_back()).collect();
        for (position, &ty) in types.iter().enumerate().rev() {
            let source = sources[types.len() - 1 - position].take();
            arguments.push(source.filter(|_| may_stay(position)).unwrap_or_else(|| {
                let local = self.new_local(ty);
                source.inspect(|&source| self.out.unpaid_get(source));
                self.out.unpaid(Op::LocalSet, &[local]);
                Argument::Local(local)
            }));
        }
        arguments.reverse();
        arguments
    }

    /// Writes a direct call, or what replaces it.
    fn call(&mut self, func: u32, site: Site) {
        let Some(callee) = self.choose(func, site.count) else {
            return self.out.paid(Op::Call, &[func]);
        };
        let (info, call) = (&self.module.info, self.out.inline_here());
        let (ty, facts) = (info.func_type(func), info.facts(func));
        self.facts.flags |= facts.flags;
        let mut locals = self.take(ty.params(), |param| !callee.is_written[param]);
        let declared = info.locals(func).skip(locals.len());
        for ty in declared.flat_map(|(count, ty)| std::iter::repeat_n(ty, count as usize)) {
            let local = self.new_local(ty);
            self.out.zero(ty, info);
            self.out.unpaid(Op::LocalSet, &[local]);
            locals.push(Argument::Local(local));
        }
        self.out.pay_for_call();
        self.out.originate(facts.code_start, Some(call));
        self.out.poll(site.count);
        if callee.has_branches {
            self.out.open(Op::Block, result_of(ty), info);
        }
        let frame = Frame {
            profile: &callee.profile,
            scale: site.count / callee.profile.counts.entries(),
            locals,
            call: Some(call),
        };
        self.copy(func, &frame);
        if callee.has_branches {
            self.out.op(Op::End);
        }
        self.out.count(site.count);
        self.out.originate(site.next, site.frame);
        self.out.poll(site.count);
    }

    /// Writes an indirect call, after a test and a direct call for each of its usual callees.
    fn call_indirectly(&mut self, op: Op, mut immediates: Reader, seen: &[Callee], site: Site) {
        let (info, id) = (&self.module.info, immediates.type_id());
        let (ty, usual) = (
            info.registry.func_type(id),
            self.usual(seen, id, site.count),
        );
        if usual.is_empty() {
            return self.out.copy(site.bytes());
        }
        let table = (op == Op::CallIndirect).then(|| immediates.u32());
        // A function's reference is held as an `i32` is.
        let key = table.map_or(ValType::I32, |table| {
            info.tables[table as usize].ty.index_type()
        });
        let operands = self.take(&[ty.params(), &[key]].concat(), |_| true);
        let (&key, arguments) = operands.split_last().expect("the callee is one");
        let reference = table.map_or(key, |table| {
            let local = self.new_local(ValType::I32);
            self.out.unpaid_get(key);
            self.out.unpaid(Op::TableGet, &[table]);
            self.out.unpaid(Op::LocalSet, &[local]);
            Argument::Local(local)
        });
        let mut rest = site.count;
        for callee in &usual {
            let count = site.count * callee.share;
            self.out.unpaid_get(reference);
            self.out.unpaid(Op::RefFunc, &[callee.func]);
            self.out.unpaid(Op::RefEq, &[]);
            self.out.refund();
            self.out.open(Op::If, result_of(ty), info);
            self.out.count(count);
            arguments.iter().for_each(|&it| self.out.unpaid_get(it));
            self.call(callee.func, Site { count, ..site });
            self.out.originate(site.next, site.frame);
            self.out.op(Op::Else);
            // Another callee may always turn up.
            rest = (rest - count).max(site.count / 100.0);
            self.out.count(rest);
            self.out.originate(site.start.offset(), site.frame);
        }
        operands.iter().for_each(|&it| self.out.unpaid_get(it));
        self.out.copy(site.bytes());
        self.out.originate(site.next, site.frame);
        for callee in usual.iter().rev() {
            rest += site.count * callee.share;
            self.out.op(Op::End);
            self.out.count(rest.min(site.count));
        }
    }
}

/// An instruction in the code that is being copied.
#[derive(Clone, Copy)]
struct Site<'a> {
    start: Reader<'a>,
    /// The offset of the one after it.
    next: u32,
    /// The call that its function replaces.
    frame: Option<u32>,
    /// How often the copy runs.
    count: f32,
}

impl<'a> Site<'a> {
    fn bytes(&self) -> &'a [u8] {
        let Code { bytes, base } = self.start.code();
        &bytes[(self.start.offset() - base) as usize..(self.next - base) as usize]
    }
}

/// The type of a block that stands for a call with at most one result.
fn result_of(ty: &FuncType) -> BlockType {
    (ty.results().first()).map_or(BlockType::Empty, |&result| BlockType::Value(result))
}
