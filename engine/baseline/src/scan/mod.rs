//! The quick pass before code is emitted: it lists each access to a local and each step of control
//! flow, and [`liveness`] then works backwards through those lists.
//!
//! Where locals are many, they first [`coalesce`]. Given a profile, the [`advice`] follows the hot paths.

mod advice;
mod coalesce;
mod evidence;
mod liveness;
mod skim;

use breakeven_module::{Op, Reader};

use crate::profile::Counts;

/// A set of the 64 most used locals, one bit each. Every other local counts as a member of every set.
pub type LocalSet = u64;

/// No access, or no scope.
pub const NONE: u32 = u32::MAX;

/// A `local.get`, `local.set` or `local.tee`, and the future of the value that it reads or writes.
#[derive(Clone, Copy, Default)]
pub struct Access {
    pub local: u16,
    flags: u8,
    /// The next access to the same local, in the order of the code.
    pub next: u32,
}

impl Access {
    const WRITE: u8 = 1;
    const DEAD: u8 = 2;
    const SOON: u8 = 4;
    const ACROSS: u8 = 8;

    #[inline(always)]
    fn new(local: u16, is_write: bool) -> Self {
        Self {
            local,
            flags: u8::from(is_write) * Self::WRITE,
            next: 0,
        }
    }

    pub fn is_write(self) -> bool {
        self.flags & Self::WRITE != 0
    }

    /// All ones if it writes its local, and otherwise zero.
    #[inline(always)]
    fn if_written(self) -> LocalSet {
        LocalSet::from(self.flags & Self::WRITE).wrapping_neg()
    }

    /// Whether nothing reads the value later.
    pub fn is_dead(self) -> bool {
        self.flags & Self::DEAD != 0
    }

    /// Whether the value may be read again before any call.
    pub fn is_read_soon(self) -> bool {
        self.flags & Self::SOON != 0
    }

    /// Whether the value may be read after a call.
    pub fn outlives_call(self) -> bool {
        self.flags & Self::ACROSS != 0
    }
}

/// What may become of the locals' values from some point on.
#[derive(Clone, Copy, Default)]
pub struct Future {
    /// Those that may be read. This is never too small; the other two sets are only advice.
    pub live: LocalSet,
    /// Those that may be read before any call.
    pub soon: LocalSet,
    /// Those that may be read after a call.
    pub across: LocalSet,
}

/// A place in the body, and in each of the scan's lists.
#[derive(Clone, Copy, Default)]
pub struct Cursor {
    pub offset: u32,
    pub access: u32,
    pub fork: u32,
    pub scope: u32,
}

/// A label. An `if` has two, of which the first is its `else`; so has a `try_table`, of which the first
/// is its handler.
#[derive(Clone, Copy, Default)]
pub struct Scope {
    /// The `else` or `end` that closes it.
    pub end: Cursor,
    /// The future at the label.
    pub future: Future,
    /// For a loop, its index in [`Scan::loops`].
    pub loop_index: u32,
    /// By the profile, how often control comes to the label: in all, by the busiest way, and by tables
    /// or exceptions.
    pub count: f32,
    pub busiest: f32,
    pub from_tables: f32,
    /// Whether a clause of a `try_table` names it.
    is_caught_to: bool,
}

/// What happens inside a loop.
#[derive(Clone, Copy, Default)]
pub struct Loop {
    scope: u32,
    parent: u32,
    /// The locals that are live at its head or at the head of a loop around it.
    live_around: LocalSet,
    pub used: LocalSet,
    pub written: LocalSet,
    pub has_calls: bool,
    pub has_loops: bool,
    /// Whether it turns less often than the function is called, by the profile.
    pub is_rare: bool,
}

/// How a local is used.
#[derive(Clone, Copy)]
pub struct Usage {
    /// Its bit in a [`LocalSet`], or 0.
    pub bit: LocalSet,
    /// Its next access: at first, its first.
    pub next: u32,
    pub is_accessed: bool,
    /// Whether it is known to be written before every read, whatever its bit.
    pub is_written_first: bool,
    can_die: bool,
    /// Whether it is a reference that the collector traces, which no register keeps across a call.
    is_traced: bool,
    /// Locals of one class can share a place.
    class: u8,
}

impl Usage {
    /// A local that has yet to be scanned. Unless it `can_die`, it is given no bit.
    pub fn new(class: u8, is_traced: bool, can_die: bool) -> Self {
        Self {
            bit: 0,
            next: NONE,
            is_accessed: false,
            is_written_first: false,
            can_die,
            is_traced,
            class,
        }
    }
}

#[derive(Clone, Copy)]
enum Flow {
    /// A conditional branch, which has an entry in [`Scan::forks`].
    Fork,
    /// One of the places that a `br_table` or an exception may go to.
    MayJump,
    Jump,
    Exit,
    Call,
    Label,
    LoopHead,
    LoopEnd,
}

impl Flow {
    fn is_branch(self) -> bool {
        matches!(self, Self::Fork | Self::MayJump | Self::Jump)
    }
}

#[derive(Clone, Copy)]
struct Step {
    flow: Flow,
    scope: u32,
    /// How many accesses come before it.
    accesses: u32,
    /// That of its opcode.
    offset: u32,
}

#[derive(Clone, Copy)]
enum Open {
    Block,
    Loop,
    Then,
    /// With the offset of its clauses, and the handler around it.
    Try(u32, u32),
}

/// What the scan found, in the order of the code.
#[derive(Default)]
pub struct Scan {
    /// Only the first `access_count` are this function's.
    pub accesses: Vec<Access>,
    access_count: u32,
    pub scopes: Vec<Scope>,
    pub loops: Vec<Loop>,
    /// For each conditional branch, the locals that only its target reads.
    pub forks: Vec<LocalSet>,
    /// The local that each bit of a [`LocalSet`] stands for.
    pub tracked: Vec<u16>,
    /// The future at the function's entry.
    pub entry: Future,
    pub has_calls: bool,
    pub uses_memory: bool,
    pub uses_objects: bool,
    /// By the profile, how often the function is called, and each access and step runs.
    pub entries: f32,
    weights: Vec<f32>,
    traffic: Vec<advice::Traffic>,
    /// One for each local, if any share.
    intervals: Vec<coalesce::Interval>,
    steps: Vec<Step>,
    /// The offset of the opcode being read.
    offset: u32,
    open: Vec<(Open, u32)>,
    innermost_loop: u32,
    handler: u32,
}

impl Scan {
    /// Scans a function's code, and fills in how its locals are used. The first few are parameters.
    pub fn run(
        &mut self,
        code: Reader,
        params: usize,
        locals: &mut [impl AsMut<Usage>],
        counts: Option<&Counts>,
    ) {
        self.weights.clear();
        self.traffic.clear();
        self.intervals.clear();
        self.access_count = 0;
        self.scopes.clear();
        self.loops.clear();
        self.forks.clear();
        self.steps.clear();
        self.open.clear();
        (self.has_calls, self.uses_memory, self.uses_objects) = (false, false, false);
        (self.innermost_loop, self.handler) = (NONE, NONE);
        self.enter(Open::Block);
        self.read(code);
        counts.inspect(|counts| self.weigh(counts));
        if locals.len() > LocalSet::BITS as usize {
            self.coalesce(params, locals);
        }
        self.track(locals);
        self.solve(locals);
        if counts.is_some() {
            self.advise(locals);
        }
    }

    fn read(&mut self, mut reader: Reader) {
        use breakeven_module::ops::code::*;
        let (code, mut offset) = (reader.code(), reader.offset());
        #[allow(
            non_upper_case_globals,
            reason = "opcodes are spelled as in the op table"
        )]
        loop {
            offset = code.base + self.skim(code.bytes, offset - code.base);
            reader.seek(offset);
            self.offset = offset;
            match u32::from(reader.byte()) {
                Block => {
                    reader.block_type();
                    self.enter(Open::Block);
                }
                BrIf => self.fork(self.label(reader.u32())),
                Br => self.step(Flow::Jump, self.label(reader.u32())),
                Call => {
                    reader.u32();
                    self.call();
                }
                End => {
                    self.end(reader, offset);
                    if self.open.is_empty() {
                        return;
                    }
                }
                _ => {
                    reader.seek(self.read_other(reader.at(offset)));
                }
            }
            offset = reader.offset();
        }
    }

    /// Reads any other instruction, and returns the offset of the next.
    fn read_other(&mut self, mut reader: Reader) -> u32 {
        let (offset, op) = (reader.offset(), reader.op());
        let mut immediates = reader;
        reader.skip_immediates(op);
        self.uses_objects |= op.info().prefix == Op::StructGet.info().prefix;
        match op {
            Op::LocalGet | Op::LocalSet | Op::LocalTee => {
                self.accesses[self.access_count as usize] =
                    Access::new(immediates.u32() as u16, op != Op::LocalGet);
                self.access_count += 1;
            }
            Op::Loop => self.enter_loop(),
            Op::If => {
                self.scopes.push(Scope::default());
                self.fork(self.scopes.len() as u32 - 1);
                self.enter(Open::Then);
            }
            Op::Else => {
                let scope = self.label(0);
                self.step(Flow::Jump, scope);
                self.close(scope - 1, offset);
                *self.open.last_mut().expect("an `if` is open") = (Open::Block, scope);
            }
            Op::TryTable => {
                immediates.block_type();
                let outer = std::mem::replace(&mut self.handler, self.scopes.len() as u32);
                self.scopes.push(Scope::default());
                self.enter(Open::Try(immediates.offset(), outer));
            }

            Op::BrOnNull | Op::BrOnNonNull => self.fork(self.label(immediates.u32())),
            Op::BrOnCast | Op::BrOnCastFail => self.fork(self.label(immediates.br_on_cast().label)),
            Op::BrTable => {
                for _ in 0..=immediates.u32() {
                    self.step(Flow::MayJump, self.label(immediates.u32()));
                }
                self.step(Flow::Exit, 0);
            }
            Op::CallIndirect | Op::CallRef => self.call(),
            Op::Throw | Op::ThrowRef => self.throw(),
            Op::Unreachable
            | Op::Return
            | Op::ReturnCall
            | Op::ReturnCallIndirect
            | Op::ReturnCallRef => self.step(Flow::Exit, 0),
            Op::MemoryCopy | Op::MemoryFill => {
                self.uses_memory = true;
                // A length that is a small constant makes no call. A wrong guess costs only speed.
                if reader.at(offset - 2).peek() != Op::I32Const.info().code as u8 {
                    self.clobber();
                }
            }
            _ => {
                use breakeven_module::Immediates::{MemArg, MemLane};
                self.uses_memory |= matches!(op.info().immediates, MemArg(_) | MemLane(..));
            }
        }
        reader.offset()
    }

    #[inline]
    fn step(&mut self, flow: Flow, scope: u32) {
        self.steps.push(Step {
            flow,
            scope,
            accesses: self.access_count,
            offset: self.offset,
        });
    }

    #[inline]
    fn label(&self, depth: u32) -> u32 {
        self.open[self.open.len() - 1 - depth as usize].1
    }

    #[inline]
    fn fork(&mut self, scope: u32) {
        self.forks.push(0);
        self.step(Flow::Fork, scope);
    }

    fn clobber(&mut self) {
        self.has_calls = true;
        if let Some(innermost) = self.loops.get_mut(self.innermost_loop as usize) {
            innermost.has_calls = true;
        }
        self.step(Flow::Call, 0);
    }

    fn call(&mut self) {
        self.clobber();
        if self.handler != NONE {
            self.step(Flow::MayJump, self.handler);
        }
    }

    fn throw(&mut self) {
        match self.handler {
            NONE => self.step(Flow::Exit, 0),
            handler => self.step(Flow::Jump, handler),
        }
    }

    #[inline]
    fn enter(&mut self, open: Open) {
        self.open.push((open, self.scopes.len() as u32));
        self.scopes.push(Scope::default());
    }

    fn enter_loop(&mut self) {
        let (scope, index) = (self.scopes.len() as u32, self.loops.len() as u32);
        self.enter(Open::Loop);
        self.scopes[scope as usize].loop_index = index;
        let parent = std::mem::replace(&mut self.innermost_loop, index);
        self.loops.push(Loop {
            scope,
            parent,
            ..Loop::default()
        });
        self.step(Flow::LoopHead, scope);
    }

    #[inline]
    fn mark_end(&mut self, scope: u32, offset: u32) {
        self.scopes[scope as usize].end = Cursor {
            offset,
            access: self.access_count,
            fork: self.forks.len() as u32,
            scope: self.scopes.len() as u32,
        };
    }

    #[inline]
    fn close(&mut self, scope: u32, offset: u32) {
        self.mark_end(scope, offset);
        self.step(Flow::Label, scope);
    }

    fn end(&mut self, reader: Reader, offset: u32) {
        let (open, scope) = self.open.pop().expect("a block is open");
        match open {
            Open::Block => {}
            Open::Then => self.close(scope - 1, offset),
            Open::Loop => {
                let inner = self.loops[self.innermost_loop as usize];
                self.innermost_loop = inner.parent;
                if let Some(outer) = self.loops.get_mut(inner.parent as usize) {
                    outer.has_calls |= inner.has_calls;
                    outer.has_loops = true;
                }
                self.mark_end(scope, offset);
                return self.step(Flow::LoopEnd, scope);
            }
            Open::Try(clauses, outer) => {
                self.step(Flow::Jump, scope);
                self.close(scope - 1, offset);
                let mut reader = reader.at(clauses);
                for _ in 0..reader.u32() {
                    let label = self.label(reader.catch().label);
                    self.scopes[label as usize].is_caught_to = true;
                    self.step(Flow::MayJump, label);
                }
                self.handler = outer;
                self.throw();
            }
        }
        self.close(scope, offset);
    }
}
