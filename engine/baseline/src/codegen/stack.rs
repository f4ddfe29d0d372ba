//! The operand stack, which says where each operand is.

use breakeven_module::{ModuleInfo, Operand, ValType};
use breakeven_runtime::code::RootLink;

use super::Codegen;
use crate::x64::{Cond, RBP, Reg, RegSet, Rm};

/// How many operands may be outside their slots, which bounds every search of the stack.
const WINDOW: usize = 48;

/// What the compiler needs to know of a value's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ty {
    /// An `i32`, or a function's reference.
    I32,
    I64,
    /// A reference that the collector traces.
    Ref,
    F32,
    F64,
    V128,
}

impl Ty {
    #[inline]
    pub fn of(ty: ValType, info: &ModuleInfo) -> Self {
        match ty {
            ValType::I32 => Self::I32,
            ValType::I64 => Self::I64,
            ValType::F32 => Self::F32,
            ValType::F64 => Self::F64,
            ValType::V128 => Self::V128,
            ValType::Ref(_) if info.registry.is_traced(ty) => Self::Ref,
            ValType::Ref(_) => Self::I32,
        }
    }

    /// A number's or a vector's type in the op table.
    pub fn of_operand(operand: Operand) -> Self {
        match operand {
            Operand::I32 => Self::I32,
            Operand::I64 => Self::I64,
            Operand::F32 => Self::F32,
            Operand::F64 => Self::F64,
            _ => Self::V128,
        }
    }

    #[inline]
    pub fn int(wide: bool) -> Self {
        if wide { Self::I64 } else { Self::I32 }
    }

    #[inline]
    pub fn bytes(self) -> u32 {
        match self {
            Self::I32 | Self::Ref | Self::F32 => 4,
            Self::I64 | Self::F64 => 8,
            Self::V128 => 16,
        }
    }

    /// Whether it has 64 bits.
    #[inline]
    pub fn is_wide(self) -> bool {
        matches!(self, Self::I64 | Self::F64)
    }

    #[inline]
    pub fn is_vector(self) -> bool {
        matches!(self, Self::F32 | Self::F64 | Self::V128)
    }

    /// The registers that can hold it.
    #[inline]
    pub fn class(self) -> RegSet {
        if self.is_vector() {
            RegSet::VECTOR
        } else {
            RegSet::GENERAL
        }
    }
}

/// Where an operand is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loc {
    /// Nowhere yet. 32 bits are sign-extended, and a `v128` can only be zero.
    Const(i64),
    /// In a register, which it may share with a local and with other operands.
    Reg(Reg),
    /// In its slot, a local's home or the constants; or, if the next opcode takes it, in linear memory.
    Mem(Rm),
    /// In the flags. The next opcode takes it.
    Flags(Cond),
}

/// An operand.
#[derive(Clone, Copy, Debug)]
pub struct Value {
    pub ty: Ty,
    pub loc: Loc,
}

impl Value {
    /// The registers that it is in, or that its address is in.
    #[inline]
    pub fn regs(self) -> RegSet {
        match self.loc {
            Loc::Reg(reg) => reg.set(),
            Loc::Mem(rm) => rm.regs(),
            _ => RegSet::EMPTY,
        }
    }

    /// The constant, if it fits an instruction's immediate.
    #[inline]
    pub fn imm(self) -> Option<i32> {
        match self.loc {
            Loc::Const(bits) => bits.try_into().ok(),
            _ => None,
        }
    }

    /// The integer constant, extended with zeros.
    #[inline]
    pub fn unsigned(self) -> Option<u64> {
        match self.loc {
            Loc::Const(bits) if self.ty.is_wide() => Some(bits as u64),
            Loc::Const(bits) => Some((bits as u32).into()),
            _ => None,
        }
    }
}

impl Codegen<'_> {
    pub(super) fn ty(&self, ty: ValType) -> Ty {
        Ty::of(ty, self.info)
    }

    #[inline(always)]
    pub(super) fn push(&mut self, ty: Ty, loc: Loc) {
        if let Loc::Reg(reg) = loc {
            self.regs.retain(reg);
        }
        self.stack.push(Value { ty, loc });
    }

    #[inline(always)]
    pub(super) fn push_reg(&mut self, ty: Ty, reg: Reg) {
        self.push(ty, Loc::Reg(reg));
    }

    /// Pushes an operand that is in its slot.
    pub(super) fn push_slot(&mut self, ty: Ty) -> Rm {
        let slot = self.slot(self.stack.len());
        self.push(ty, Loc::Mem(slot));
        slot
    }

    /// Takes the top operand. Its registers stay locked until the next opcode.
    #[inline(always)]
    pub(super) fn pop(&mut self) -> Value {
        let value = self.stack.pop().expect("validated code");
        self.settled = self.settled.min(self.stack.len());
        if let Loc::Reg(reg) = value.loc {
            self.regs.release(reg);
        }
        self.regs.locked |= value.regs();
        value
    }

    /// Takes the top two operands, and returns them in the order pushed.
    #[inline(always)]
    pub(super) fn pop_two(&mut self) -> (Value, Value) {
        let second = self.pop();
        (self.pop(), second)
    }

    /// Takes the top operand in a register, which must not be written.
    #[inline]
    pub(super) fn pop_reg(&mut self) -> Reg {
        let value = self.pop();
        self.in_reg(value)
    }

    /// Puts the top operand in a register, and leaves it on the stack.
    pub(super) fn peek_reg(&mut self) -> Reg {
        let value = self.pop();
        let reg = self.in_reg(value);
        self.push_reg(value.ty, reg);
        reg
    }

    pub(super) fn truncate(&mut self, height: usize) {
        while self.stack.len() > height {
            self.pop();
        }
    }

    /// Where the operand at a height goes when it has to be in the frame.
    pub(super) fn slot(&mut self, height: usize) -> Rm {
        if self.slots.len() <= height {
            self.slots.resize(height + 1, 0);
        }
        if self.slots[height] == 0 {
            self.slots[height] = self.frame.allocate(if self.facts.flags.touches_v128() {
                16
            } else {
                8
            });
        }
        Rm::at(RBP, self.slots[height])
    }

    /// Moves the operand at a height to its slot. Unless it is in a register, this may use the scratch ones.
    pub(super) fn spill(&mut self, height: usize) {
        let (value, slot) = (self.stack[height], self.slot(height));
        self.store(slot, value);
        if let Loc::Reg(reg) = value.loc {
            self.regs.release(reg);
        }
        self.stack[height].loc = Loc::Mem(slot);
    }

    /// Spills the operands below a height that `is_chosen`.
    #[inline]
    pub(super) fn spill_where(&mut self, end: usize, is_chosen: impl Fn(Value) -> bool) {
        for height in self.settled..end {
            if is_chosen(self.stack[height]) {
                self.spill(height);
            }
        }
    }

    /// Moves every operand below a height to its slot.
    #[inline]
    pub(super) fn settle(&mut self, end: usize) {
        while self.settled < end {
            self.settle_next();
        }
    }

    fn settle_next(&mut self) {
        let height = self.settled;
        self.spill(height);
        let chain = self.add_root(height, self.settled_roots());
        self.root_chains.truncate(height);
        self.root_chains.push(chain);
        self.settled += 1;
    }

    /// Keeps the unsettled operands within the window.
    #[inline(always)]
    pub(super) fn bound_stack(&mut self) {
        if self.stack.len() - self.settled > WINDOW {
            self.settle(self.stack.len() - WINDOW / 2);
        }
    }

    fn settled_roots(&self) -> u32 {
        self.settled
            .checked_sub(1)
            .map_or(self.local_roots, |top| self.root_chains[top])
    }

    /// Adds the slot at a height to a list of roots, if a reference is there or is about to be saved there.
    fn add_root(&mut self, height: usize, next: u32) -> u32 {
        let Value { ty: Ty::Ref, loc } = self.stack[height] else {
            return next;
        };
        let slot = self.slot(height);
        if !matches!(loc, Loc::Reg(_)) && loc != Loc::Mem(slot) {
            return next;
        }
        self.link_root(self.slots[height], next)
    }

    pub(super) fn link_root(&mut self, fp_offset: i32, next: u32) -> u32 {
        self.roots.push(RootLink { fp_offset, next });
        self.roots.len() as u32 - 1
    }

    /// The list of the frame's roots during a call.
    pub(super) fn frame_roots(&mut self) -> u32 {
        (self.settled..self.stack.len()).fold(self.settled_roots(), |next, height| {
            self.add_root(height, next)
        })
    }
}
