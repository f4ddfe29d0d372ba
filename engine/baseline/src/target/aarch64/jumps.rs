//! Instructions that refer to places in the code.
//!
//! A test of a bit reaches 32 KiB, and any other conditional branch or load of a constant 1 MiB. A function that
//! is [expected](Assembler::expected_size) to be larger takes a long form of each.

use crate::target::Event;
use breakeven_runtime::code::{Site, Symbol};

use super::operand::Test;
use super::*;
use crate::target::Encoding;

/// How an instruction holds the distance to a label.
#[derive(Clone, Copy)]
pub enum LabelUse {
    /// In words, in a field of so many bits that starts at a bit.
    Words { bits: u8, at: u8 },
    /// An `adr`.
    Address,
    /// An `adr` with the low 16 bits, and then a `movz` with the rest.
    FarAddress,
    /// The entry with an index in a table of distances from the table's start.
    TableEntry(u32),
}

impl LabelUse {
    const JUMP: Self = Self::Words { bits: 26, at: 0 };
    const NEAR: Self = Self::Words { bits: 19, at: 5 };
    const BIT_TEST: Self = Self::Words { bits: 14, at: 5 };

    /// How many bytes it reaches in either direction.
    #[inline(always)]
    const fn reach(self) -> usize {
        match self {
            Self::Words { bits, .. } => 2 << bits,
            Self::Address => 1 << 20,
            Self::FarAddress | Self::TableEntry(_) => 1 << 31,
        }
    }
}

const _: () = assert!(LabelUse::JUMP.reach() >= Site::MAX_CODE_BYTES);

impl Encoding for LabelUse {
    const PROLOGUE_BYTES: usize = 96;
    const FILLER: u8 = 0;

    #[inline]
    fn resolve(self, code: &mut [u8], distance: i32) -> bool {
        let mut fill = |word: usize, fields: u32| {
            let word = code[4 * word..].first_chunk_mut().expect("an instruction");
            *word = (u32::from_le_bytes(*word) | fields).to_le_bytes();
        };
        // Every label is at a multiple of four.
        let words = |bits: u8| (distance >> 2) as u32 & ((1 << bits) - 1);
        match self {
            Self::Words { bits, at } => fill(0, words(bits) << at),
            Self::Address => fill(0, words(19) << 5),
            Self::FarAddress => {
                fill(0, words(14) << 5);
                fill(1, distance as u32 >> 16 << 5);
            }
            Self::TableEntry(index) => fill(0, (distance + 4 * index as i32) as u32),
        }
        (distance.unsigned_abs() as usize) < self.reach()
    }
}

impl Assembler {
    #[inline(always)]
    fn can_use(&self, encoding: LabelUse) -> bool {
        self.expected_size() <= encoding.reach()
    }

    #[inline]
    pub(super) fn branch(&mut self, label: Label) {
        if self.note(Event::Jump(None, label)) {
            return;
        }
        self.use_label(0, label, LabelUse::JUMP);
        self.emit(op::B);
    }

    #[inline]
    pub(super) fn branch_if(&mut self, cond: Cond, label: Label) {
        if self.note(Event::Jump(Some(cond), label)) {
            return;
        }
        let encoding = match cond.test() {
            Test::Bit(..) => LabelUse::BIT_TEST,
            _ => LabelUse::NEAR,
        };
        if !self.can_use(encoding) {
            self.emit(Opcode((!cond).0).with(2, 5));
            return self.branch(label);
        }
        self.use_label(0, label, encoding);
        self.emit(Opcode(cond.0));
    }

    /// A `b` or a `bl`, which the runtime aims.
    #[inline]
    pub(super) fn branch_to_func(&mut self, opcode: Opcode, func: u32) {
        self.symbol(Symbol::Func(func), 0);
        self.emit(opcode);
    }

    /// Puts a label's address in a register. This may use `x30`.
    pub(super) fn load_label(&mut self, to: Reg, label: Label) {
        if self.can_use(LabelUse::Address) {
            self.use_label(0, label, LabelUse::Address);
            return self.op1(op::ADR, to);
        }
        self.use_label(0, label, LabelUse::FarAddress);
        self.op1(op::ADR, to);
        self.op1(op::MOVZ.with(1, 21), LR);
        self.op3(op::ADD_SXTW, to, to, LR);
    }

    /// Loads the 4, 8 or 16 bytes at a label. This may use `x16` and `x30`.
    #[inline(never)]
    pub(super) fn load_literal(&mut self, bytes: u32, to: Reg, label: Label) {
        if !self.can_use(LabelUse::NEAR) {
            self.load_label(X16, label);
            return self.load(bytes, to, Address::at(X16, 0));
        }
        self.use_label(0, label, LabelUse::NEAR);
        self.op1(
            op::LDR_LITERAL
                .with(bytes / 8, 30)
                .with(to.is_vector().into(), 26),
            to,
        );
    }
}
