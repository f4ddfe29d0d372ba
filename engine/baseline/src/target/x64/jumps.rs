//! Instructions that refer to places in the code, and padding.

use breakeven_runtime::code::Symbol;

use super::{Assembler, Cond, Label};
use crate::target::{Encoding, Event};

/// Four bytes that hold the distance to a label, from this many bytes after their start; or else [`SHORT`].
#[derive(Clone, Copy)]
pub struct LabelUse(pub(super) i32);

/// One byte that holds the distance from its end.
const SHORT: i32 = 1;

impl Encoding for LabelUse {
    const PROLOGUE_BYTES: usize = 64;
    const FILLER: u8 = 0xcc;
    const SHORT_REACH: usize = 126;
    const SHORT_JUMP_BYTES: usize = 2;

    #[inline]
    fn resolve(self, code: &mut [u8], distance: i32) -> bool {
        match self.0 {
            SHORT => code[0] = i8::try_from(distance - SHORT).expect("it is in reach") as u8,
            bias => code[..4].copy_from_slice(&(distance - bias).to_le_bytes()),
        }
        true
    }
}

/// A short forward jump that has yet to [land](Assembler::land).
#[must_use]
pub struct Skip(usize);

fn short_jump(cond: Option<Cond>) -> u64 {
    cond.map_or(0xeb, |cond| 0x70 | u64::from(cond.0))
}

impl Assembler {
    /// Appends the distance to a label, from `bias` bytes after the start of these four.
    #[inline]
    pub(super) fn distance_to(&mut self, label: Label, bias: i32) {
        self.use_label(0, label, LabelUse(bias));
        self.put(0, 4);
    }

    /// Jumps to a label, always or on a condition.
    #[inline]
    pub(super) fn jump_on(&mut self, cond: Option<Cond>, label: Label) {
        if self.note(Event::Jump(cond, label)) {
            return;
        }
        let back = self.distance_back(label) - 2;
        if (-128..0).contains(&back) {
            self.mark_unmovable();
            return self.put(short_jump(cond) | u64::from(back as u8) << 8, 2);
        }
        let (opcode, len) = cond.map_or((0xe9, 1), |cond| (0x800f | u64::from(cond.0) << 8, 2));
        self.use_label(len, label, LabelUse(4));
        self.put(opcode, len as usize + 4);
    }

    /// The same, to a label that is known to be near.
    pub(super) fn jump_near(&mut self, cond: Option<Cond>, label: Label) {
        self.use_label(1, label, LabelUse(SHORT));
        self.put(short_jump(cond), 2);
    }

    /// Jumps over at most 127 bytes.
    pub(super) fn skip_if(&mut self, cond: Cond) -> Skip {
        self.put(short_jump(Some(cond)), 2);
        Skip(self.written().len())
    }

    pub(super) fn land(&mut self, Skip(from): Skip) {
        let code = self.written();
        code[from - 1] = i8::try_from(code.len() - from).expect("a skip is short") as u8;
    }

    /// Appends a direct call or jump, with prefixes that do nothing but place it where it can be
    /// [repointed](breakeven_runtime::code::can_repoint).
    #[inline]
    pub(super) fn branch_to_func(&mut self, opcode: u8, func: u32) {
        const PADDING: [u8; 8] = [0, 0, 0, 0, 3, 2, 1, 0];
        let padding = PADDING[self.offset_within(8)];
        self.put_two(0x2e_2e2e, padding.into(), opcode.into(), 1);
        self.symbol(Symbol::Func(func), 4);
    }

    /// Pads with no-ops to a multiple of 16 bytes, and has the function keep its place in a fetch block.
    pub(super) fn pad_to_16(&mut self) {
        const NOPS: [u64; 9] = [
            0,
            0x90,
            0x9066,
            0x1f0f,
            0x40_1f0f,
            0x44_1f0f,
            0x441f_0f66,
            0x80_1f0f,
            0x84_1f0f,
        ];
        let lacking = self.offset_within(32).wrapping_neg() % 16;
        for len in [lacking.min(8), lacking.saturating_sub(8)] {
            self.put(NOPS[len], len);
        }
    }
}
