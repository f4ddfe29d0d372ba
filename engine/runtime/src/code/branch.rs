//! How each processor encodes a direct call or jump, and a [veneer](super::link).

use std::mem::offset_of;

use crate::{Slot, Store};

pub use encoding::aim;
pub(super) use encoding::{VENEER_JUMP, veneer};

/// The size of a veneer, and its alignment.
pub(super) const VENEER_BYTES: usize = 32;

const CALLEE_SLOT: u32 = offset_of!(Store, callee.slot) as u32;
const _: () = assert!(Slot::ENTRY == 0, "a veneer reads the start of the slot");

/// Whether the four bytes of a branch at this address or offset can change while another thread runs it.
///
/// An x86-64 processor fetches the whole of a store or none of it only if it lies in one aligned eight
/// bytes. On aarch64, `b` and `bl` are among the few instructions that may be changed so.
#[inline]
pub const fn can_repoint(address: usize) -> bool {
    address % 8 <= 4
}

#[cfg(target_arch = "x86_64")]
mod encoding {
    use super::{CALLEE_SLOT, VENEER_BYTES};

    /// The offset of the four bytes of the jump that starts a veneer.
    pub const VENEER_JUMP: usize = 1;

    /// What the four bytes of a branch at `address` must become to lead to `target`, if that is in reach.
    #[inline]
    pub fn aim(_word: u32, address: usize, target: usize) -> Option<u32> {
        let distance = target.wrapping_sub(address + 4).cast_signed();
        i32::try_from(distance).ok().map(i32::cast_unsigned)
    }

    pub fn veneer(slot: usize) -> [u8; VENEER_BYTES] {
        let mut bytes = [
            0xe9, 0, 0, 0, 0, // jmp next
            0x49, 0xbb, 0, 0, 0, 0, 0, 0, 0, 0, // mov r11, slot
            0x49, 0x8b, 0x07, // mov rax, [r15]
            0x4c, 0x89, 0x98, 0, 0, 0, 0, // mov [rax + CALLEE_SLOT], r11
            0x41, 0xff, 0x23, // jmp [r11]
            0xcc, 0xcc, 0xcc, 0xcc,
        ];
        bytes[7..15].copy_from_slice(&slot.to_le_bytes());
        bytes[21..25].copy_from_slice(&CALLEE_SLOT.to_le_bytes());
        bytes
    }
}

#[cfg(target_arch = "aarch64")]
mod encoding {
    use super::{CALLEE_SLOT, VENEER_BYTES};

    /// The offset of the jump that starts a veneer.
    pub const VENEER_JUMP: usize = 0;
    const DISTANCE: u32 = (1 << 26) - 1;
    const REACH: isize = 1 << 27;

    /// What the branch `word` at `address` must become to lead to `target`, if that is in reach.
    #[inline]
    pub fn aim(word: u32, address: usize, target: usize) -> Option<u32> {
        let distance = target.wrapping_sub(address).cast_signed();
        let aimed = word & !DISTANCE | (distance >> 2) as u32 & DISTANCE;
        (-REACH..REACH).contains(&distance).then_some(aimed)
    }

    pub fn veneer(slot: usize) -> [u8; VENEER_BYTES] {
        const { assert!(CALLEE_SLOT / 8 < 1 << 12) };
        let words: [u32; 8] = [
            0x1400_0001,                           // b next
            0x5800_00b0,                           // ldr x16, slot
            0xf940_02b1,                           // ldr x17, [x21]
            0xf900_0230 | (CALLEE_SLOT / 8) << 10, // str x16, [x17, #CALLEE_SLOT]
            0xf940_0210,                           // ldr x16, [x16]
            0xd61f_0200,                           // br x16
            slot as u32,
            (slot >> 32) as u32,
        ];
        std::array::from_fn(|index| words[index / 4].to_le_bytes()[index % 4])
    }
}
