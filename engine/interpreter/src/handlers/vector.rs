//! The opcodes with the prefix `0xfd`, which have a dispatch table of their own.

use breakeven_module::{Op, for_each_op};
use breakeven_runtime::ops::{self, V128};

use super::{access, numeric};
use crate::machine::{Exit, Handler, Machine};

#[inline(always)]
pub unsafe fn prefix(m: Machine) -> Exit {
    m.jump(*HANDLERS.get_unchecked(m.prefixed_code() as usize))
}

/// A row's handler, as a function of a machine that has begun the opcode.
macro_rules! row {
    ($op:ident $name:ident $code:literal MemArg $params:tt $results:tt) => {
        access!($op, $params -> $results, ops::$name, |m: Machine| m.past_code($code))
    };
    ($op:ident $name:ident $code:literal MemLane $params:tt [V128]) => {
        access!(@both load_lane $op ops::$name, |m: Machine| m.past_code($code))
    };
    ($op:ident $name:ident $code:literal MemLane $params:tt []) => {
        access!(@both store_lane $op ops::$name, |m: Machine| m.past_code($code))
    };
    ($op:ident $name:ident $code:literal $immediates:ident $params:tt $results:tt) => {
        |m: Machine| {
            #[allow(unused_mut)]
            let mut m = m.past_code($code);
            row!(@pure m $name $immediates $params)
        }
    };
    (@pure $m:ident $name:ident None $params:tt) => {
        apply!($params)($m, ops::$name)
    };
    (@pure $m:ident $name:ident Lane [V128]) => {{
        let lane = $m.byte();
        numeric::unary($m, |a| ops::$name(a, lane))
    }};
    (@pure $m:ident $name:ident Lane [V128 $scalar:ident]) => {{
        let lane = $m.byte();
        numeric::binary($m, |a, b| ops::$name(a, b, lane))
    }};
    (@pure $m:ident $name:ident Shuffle $params:tt) => {{
        let lanes = $m.bytes();
        numeric::binary($m, |a, b| ops::$name(a, b, lanes))
    }};
    (@pure $m:ident $name:ident V128 []) => {{
        let value = V128::from_le_bytes($m.bytes());
        $m.push(value);
        $m.next()
    }};
}

macro_rules! rows {
    ($($op:ident $name:ident $text:literal $prefix:literal $code:literal
       $immediates:ident $(($($argument:literal),+))? [$($param:ident)*] -> $results:tt
       $proposal:ident $class:ident;)*) => {
        /// By an opcode's code.
        static HANDLERS: [Handler; CODES] = {
            let mut handlers = [super::INVALID; CODES];
            $(handlers[$code] = handler!($op => |mut m: Machine| {
                m.peeks = const { super::peek::is_common(Op::$op) };
                row!($op $name $code $immediates [$($param)*] $results)(m.wide())
            });)*
            handlers
        };
    };
}

const CODES: usize = 0x114;

for_each_op! {
    simd_load, simd_store, simd_load_lane, simd_store_lane, simd_immediate, simd_extract, simd_replace,
    simd_plain => rows
}
