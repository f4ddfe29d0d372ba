//! The opcodes that move a value without knowing its type. In a wide machine they move high halves too.

use std::hint::{cold_path, select_unpredictable};

use breakeven_module::ops::code;
use breakeven_runtime::Value;

use crate::immediates::after_type;
use crate::machine::{Exit, Machine};
use crate::operands::{high, read_value, write_value};

#[inline(always)]
pub unsafe fn drop(mut m: Machine) -> Exit {
    m.pop::<u64>();
    m.next()
}

#[inline(always)]
pub unsafe fn select(mut m: Machine) -> Exit {
    let condition = m.peek();
    m.sp = m.sp.sub(2);
    m.top = select_unpredictable(condition, *m.sp, *m.sp.add(1));
    if m.is_wide {
        *high(m.sp) = select_unpredictable(condition, *high(m.sp), *high(m.sp.add(1)));
    }
    m.next_after_result()
}

#[inline(always)]
pub unsafe fn typed_select(mut m: Machine) -> Exit {
    m.skip_leb();
    m.ip = after_type(m.ip);
    select(m)
}

/// Reads a local's index of one byte, or else leaves the opcode to [`far_local`].
macro_rules! near_index {
    ($m:ident) => {
        match $m.byte() {
            index @ 0..0x80 => usize::from(index),
            _ => {
                cold_path();
                return $m.rewound().jump(handler!(far_local));
            }
        }
    };
}

#[inline(always)]
pub unsafe fn local_get(mut m: Machine) -> Exit {
    let index = near_index!(m);
    push_local(&mut m, index);
    m.next_after_local()
}

#[inline(always)]
pub unsafe fn local_set(mut m: Machine) -> Exit {
    let index = near_index!(m);
    copy_to_local(&mut m, index);
    m.pop::<u64>();
    m.next_statement()
}

#[inline(always)]
pub unsafe fn local_tee(mut m: Machine) -> Exit {
    let index = near_index!(m);
    copy_to_local(&mut m, index);
    m.next_statement()
}

/// Any of the three, with an index of any length, whose decoding would cost them registers.
#[inline(always)]
unsafe fn far_local(mut m: Machine) -> Exit {
    let (opcode, is_wide) = (u32::from(m.byte()), m.act.function().is_wide);
    let local = m.fp.add(m.index());
    if opcode != code::LocalGet {
        write_value(local, m.pop_value(is_wide), is_wide);
    }
    if opcode != code::LocalSet {
        m.push_value(read_value(local, is_wide), is_wide);
    }
    m.next()
}

#[inline(always)]
pub unsafe fn push_local(m: &mut Machine, index: usize) {
    m.push(0u64);
    let value = read_value(m.fp.add(index), m.is_wide);
    m.top = value.low;
    if m.is_wide {
        *high(m.sp) = value.high;
    }
}

#[inline(always)]
pub unsafe fn copy_to_local(m: &mut Machine, index: usize) {
    let value = Value {
        low: m.top,
        ..read_value(m.sp, m.is_wide)
    };
    write_value(m.fp.add(index), value, m.is_wide);
}

#[inline(always)]
unsafe fn global(m: &mut Machine) -> *mut Value {
    let (index, module) = (m.index() as u32, m.act.module());
    let cell = m
        .act
        .instance
        .byte_add(module.layout.global(index))
        .cast::<Value>();
    if index < module.info.imported.globals {
        cold_path();
        return *cell.cast();
    }
    cell
}

#[inline(always)]
pub unsafe fn global_get(mut m: Machine) -> Exit {
    let value = *global(&mut m);
    m.push_value(value, m.is_wide);
    m.next()
}

#[inline(always)]
pub unsafe fn global_set(mut m: Machine) -> Exit {
    let cell = global(&mut m);
    let value = m.pop_value(m.is_wide);
    (*cell).low = value.low;
    if m.is_wide {
        (*cell).high = value.high;
    }
    m.next_statement()
}
