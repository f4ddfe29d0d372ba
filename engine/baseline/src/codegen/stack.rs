//! The operand stack, which says where each operand is.

use std::ops::{Deref, Range};

use breakeven_module::ValType;

use super::Codegen;
use super::value::{Loc, Ty, Value};
use crate::target::*;

/// How many operands may be outside their slots, which bounds every search of the stack.
const WINDOW: usize = 48;

/// The operands, from the bottom up. It reads as a slice of them.
#[derive(Default)]
pub struct Stack {
    values: Vec<Value>,
    /// The frame offset of the slot for each height, or 0 until it has one.
    slots: Vec<i32>,
    /// Operands below this height are in their slots.
    settled: usize,
}

impl Deref for Stack {
    type Target = [Value];
    #[inline(always)]
    fn deref(&self) -> &[Value] {
        &self.values
    }
}

impl Stack {
    pub fn clear(&mut self) {
        self.values.clear();
        self.slots.clear();
        self.settled = 0;
    }

    /// The heights of the operands that may be outside their slots.
    #[inline]
    pub fn unsettled_heights(&self) -> Range<usize> {
        self.settled..self.values.len()
    }

    /// Those operands.
    #[inline]
    pub fn unsettled(&self) -> &[Value] {
        &self.values[self.settled..]
    }

    #[inline]
    pub fn top_mut(&mut self) -> &mut Value {
        self.values.last_mut().expect("an operand")
    }

    pub fn unsettled_mut(&mut self) -> &mut [Value] {
        &mut self.values[self.settled..]
    }
}

impl Codegen<'_> {
    pub fn ty(&self, ty: ValType) -> Ty {
        Ty::of(ty, self.info)
    }

    #[inline(always)]
    pub fn push_value(&mut self, value: Value) {
        self.regs.retain(value.holder());
        self.stack.values.push(value);
    }

    #[inline(always)]
    pub fn push(&mut self, ty: Ty, loc: Loc) {
        if let Loc::Reg(reg) = loc {
            self.regs.retain(reg);
        }
        self.stack.values.push(Value::new(ty, loc));
    }

    /// Notes that the top operand has zeros above its low 32 bits.
    #[inline]
    pub fn mark_narrow(&mut self) {
        self.stack.top_mut().set_narrow();
    }

    #[inline(always)]
    pub fn push_reg(&mut self, ty: Ty, reg: Reg) {
        self.push(ty, Loc::Reg(reg));
    }

    /// Pushes an operand that is in its slot.
    pub fn push_slot(&mut self, ty: Ty) -> Address {
        let slot = self.slot(self.stack.len());
        self.push(ty, Loc::Mem(slot));
        slot
    }

    /// Takes the top operand. Its registers stay locked until the next opcode.
    #[inline(always)]
    pub fn pop(&mut self) -> Value {
        let value = self.stack.values.pop().expect("validated code");
        self.stack.settled = self.stack.settled.min(self.stack.len());
        self.regs.release(value.holder());
        self.regs.locked |= value.regs();
        value
    }

    /// Takes the top two operands, and returns them in the order pushed.
    #[inline(always)]
    pub fn pop_two(&mut self) -> (Value, Value) {
        let second = self.pop();
        (self.pop(), second)
    }

    /// Takes the top operand in a register, which must not be written.
    #[inline]
    pub fn pop_reg(&mut self) -> Reg {
        let value = self.pop();
        self.in_reg(value)
    }

    /// Puts the top operand in a register, and leaves it on the stack.
    pub fn peek_reg(&mut self) -> Reg {
        let value = self.pop();
        let reg = self.in_reg(value);
        self.push_reg(value.ty(), reg);
        self.stack.top_mut().add_facts(value.facts());
        reg
    }

    pub fn truncate(&mut self, height: usize) {
        while self.stack.len() > height {
            self.pop();
        }
    }

    /// Where the operand at a height goes when it has to be in the frame.
    pub fn slot(&mut self, height: usize) -> Address {
        if self.stack.slots.len() <= height {
            self.stack.slots.resize(height + 1, 0);
        }
        if self.stack.slots[height] == 0 {
            self.stack.slots[height] = self.frame.allocate(if self.facts.flags.touches_v128() {
                16
            } else {
                8
            });
        }
        Address::at(REGS.frame, self.stack.slots[height])
    }

    /// Moves the operand at a height to its slot. Unless it is in a register, this may use the scratch ones.
    pub fn spill(&mut self, height: usize) {
        let (value, slot) = (self.stack[height], self.slot(height));
        self.store(slot, value);
        self.regs.release(value.holder());
        self.stack.values[height] = Value::new(value.ty(), Loc::Mem(slot));
    }

    /// Spills the operands below a height that `is_chosen`.
    #[inline]
    pub fn spill_where(&mut self, end: usize, is_chosen: impl Fn(Value) -> bool) {
        for height in self.stack.settled..end {
            if is_chosen(self.stack[height]) {
                self.spill(height);
            }
        }
    }

    /// Moves every operand below a height to its slot.
    #[inline]
    pub fn settle(&mut self, end: usize) {
        while self.stack.settled < end {
            self.settle_next();
        }
    }

    fn settle_next(&mut self) {
        let height = self.stack.settled;
        self.spill(height);
        self.settle_root(height);
        self.stack.settled += 1;
    }

    /// Keeps the unsettled operands within the window.
    #[inline(always)]
    pub fn bound_stack(&mut self) {
        if self.stack.len() - self.stack.settled > WINDOW {
            self.settle(self.stack.len() - WINDOW / 2);
        }
    }
}
