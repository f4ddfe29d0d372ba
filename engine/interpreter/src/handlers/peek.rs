//! Running the likeliest next opcodes in line.
//!
//! Even a well-predicted indirect jump costs several cycles, and a conditional one about one. So a
//! common handler ends by testing for the opcodes that usually follow it, and runs them itself.

use breakeven_module::Op;
use breakeven_module::ops::code;
use breakeven_runtime::ops;

use super::side_table::SideTable;
use super::{control, variable};
use crate::dispatch::Mode;
use crate::immediates::EMPTY_BLOCK;
use crate::machine::{Exit, Machine};

/// The bytes that handlers test for, which lie just before a dispatch table. Where the table's own
/// handler must run, the byte is one that begins no opcode, so handlers need no second form.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub struct Peeks {
    /// `local.get`, for a handler that knows whether the function is wide.
    any_local_get: u8,
    local_get: u8,
    local_set: u8,
    local_tee: u8,
    i32_const: u8,
    i32_add: u8,
    block: u8,
    loop_: u8,
    br_if: u8,
}

impl Peeks {
    pub fn new(mode: Mode) -> Self {
        let byte = |code: u32, is_allowed: bool| {
            if is_allowed && !mode.is_metered {
                code as u8
            } else {
                0xff
            }
        };
        Self {
            any_local_get: byte(code::LocalGet, true),
            local_get: byte(code::LocalGet, !mode.is_wide),
            local_set: byte(code::LocalSet, !mode.is_wide),
            local_tee: byte(code::LocalTee, !mode.is_wide),
            i32_const: byte(code::I32Const, true),
            i32_add: byte(code::I32Add, true),
            block: byte(code::Block, !mode.scans),
            loop_: byte(code::Loop, !mode.scans && !mode.polls),
            br_if: byte(code::BrIf, !mode.scans),
        }
    }
}

/// Whether compilers emit `op` often enough that its handler is worth the code for peeking.
#[rustfmt::skip]
pub const fn is_common(op: Op) -> bool {
    use Op::*;
    matches!(
        op,
        Block | Loop | If | End | Br | BrIf | BrTable | Call | Return
            | Select | LocalGet | LocalSet | LocalTee | GlobalSet
            | I32Load | I64Load | F32Load | F64Load | I32Load8U | I32Load16U
            | I32Store | I64Store | F32Store | F64Store | I32Store8
            | I32Eqz | I32Eq | I32Ne | I32LtS | I32LtU | I32GtS | I32GtU | I32LeS | I32LeU | I32GeS | I32GeU
            | I64Eqz | I64Eq | I64Ne
            | I32Add | I32Sub | I32Mul | I32And | I32Or | I32Xor | I32Shl | I32ShrU | I32Rotl
            | I64Add | I64Mul | I64And | I64Or | I64Xor | I64ShrU | I32WrapI64
            | F32Add | F32Mul | F64Add | F64Mul
    )
}

/// Begins the next opcode and says so, if it is `$op`.
macro_rules! begins {
    ($m:ident, $peek:ident $op:ident) => {
        *$m.ip == $m.table.peeks().$peek && {
            $m.begin(class!($op));
            true
        }
    };
}

/// Begins the next opcode and reads its immediate, if it is `$op` with one byte that fits `$byte`.
macro_rules! takes {
    ($m:ident, $peek:ident $op:ident $byte:pat) => {
        if *$m.ip == $m.table.peeks().$peek
            && let byte @ $byte = *$m.ip.add(1)
        {
            $m.begin(class!($op));
            $m.ip = $m.ip.add(1);
            Some(byte)
        } else {
            None
        }
    };
}

impl Machine {
    /// Goes on where a statement is likely to start.
    #[inline(always)]
    pub unsafe fn next_statement(mut self) -> Exit {
        if self.is_common
            && let Some(index) = takes!(self, local_get LocalGet 0..0x80)
        {
            variable::push_local::<false>(&mut self, index.into());
            return self.next_after_local::<false>();
        }
        self.next()
    }

    /// Goes on after a `local.get`.
    #[inline(always)]
    pub unsafe fn next_after_local<const WIDE: bool>(mut self) -> Exit {
        if let Some(index) = takes!(self, any_local_get LocalGet 0..0x80) {
            variable::push_local::<WIDE>(&mut self, index.into());
            return self.next();
        }
        if let Some(byte) = takes!(self, i32_const I32Const 0..0x80) {
            return self.next_after_constant((byte.cast_signed() << 1 >> 1).into());
        }
        self.next()
    }

    /// Goes on after an `i32.const` whose value has not been pushed yet.
    #[inline(always)]
    pub unsafe fn next_after_constant(mut self, value: i32) -> Exit {
        if begins!(self, i32_add I32Add) {
            self.replace(ops::i32_add(self.peek(), value as u32));

            return self.next();
        }
        self.push(value);
        self.next()
    }

    /// Goes on after an opcode that leaves a result.
    #[inline(always)]
    pub unsafe fn next_after_result(mut self) -> Exit {
        if !self.is_common {
            return self.next();
        }
        if let Some(index) = takes!(self, local_tee LocalTee 0..0x80) {
            variable::copy_to_local::<false>(&mut self, index.into());
        } else if let Some(index) = takes!(self, local_set LocalSet 0..0x80) {
            variable::copy_to_local::<false>(&mut self, index.into());
            self.pop::<u64>();
        }
        self.next_statement()
    }

    /// Goes on after a comparison whose result has not replaced the top operand yet.
    #[inline(always)]
    pub unsafe fn next_after_test(mut self, holds: bool) -> Exit {
        if self.is_common && begins!(self, br_if BrIf) {
            self.pop::<u64>();
            return control::branch_if::<SideTable>(self, holds);
        }
        self.replace(holds);
        self.next()
    }

    /// Steps over a `loop` with the empty type, if that takes no more.
    #[inline(always)]
    pub unsafe fn skip_loop(&mut self) {
        takes!(self, loop_ Loop EMPTY_BLOCK);
    }

    /// Steps over `block`s with the empty type, if that takes no more. A `switch` opens one for each
    /// case, and Go one for each call.
    #[inline(always)]
    pub unsafe fn skip_blocks(&mut self) {
        const RUN: [[u8; 2]; 8] = [[code::Block as u8, EMPTY_BLOCK]; 8];
        if takes!(self, block Block EMPTY_BLOCK).is_none() {
            return;
        }
        let last = self.act.function().last;
        while self.ip.wrapping_add(size_of_val(&RUN)) <= last
            && *self.ip.cast::<[[u8; 2]; 8]>() == RUN
        {
            self.ip = self.ip.add(size_of_val(&RUN));
        }
        while takes!(self, block Block EMPTY_BLOCK).is_some() {}
    }
}
