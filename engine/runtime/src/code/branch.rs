//! How each processor encodes a direct call or jump, a [veneer](super::link), and what an
//! [image](super::image) adds to code.

use std::mem::offset_of;

use crate::{Slot, Store};

pub use encoding::aim;
pub(super) use encoding::{
    IMAGE_BYTES, LOADS_FROM_TAIL, VENEER_JUMP, fill_with_nops, forward, load_from, veneer,
};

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

    /// The most code in an image, which leaves its tail in reach.
    pub const IMAGE_BYTES: usize = 1 << 30;
    /// Whether [`load_from`] does anything.
    pub const LOADS_FROM_TAIL: bool = true;

    /// By length. The last four bytes of the longest may be anything.
    const NOPS: [&[u8]; 9] = [
        &[],
        &[0x90],
        &[0x66, 0x90],
        &[0x0f, 0x1f, 0x00],
        &[0x0f, 0x1f, 0x40, 0],
        &[0x0f, 0x1f, 0x44, 0, 0],
        &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
        &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
        &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
    ];

    pub fn fill_with_nops(code: &mut [u8]) {
        (code.chunks_mut(8)).for_each(|nop| nop.copy_from_slice(NOPS[nop.len()]));
    }

    /// The words, with their addresses, that turn eight aligned bytes of [`fill_with_nops`] into a jump,
    /// if `target` is in reach. They are still a `nop` once the first is stored.
    pub fn forward(address: usize, target: usize) -> Option<[(usize, u32); 2]> {
        let distance = aim(0, address + 1, target)?;
        Some([
            (address + 4, distance >> 24),
            (address, distance << 8 | 0xe9),
        ])
    }

    /// Makes the `mov` whose immediate is at `offset` load from the offset `cell` instead. It may have
    /// been made so before.
    pub fn load_from(code: &mut [u8], offset: usize, cell: usize) {
        let bytes: &mut [u8; 10] = crate::code::field(code, offset - 2);
        let register = match *bytes {
            [rex @ (0x48 | 0x49), opcode @ 0xb8..=0xbf, ..] => (rex & 1) << 3 | opcode & 7,
            [rex @ (0x48 | 0x4c), 0x8b, modrm, ..] => (rex & 4) << 1 | modrm >> 3,
            _ => unreachable!("an address is the immediate of a `mov`"),
        };
        let distance = aim(0, offset + 1, cell).expect("a tail is in reach");
        // mov register, [rip + distance]
        bytes[..3].copy_from_slice(&[0x48 | register >> 3 << 2, 0x8b, (register & 7) << 3 | 5]);
        bytes[3..7].copy_from_slice(&distance.to_le_bytes());
        fill_with_nops(&mut bytes[7..]);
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

    /// The most code in an image, which leaves its tail in reach.
    pub const IMAGE_BYTES: usize = 96 << 20;
    /// Whether [`load_from`] does anything.
    pub const LOADS_FROM_TAIL: bool = false;

    const NOP: u32 = 0xd503_201f;

    pub fn fill_with_nops(code: &mut [u8]) {
        code.as_chunks_mut().0.fill(NOP.to_le_bytes());
    }

    /// The words, with their addresses, that turn eight aligned bytes of [`fill_with_nops`] into a jump,
    /// if `target` is in reach.
    pub fn forward(address: usize, target: usize) -> Option<[(usize, u32); 2]> {
        let jump = aim(0x1400_0000, address, target)?;
        Some([(address + 4, NOP), (address, jump)])
    }

    /// An address is a literal in the code, which has to be written when the image is loaded.
    pub fn load_from(_code: &mut [u8], _offset: usize, _cell: usize) {}
}
