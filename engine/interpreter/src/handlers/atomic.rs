//! The opcodes with the prefix `0xfe`.

use breakeven_module::{Op, for_each_op};
use breakeven_runtime::{Trap, ops};

use super::{access, state};
use crate::machine::{Exit, Machine};

#[inline(never)]
pub unsafe fn prefix(mut m: Machine) -> Exit {
    macro_rules! rows {
        ($($op:ident $name:ident $text:literal $prefix:literal $code:literal MemArg($align:literal)
           $params:tt -> $results:tt $proposal:ident $class:ident;)*) => {
            match m.begin_prefixed() {
                $(Op::$op => row!($name $params $results),)*
                Op::AtomicFence => {
                    m.byte();
                    ops::atomic_fence();
                }
                op => return state::perform(m, op),
            }
        };
    }
    macro_rules! row {
        ($name:ident [Addr] [$result:ident]) => {{
            let old = ops::$name(or_trap!(m, pop_cell(&mut m)));
            m.push(old);
        }};
        ($name:ident [Addr $a:ident] []) => {{
            let a = m.pop();
            ops::$name(or_trap!(m, pop_cell(&mut m)), a);
        }};
        ($name:ident [Addr $a:ident] [$result:ident]) => {{
            let a = m.pop();
            let old = ops::$name(or_trap!(m, pop_cell(&mut m)), a);
            m.push(old);
        }};
        ($name:ident [Addr $a:ident $b:ident] [$result:ident]) => {{
            let (b, a) = (m.pop(), m.pop());
            let old = ops::$name(or_trap!(m, pop_cell(&mut m)), a, b);
            m.push(old);
        }};
    }
    for_each_op!(atomic_load, atomic_store, atomic_rmw, atomic_cmpxchg => rows);
    m.pause()
}

/// Pops an address and reads a memory argument, and finds the atomic integer that they name.
#[inline(never)]
unsafe fn pop_cell<'a, T>(m: &mut Machine) -> Result<&'a T, Trap> {
    let address = m.pop();
    let (memory, start) = m.effective_address(address);
    if !start.is_multiple_of(size_of::<T>() as u64) {
        return Err(Trap::HeapMisaligned);
    }
    Ok(&*access::within(memory, start).ok_or(Trap::MemoryOutOfBounds)?)
}
