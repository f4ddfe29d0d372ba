//! What each opcode does. A handler starts with the position just past the opcode's first byte,
//! except a prefix's, which starts on it.

#[macro_use]
pub mod numeric;
#[macro_use]
pub mod access;

pub mod atomic;
pub mod call;
pub mod control;
pub mod exception;
pub mod foreign;
pub mod gc;
pub mod heat;
pub mod meter;
pub mod nan;
pub mod peek;
pub mod reference;
pub mod scan;
pub mod side_table;
pub mod state;
pub mod variable;
pub mod vector;

use breakeven_module::Op;

use crate::machine::{Handler, Machine};

/// What a table holds where no opcode is.
pub const INVALID: Handler = handler!(|_| unreachable!("validation refuses this opcode"));

impl Machine {
    /// Begins the prefixed opcode at the position, steps over its code, and says which it is.
    #[inline(always)]
    unsafe fn begin_prefixed(&mut self) -> Op {
        let mut ahead = *self;
        let op = Op::from_prefixed(ahead.byte(), ahead.index() as u32).unwrap_unchecked();
        self.begin(op.info().observer);
        self.ip = ahead.ip;
        op
    }

    /// The code that follows the prefix at the position. No code needs more than two bytes, so any
    /// others are padding.
    #[inline(always)]
    unsafe fn prefixed_code(&self) -> u32 {
        let first = u32::from(*self.ip.add(1));
        // The body's `end` follows, so there is a second byte to read either way.
        let second = u32::from(*self.ip.add(2) & 0x7f);
        (first & 0x7f) + (first & 0x80) * second
    }

    /// Steps over the code of a prefixed opcode that has been begun.
    #[inline(always)]
    unsafe fn past_code(mut self, code: u32) -> Self {
        self.ip = self.ip.add(usize::from(code >= 0x80));
        self.skip_leb();
        self
    }
}
