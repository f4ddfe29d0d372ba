//! Passing over straight-line code without a branch for each opcode, which would mostly be mispredicted.

use breakeven_module::{Immediates, Op};

use super::{Access, Scan};

/// How to pass an instruction, given its first eight bytes as a word.
#[derive(Clone, Copy)]
struct SkipMasks {
    /// The first of these bits that is clear is in the instruction's last byte. If none is, look closer.
    ends: u64,
    /// If any of these bits is set, look closer too.
    unusual: u16,
    is_access: bool,
    is_write: bool,
    uses_memory: bool,
}

/// The shape of the instructions that start with each byte.
static SHAPES: [SkipMasks; 256] = {
    const CONTINUATIONS: u64 = 0x8080_8080_8080_8080;
    let other = SkipMasks {
        ends: 0,
        unusual: 0,
        is_access: false,
        is_write: false,
        uses_memory: false,
    };
    let (mut shapes, mut byte) = ([other; 256], Op::Drop.info().code as usize);
    while byte < shapes.len() {
        if let Some(op) = Op::from_byte(byte as u8) {
            let shape = &mut shapes[byte];
            match op.info().immediates {
                Immediates::None => shape.ends = !byte as u64 & 0xff,
                Immediates::I32 | Immediates::I64 | Immediates::Global => {
                    shape.ends = CONTINUATIONS << 8
                }
                Immediates::Local => {
                    (shape.ends, shape.is_access) = (0x8000, true);
                    shape.is_write = !matches!(op, Op::LocalGet);
                }
                // The alignment takes one byte, unless it is padded or a memory's index follows.
                Immediates::MemArg(_) => {
                    (shape.ends, shape.unusual, shape.uses_memory) =
                        (CONTINUATIONS << 16, 0xc000, true)
                }
                _ => {}
            }
        }
        byte += 1;
    }
    shapes
};

impl Scan {
    /// Notes the accesses from an offset up to an instruction that needs a closer look, and returns its
    /// offset. There is then room for one more access.
    #[inline(always)]
    pub(super) fn skim(&mut self, bytes: &[u8], offset: u32) -> u32 {
        let (mut at, mut count, mut uses_memory) =
            (offset as usize, self.access_count as usize, false);
        loop {
            let Some(access) = self.accesses.get_mut(count) else {
                self.accesses.resize(count + 512, Access::default());
                continue;
            };
            let Some(word) = bytes.get(at..at + 8).and_then(<[u8]>::first_chunk) else {
                break;
            };
            let word = u64::from_le_bytes(*word);
            let shape = &SHAPES[usize::from(word as u8)];
            let ends = !word & shape.ends;
            if ends == 0 || word as u16 & shape.unusual != 0 {
                break;
            }
            *access = Access::new((word >> 8) as u8 as u16, shape.is_write);
            count += usize::from(shape.is_access);
            uses_memory |= shape.uses_memory;
            at += ends.trailing_zeros() as usize / 8 + 1;
        }
        self.access_count = count as u32;
        self.uses_memory |= uses_memory;
        at as u32
    }
}
