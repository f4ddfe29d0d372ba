//! The opcodes with the prefix `0xfd`, which have a dispatch table of their own.

use breakeven_module::ops::code;
use breakeven_module::{Op, for_each_op};
use breakeven_runtime::ops::{self, V128};

use super::{access, numeric};
use crate::activation::Act;
use crate::machine::{Exit, Ip, Machine, Table};

/// A [`Handler`](crate::machine::Handler) that is also given the top operand as a vector, whatever it
/// is. A run of vector opcodes then keeps its result in a vector register.
#[allow(improper_ctypes_definitions)]
type VectorHandler = unsafe extern "C" fn(Ip, *mut u64, Act, u64, *mut u64, Table, V128) -> Exit;

#[inline(always)]
pub unsafe fn prefix(m: Machine) -> Exit {
    let handler = HANDLERS
        .get_unchecked(m.prefixed_code() as usize)
        .unwrap_unchecked();
    handler(m.ip, m.sp, m.act, m.top, m.fp, m.table, m.peek())
}

/// A multiplication, and in line the addition that usually follows it, whose code takes two bytes.
macro_rules! multiply_add {
    ($m:ident, $multiply:ident, $op:ident $add:ident) => {{
        let b = $m.pop();
        $m.replace(ops::$multiply($m.peek(), b));
        let code = const { [code::$op as u8 | 0x80, (code::$op >> 7) as u8] };
        if $m.sees_vector_prefix() && *$m.ip.add(1).cast::<[u8; 2]>() == code {
            begin!($m, $op);
            $m.bytes::<2>();
            return numeric::binary($m, ops::$add);
        }
        $m.next_after_result()
    }};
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
    (@pure $m:ident i32x4_mul $($rest:tt)*) => { multiply_add!($m, i32x4_mul, I32x4Add i32x4_add) };
    (@pure $m:ident f32x4_mul $($rest:tt)*) => { multiply_add!($m, f32x4_mul, F32x4Add f32x4_add) };
    (@pure $m:ident f64x2_mul $($rest:tt)*) => { multiply_add!($m, f64x2_mul, F64x2Add f64x2_add) };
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
        static HANDLERS: [Option<VectorHandler>; CODES] = {
            let mut handlers = [None; CODES];
            $(declare_handler!($op, |m, top: V128| {
                begin!(m, $op);
                (m.vector, m.peeks) = (Some(top), const { super::peek::is_common(Op::$op) });
                row!($op $name $code $immediates [$($param)*] $results)(m.wide())
            });
            handlers[$code] = Some($op as VectorHandler);)*
            handlers
        };
    };
}

const CODES: usize = 0x114;

for_each_op! {
    simd_load, simd_store, simd_load_lane, simd_store_lane, simd_immediate, simd_extract, simd_replace,
    simd_plain => rows
}
