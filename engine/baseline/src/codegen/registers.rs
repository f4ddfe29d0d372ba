//! What each register holds, and finding one for a new value.

use breakeven_module::ops::code;

use super::Codegen;
use super::value::{Loc, Ty, Value};
use crate::scan::{Access, LocalSet};
use crate::target::*;

/// Which locals are in which registers.
#[derive(Clone, Copy)]
pub struct Residents {
    /// The registers that hold a local.
    pub held: RegSet,
    /// Those whose local's home may be out of date.
    pub dirty: RegSet,
    /// The tracked references that are known not to be null, wherever they are.
    pub non_null: LocalSet,
    locals: [u16; REGISTERS],
}

impl Residents {
    pub const NONE: Self = Self {
        held: RegSet::EMPTY,
        dirty: RegSet::EMPTY,
        non_null: 0,
        locals: [0; REGISTERS],
    };

    /// The local in a register that holds one.
    #[inline]
    pub fn local(&self, reg: Reg) -> u16 {
        self.locals[reg.index()]
    }

    #[inline]
    pub fn insert(&mut self, reg: Reg, local: u16, is_dirty: bool) {
        self.locals[reg.index()] = local;
        self.held |= reg.set();
        self.dirty |= reg.set().when(is_dirty);
    }

    #[inline]
    pub fn remove(&mut self, regs: RegSet) {
        self.held -= regs;
        self.dirty -= regs;
    }
}

/// The use of every register.
pub struct Registers {
    pub residents: Residents,
    /// Those that hold an operand, and how many each holds.
    pub stacked: RegSet,
    operands: [u8; REGISTERS],
    /// Those that the current opcode is working with.
    pub locked: RegSet,
    /// Those that may be given out.
    pub usable: RegSet,
    /// Those that the function writes.
    pub written: RegSet,
    /// Whether the flags hold a condition that has yet to be used.
    pub flags_are_live: bool,
}

impl Registers {
    /// All free, but for those with a fixed use.
    pub fn new(fixed: RegSet) -> Self {
        let withheld = RegSet::of([SCRATCH, REGS.vector_scratch, REGS.stack, REGS.frame]);
        Self {
            residents: Residents::NONE,
            stacked: RegSet::EMPTY,
            operands: [0; REGISTERS],
            locked: RegSet::EMPTY,
            usable: !(fixed | withheld | REGS.reserved),
            written: fixed,
            flags_are_live: false,
        }
    }

    #[inline(always)]
    pub fn retain(&mut self, reg: Reg) {
        self.operands[reg.index()] = self.operands[reg.index()].wrapping_add(1);
        self.stacked |= reg.set();
    }

    /// An operand in no register may be released as [`Reg::NONE`]'s, whose count means nothing.
    #[inline(always)]
    pub fn release(&mut self, reg: Reg) {
        self.operands[reg.index()] = self.operands[reg.index()].wrapping_sub(1);
        self.stacked -= reg.set().when(self.operands[reg.index()] == 0);
    }

    /// Those that hold nothing that a later opcode needs.
    #[inline(always)]
    pub fn spent(&self) -> RegSet {
        self.usable - self.residents.held - self.stacked
    }

    /// Those that hold nothing.
    #[inline(always)]
    pub fn free(&self) -> RegSet {
        self.spent() - self.locked
    }

    /// Takes a register for the current opcode.
    #[inline(always)]
    pub fn take(&mut self, reg: Reg) -> Reg {
        self.locked |= reg.set();
        self.written |= reg.set();
        reg
    }
}

impl Codegen<'_> {
    /// Whether no local and no operand on the stack is in a register.
    #[allow(dead_code, reason = "not every target asks")]
    #[inline(always)]
    pub fn is_spent(&self, reg: Reg) -> bool {
        self.regs.spent().has(reg)
    }

    /// The cheapest to use of some free registers.
    #[inline(always)]
    pub fn cheapest(&self, free: RegSet) -> Option<Reg> {
        free.prefer(!self.control.innermost.reserved)
            .prefer(!RegSet::PRESERVED)
            .first()
    }

    /// A register for the current opcode alone, or for its result.
    #[inline]
    pub fn temp(&mut self, ty: Ty) -> Reg {
        let reg = match self.cheapest(self.regs.free() & ty.class()) {
            Some(reg) => reg,
            None => self.evict(ty),
        };
        self.regs.take(reg)
    }

    /// The register that suits a local's new value, if one of `candidates` stands out.
    #[inline(always)]
    pub fn suited(&self, access: Access, candidates: RegSet) -> Option<Reg> {
        self.cheapest(self.suitable(access, candidates))
    }

    #[inline(always)]
    fn suitable(&self, access: Access, candidates: RegSet) -> RegSet {
        let wish = self.locals[access.local].wish(self.next.access);
        (candidates & (wish | RegSet::PRESERVED.when(access.outlives_call()))).prefer(wish)
    }

    /// A register for the current opcode's result: the one that suits the local it goes to next, or one
    /// of `reusable` that nothing else needs, or another.
    pub fn target(&mut self, ty: Ty, reusable: RegSet) -> Reg {
        let mut candidates = self.regs.spent() & ty.class() & (reusable | !self.regs.locked);
        if matches!(self.reader.peek().into(), code::LocalSet | code::LocalTee) {
            candidates = candidates
                .prefer(self.suitable(self.scan.accesses[self.next.access as usize], candidates));
        }
        let reg = match self.cheapest(candidates.prefer(reusable)) {
            Some(reg) => reg,
            None => self.evict(ty),
        };
        self.regs.take(reg)
    }

    /// Chooses the [`target`](Self::target) and pushes it.
    #[inline]
    pub fn result(&mut self, ty: Ty, reusable: RegSet) -> Reg {
        let reg = self.target(ty, reusable);
        self.push_reg(ty, reg);
        reg
    }

    /// The register whose local is needed last, and how far off that is.
    pub fn least_needed(&self, ty: Ty) -> Option<(Reg, u32)> {
        let residents = &self.regs.residents;
        let candidates = (residents.held & ty.class()) - self.regs.stacked - self.regs.locked;
        let distances = candidates
            .iter()
            .map(|reg| (reg, self.distance(residents.local(reg))));
        distances.max_by_key(|&(_, distance)| distance)
    }

    /// Frees a register, when none is free.
    #[inline(never)]
    fn evict(&mut self, ty: Ty) -> Reg {
        let candidates = ty.class() - self.regs.locked;
        let deepest_operand = || {
            self.stack
                .unsettled()
                .iter()
                .find_map(|value| match value.loc() {
                    Loc::Reg(reg) if candidates.has(reg) => Some(reg),
                    _ => None,
                })
        };
        let reg = self
            .least_needed(ty)
            .map(|(reg, _)| reg)
            .or_else(deepest_operand);
        let reg = reg.expect("no opcode locks every register");
        self.vacate(reg.set());
        reg
    }

    /// Moves whatever is in these registers to the frame. Their bits stay as they are.
    #[inline]
    pub fn vacate(&mut self, regs: RegSet) {
        self.send_home(regs);
        if !(self.regs.stacked & regs).is_empty() {
            self.spill_where(self.stack.len(), |value| regs.has(value.holder()));
        }
    }

    /// Takes a particular register, before the current opcode pops anything.
    #[allow(
        dead_code,
        reason = "not every target has an instruction with a fixed register"
    )]
    pub fn claim(&mut self, reg: Reg) {
        self.regs.take(reg);
        if self.regs.spent().has(reg) {
            return;
        }
        let Some(other) = self.cheapest(self.regs.free() & RegSet::GENERAL) else {
            return self.vacate(reg.set());
        };
        self.regs.written |= other.set();
        self.asm.copy(other, reg);
        let Residents { held, dirty, .. } = self.regs.residents;
        if held.has(reg) {
            let local = self.regs.residents.local(reg);
            self.unbind(local);
            self.bind(local, other, dirty.has(reg));
        }
        for value in self
            .stack
            .unsettled_mut()
            .iter_mut()
            .filter(|value| value.holder() == reg)
        {
            *value = Value::new(value.ty(), Loc::Reg(other));
            self.regs.release(reg);
            self.regs.retain(other);
        }
    }
}
