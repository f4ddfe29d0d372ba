//! Blocks and branches, over either way of finding a branch's target.

use breakeven_module::ops::code;
use breakeven_runtime::{Trap, speculation};

use super::{call, meter};
use crate::immediates::after_type;
use crate::machine::{Exit, Machine};

/// A way of finding targets, which keeps its place in the activation's `branches`. It is all that the
/// `endtable` gate changes.
pub trait Way {
    /// Enters the block that the current opcode opens.
    unsafe fn open(m: &mut Machine);
    /// Leaves the innermost block through its `end`.
    unsafe fn close(m: &mut Machine);
    /// Goes past a branch that is not taken, or into an `if`'s first arm.
    unsafe fn pass(m: &mut Machine);
    /// Takes the current opcode's branch to the `nth` of the labels that start at the position.
    unsafe fn branch(m: Machine, nth: usize) -> Exit;
    /// Goes from an `if` whose condition is false to its second arm, or past its `end`.
    unsafe fn skip_first_arm(m: Machine) -> Exit;
    /// Goes from an `else` past its `end`.
    unsafe fn skip_second_arm(m: Machine) -> Exit;
}

#[inline(always)]
pub unsafe fn unreachable(m: Machine) -> Exit {
    m.trap(Trap::UnreachableCodeReached)
}

#[inline(always)]
pub unsafe fn nop(m: Machine) -> Exit {
    m.next()
}

#[inline(always)]
pub unsafe fn block<W: Way>(mut m: Machine) -> Exit {
    W::open(&mut m);
    m.ip = after_type(m.ip);
    m.skip_blocks();
    m.next_statement()
}

#[inline(always)]
pub unsafe fn loop_<W: Way, const POLLS: bool>(mut m: Machine) -> Exit {
    if POLLS && meter::is_due(m.act) {
        W::open(&mut m);
        m.ip = after_type(m.ip);
        return meter::poll_at(m, m.start);
    }
    block::<W>(m)
}

#[inline(always)]
pub unsafe fn try_table<W: Way>(mut m: Machine) -> Exit {
    W::open(&mut m);
    m.ip = after_type(m.ip);
    for _ in 0..m.index() {
        let names_a_tag = m.byte() < 2;
        if names_a_tag {
            m.skip_leb();
        }
        m.skip_leb();
    }
    m.next()
}

#[inline(always)]
pub unsafe fn if_<W: Way>(mut m: Machine) -> Exit {
    if m.pop() {
        W::pass(&mut m);
        block::<W>(m)
    } else {
        W::skip_first_arm(m)
    }
}

#[inline(always)]
pub unsafe fn else_<W: Way>(m: Machine) -> Exit {
    W::skip_second_arm(m)
}

#[inline(always)]
pub unsafe fn end<W: Way>(mut m: Machine) -> Exit {
    if m.start == m.act.function().last {
        return call::return_(m);
    }
    W::close(&mut m);
    m.next_statement()
}

#[inline(always)]
pub unsafe fn br<W: Way>(m: Machine) -> Exit {
    W::branch(m, 0)
}

/// Each outcome has a dispatch site of its own, so that the processor predicts them apart.
#[inline(always)]
pub unsafe fn branch_if<W: Way>(mut m: Machine, is_taken: bool) -> Exit {
    if is_taken {
        return W::branch(m, 0);
    }
    W::pass(&mut m);
    m.skip_leb();
    m.next_statement()
}

#[inline(always)]
pub unsafe fn br_if<W: Way>(mut m: Machine) -> Exit {
    let condition = m.pop();
    branch_if::<W>(m, condition)
}

#[inline(always)]
pub unsafe fn br_table<W: Way>(mut m: Machine) -> Exit {
    let nth = speculation::at_most(m.pop::<u32>().into(), m.index() as u64);
    W::branch(m, nth as usize)
}

#[inline(always)]
pub unsafe fn br_on_null<W: Way>(mut m: Machine) -> Exit {
    let is_null = pop_if_null(&mut m);
    branch_if::<W>(m, is_null)
}

#[inline(always)]
pub unsafe fn br_on_non_null<W: Way>(mut m: Machine) -> Exit {
    let is_null = pop_if_null(&mut m);
    branch_if::<W>(m, !is_null)
}

#[inline(always)]
unsafe fn pop_if_null(m: &mut Machine) -> bool {
    let is_null = m.peek::<u32>() == 0;
    if is_null {
        m.pop::<u32>();
    }
    is_null
}

/// `br_on_cast` and `br_on_cast_fail`.
#[inline(always)]
pub unsafe fn br_on_cast<W: Way>(mut m: Machine) -> Exit {
    let wanted = m.index() as u32 == code::BrOnCast;
    let nullable = m.byte() & 2 != 0;
    let at_label = m;
    m.skip_leb();
    m.skip_leb();
    let matches = super::gc::has_type(m.act, m.ip, nullable, m.peek());
    if matches == wanted {
        return W::branch(at_label, 0);
    }
    W::pass(&mut m);
    m.skip_leb();
    m.next()
}
