//! Laying out [recorded](super::recording) code by how often each part runs.
//!
//! Blocks are joined into chains along their busiest edges first (Pettis and Hansen's method), so that the
//! usual way out of each is to run on into the next. Chains that rarely run go last.

use std::ops::Range;

use super::recording::{Event, Piece};
use super::{Assembler, Label};
use crate::target::{Cond, Encoding, LabelUse, MacroAssembler};

/// A chain goes last if the busiest block runs this many times as often as any of its own.
const RARE: f32 = 2000.0;
/// A block is aligned if jumps back to it are this many times as frequent as other ways there.
const LOOPING: f32 = 8.0;
/// The most bytes of a jump or a direct call, and of padding.
const JUMP_BYTES: usize = 8;
const PADDING_BYTES: usize = 15;
const NONE: usize = usize::MAX;

/// Code with one way in.
struct Block {
    pieces: Range<usize>,
    label: Label,
    /// The bytes of its pieces, with room for their calls and traps.
    bytes: usize,
    count: f32,
    exit: Exit,
}

#[derive(Clone, Copy)]
enum Exit {
    To(Edge),
    /// If the condition holds, and otherwise.
    Either(Cond, Edge, Edge),
    /// As [`Event::Stop`].
    Stop(u32),
}

/// A way to a block, and how often it is taken.
#[derive(Clone, Copy)]
struct Edge {
    to: usize,
    count: f32,
}

impl Exit {
    /// Its edges, the likeliest first.
    fn edges(self) -> impl Iterator<Item = Edge> {
        let edges = match self {
            Self::To(edge) => [Some(edge), None],
            Self::Either(_, taken, next) if taken.count > next.count => [Some(taken), Some(next)],
            Self::Either(_, taken, next) => [Some(next), Some(taken)],
            Self::Stop(_) => [None; 2],
        };
        edges.into_iter().flatten()
    }
}

/// One thing to emit. Each number is a block's.
#[derive(Clone, Copy)]
enum Step {
    Align,
    Bind(usize),
    Code(usize),
    Jump(Option<Cond>, usize),
    ShortJump(Option<Cond>, usize),
}

struct Graph {
    /// The first is the entry.
    blocks: Vec<Block>,
    /// For each label that was bound, the block that it leads to.
    of_label: Vec<usize>,
    /// For each block, the first that does anything on the way from it.
    shortcuts: Vec<usize>,
}

impl Graph {
    /// Finds the blocks, given the pieces and how many of those are in line.
    fn new(asm: &mut Assembler, pieces: &mut [Piece], in_line: usize) -> Self {
        let (mut blocks, mut of_label) = (Vec::new(), vec![NONE; asm.labels.len()]);
        let (mut start, mut bytes, mut count) = (0, 0, 0.0);
        let mut is_trap = vec![false; asm.labels.len()];
        for (label, ..) in &asm.traps {
            is_trap[label.0 as usize] = true;
        }
        for (index, piece) in pieces.iter_mut().enumerate() {
            if let Event::Jump(cond, label) = piece.then
                && is_trap[label.0 as usize]
            {
                piece.then = Event::Trap(cond, label);
            }
            bytes += piece.len();
            match piece.then {
                Event::Count(new) => count = new,
                Event::Call(_) | Event::TailCall(_) | Event::Trap(..) => bytes += JUMP_BYTES,
                Event::Bind(label) => of_label[label.0 as usize] = blocks.len() + 1,
                _ => {}
            }
            if let Event::Bind(_) | Event::Jump(..) | Event::Stop(_) = piece.then {
                blocks.push(Block {
                    pieces: std::mem::replace(&mut start, index + 1)..index + 1,
                    label: asm.label(),
                    bytes: std::mem::take(&mut bytes),
                    count,
                    exit: Exit::Stop(0),
                });
            }
            if index + 1 >= in_line && matches!(piece.then, Event::Jump(None, _) | Event::Stop(_)) {
                count = 0.0;
            }
        }
        for index in 0..blocks.len() {
            let (count, edge) = (blocks[index].count, |to, count| Edge { to, count });
            blocks[index].exit = match pieces[blocks[index].pieces.end - 1].then {
                Event::Jump(None, label) => Exit::To(edge(of_label[label.0 as usize], count)),
                Event::Jump(Some(cond), label) => {
                    let next = edge(index + 1, count.min(blocks[index + 1].count));
                    let taken = edge(of_label[label.0 as usize], count - next.count);
                    Exit::Either(cond, taken, next)
                }
                Event::Stop(bytes) => Exit::Stop(bytes),
                _ => Exit::To(edge(index + 1, count)),
            };
        }
        let mut graph = Self {
            shortcuts: (0..blocks.len()).collect(),
            blocks,
            of_label,
        };
        graph.skip_empty_blocks();
        graph
    }

    fn skip_empty_blocks(&mut self) {
        for (index, block) in self.blocks.iter().enumerate().skip(1) {
            if let (0, Exit::To(edge)) = (block.bytes, block.exit) {
                // In a loop of empty blocks, the last is left to lead to itself.
                self.shortcuts[index] = find(&mut self.shortcuts, edge.to);
            }
        }
        for index in 0..self.blocks.len() {
            self.shortcuts[index] = find(&mut self.shortcuts, index);
        }
        let shorten = |edge: &mut Edge| edge.to = self.shortcuts[edge.to];
        for block in &mut self.blocks {
            match &mut block.exit {
                Exit::To(edge) => shorten(edge),
                Exit::Either(_, taken, next) => [taken, next].into_iter().for_each(shorten),
                Exit::Stop(_) => {}
            }
        }
    }

    fn kept(&self) -> impl Iterator<Item = usize> {
        (0..self.blocks.len()).filter(|&index| self.shortcuts[index] == index)
    }

    /// The order of the blocks.
    fn order(&self) -> Vec<usize> {
        let blocks = &self.blocks;
        let mut edges = Vec::new();
        for from in self.kept() {
            let is_fork = blocks[from].exit.edges().all(|edge| edge.count > 0.0)
                && matches!(blocks[from].exit, Exit::Either(..));
            // An edge that is never taken only joins blocks that never run, as they were written.
            let is_useful = |&(rank, edge): &(usize, Edge)| {
                edge.count > 0.0 || rank == 0 && blocks[edge.to].count == 0.0
            };
            let useful = blocks[from].exit.edges().enumerate().filter(is_useful);
            edges.extend(useful.map(|(_, edge)| (edge, is_fork, from)));
        }
        // Among equals a loop is best broken at a fork, which needs its jump anyway.
        edges.sort_by(|a, b| b.0.count.total_cmp(&a.0.count).then(a.1.cmp(&b.1)));

        let (mut next, mut heads): (_, Vec<_>) = (vec![NONE; blocks.len()], self.kept().collect());
        let mut chains: Vec<_> = (0..blocks.len()).collect();
        for (Edge { to, .. }, _, from) in edges {
            let head = find(&mut chains, from);
            if next[from] == NONE && chains[to] == to && head != to {
                (next[from], chains[to]) = (to, head);
            }
        }
        let chain =
            |head| std::iter::successors(Some(head), |&it| Some(next[it]).filter(|&it| it != NONE));
        let busiest = blocks.iter().map(|block| block.count).fold(0.0, f32::max);
        heads.retain(|&head| chains[head] == head);
        heads.sort_by_cached_key(|&head| {
            head != 0 && chain(head).all(|block| blocks[block].count * RARE <= busiest)
        });
        heads.into_iter().flat_map(chain).collect()
    }

    /// The blocks on the usual way from one to a stop, if they are worth copying in place of a jump.
    fn copied_run(&self, mut block: usize) -> Option<Vec<usize>> {
        const LONGEST: usize = 16;
        let (mut run, mut bytes) = (Vec::new(), 0);
        while run.len() < LONGEST {
            run.push(block);
            bytes += self.blocks[block].bytes;
            match self.blocks[block].exit {
                Exit::Stop(worth) => return (bytes <= worth as usize).then_some(run),
                exit => block = exit.edges().next()?.to,
            }
        }
        None
    }

    /// What to emit, for the blocks in an order.
    fn steps(&self, order: &[usize]) -> Vec<Step> {
        let (mut from_below, mut is_below) =
            (vec![0.0; self.blocks.len()], vec![false; self.blocks.len()]);
        let mut from_above = from_below.clone();
        for &block in order.iter().rev() {
            for Edge { to, count } in self.blocks[block].exit.edges() {
                (if is_below[to] {
                    &mut from_above
                } else {
                    &mut from_below
                })[to] += count;
            }
            is_below[block] = true;
        }
        let mut steps = Vec::new();
        for (position, &block) in order.iter().enumerate() {
            if from_below[block] > LOOPING * from_above[block] {
                steps.push(Step::Align);
            }
            steps.push(Step::Bind(block));
            let next = order.get(position + 1).copied().unwrap_or(NONE);
            let exit = self.blocks[block].exit;
            let usual = exit.edges().next().filter(|edge| edge.count > 0.0);
            let run = (usual.filter(|_| exit.edges().all(|edge| edge.to != next)))
                .and_then(|edge| self.copied_run(edge.to))
                .unwrap_or_default();
            let followers = run.iter().copied().chain([next]);
            for (&block, next) in [block].iter().chain(&run).zip(followers) {
                steps.push(Step::Code(block));
                self.push_exit(&mut steps, block, next);
            }
        }
        steps
    }

    fn push_exit(&self, steps: &mut Vec<Step>, block: usize, next: usize) {
        let last = match self.blocks[block].exit {
            Exit::Stop(_) => return,
            Exit::To(edge) => edge.to,
            Exit::Either(cond, taken, other) => {
                let runs_on = taken.to == next || other.to != next && other.count > taken.count;
                let (cond, first, last) = match runs_on {
                    true => (!cond, other, taken),
                    false => (cond, taken, other),
                };
                steps.push(Step::Jump(Some(cond), first.to));
                last.to
            }
        };
        if last != next {
            steps.push(Step::Jump(None, last));
        }
    }

    /// Shortens the jumps that are sure to be in reach.
    fn relax(&self, steps: &mut [Step]) {
        let (mut starts, mut places) = (vec![0; self.blocks.len()], Vec::new());
        let mut place = 0;
        for &step in &*steps {
            places.push(place);
            match step {
                Step::Align => place += PADDING_BYTES,
                Step::Bind(block) => starts[block] = place,
                Step::Code(block) => place += self.blocks[block].bytes,
                Step::Jump(..) => place += JUMP_BYTES,
                Step::ShortJump(..) => place += LabelUse::SHORT_JUMP_BYTES,
            }
        }
        for (step, place) in steps.iter_mut().zip(places) {
            if let Step::Jump(cond, to) = *step
                && (0..LabelUse::SHORT_REACH).contains(&starts[to].abs_diff(place))
            {
                *step = Step::ShortJump(cond, to);
            }
        }
    }
}

/// The root of an element's tree, in a forest where a root is its own parent.
fn find(parents: &mut [usize], mut element: usize) -> usize {
    while parents[element] != element {
        parents[element] = parents[parents[element]];
        element = parents[element];
    }
    element
}

impl Assembler {
    fn jump_when(&mut self, cond: Option<Cond>, label: Label) {
        match cond {
            Some(cond) => self.jump_if(cond, label),
            None => self.jump(label),
        }
    }

    /// If the assembler is recording, it stops, and emits the code in its best order.
    pub fn lay_out(&mut self) {
        let Some((recording, source)) = self.take_recording() else {
            return;
        };
        let (in_line, mut pieces) = (recording.current.len(), recording.current);
        pieces.extend(recording.other);
        let graph = Graph::new(self, &mut pieces, in_line);
        let mut steps = graph.steps(&graph.order());
        graph.relax(&mut steps);
        graph.relax(&mut steps);

        let label = |block: usize| graph.blocks[block].label;
        for step in steps {
            match step {
                Step::Align => self.align_loop(),
                Step::Bind(block) => self.bind(label(block)),
                Step::Jump(cond, to) => self.jump_when(cond, label(to)),
                Step::ShortJump(cond, to) => self.short_jump(cond, label(to)),
                Step::Code(block) => {
                    for piece in &pieces[graph.blocks[block].pieces.clone()] {
                        self.paste(&source, piece);
                        match piece.then {
                            Event::Call(func) => self.call_func(func),
                            Event::TailCall(func) => self.jump_to_func(func),
                            Event::Trap(cond, label) => self.jump_when(cond, label),
                            _ => {}
                        }
                    }
                }
            }
        }
        for (number, &block) in graph.of_label.iter().enumerate() {
            if let Some(&block) = graph.shortcuts.get(block) {
                self.labels[number] = self.labels[label(block).0 as usize];
            }
        }
    }
}
