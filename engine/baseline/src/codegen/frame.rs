//! The frame, and the ways into and out of a function.
//!
//! ```text
//! rbp + 8   the return address
//! rbp       the caller's rbp
//! rbp - 8   the instance, if anything may take it out of `r15`
//! rbp - 12  the count of heat, if loops keep one
//!           locals' homes and operands' slots, each given out when it is first needed
//! rsp       the preserved registers that the function writes
//! ```
//!
//! The last two parts are not known until the body is compiled. So the prologue is emitted afterwards,
//! and every return jumps to one epilogue.

use std::mem::offset_of;

use breakeven_runtime::abi::{INT_ARGS, Locator, MAX_FRAME_BYTES, STACK_BIT, VECTOR_ARGS};
use breakeven_runtime::code::Declined;
use breakeven_runtime::{Instance, Layout, Module, Store, Trap, View};

use super::Codegen;
use super::moves::Shuffle;
use super::value::{Loc, Ty, Value};
use crate::Options;
use crate::scan::Scan;
use crate::x64::*;

/// Where the frame keeps the instance, and the count of heat.
const INSTANCE: Rm = Rm::at(RBP, -8);
const HEAT: Rm = Rm::at(RBP, -12);
/// The largest frame that a function without calls takes unchecked, from the room below the guest's limit.
const UNCHECKED_BYTES: u32 = 4096;

/// A loop that uses more locals than this, and makes no call, is worth the instance's register.
const CROWD: u32 = 9;

/// What is known of the frame so far, and the registers with a fixed use.
pub struct Frame {
    /// The bytes given out below `rbp`.
    bytes: u32,
    /// The register with the first memory's address, if the function uses memory.
    pub memory: Option<Reg>,
    /// Whether that memory has no guard pages, so that its address may change during a call.
    pub memory_moves: bool,
    /// Whether `r15` holds other values between calls, because the function is short of registers.
    lends_instance: bool,
    /// Whether the instance has to be in the frame.
    saves_instance: bool,
    /// Where loops count heat, if they do.
    pub heat: Option<Rm>,
    pub epilogue: Label,
    /// An epilogue that ends by jumping to `rax`, if anything needs one.
    tail_epilogue: Option<Label>,
    /// The epilogues that end by jumping to a defined function.
    tail_calls: Vec<(Label, u32)>,
    /// Where a loop goes to leave for a higher tier, if any may.
    pub osr_exit: Option<Label>,
}

impl Frame {
    pub fn new(module: &Module, options: Options, scan: &Scan, asm: &mut Assembler) -> Self {
        let (engine, memories) = (&module.engine, &module.info.memories);
        let memory_moves = scan.uses_memory && !engine.is_guarded(&memories[0]);
        let needs_instance = memory_moves
            || engine.settings.fuel
            || engine.settings.epochs && !scan.loops.is_empty()
            || scan.uses_memory && memories.len() > 1;
        let is_crowded =
            (scan.loops.iter()).any(|each| !each.has_calls && each.used.count_ones() > CROWD);
        let lends_instance = is_crowded && !needs_instance;
        let counts_heat = options.count_heat && !scan.loops.is_empty();
        Self {
            bytes: if counts_heat { 12 } else { 8 },
            heat: counts_heat.then_some(HEAT),
            memory: scan.uses_memory.then_some(R11),
            memory_moves,
            lends_instance,
            saves_instance: lends_instance,
            epilogue: asm.label(),
            tail_epilogue: None,
            tail_calls: Vec::new(),
            osr_exit: None,
        }
    }

    /// The registers with a fixed use.
    pub fn fixed(&self) -> RegSet {
        self.memory.map_or(RegSet::EMPTY, Reg::set) | R15.set().when(!self.lends_instance)
    }

    /// The offset from `rbp` of room for a value.
    pub fn allocate(&mut self, bytes: u32) -> i32 {
        self.bytes = (self.bytes + 2 * bytes - 1) & !(bytes - 1);
        -(self.bytes as i32)
    }
}

/// The register for an argument, by the index that a [`Locator`] gave it, unless it overflows.
pub fn argument_reg(index: usize) -> Option<Reg> {
    match index.checked_sub(INT_ARGS) {
        None => Some([RDI, RSI, RDX, RCX, R8, R9][index]),
        Some(vector) => (vector < VECTOR_ARGS).then(|| Reg(XMM0.0 + vector as u8)),
    }
}

/// The same for a result.
pub fn result_reg(index: usize) -> Option<Reg> {
    argument_reg(index).map(|reg| {
        if reg.is_vector() {
            reg
        } else {
            [RAX, RCX][index]
        }
    })
}

/// Where a value overflows to, given the store in `rax`.
pub fn overflow(index: usize) -> Rm {
    Rm::field(RAX, offset_of!(Store, scratch) + 16 * index)
}

impl Codegen<'_> {
    /// A register with the instance in it: its own, or else `scratch`.
    #[inline]
    pub(super) fn instance(&mut self, scratch: Reg) -> Reg {
        if !self.frame.lends_instance {
            return R15;
        }
        self.asm.mov(true, scratch, INSTANCE);
        scratch
    }

    /// A register with the instance in it: its own, or else a new one.
    pub(super) fn instance_in_temp(&mut self) -> Reg {
        if !self.frame.lends_instance {
            return R15;
        }
        let temp = self.temp(Ty::I64);
        self.instance(temp)
    }

    #[inline]
    pub(super) fn load_instance(&mut self, to: Reg) {
        let instance = self.instance(to);
        self.asm.copy(to, instance);
    }

    /// Loads the 64 bits at an offset in the instance.
    pub(super) fn load_from_instance(&mut self, to: Reg, offset: usize) {
        let instance = self.instance(to);
        self.asm.mov(true, to, Rm::field(instance, offset));
    }

    pub(super) fn load_store(&mut self, to: Reg) {
        self.load_from_instance(to, offset_of!(Instance, store));
    }

    /// Loads the memory's address, which no call preserves, given the instance.
    #[inline]
    pub(super) fn load_memory_by(&mut self, instance: Reg) {
        if let Some(reg) = self.frame.memory {
            self.asm.mov(
                true,
                reg,
                Rm::field(instance, Layout::MEMORIES + View::BASE),
            );
        }
    }

    /// The same, wherever the instance is.
    pub(super) fn load_memory(&mut self) {
        if let Some(reg) = self.frame.memory {
            self.load_from_instance(reg, Layout::MEMORIES + View::BASE);
        }
    }

    /// Loads the registers with a fixed use, when no register can be trusted.
    pub(super) fn reload_fixed(&mut self) {
        self.frame.saves_instance = true;
        self.asm.mov(true, R15, INSTANCE);
        self.load_memory_by(R15);
    }

    /// Emits what follows the prologue, and opens the body's block.
    pub(super) fn enter_function(&mut self) {
        self.charge_entry_heat();
        self.load_memory_by(R15);
        self.receive_arguments();
        for local in self.facts.num_params..self.facts.num_locals {
            if self.is_read_on_entry(local as u16) {
                let (ty, home) = (self.locals[local as usize].ty, self.home(local as u16));
                self.store(home, Value::new(ty, Loc::Const(0)));
            }
        }
        if self.facts.flags.has_traced_refs() {
            for local in 0..self.facts.num_locals as u16 {
                if self.locals[usize::from(local)].ty == Ty::REF && self.is_read_on_entry(local) {
                    let home = self.home(local);
                    self.local_roots = self.link_root(home, self.local_roots);
                }
            }
        }
        self.poll();
        self.enter_body();
    }

    fn is_read_on_entry(&self, local: u16) -> bool {
        self.locals[usize::from(local)].usage.is_accessed && self.is_in(local, self.scan.entry.live)
    }

    fn receive_arguments(&mut self) {
        let (mut locator, mut has_store) = (Locator::params(), false);
        for local in 0..self.facts.num_params as u16 {
            let ty = self.locals[usize::from(local)].ty;
            let index = locator.next_of_class(ty.is_vector());
            if !self.is_read_on_entry(local) {
                continue;
            }
            let Some(arrival) = argument_reg(index) else {
                if !std::mem::replace(&mut has_store, true) {
                    self.asm
                        .mov(true, RAX, Rm::field(R15, offset_of!(Instance, store)));
                }
                // The store has to stay in `rax`, and no argument arrives in `r10`.
                let (via, home) = (if ty.is_vector() { XMM15 } else { R10 }, self.home(local));
                self.asm.load(ty.bytes(), via, overflow(index));
                self.asm.store(ty.bytes(), home, via);
                continue;
            };
            let outlives_call =
                self.locals[usize::from(local)].usage.bit & self.scan.entry.across != 0;
            let preserved = self.regs.free() & ty.class() & RegSet::PRESERVED;
            let reg = match preserved.first() {
                Some(reg) if outlives_call => Some(reg),
                _ => self.is_in(local, self.scan.entry.soon).then_some(arrival),
            };
            let Some(reg) = reg.filter(|_| self.options.pin_locals) else {
                let home = self.home(local);
                self.asm.store(ty.bytes(), home, arrival);
                continue;
            };
            if ty.bytes() == 4 && !ty.is_vector() {
                self.asm.mov(false, reg, arrival);
            } else {
                self.asm.copy(reg, arrival);
            }
            self.regs.written |= reg.set();
            self.bind(local, reg, true);
        }
    }

    /// Emits moves of the top operands, as arguments or results, and notes nothing. One more operand, above
    /// them, may go to a register of its own.
    pub(super) fn pass(
        &mut self,
        count: usize,
        first: Locator,
        place: fn(usize) -> Option<Reg>,
        extra: Option<Reg>,
    ) {
        let end = self.stack.len() - usize::from(extra.is_some());
        let (mut locator, mut has_store) = (first, false);
        let (mut shuffle, mut loads, mut heights) = (Shuffle::default(), RegSet::EMPTY, [0; 32]);
        for height in end - count..self.stack.len() {
            let value = self.stack[height];
            let index = locator.next_of_class(value.ty().is_vector());
            match (
                if height == end { extra } else { place(index) },
                value.loc(),
            ) {
                (Some(to), Loc::Reg(from)) => shuffle.add(to, from),
                (Some(to), _) => {
                    loads |= to.set();
                    heights[to.index()] = height as u32;
                }
                (None, _) => {
                    if !std::mem::replace(&mut has_store, true) {
                        self.load_store(RAX);
                    }
                    match (
                        value.loc(),
                        ((self.regs.free() & value.ty().class()) - RegSet::PRESERVED).first(),
                    ) {
                        (Loc::Mem(_), Some(via)) => {
                            self.load(via, value);
                            self.asm.store(value.ty().bytes(), overflow(index), via);
                        }
                        _ => self.store(overflow(index), value),
                    }
                }
            }
        }
        // Only a result goes to `rax`, and two results make no cycle that the shuffle would need it for.
        shuffle.emit(&mut self.asm);
        for to in loads.iter() {
            self.load(to, self.stack[heights[to.index()] as usize]);
        }
    }

    /// Emits moves of the top operands to where the caller finds its results.
    pub(super) fn pass_results(&mut self) {
        self.pass(
            self.facts.num_results as usize,
            Locator::results(),
            result_reg,
            None,
        );
    }

    /// Removes the frame and jumps to `rax`.
    pub(super) fn leave_for_rax(&mut self) {
        let label = *self
            .frame
            .tail_epilogue
            .get_or_insert_with(|| self.asm.label());
        self.asm.jump(label);
    }

    /// Removes the frame and jumps to a defined function.
    pub(super) fn leave_for_func(&mut self, func: u32) {
        let label = self.asm.label();
        self.frame.tail_calls.push((label, func));
        self.asm.jump(label);
    }

    /// Emits the epilogues and prologues. Returns the frame's size, and the entry into a loop.
    pub(super) fn finish_frame(&mut self) -> Result<(u32, Option<Label>), Declined> {
        // An exception restores no register.
        let written = if self.facts.flags.has_try_table() {
            !RegSet::EMPTY
        } else {
            self.regs.written
        };
        let saved = written & RegSet::PRESERVED;
        let saves_instance = self.frame.saves_instance;
        let is_empty = self.frame.bytes == 8 && !saves_instance;
        let total =
            (if is_empty { 0 } else { self.frame.bytes } + 8 * saved.len()).next_multiple_of(16);
        if total as usize > MAX_FRAME_BYTES {
            return Err(Declined::Limit("its frame would be too large".into()));
        }
        let epilogue = |asm: &mut Assembler| {
            for reg in (0..16).rev().map(Reg).filter(|&reg| saved.has(reg)) {
                asm.pop(reg);
            }
            asm.leave();
        };
        self.asm.bind(self.frame.epilogue);
        if written.has(R15) {
            self.load_instance(R15);
        }
        epilogue(&mut self.asm);
        self.asm.ret();
        self.emit_osr_exit();
        if let Some(label) = self.frame.tail_epilogue {
            self.asm.bind(label);
            epilogue(&mut self.asm);
            self.asm.jump_to(RAX);
        }

        for &(label, func) in &self.frame.tail_calls {
            self.asm.bind(label);
            epilogue(&mut self.asm);
            self.asm.jump_to_func(func);
        }

        let is_checked = self.scan.has_calls || total > UNCHECKED_BYTES;
        let overflow = is_checked.then(|| {
            self.asm
                .trap_label(self.facts.code_start, Trap::StackOverflow)
        });
        let prologue = |asm: &mut Assembler| {
            asm.push(RBP);
            asm.copy(RBP, RSP);
            if saves_instance {
                asm.push(R15);
            }
            match total - 8 * (saved.len() + u32::from(saves_instance)) {
                0 => {}
                8 => asm.push(RAX),
                bytes => asm.alu_imm(Alu::Sub, true, RSP, bytes as i32),
            }
            saved.iter().for_each(|reg| asm.push(reg));
            if let Some(overflow) = overflow {
                asm.test_imm(false, RSP, STACK_BIT as i32);
                asm.jump_if(Cond::EQ, overflow);
            }
        };
        let loop_entry = self.loop_entry.map(|rest| {
            let entry = self.asm.here();
            prologue(&mut self.asm);
            self.asm.jump(rest);
            entry
        });
        self.asm.prepend(prologue);
        Ok((total, loop_entry))
    }
}
