//! Splitting code into instructions without a branch.
//!
//! Each byte of a window is read as if an instruction started there, by loops that compile to vector
//! code. Following the real instructions then takes one load each.

use crate::ops::code;

/// The bytes in a window. Any instruction that starts in it ends within 256 bytes of its start.
pub(super) const WIDTH: usize = 240;

/// The bytes that are read to fill a window.
const READ: usize = 256 + 8;

/// An argument is less than this, unless it is a function index.
pub(super) const SMALL: usize = 256;

/// A function index that is an argument is less than this.
pub(super) const LARGE: usize = 1 << 14;

/// What stands for an opcode whose immediates are not of the simple form expected.
pub(super) const IRREGULAR: u8 = 0xff;

/// The start of a window that holds no position.
pub(super) const NOWHERE: usize = usize::MAX / 2;

/// For each byte of a window, the instruction that would start there.
#[derive(Debug)]
#[repr(C, align(64))]
pub(super) struct Window {
    /// Its opcode, or [`IRREGULAR`].
    pub op: [u8; 256],
    /// Its index, block type or alignment, or its label negated; 0 if it has none.
    pub argument: [i16; 256],
    /// Where the next one starts.
    pub next: [u8; 256],
    /// The window's position in the code.
    pub start: usize,
    /// What any greater argument is read as.
    most: u16,
}

#[inline(always)]
const fn within(op: u8, first: u32, last: u32) -> bool {
    op.wrapping_sub(first as u8) <= (last - first) as u8
}

/// All ones if `condition` holds.
#[inline(always)]
const fn mask(condition: bool) -> u8 {
    (condition as u8).wrapping_neg()
}

impl Window {
    /// A window that holds no offset, and reads no argument as more than `most`.
    pub fn new(most: u16) -> Self {
        Self {
            op: [0; 256],
            argument: [0; 256],
            next: [0; 256],
            start: NOWHERE,
            most,
        }
    }

    /// Moves the window to `start` in `module`.
    pub fn move_to(&mut self, module: &[u8], start: usize) {
        self.start = start;
        // Asking the processor what it has takes 30 µs in a virtual machine.
        let is_large = module.len() >= 16 << 10;
        let rest = &module[start..];
        match rest.first_chunk() {
            Some(bytes) => self.fill_with_vectors(bytes, is_large),
            None => {
                let mut padded = [0; READ];
                padded[..rest.len()].copy_from_slice(rest);
                self.fill_with_vectors(&padded, is_large);
            }
        }
    }

    #[inline(never)]
    #[allow(unsafe_code)]
    #[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
    fn fill_with_vectors(&mut self, bytes: &[u8; READ], widest: bool) {
        #[cfg(target_arch = "x86_64")]
        if widest {
            #[target_feature(enable = "avx512bw,avx512vl")]
            fn avx512(window: &mut Window, bytes: &[u8; READ]) {
                window.fill(bytes);
            }
            #[target_feature(enable = "avx2")]
            fn avx2(window: &mut Window, bytes: &[u8; READ]) {
                window.fill(bytes);
            }
            if is_x86_feature_detected!("avx512bw") && is_x86_feature_detected!("avx512vl") {
                // SAFETY: the processor has the feature.
                return unsafe { avx512(self, bytes) };
            } else if is_x86_feature_detected!("avx2") {
                // SAFETY: the processor has the feature.
                return unsafe { avx2(self, bytes) };
            }
        }
        self.fill(bytes);
    }

    /// Every choice here is made with masks, so that the loop can be vectorised.
    #[inline(always)]
    fn fill(&mut self, bytes: &[u8; READ]) {
        let [mut lows, mut highs, mut signs] = [[0; 256]; 3];
        for at in 0..256 {
            let op = bytes[at];
            let is_label = mask(within(op, code::Br, code::BrIf));
            let is_call = mask(op == code::Call as u8);
            let has_index = is_label | is_call | mask(within(op, code::LocalGet, code::GlobalSet));
            let is_access = mask(within(op, code::I32Load, code::I64Store32));
            let has_byte = is_access | mask(within(op, code::Block, code::If));
            let has_leb = has_index | is_access | mask(within(op, code::I32Const, code::I64Const));
            let float_len =
                mask(op == code::F32Const as u8) & 4 | mask(op == code::F64Const as u8) & 8;

            // The bytes of the LEB128, and zeros after its end. An access has it after its alignment.
            let byte = bytes[at + 1] & has_byte;
            let leb_byte = |n: usize| bytes[at + n] & !is_access | bytes[at + n + 1] & is_access;
            let more = |byte: u8| mask(byte >= 0x80);
            let first = leb_byte(1) & has_leb;
            let second = leb_byte(2) & more(first);
            let third = leb_byte(3) & more(second);
            let fourth = leb_byte(4) & more(third);
            let fifth = leb_byte(5) & more(fourth);
            let present = [
                has_byte,
                has_leb,
                more(first),
                more(second),
                more(third),
                more(fourth),
            ];
            let end = present
                .iter()
                .fold((at as u8).wrapping_add(1), |end, &one| {
                    end.wrapping_sub(one)
                });
            self.next[at] = end.wrapping_add(float_len);

            // A fifth byte under 8 is valid for `u32`, `s32` and `s64` alike.
            let too_large =
                has_index & ((third | fourth | fifth) & 0x7f | second & 0x7e & !is_call);
            let is_regular = mask(byte & 0x80 | fifth & !7 | too_large == 0);
            self.op[at] = op | !is_regular & IRREGULAR;

            lows[at] = (first & has_index | byte) & is_regular & 0x7f;
            highs[at] = second & has_index & is_regular & 0x7f;
            signs[at] = is_label;
        }
        // A loop of its own, since wider lanes would halve the width of the one above.
        for at in 0..256 {
            let argument = (u16::from(lows[at]) | u16::from(highs[at]) << 7).min(self.most) as i16;
            let sign = i16::from(signs[at] as i8);
            self.argument[at] = (argument ^ sign).wrapping_sub(sign);
        }
    }
}
