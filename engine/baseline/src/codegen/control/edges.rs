//! The moves that take control from a branch to its label.
//!
//! The first branch to a label decides which locals the label expects in which registers, and so needs
//! no moves. A later conditional branch that needs some goes by way of a stub, out of line.

use breakeven_module::ValType;

use super::Kind;
use crate::codegen::Codegen;
use crate::codegen::moves::Shuffle;
use crate::codegen::value::Loc;
use crate::scan::NONE;
use crate::target::*;

/// A label, and what it expects.
#[derive(Clone, Copy)]
pub struct Target {
    pub label: Label,
    pub scope: u32,
    /// The height of the stack beneath its operands, and how many those are.
    pub height: u32,
    pub arity: u32,
    /// Its index in `expected`, once a branch has reached it.
    pub expected: u32,
    /// The register for its one operand. Otherwise its operands are in their slots.
    pub operand: Option<Reg>,
}

impl Target {
    pub fn new(label: Label, scope: u32, height: usize, arity: usize) -> Self {
        Self {
            label,
            scope,
            height: height as u32,
            arity: arity as u32,
            expected: NONE,
            operand: None,
        }
    }

    pub fn is_reached(&self) -> bool {
        self.expected != NONE
    }
}

/// What a label's first branch does with the locals that meet a call before they are next read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Idle {
    /// They go home before it, so that later branches need not bring them along.
    Stored,
    /// Those that are at home already are left there.
    DroppedIfClean,
    /// The label does not expect them, and the branch has to see to that.
    Dropped,
    Kept,
}

/// What one branch has to do.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Edge {
    /// The registers whose locals go to their homes.
    stores: RegSet,
    /// The registers in which the label expects a local that is not there.
    fills: RegSet,
    moves_operands: bool,
}

impl Codegen<'_> {
    /// Decides what a label expects, from what is in registers now. This may emit stores.
    pub(super) fn first_edge(&mut self, target: &mut Target, treatment: Idle) {
        let scope = &self.scan.scopes[target.scope as usize];
        let (future, end) = (scope.future, scope.end.access);
        let mut expected = self.regs.residents;
        let (mut live, mut soon) = (RegSet::EMPTY, RegSet::PRESERVED);
        for reg in expected.held.iter() {
            let local = &mut self.locals[expected.local(reg)];
            live |= reg.set().when(local.is_in(future.live));
            soon |= reg.set().when(local.is_in(future.soon));
            local.wish_for(reg, if (live & soon).has(reg) { end } else { 0 });
        }
        expected.remove(!live);
        let mut idle = expected.held - soon;
        match treatment {
            Idle::Stored => self.write_back(idle),
            Idle::DroppedIfClean => idle -= expected.dirty,
            Idle::Dropped => {}
            Idle::Kept => idle = RegSet::EMPTY,
        }
        expected.remove(idle);
        if let (1, Some(&value)) = (target.arity, self.stack.last()) {
            let free = (self.regs.usable & value.ty().class()) - expected.held;
            target.operand = self.cheapest(free.prefer(value.regs()));
            target
                .operand
                .inspect(|&reg| self.regs.written |= reg.set());
        }
        target.expected = self.control.expected.len() as u32;
        self.control.expected.push(expected);
    }

    fn leaves_loop(&self, index: usize) -> bool {
        index < self.control.innermost.block
    }

    /// Works out the branch to a block's label, which is `certain` if nothing else can follow.
    fn plan(&mut self, index: usize, certain: bool) -> Edge {
        let mut target = self.control.blocks[index].target;
        let mut edge = Edge::default();
        if index == 0 {
        } else if target.is_reached() {
            edge = self.conform(
                target,
                matches!(self.control.blocks[index].kind, Kind::Loop(_)),
            );
        } else if self.guide.is_following() {
            self.first_edge(&mut target, Idle::Dropped);
            self.control.blocks[index].target = target;
            edge = self.conform(target, false);
        } else {
            let leaves_loop = self.leaves_loop(index);
            let idle = if leaves_loop {
                Idle::DroppedIfClean
            } else {
                Idle::Stored
            };
            self.first_edge(&mut target, idle);
            if certain && !leaves_loop {
                edge.fills = self.anticipate_loop_head(target);
            }
            self.control.blocks[index].target = target;
        }
        edge.moves_operands = match (target.operand, self.stack.last()) {
            (Some(reg), Some(value)) => value.holder() != reg,
            _ => target.arity > 0,
        };
        edge
    }

    /// What the locals have to do to be as a label expects.
    #[inline(always)]
    fn conform(&mut self, target: Target, is_loop: bool) -> Edge {
        let expected = &mut self.control.expected[target.expected as usize];
        // No code relies on a forward label's locals being clean yet, so it can take any of them dirty.
        let may_be_dirty = if is_loop {
            expected.dirty
        } else {
            expected.held
        };
        let (mut edge, mut unsaved, mut dirty) =
            (Edge::default(), self.regs.residents.dirty, expected.dirty);
        for to in expected.held.iter() {
            let from = self.locals[expected.local(to)].regs();
            edge.fills |= to.set() - from;
            let carried = (from & unsaved).when(may_be_dirty.has(to));
            dirty |= to.set().when(!carried.is_empty());
            unsaved -= carried;
        }
        expected.dirty = dirty;
        expected.non_null &= self.regs.residents.non_null;
        let live = self.scan.scopes[target.scope as usize].future.live;
        for reg in unsaved.iter() {
            edge.stores |= reg
                .set()
                .when(self.locals[self.regs.residents.local(reg)].is_in(live));
        }
        edge
    }

    /// Emits a branch's moves, and notes nothing.
    #[inline(always)]
    fn emit_edge(&mut self, index: usize, edge: Edge) {
        if edge != Edge::default() {
            self.emit_moves(index, edge);
        }
    }

    fn emit_moves(&mut self, index: usize, edge: Edge) {
        // One opcode can have any number of edges.
        if self.check_size().is_err() {
            return;
        }
        if index == 0 {
            return self.pass_results();
        }
        let target = self.control.blocks[index].target;
        self.store_locals(edge.stores);
        let (mut shuffle, mut loads) = (Shuffle::EMPTY, RegSet::EMPTY);
        let first = self.stack.len() - target.arity as usize;
        let mut operand_load = None;
        match target.operand.map(|to| (to, self.stack[first])) {
            Some((to, value)) => match value.loc() {
                Loc::Reg(from) => shuffle.add(to, from),
                _ => operand_load = Some((to, value)),
            },
            // Each moves down, if at all, so none is overwritten before it is read.
            None => {
                for offset in 0..target.arity as usize {
                    let slot = self.slot(target.height as usize + offset);
                    self.store(slot, self.stack[first + offset]);
                }
            }
        }
        let expected = |this: &Self, to| this.control.expected[target.expected as usize].local(to);
        for to in edge.fills.iter() {
            match self.locals[expected(self, to)].reg() {
                Some(from) => shuffle.add(to, from),
                None => loads |= to.set(),
            }
        }
        shuffle.emit(&mut self.asm);
        for to in loads.iter() {
            self.load_local(to, expected(self, to));
        }
        if let Some((to, value)) = operand_load {
            self.load(to, value);
        }
    }

    /// Prepares to run on into a block's label.
    pub(super) fn fall_into(&mut self, index: usize) {
        self.pay_fuel();
        let edge = self.plan(index, true);
        self.emit_edge(index, edge);
    }

    /// Emits a branch that is always taken.
    pub(super) fn branch(&mut self, depth: u32) {
        let index = self.block_at(depth);
        self.pay_fuel();
        if let Some(stub) = self.defer(index, self.guide.count()) {
            return self.asm.jump(stub);
        }
        self.fall_into(index);
        self.go_to(index);
    }

    /// Emits a branch on the flags. Its fuel has been paid.
    pub fn branch_if(&mut self, cond: Cond, depth: u32) {
        let (index, taken) = (self.block_at(depth), self.guide.taken());
        if let Some(stub) = self.defer(index, taken) {
            self.asm.jump_if(cond, stub);
            return self.pass_fork();
        }
        let (mut edge, label) = (
            self.plan(index, false),
            self.control.blocks[index].target.label,
        );
        let is_loop = matches!(self.control.blocks[index].kind, Kind::Loop(_));
        let is_frequent = match taken.zip(self.guide.count()) {
            Some((taken, count)) => 3.0 * taken >= count,
            None => !self.leaves_loop(index),
        };
        if edge.fills.is_empty() && !edge.moves_operands && is_frequent {
            self.write_back(std::mem::take(&mut edge.stores));
        }
        if edge == Edge::default() {
            self.asm.jump_if(cond, label);
        } else if is_loop && is_frequent && !self.asm.is_recording() {
            let exit = self.asm.label();
            self.asm.jump_if(!cond, exit);
            self.emit_edge(index, edge);
            self.asm.jump(label);
            self.asm.bind(exit);
        } else {
            self.divert(cond, label, |this| {
                this.asm.note(Event::Count(taken.unwrap_or(0.0)));
                this.emit_edge(index, edge);
            });
        }
        self.pass_fork();
    }

    /// Carries on after a conditional branch that is not taken.
    #[inline]
    pub(super) fn pass_fork(&mut self) {
        let dead = self.scan.forks[self.next.fork as usize];
        self.forget(dead);
        self.live_references(dead);
        self.next.fork += 1;
    }

    /// A place to jump to from here, which leads to a block's label.
    pub(super) fn way_to(&mut self, index: usize) -> Label {
        let scope = &self.scan.scopes[self.control.blocks[index].target.scope as usize];
        let count = self.guide.count().map(|_| scope.from_tables);
        if let Some(stub) = self.defer(index, count) {
            return stub;
        }
        let (edge, label) = (
            self.plan(index, false),
            self.control.blocks[index].target.label,
        );
        if edge == Edge::default() {
            return label;
        }
        self.cold(|this| {
            this.asm.note(Event::Count(count.unwrap_or(0.0)));
            this.emit_edge(index, edge);
            this.asm.jump(label);
        })
    }

    /// Binds a label that has been reached, and carries on from it with operands of these types.
    pub(super) fn arrive(&mut self, target: Target, types: &[ValType]) {
        self.asm.bind(target.label);
        self.truncate(target.height as usize);
        self.adopt(self.control.expected[target.expected as usize]);
        for &ty in types {
            match target.operand {
                Some(reg) => self.push_reg(self.ty(ty), reg),
                None => _ = self.push_slot(self.ty(ty)),
            }
        }
        self.set_live(self.scan.scopes[target.scope as usize].future.live);
        self.control.is_reachable = true;
    }
}
