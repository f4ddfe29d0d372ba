//! The opcodes with the prefix `0xfc`, and the others that the runtime performs.

use std::ptr;

use breakeven_module::ops::code;
use breakeven_module::{Immediates, Op, for_each_op};
use breakeven_runtime::{MAX_OPERANDS, ops, speculation};

use crate::machine::{Exit, Machine};
use crate::operands::high;

#[inline(always)]
pub unsafe fn prefix(m: Machine) -> Exit {
    macro_rules! rows {
        ($($op:ident $name:ident $text:literal $prefix:literal $code:literal None
           $params:tt -> $results:tt $proposal:ident $class:ident;)*) => {
            match m.prefixed_code() {
                code::MemoryCopy => handler!(MemoryCopy => memory_copy),
                code::MemoryFill => handler!(MemoryFill => memory_fill),
                $($code => handler!($op => |m: Machine| row!(m.past_code($code), $name $params)),)*
                _ => handler!(perform_prefixed),
            }
        };
    }
    macro_rules! row {
        ($m:expr, $name:ident [$a:ident]) => {
            apply!([$a])($m, ops::$name)
        };
        ($m:expr, $name:ident [$a:ident $b:ident]) => {{
            let mut m = $m;
            let (b, a) = (m.pop(), m.pop());
            push_wide(m, ops::$name(a, b))
        }};
        ($m:expr, $name:ident [$a:ident $b:ident $c:ident $d:ident]) => {{
            let mut m = $m;
            let (d, c, b, a) = (m.pop(), m.pop(), m.pop(), m.pop());
            push_wide(m, ops::$name(a, b, c, d))
        }};
    }
    m.jump(for_each_op!(saturating, wide => rows))
}

#[inline(always)]
unsafe fn push_wide(mut m: Machine, (low, high): (u64, u64)) -> Exit {
    m.push(low);
    m.push(high);
    m.next()
}

/// The address of `len` bytes at the operand `start`, if the activation knows memory 0 to have them.
/// An empty range is left to the runtime too, as it alone knows whether the operands have 64 bits,
/// and so is one that is metered.
#[inline(always)]
unsafe fn known_range(m: &Machine, start: u32, len: u32) -> Option<*mut u8> {
    let first = m.act.memory_base.wrapping_add(start as usize);
    let end = u64::from(start) + u64::from(len);
    let is_plain = len != 0 && !m.act.store().engine.settings.meters(len.into());
    speculation::address(first, end, m.act.memory_len).filter(|_| is_plain)
}

#[inline(always)]
unsafe fn memory_copy(begun: Machine) -> Exit {
    let mut m = begun.past_code(code::MemoryCopy);
    let (len, source, target) = (m.pop(), m.pop(), m.pop());
    if m.bytes() == [0, 0]
        && let (Some(source), Some(target)) =
            (known_range(&m, source, len), known_range(&m, target, len))
    {
        ptr::copy(source, target, len as usize);
        return m.next();
    }
    begun.rewound().jump(handler!(perform_prefixed))
}

#[inline(always)]
unsafe fn memory_fill(begun: Machine) -> Exit {
    let mut m = begun.past_code(code::MemoryFill);
    let (len, value, target): (u32, u32, u32) = (m.pop(), m.pop(), m.pop());
    if m.byte() == 0
        && let Some(target) = known_range(&m, target, len)
    {
        target.write_bytes(value as u8, len as usize);
        return m.next();
    }
    begun.rewound().jump(handler!(perform_prefixed))
}

#[inline(never)]
unsafe fn perform_prefixed(mut m: Machine) -> Exit {
    let op = m.begin_prefixed();
    perform(m, op)
}

/// Has the runtime perform `op`, whose immediates are at the position.
#[inline(never)]
pub unsafe fn perform(mut m: Machine, op: Op) -> Exit {
    use Immediates as I;
    let info = op.info();
    let immediates = match info.immediates {
        I::MemArg(_) => {
            let (memory, offset) = m.memarg();
            [memory.into(), offset]
        }
        I::Memory | I::Table | I::Data | I::Elem | I::Type => [m.index() as u64, 0],
        _ => [m.index() as u64, m.index() as u64],
    };
    let mut operands = [0; MAX_OPERANDS];
    let slots = m.pop_slots(info.params.len());
    slots.copy_to_nonoverlapping(operands.as_mut_ptr(), info.params.len());
    if op == Op::ArrayFill && m.act.function().is_wide {
        operands[4] = *high(slots.add(2));
    }
    m.publish_position();
    let instance = m.act.instance;
    let Some(result) = m.lend(|_| breakeven_runtime::perform(instance, op, immediates, &operands))
    else {
        return super::exception::unwind(m);
    };
    if !info.results.is_empty() {
        m.push(result);
    }
    m.pause()
}
