//! Constants, and the shapes of handler that every pure operation shares.

use breakeven_runtime::Trap;

use crate::machine::{Exit, Machine};
use crate::operands::Operand;

/// The function here for an operation with these parameters in the op table.
macro_rules! apply {
    ([$a:ident]) => {
        $crate::handlers::numeric::unary
    };
    ([$a:ident $b:ident]) => {
        $crate::handlers::numeric::binary
    };
    ([$a:ident $b:ident $c:ident]) => {
        $crate::handlers::numeric::ternary
    };
}

/// What an operation returns: an operand, or else perhaps a trap.
pub trait Outcome {
    /// Replaces the top operand with this, and goes on.
    unsafe fn finish(self, m: Machine) -> Exit;
}

impl<T: Operand> Outcome for T {
    #[inline(always)]
    unsafe fn finish(self, m: Machine) -> Exit {
        self.deliver(m)
    }
}

impl<T: Operand> Outcome for Result<T, Trap> {
    #[inline(always)]
    unsafe fn finish(self, m: Machine) -> Exit {
        or_trap!(m, self).finish(m)
    }
}

#[inline(always)]
pub unsafe fn unary<A: Operand, R: Outcome>(m: Machine, op: impl FnOnce(A) -> R) -> Exit {
    op(m.peek()).finish(m)
}

#[inline(always)]
pub unsafe fn binary<A: Operand, B: Operand, R: Outcome>(
    mut m: Machine,
    op: impl FnOnce(A, B) -> R,
) -> Exit {
    let b = m.pop();
    op(m.peek(), b).finish(m)
}

#[inline(always)]
pub unsafe fn ternary<A: Operand, R: Outcome>(
    mut m: Machine,
    op: impl FnOnce(A, A, A) -> R,
) -> Exit {
    let (c, b) = (m.pop(), m.pop());
    op(m.peek(), b, c).finish(m)
}

#[inline(always)]
pub unsafe fn i32_const(mut m: Machine) -> Exit {
    let value = m.signed_32();
    m.next_after_constant(value)
}

#[inline(always)]
pub unsafe fn i64_const(mut m: Machine) -> Exit {
    let value = m.signed_64();
    m.push(value);
    m.next()
}

#[inline(always)]
pub unsafe fn f32_const(mut m: Machine) -> Exit {
    let bits = u32::from_le_bytes(m.bytes());
    m.push(bits);
    m.next()
}

#[inline(always)]
pub unsafe fn f64_const(mut m: Machine) -> Exit {
    let bits = u64::from_le_bytes(m.bytes());
    m.push(bits);
    m.next()
}
