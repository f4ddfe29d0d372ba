//! Making NaNs canonical, for a deterministic engine.
//!
//! An opcode that may give a NaN runs its ordinary handler with another dispatch table. Whatever follows,
//! that table's handler amends the result and puts the function's own table back.

use std::sync::OnceLock;

use breakeven_module::Op;
use breakeven_runtime::ops::{self, Floats};

use crate::dispatch::{Dispatch, Row};
use crate::machine::{Exit, Handler, Machine};
use crate::operands::Operand;

/// By whether the floats are doubles, and whether they are lanes.
fn amending() -> &'static [[Box<Dispatch>; 2]; 2] {
    static TABLES: OnceLock<[[Box<Dispatch>; 2]; 2]> = OnceLock::new();
    breakeven_sys::fork::get_or_init(&TABLES, || {
        let amending: [[Handler; 2]; 2] = [
            [
                handler!(|m| amend(m, ops::f32_canonicalize)),
                handler!(|m| amend(m, ops::f32x4_canonicalize)),
            ],
            [
                handler!(|m| amend(m, ops::f64_canonicalize)),
                handler!(|m| amend(m, ops::f64x2_canonicalize)),
            ],
        ];
        amending.map(|handlers| handlers.map(Dispatch::uniform))
    })
}

#[inline(always)]
unsafe fn amend<T: Operand>(mut m: Machine, canonicalize: impl FnOnce(T) -> T) -> Exit {
    m.replace(canonicalize(m.peek()));
    m.table = m.act.function().table;
    m.next()
}

/// Whether an opcode that starts with this byte may give any NaN.
pub fn may_start_with(byte: u8) -> bool {
    byte == 0xfd || Op::from_byte(byte).and_then(Floats::of).is_some()
}

/// Runs the opcode at the position, which [starts so](may_start_with).
#[inline(always)]
pub unsafe fn canonicalizing(mut m: Machine) -> Exit {
    let byte = *m.ip;
    let op = Op::from_byte(byte).or_else(|| Op::from_prefixed(byte, m.prefixed_code()));
    let handler = m.table.handler(Row::Plain, byte);
    if let Some(floats) = op.and_then(Floats::of) {
        m.table = amending()[usize::from(floats.is_double)][usize::from(floats.is_vector)].table();
    }
    m.jump(handler)
}
