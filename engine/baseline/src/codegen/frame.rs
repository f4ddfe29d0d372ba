//! The frame, and the ways into and out of a function.
//!
//! ```text
//! fp + 8    the return address
//! fp        the caller's frame pointer
//! fp - 8    the instance, if anything may take it out of its register
//! fp - 12   the count of heat, if loops keep one
//!           locals' homes and operands' slots, each given out when it is first needed
//! sp        the preserved registers that the function writes
//! ```
//!
//! Where the frame [grows up](Roles::frame_grows_up), the same parts follow the return address, and the two
//! pointers are equal.
//!
//! The last two parts are not known until the body is compiled. So the prologue is emitted afterwards,
//! and every return jumps to one epilogue.

use std::mem::offset_of;

use breakeven_runtime::abi::MAX_FRAME_BYTES;
use breakeven_runtime::code::Declined;
use breakeven_runtime::stack::depth;
use breakeven_runtime::{Instance, Layout, Module, Trap, View};

use super::Codegen;
use super::depth::Depth;
use super::locals::Local;
use super::value::{Loc, Ty, Value};
use crate::Options;
use crate::scan::Scan;
use crate::target::*;

/// The offsets at which the frame keeps the instance, and the count of heat.
const INSTANCE: i32 = offset(8, 8);
const HEAT: i32 = offset(12, 4);
/// The largest frame that a function without calls takes unchecked, from the room below the guest's limit.
const UNCHECKED_BYTES: u32 = 4096;

/// The longest way out of a function that is copied, in place of a jump to it.
const COPIED_EPILOGUE_BYTES: u32 = 40;

/// A loop that uses more locals than this, and makes no call, is worth the instance's register.
const CROWD: u32 = RegSet::GENERAL.len() - 7;

/// The offset from the frame pointer of the last `bytes` of the first `given` that were given out.
const fn offset(given: u32, bytes: u32) -> i32 {
    if REGS.frame_grows_up {
        (16 + given - bytes) as i32
    } else {
        -(given as i32)
    }
}

/// What is known of the frame so far, and the registers with a fixed use.
pub struct FrameLayout {
    /// The bytes given out.
    bytes: u32,
    /// The register with the first memory's address, if the function uses memory.
    pub memory: Option<Reg>,
    /// The same for the GC heap, if it uses that instead.
    pub heap: Option<Reg>,
    /// Whether the memory has no guard pages, so that its address may change during a call.
    pub memory_moves: bool,
    /// Whether the instance's register holds other values between calls, because the function is short of registers.
    lends_instance: bool,
    /// Whether the instance has to be in the frame.
    saves_instance: bool,
    /// Where loops count heat, if they do.
    pub heat: Option<Address>,
    /// What the engine counts of its depth, if anything.
    pub depth: Option<Depth>,
    pub epilogue: Label,
    /// An epilogue that ends by jumping to the address in the scratch register, if anything needs one.
    tail_epilogue: Option<Label>,
    /// The epilogues that end by jumping to a defined function.
    tail_calls: Vec<(Label, u32)>,
}

impl FrameLayout {
    pub fn new(
        module: &Module,
        func: u32,
        options: Options,
        scan: &Scan,
        asm: &mut Assembler,
    ) -> Self {
        let (engine, memories) = (&module.engine, &module.info.memories);
        let memory_moves = scan.uses_memory && !engine.is_guarded(&memories[0]);
        let needs_instance = memory_moves
            || engine.settings.fuel
            || engine.settings.epochs && !scan.loops.is_empty()
            || scan.uses_memory && memories.len() > 1;
        let is_crowded = (scan.loops.iter())
            .any(|each| !each.has_calls && !each.is_rare && each.used.count_ones() > CROWD);
        let lends_instance = is_crowded && !needs_instance;
        let counts_heat = options.count_heat && !scan.loops.is_empty();
        let preserved_memory = (REGS.preserved_memory).filter(|_| scan.has_calls && !memory_moves);
        let mut frame = Self {
            bytes: if counts_heat { 12 } else { 8 },
            heat: counts_heat.then_some(Address::at(REGS.frame, HEAT)),
            memory: (scan.uses_memory).then_some(preserved_memory.unwrap_or(REGS.memory)),
            heap: (scan.uses_objects && !scan.uses_memory).then_some(REGS.memory),
            memory_moves,
            lends_instance,
            saves_instance: lends_instance,
            depth: None,
            epilogue: asm.label(),
            tail_epilogue: None,
            tail_calls: Vec::new(),
        };
        frame.depth = depth::counted_cost(module, func).map(|cost| Depth {
            cost,
            left: Address::at(REGS.frame, frame.allocate(4)),
        });
        frame
    }

    /// The register with the memory's address or the heap's, and where the instance has that address.
    #[inline(always)]
    fn base(&self) -> Option<(Reg, usize)> {
        let memory = self.memory.map(|reg| (reg, Layout::MEMORIES + View::BASE));
        memory.or(self.heap.map(|reg| (reg, offset_of!(Instance, heap_base))))
    }

    /// The registers with a fixed use.
    pub fn fixed(&self) -> RegSet {
        self.base().map_or(RegSet::EMPTY, |(reg, _)| reg.set())
            | REGS.instance.set().when(!self.lends_instance)
    }

    /// Whether the memory's address is in a register that calls preserve.
    #[inline(always)]
    fn preserves_memory(&self) -> bool {
        REGS.preserved_memory.is_some() && self.memory == REGS.preserved_memory
    }

    /// The register with the memory's address, given that there is one.
    #[inline(always)]
    pub fn memory_reg(&self) -> Reg {
        (REGS.preserved_memory.filter(|_| self.preserves_memory())).unwrap_or(REGS.memory)
    }

    /// The offset from the frame pointer of room for a value.
    pub fn allocate(&mut self, bytes: u32) -> i32 {
        self.bytes = (self.bytes + 2 * bytes - 1) & !(bytes - 1);
        offset(self.bytes, bytes)
    }
}

/// The field at an offset in the instance, while that is in its register.
#[inline]
pub fn in_instance(offset: usize) -> Address {
    Address::field(REGS.instance, offset)
}

/// The field at an offset in the store, while that is in the scratch register.
#[inline]
pub fn in_store(offset: usize) -> Address {
    Address::field(SCRATCH, offset)
}

impl Codegen<'_> {
    /// A register with the instance in it: its own, or else `scratch`.
    #[inline]
    pub fn instance(&mut self, scratch: Reg) -> Reg {
        if !self.frame.lends_instance {
            return REGS.instance;
        }
        self.asm.load(8, scratch, Address::at(REGS.frame, INSTANCE));
        scratch
    }

    /// A register with the instance in it: its own, or else a new one.
    pub fn instance_in_temp(&mut self) -> Reg {
        if !self.frame.lends_instance {
            return REGS.instance;
        }
        let temp = self.temp(Ty::I64);
        self.instance(temp)
    }

    #[inline]
    pub fn load_instance(&mut self, to: Reg) {
        let instance = self.instance(to);
        self.asm.copy(to, instance);
    }

    /// Loads the 64 bits at an offset in the instance.
    pub fn load_from_instance(&mut self, to: Reg, offset: usize) {
        let instance = self.instance(to);
        self.asm.load(8, to, Address::field(instance, offset));
    }

    pub fn load_store(&mut self, to: Reg) {
        self.load_from_instance(to, offset_of!(Instance, store));
    }

    /// Loads the memory's address or the heap's, given the instance.
    #[inline]
    pub fn load_memory_by(&mut self, instance: Reg) {
        if let Some((reg, offset)) = self.frame.base() {
            self.asm.load(8, reg, Address::field(instance, offset));
        }
    }

    /// The same, wherever the instance is.
    pub fn load_memory(&mut self) {
        if let Some((reg, offset)) = self.frame.base() {
            self.load_from_instance(reg, offset);
        }
    }

    /// The same after a call, unless it is still there.
    pub fn reload_memory(&mut self) {
        if !self.frame.preserves_memory() {
            self.load_memory();
        }
    }

    /// Loads those registers with a fixed use that a call of a function may have changed.
    #[inline]
    pub fn reload_after_call(&mut self, may_have_switched: bool) {
        if may_have_switched {
            self.reload_instance();
        }
        if !self.frame.preserves_memory() {
            self.load_memory_by(REGS.instance);
        }
    }

    /// Loads them all, when no register can be trusted.
    pub fn reload_fixed(&mut self) {
        self.reload_instance();
        self.load_memory_by(REGS.instance);
    }

    fn reload_instance(&mut self) {
        self.frame.saves_instance = true;
        self.asm
            .load(8, REGS.instance, Address::at(REGS.frame, INSTANCE));
    }

    /// Emits what follows the prologue, and opens the body's block.
    pub fn enter_function(&mut self) {
        self.expect(self.scan.entries);
        self.set_live(self.scan.entry.live);
        self.charge_depth();
        self.charge_entry_heat();
        self.load_memory_by(REGS.instance);
        self.receive_arguments();
        for local in self.facts.num_params as u16..self.locals.count() {
            if self.is_read_on_entry(local) {
                let (ty, home) = (self.locals[local].ty, self.home(local));
                self.store(home, Value::new(ty, Loc::Const(0)));
            }
        }
        if self.facts.flags.has_traced_refs() {
            for local in 0..self.locals.count() {
                let Local { ty, usage, .. } = self.locals[local];
                self.roots.tracked |= if ty == Ty::REF { usage.bit } else { 0 };
                if ty == Ty::REF && usage.bit == 0 && usage.is_accessed {
                    let home = self.home(local);
                    self.roots.add_local(home);
                }
            }
        }
        self.poll();
        self.enter_body();
    }

    pub fn is_read_on_entry(&self, local: u16) -> bool {
        let local = &self.locals[local];
        // The collector reads an untracked reference at every call.
        let is_dead = local.usage.is_written_first && local.ty != Ty::REF;
        local.usage.is_accessed && !is_dead && local.is_in(self.scan.entry.live)
    }

    /// Removes the frame and jumps to the address in the scratch register.
    pub fn leave_for_scratch(&mut self) {
        let label = *self
            .frame
            .tail_epilogue
            .get_or_insert_with(|| self.asm.label());
        self.asm.jump(label);
    }

    /// Removes the frame and jumps to a defined function.
    pub fn leave_for_func(&mut self, func: u32) {
        let label = self.asm.label();
        self.frame.tail_calls.push((label, func));
        self.asm.jump(label);
    }

    /// Emits the epilogues and prologues. Returns the frame pointer minus the stack pointer, and the entry
    /// into a loop.
    pub fn finish_frame(&mut self) -> Result<(u32, Option<Label>), Declined> {
        // An exception restores no register.
        let written = if self.facts.flags.has_try_table() {
            !RegSet::EMPTY
        } else {
            self.regs.written
        };
        let saved = written & (RegSet::PRESERVED | REGS.preserved_vectors);
        let saves_instance = self.frame.saves_instance;
        let is_empty = self.frame.bytes == 8 && !saves_instance;
        let total =
            (if is_empty { 0 } else { self.frame.bytes } + 8 * saved.len()).next_multiple_of(16);
        if total as usize > MAX_FRAME_BYTES {
            return Err(Declined::Limit("its frame would be too large".into()));
        }
        depth::check_frame(self.module, self.func, total)?;
        let shape = FrameShape {
            bytes: total,
            saved,
            saves_instance,
        };
        self.asm.bind(self.frame.epilogue);
        self.expect(self.scan.entries);
        if written.has(REGS.instance) {
            self.load_instance(REGS.instance);
        }
        self.asm.epilogue(&shape);
        self.asm.ret();
        self.asm.note(Event::Stop(COPIED_EPILOGUE_BYTES));
        self.expect(0.0);
        self.emit_osr_exit();
        if let Some(label) = self.frame.tail_epilogue {
            self.asm.bind(label);
            self.asm.epilogue(&shape);
            self.asm.jump_to(SCRATCH);
            self.asm.note(Event::Stop(COPIED_EPILOGUE_BYTES));
        }

        for &(label, func) in &self.frame.tail_calls {
            self.asm.bind(label);
            self.asm.epilogue(&shape);
            self.asm.jump_to_func(func);
            self.asm.note(Event::Stop(COPIED_EPILOGUE_BYTES));
        }

        let is_checked = self.scan.has_calls || total > UNCHECKED_BYTES;
        let overflow = is_checked.then(|| {
            self.asm
                .trap_label(self.facts.code_start, Trap::StackOverflow)
        });
        let loop_entry = self.osr.entry().map(|rest| {
            let entry = self.asm.here();
            self.asm.prologue(&shape, overflow);
            self.asm.jump(rest);
            entry
        });
        self.asm.lay_out();
        self.asm.prepend(|asm| asm.prologue(&shape, overflow));
        Ok((if REGS.frame_grows_up { 0 } else { total }, loop_entry))
    }
}
