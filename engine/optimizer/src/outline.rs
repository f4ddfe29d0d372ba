//! A first pass over a body: where its blocks end, which locals they assign, and which are live where.
//!
//! With that, translation gives a block a parameter only for a local that both changes and is needed,
//! and saves for the collector only the references that will be read again.

use breakeven_module::{Op, Reader, ValType};
use breakeven_runtime::Module;
use breakeven_runtime::code::Declined;
use breakeven_runtime::meter::may_poll;

/// The largest body that is compiled. Cranelift's time grows faster than its input.
pub const MAX_BODY_BYTES: u32 = 1 << 20;
/// The most that a function's blocks, branches and calls, times its locals and operands, may come to.
pub const MAX_BLOCKS_TIMES_LOCALS: usize = 1 << 24;
/// How deeply loops and `try_table`s may nest.
pub const MAX_NESTING: usize = 256;
/// Liveness takes a pass for each level of loops that a local's use has to be carried out through.
const MAX_PASSES: usize = 64;

/// A block of any kind, the body itself, or an instruction during which objects may move.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mark {
    /// The offset of its opcode, or 0 for the body.
    pub(crate) offset: u32,
    /// The offset of its `else`, if it has one.
    pub(crate) middle: Option<u32>,
    /// The offset of its `end`.
    pub(crate) end: u32,
    /// Whether objects may move within it.
    pub(crate) collects: bool,
    index: u32,
}

/// Names a set of locals.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Set(u32);

impl Mark {
    const SETS: u32 = 3;

    /// The locals that are live at its label, or after it if it is one instruction.
    pub(crate) fn live(self) -> Set {
        Set(Self::SETS * self.index)
    }

    /// Those live on the other way in: at an `else`, where a `try_table` catches, or as the body starts.
    pub(crate) fn live_otherwise(self) -> Set {
        Set(Self::SETS * self.index + 1)
    }

    /// The locals that it assigns.
    pub(crate) fn assigned(self) -> Set {
        Set(Self::SETS * self.index + 2)
    }
}

/// The part of an instruction that liveness depends on.
#[derive(Clone, Copy)]
enum Event {
    Read(u32),
    Write(u32),
    /// Control may go to the place with this live set.
    Edge(Set),
    /// Control does not go on.
    Stop,
    /// The place with this live set.
    Place(Set),
    /// The same, for a place that later code branches back to.
    LoopHeader(Set),
}

/// What the first pass found.
pub(crate) struct Outline {
    /// The types of the locals, parameters first.
    pub(crate) locals: Vec<ValType>,
    /// In order of their offsets.
    marks: Vec<Mark>,
    sets: Vec<u64>,
    words: usize,
}

impl Outline {
    pub(crate) fn new(module: &Module, func: u32) -> Result<Self, Declined> {
        let info = &module.info;
        let facts = info
            .ensure_valid(func)
            .map_err(|error| Declined::Limit(error.to_string().into()))?;
        let span = info.code(func);
        if span.end - span.start > MAX_BODY_BYTES {
            return Err(Declined::Limit(
                format!("its body is over {MAX_BODY_BYTES} bytes").into(),
            ));
        }
        let runs = info.locals(func);
        let locals: Vec<_> = runs
            .flat_map(|(count, ty)| std::iter::repeat_n(ty, count as usize))
            .collect();
        let mut scan = Scan {
            has_roots: locals.iter().any(|&ty| info.registry.is_traced(ty)),
            outline: Self {
                words: locals.len().div_ceil(64),
                locals,
                marks: Vec::new(),
                sets: Vec::new(),
            },
            events: Vec::with_capacity((span.end - span.start) as usize / 4),
            open: Vec::new(),
            handlers: Vec::new(),
            open_loops: 0,
            polls: module.engine.settings.polls(),
            points_left: MAX_BLOCKS_TIMES_LOCALS
                / (1 + facts.num_locals + facts.max_height) as usize,
        };
        scan.body(info.reader(facts.code_start))?;
        scan.outline.solve(&scan.events)?;
        Ok(scan.outline)
    }

    /// The body's own mark.
    pub(crate) fn body(&self) -> Mark {
        self.marks[0]
    }

    /// The mark of the instruction at an offset. Collection points have none if no local is traced.
    pub(crate) fn mark(&self, offset: u32) -> Option<Mark> {
        let found = self.marks.binary_search_by_key(&offset, |mark| mark.offset);
        found.ok().map(|index| self.marks[index])
    }

    pub(crate) fn contains(&self, set: Set, local: usize) -> bool {
        self.sets[self.range(set)][local / 64] >> (local % 64) & 1 != 0
    }

    /// The locals in a set, in ascending order.
    pub(crate) fn members(&self, set: Set) -> impl Iterator<Item = usize> {
        self.sets[self.range(set)]
            .iter()
            .enumerate()
            .flat_map(|(index, &word)| {
                let nonzero = |word: u64| (word != 0).then_some(word);
                std::iter::successors(nonzero(word), move |word| nonzero(word & (word - 1)))
                    .map(move |word| 64 * index + word.trailing_zeros() as usize)
            })
    }

    fn range(&self, set: Set) -> std::ops::Range<usize> {
        let start = set.0 as usize * self.words;
        start..start + self.words
    }

    /// Runs the events backwards until no loop's live set grows.
    fn solve(&mut self, events: &[Event]) -> Result<(), Declined> {
        let mut live = vec![0u64; self.words];
        for _ in 0..MAX_PASSES {
            let mut has_grown = false;
            for &event in events.iter().rev() {
                match event {
                    Event::Read(local) => live[local as usize / 64] |= 1 << (local % 64),
                    Event::Write(local) => live[local as usize / 64] &= !(1 << (local % 64)),
                    Event::Stop => live.fill(0),
                    Event::Edge(set) => {
                        let there = &self.sets[self.range(set)];
                        live.iter_mut()
                            .zip(there)
                            .for_each(|(word, there)| *word |= there);
                    }
                    Event::Place(set) | Event::LoopHeader(set) => {
                        let range = self.range(set);
                        has_grown |= matches!(event, Event::LoopHeader(_))
                            && self.sets[range.clone()] != live;
                        self.sets[range].copy_from_slice(&live);
                    }
                }
            }
            if !has_grown {
                return Ok(());
            }
        }
        Err(Declined::Limit(
            format!("its locals' liveness takes over {MAX_PASSES} passes").into(),
        ))
    }
}

/// Turns instructions into marks and events.
struct Scan {
    outline: Outline,
    events: Vec<Event>,
    /// The open blocks' opcodes and marks.
    open: Vec<(Op, usize)>,
    /// For each open `try_table`, the live set of where it catches, and its clauses' edges.
    handlers: Vec<(Set, Vec<Event>)>,
    open_loops: usize,
    has_roots: bool,
    /// Whether the code polls, which may collect.
    polls: bool,
    /// How many more blocks, branches and calls the function may have.
    points_left: usize,
}

impl Scan {
    fn body(&mut self, mut reader: Reader<'_>) -> Result<(), Declined> {
        let body = self.open(Op::Block, 0);
        self.innermost().collects = self.polls;
        self.events.push(Event::Place(body.live_otherwise()));
        while !self.open.is_empty() {
            let offset = reader.offset();
            let op = reader.op();
            let mut immediates = reader;
            reader.skip_immediates(op);
            self.instruction(op, offset, &mut immediates);
            if self.open_loops + self.handlers.len() > MAX_NESTING {
                return Err(Declined::Limit(
                    format!("its loops and try_tables nest over {MAX_NESTING} deep").into(),
                ));
            }
            if self.points_left == 0 {
                return Err(Declined::Limit(
                    format!("its blocks times its locals are over {MAX_BLOCKS_TIMES_LOCALS}")
                        .into(),
                ));
            }
        }
        self.events.push(Event::Stop);
        Ok(())
    }

    fn instruction(&mut self, op: Op, offset: u32, reader: &mut Reader<'_>) {
        match op {
            Op::LocalGet => self.events.push(Event::Read(reader.u32())),
            Op::LocalSet | Op::LocalTee => {
                let local = reader.u32();
                let assigned = self.innermost().assigned();
                let start = self.outline.range(assigned).start;
                self.outline.sets[start + local as usize / 64] |= 1 << (local % 64);
                self.events.push(Event::Write(local));
            }
            Op::Block => _ = self.open(op, offset),
            Op::Loop => {
                let mark = self.open(op, offset);
                self.events.push(Event::LoopHeader(mark.live()));
                self.innermost().collects = self.polls;
                self.open_loops += 1;
            }
            Op::If => {
                let mark = self.open(op, offset);
                self.events.push(Event::Edge(mark.live_otherwise()));
            }
            Op::TryTable => {
                reader.block_type();
                let labels = (0..reader.u32())
                    .map(|_| self.branch(reader.catch().label))
                    .collect();
                let mark = self.open(op, offset);
                self.handlers.push((mark.live_otherwise(), labels));
            }
            Op::Else => {
                self.innermost().middle = Some(offset);
                let mark = *self.innermost();
                self.events.extend([
                    Event::Edge(mark.live()),
                    Event::Stop,
                    Event::Place(mark.live_otherwise()),
                ]);
            }
            Op::End => self.close(offset),
            Op::Br | Op::BrTable => {
                let labels = if op == Op::Br { 1 } else { reader.u32() + 1 };
                for _ in 0..labels {
                    let edge = self.branch(reader.u32());
                    self.events.push(edge);
                }
                self.events.push(Event::Stop);
            }
            Op::BrIf | Op::BrOnNull | Op::BrOnNonNull | Op::BrOnCast | Op::BrOnCastFail => {
                let is_cast = matches!(op, Op::BrOnCast | Op::BrOnCastFail);
                let edge = self.branch(if is_cast {
                    reader.br_on_cast().label
                } else {
                    reader.u32()
                });
                self.events.push(edge);
            }
            Op::Unreachable
            | Op::Return
            | Op::ReturnCall
            | Op::ReturnCallIndirect
            | Op::ReturnCallRef => self.events.push(Event::Stop),
            Op::Call | Op::CallIndirect | Op::CallRef => {
                self.collection_point(offset);
                self.may_throw();
            }
            Op::Throw | Op::ThrowRef => {
                self.collection_point(offset);
                self.may_throw();
                self.events.push(Event::Stop);
            }
            Op::StructNew
            | Op::StructNewDefault
            | Op::ArrayNew
            | Op::ArrayNewDefault
            | Op::ArrayNewFixed
            | Op::ArrayNewData
            | Op::ArrayNewElem => self.collection_point(offset),
            _ if self.polls && may_poll(op) => self.collection_point(offset),
            _ => {}
        }
    }

    fn innermost(&mut self) -> &mut Mark {
        &mut self.outline.marks[self.open[self.open.len() - 1].1]
    }

    fn count_point(&mut self) {
        self.points_left = self.points_left.saturating_sub(1);
    }

    fn branch(&mut self, depth: u32) -> Event {
        self.count_point();
        Event::Edge(self.outline.marks[self.open[self.open.len() - 1 - depth as usize].1].live())
    }

    fn add_mark(&mut self, offset: u32) -> Mark {
        let Outline {
            marks, sets, words, ..
        } = &mut self.outline;

        let mark = Mark {
            offset,
            middle: None,
            end: offset,
            collects: false,
            index: marks.len() as u32,
        };
        marks.push(mark);
        sets.resize(sets.len() + Mark::SETS as usize * *words, 0);
        mark
    }

    fn open(&mut self, op: Op, offset: u32) -> Mark {
        self.count_point();
        let mark = self.add_mark(offset);
        self.open.push((op, mark.index as usize));
        mark
    }

    fn close(&mut self, offset: u32) {
        self.innermost().end = offset;
        let (op, index) = self.open.pop().expect("a block is open");
        let mark = self.outline.marks[index];
        if op == Op::If && mark.middle.is_none() {
            self.events.push(Event::Place(mark.live_otherwise()));
        } else if op == Op::TryTable {
            let (catching, labels) = self.handlers.pop().expect("a try_table is open");
            self.events.extend([
                Event::Edge(mark.live()),
                Event::Stop,
                Event::Place(catching),
            ]);
            self.events.extend(labels);
            self.may_throw();
            self.events.push(Event::Stop);
        }
        if op == Op::Loop {
            self.open_loops -= 1;
        } else {
            self.events.push(Event::Place(mark.live()));
        }
        if !self.open.is_empty() {
            self.innermost().collects |= mark.collects;
            let outer = self.innermost().assigned();
            for (to, from) in self
                .outline
                .range(outer)
                .zip(self.outline.range(mark.assigned()))
            {
                self.outline.sets[to] |= self.outline.sets[from];
            }
        }
    }

    fn collection_point(&mut self, offset: u32) {
        self.count_point();
        self.innermost().collects = true;
        if self.has_roots {
            let mark = self.add_mark(offset);
            self.events.push(Event::Place(mark.live()));
        }
    }

    fn may_throw(&mut self) {
        self.events
            .extend(self.handlers.last().map(|handler| Event::Edge(handler.0)));
    }
}
