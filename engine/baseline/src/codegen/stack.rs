//! The operand stack, which says where each operand is.

use breakeven_module::ValType;
use breakeven_runtime::code::RootLink;

use super::Codegen;
use super::value::{Loc, Ty, Value};
use crate::x64::{RBP, Reg, Rm};

/// How many operands may be outside their slots, which bounds every search of the stack.
const WINDOW: usize = 48;

impl Codegen<'_> {
    pub(super) fn ty(&self, ty: ValType) -> Ty {
        Ty::of(ty, self.info)
    }

    #[inline(always)]
    pub(super) fn push_value(&mut self, value: Value) {
        self.regs.retain(value.holder());
        self.stack.push(value);
    }

    #[inline(always)]
    pub(super) fn push(&mut self, ty: Ty, loc: Loc) {
        if let Loc::Reg(reg) = loc {
            self.regs.retain(reg);
        }
        self.stack.push(Value::new(ty, loc));
    }

    /// Notes that the top operand has zeros above its low 32 bits.
    #[inline]
    pub(super) fn mark_narrow(&mut self) {
        self.stack.last_mut().expect("a result").set_narrow();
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
        self.regs.release(value.holder());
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
        self.push_reg(value.ty(), reg);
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
        self.regs.release(value.holder());
        self.stack[height] = Value::new(value.ty(), Loc::Mem(slot));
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
        let (Ty::REF, loc) = (self.stack[height].ty(), self.stack[height].loc()) else {
            return next;
        };
        let slot = self.slot(height);
        if !matches!(loc, Loc::Reg(_)) && loc != Loc::Mem(slot) {
            return next;
        }
        self.link_root(slot, next)
    }

    pub(super) fn link_root(&mut self, place: Rm, next: u32) -> u32 {
        self.roots.push(RootLink {
            fp_offset: place.disp(),
            next,
        });
        self.roots.len() as u32 - 1
    }

    /// The list of the frame's roots during a call.
    pub(super) fn frame_roots(&mut self) -> u32 {
        (self.settled..self.stack.len()).fold(self.settled_roots(), |next, height| {
            self.add_root(height, next)
        })
    }
}
