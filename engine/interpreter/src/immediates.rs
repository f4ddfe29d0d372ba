//! Decoding immediates, with no checks and with the one-byte case first.

use std::hint::cold_path;

use breakeven_module::{MemArg, RefType};

use crate::machine::{Ip, Machine};

/// The block type with no parameters and no results.
pub const EMPTY_BLOCK: u8 = 0x40;

/// Decodes a LEB128 of at most `MAX` bytes, and gives what follows it.
#[inline(always)]
unsafe fn leb<const MAX: usize, const SIGNED: bool>(ip: Ip) -> (u64, Ip) {
    let extend = |value: u64, len: usize| {
        let unused = if SIGNED {
            64usize.saturating_sub(7 * len)
        } else {
            0
        };
        ((value << unused) as i64 >> unused) as u64
    };
    let mut value = u64::from(*ip);
    if value < 0x80 {
        return (extend(value, 1), ip.add(1));
    }
    cold_path();
    // Unrolled, each length has its own constant shifts.
    for index in 1..MAX {
        let byte = u64::from(*ip.add(index));
        // Subtracting one cancels the previous byte's continuation bit.
        value = value.wrapping_add(byte.wrapping_sub(1) << (7 * index));
        if byte < 0x80 || index == MAX - 1 {
            return (extend(value, index + 1), opaque(ip.add(index + 1)));
        }
    }
    unreachable!()
}

/// Hides how a position was found, or LLVM would make the one-byte case add a variable length too.
#[inline(always)]
#[allow(unused_mut)]
fn opaque(mut ip: Ip) -> Ip {
    #[cfg(tail_calls)]
    #[allow(clippy::pointers_in_nomem_asm_block)]
    // SAFETY: there is no instruction.
    unsafe {
        std::arch::asm!("/* {} */", inout(reg) ip, options(pure, nomem, nostack, preserves_flags));
    }
    ip
}

/// What follows the LEB128 at `ip`.
#[inline(always)]
pub unsafe fn after_leb(mut ip: Ip) -> Ip {
    while *ip >= 0x80 {
        cold_path();
        ip = ip.add(1);
    }
    ip.add(1)
}

/// What follows the value type or block type at `ip`.
#[inline(always)]
pub unsafe fn after_type(mut ip: Ip) -> Ip {
    if *ip == EMPTY_BLOCK {
        return ip.add(1);
    }
    cold_path();
    if matches!(*ip, RefType::NULLABLE_BYTE | RefType::NON_NULL_BYTE) {
        ip = ip.add(1);
    }
    after_leb(ip)
}

impl Machine {
    #[inline(always)]
    unsafe fn leb<const MAX: usize, const SIGNED: bool>(&mut self) -> u64 {
        let value;
        (value, self.ip) = leb::<MAX, SIGNED>(self.ip);
        value
    }

    /// Reads an index, a label or a count.
    #[inline(always)]
    pub unsafe fn index(&mut self) -> usize {
        self.leb::<5, false>() as usize
    }

    #[inline(always)]
    pub unsafe fn signed_32(&mut self) -> i32 {
        self.leb::<5, true>() as i32
    }

    #[inline(always)]
    pub unsafe fn signed_64(&mut self) -> i64 {
        self.leb::<10, true>() as i64
    }

    #[inline(always)]
    pub unsafe fn bytes<const N: usize>(&mut self) -> [u8; N] {
        self.ip = self.ip.add(N);
        self.ip.sub(N).cast::<[u8; N]>().read()
    }

    #[inline(always)]
    pub unsafe fn byte(&mut self) -> u8 {
        self.bytes::<1>()[0]
    }

    #[inline(always)]
    pub unsafe fn skip_leb(&mut self) {
        self.ip = after_leb(self.ip);
    }

    /// Reads a memory argument, as the memory's index and the offset.
    #[inline(always)]
    pub unsafe fn memarg(&mut self) -> (u32, u64) {
        let has_memory = u32::from(*self.ip) & MemArg::HAS_MEMORY != 0;
        self.skip_leb();
        let memory = if has_memory { self.index() as u32 } else { 0 };
        (memory, self.leb::<10, false>())
    }

    /// Reads a memory argument's offset, if it names no memory and is at most five bytes long.
    #[inline(always)]
    pub unsafe fn short_memarg(&mut self) -> Option<u64> {
        let word = self.ip.cast::<u16>().read_unaligned();
        if word & 0x80c0 == 0 {
            self.ip = self.ip.add(2);
            return Some((word >> 8).into());
        }
        cold_path();
        if word & 0xc0 != 0 {
            return None;
        }
        self.ip = self.ip.add(1);
        let offset = self.leb::<5, false>();
        (*self.ip.sub(1) < 0x80).then_some(offset)
    }
}
