//! The operand stack, whose top is cached in a register.

use breakeven_runtime::Value;
use breakeven_runtime::ops::{SlotValue, V128};
use breakeven_runtime::stack::VALUE_SLOTS;

use crate::machine::{Exit, Machine};

/// Where the high half of the `v128` in `slot` lies.
#[inline(always)]
pub unsafe fn high(slot: *mut u64) -> *mut u64 {
    slot.add(VALUE_SLOTS)
}

/// Reads a slot, with its high half only if `wide`, so that other code leaves those pages untouched.
#[inline(always)]
pub unsafe fn read_value(slot: *mut u64, wide: bool) -> Value {
    Value {
        low: *slot,
        high: if wide { *high(slot) } else { 0 },
    }
}

/// Writes a slot, with its high half only if `wide`.
#[inline(always)]
pub unsafe fn write_value(slot: *mut u64, value: Value, wide: bool) {
    *slot = value.low;
    if wide {
        *high(slot) = value.high;
    }
}

/// Moves `count` values down the stack.
#[inline(always)]
pub unsafe fn move_down(from: *mut u64, to: *mut u64, count: usize, wide: bool) {
    for index in 0..count {
        // Volatile, because for so few values a plain loop beats a vectorised one or `memmove`.
        to.add(index).write_volatile(*from.add(index));
        if wide {
            high(to.add(index)).write_volatile(*high(from.add(index)));
        }
    }
}

/// A Rust type that an operation takes or gives.
pub trait Operand: Sized {
    /// The top operand.
    unsafe fn read(m: &Machine) -> Self;
    /// Replaces the top operand.
    unsafe fn write(self, m: &mut Machine);

    /// Replaces the top operand with this, and goes on.
    #[inline(always)]
    unsafe fn deliver(self, mut m: Machine) -> Exit {
        m.replace(self);
        m.next_after_result()
    }
}

macro_rules! scalar_operands {
    ($($ty:ty $({ $deliver:item })?),*) => {$(
        impl Operand for $ty {
            #[inline(always)]
            unsafe fn read(m: &Machine) -> Self {
                Self::from_slot(m.top)
            }

            #[inline(always)]
            unsafe fn write(self, m: &mut Machine) {
                (m.top, m.vector) = (self.into_slot(), None);
            }

            $($deliver)?
        }
    )*};
}

scalar_operands!(u32, i32, u64, i64, f32, f64, bool {
    #[inline(always)]
    unsafe fn deliver(self, m: Machine) -> Exit {
        m.next_after_test(self)
    }
});

impl Operand for V128 {
    #[inline(always)]
    unsafe fn read(m: &Machine) -> Self {
        match m.vector {
            Some(vector) => vector,
            None => Self::from_halves(m.top, *high(m.sp)),
        }
    }

    #[inline(always)]
    unsafe fn write(self, m: &mut Machine) {
        [m.top, *high(m.sp)] = self.halves();
        m.vector = Some(self);
    }
}

impl Machine {
    /// Writes the top operand to its slot.
    #[inline(always)]
    pub unsafe fn spill(&mut self) {
        *self.sp = self.top;
    }

    /// Reads the top operand from its slot.
    #[inline(always)]
    pub unsafe fn fill(&mut self) {
        self.replace(*self.sp);
    }

    #[inline(always)]
    pub unsafe fn peek<T: Operand>(&self) -> T {
        T::read(self)
    }

    #[inline(always)]
    pub unsafe fn replace<T: Operand>(&mut self, value: T) {
        value.write(self);
    }

    #[inline(always)]
    pub unsafe fn push<T: Operand>(&mut self, value: T) {
        self.spill();
        self.sp = self.sp.add(1);
        self.replace(value);
    }

    #[inline(always)]
    pub unsafe fn pop<T: Operand>(&mut self) -> T {
        let value = self.peek();
        self.sp = self.sp.sub(1);
        self.fill();
        value
    }

    /// Pushes an untyped value, which can be a `v128` only if `wide`.
    #[inline(always)]
    pub unsafe fn push_value(&mut self, value: Value, wide: bool) {
        self.push(value.low);
        if wide {
            *high(self.sp) = value.high;
        }
    }

    /// Pops an untyped value, which can be a `v128` only if `wide`.
    #[inline(always)]
    pub unsafe fn pop_value(&mut self, wide: bool) -> Value {
        let high = if wide { *high(self.sp) } else { 0 };
        Value {
            low: self.pop(),
            high,
        }
    }

    /// Pops `count` operands, which stay in their slots, and returns the deepest one's.
    #[inline(always)]
    pub unsafe fn pop_slots(&mut self, count: usize) -> *mut u64 {
        self.spill();
        self.sp = self.sp.sub(count);
        self.fill();
        self.sp.add(1)
    }

    /// Discards `drop` operands from beneath the top `keep`.
    #[inline(always)]
    pub unsafe fn slide(&mut self, keep: usize, drop: usize) {
        self.spill();
        let kept = self.sp.add(1).sub(keep);
        move_down(kept, kept.sub(drop), keep, self.act.function().is_wide);
        self.sp = self.sp.sub(drop);
        self.fill();
    }
}
