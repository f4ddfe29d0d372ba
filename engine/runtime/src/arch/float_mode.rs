//! The processor's floating-point mode. WebAssembly needs the default: round to nearest, and keep
//! subnormal numbers. A host may have another, as audio code and anything built with `-ffast-math` do.

/// Keeps the thread in the default mode, and puts the host's back on drop.
#[must_use]
pub struct DefaultFloatMode {
    host: Option<control::Word>,
}

impl DefaultFloatMode {
    /// Switches to the default mode, unless the thread is in it.
    #[inline]
    pub fn enter() -> Self {
        Self {
            host: (!control::is_default()).then(replace_with_default),
        }
    }

    /// Undoes any change that the host's code has just made, in the middle of a guest's run.
    #[inline]
    pub fn reassert() {
        if !control::is_default() {
            replace_with_default();
        }
    }
}

impl Drop for DefaultFloatMode {
    #[inline]
    fn drop(&mut self) {
        if let Some(word) = self.host {
            std::hint::cold_path();
            control::write(word);
        }
    }
}

#[cold]
#[inline(never)]
fn replace_with_default() -> control::Word {
    let host = control::read();
    control::write(control::DEFAULT);
    host
}

#[cfg(target_arch = "x86_64")]
mod control {
    use std::arch::asm;

    pub type Word = u32;
    pub const DEFAULT: Word = 0x1f80;

    /// Two rows of `f32`s, and their sums in the default mode. The first sum is subnormal and has a
    /// subnormal term, the second rounds up, and the third rounds down.
    #[repr(C, align(16))]
    struct Sums([[u32; 4]; 3]);

    static SUMS: Sums = Sums([
        [0x0080_0000, 0x3f80_0000, 0x3f80_0000, 0],
        [0x8000_0001, 0x33c0_0000, 0x3300_0000, 0],
        [0x007f_ffff, 0x3f80_0001, 0x3f80_0000, 0],
    ]);

    /// Tells by one addition, since reading MXCSR takes longer than a whole call on AMD's processors.
    #[inline(always)]
    pub fn is_default() -> bool {
        let equal: u32;
        // SAFETY: this reads only the table.
        unsafe {
            asm!(
                "movaps {sums}, [{table}]",
                "addps {sums}, [{table} + 16]",
                "pcmpeqd {sums}, [{table} + 32]",
                "movmskps {equal:e}, {sums}",
                table = in(reg) &SUMS,
                sums = out(xmm_reg) _,
                equal = lateout(reg) equal,
                options(readonly, nostack),
            );
        }
        equal == 0b1111
    }

    pub fn read() -> Word {
        let mut word = 0;
        // SAFETY: this writes only the word.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut word, options(nostack)) };
        word
    }

    #[inline]
    pub fn write(word: Word) {
        // SAFETY: the mode is the one that Rust assumes, or else the one that the host already ran in.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const word, options(readonly, nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod control {
    use std::arch::asm;

    pub type Word = u64;
    pub const DEFAULT: Word = 0;

    #[inline(always)]
    pub fn is_default() -> bool {
        read() == DEFAULT
    }

    #[inline(always)]
    pub fn read() -> Word {
        let word;
        // SAFETY: this only reads a register.
        unsafe { asm!("mrs {}, fpcr", out(reg) word, options(nostack, preserves_flags)) };
        word
    }

    #[inline]
    pub fn write(word: Word) {
        // SAFETY: the mode is the one that Rust assumes, or else the one that the host already ran in.
        unsafe { asm!("msr fpcr, {}", in(reg) word, options(nostack, preserves_flags)) };
    }
}
