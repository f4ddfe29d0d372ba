//! The macro-operations. An operand that no instruction takes passes through a temporary.

use breakeven_runtime::Trap;
use breakeven_runtime::code::Symbol;

use super::encode::float_immediate;
use super::op::neon;
use super::*;
use crate::assembler::Literal;
use crate::target::{Event, FrameShape, Input};

impl Assembler {
    /// A register with an operand of `bytes` in it: its own, or else `temp`.
    #[inline(always)]
    fn fetch(&mut self, bytes: u32, operand: Input, temp: Reg) -> Reg {
        match operand {
            Input::Reg(reg) => return reg,
            Input::Mem(address) => self.load(bytes, temp, address),
            Input::Type(symbol) => self.load_symbol(temp, symbol),
            Input::Imm(_) => unreachable!("a constant is a second operand"),
        }
        temp
    }

    /// `adds` or `subs`.
    #[inline(always)]
    fn arithmetic(&mut self, opcode: Opcode, wide: bool, to: Reg, a: Reg, b: Input) {
        if let Input::Imm(imm) = b {
            return self.arithmetic_imm(opcode.wide(wide), to, a, imm.into());
        }
        let b = self.fetch(4 << u32::from(wide), b, X16);
        self.op3(opcode.wide(wide), to, a, b);
    }

    /// The same, in place.
    #[inline(always)]
    fn update(&mut self, opcode: Opcode, wide: bool, to: Input, amount: Input) {
        match (to, amount) {
            // No instruction both sets the flags and writes to the stack pointer.
            (Input::Reg(SP), Input::Imm(imm)) => self.add_imm(
                true,
                SP,
                SP,
                if opcode == op::SUBS { -imm } else { imm }.into(),
            ),
            (Input::Reg(to), _) => self.arithmetic(opcode, wide, to, to, amount),
            (Input::Mem(at), _) => self.modify(wide, at, |asm| {
                asm.arithmetic(opcode, wide, X17, X17, amount)
            }),
            _ => unreachable!("a constant is a second operand"),
        }
    }

    /// A register with a constant in it: the zero register, or else `x17`.
    fn immediate(&mut self, bits: u64) -> Reg {
        if bits == 0 {
            return ZR;
        }
        self.move_imm(X17, bits);
        X17
    }

    #[inline]
    fn note_call(&mut self) {
        self.known().overwrite(!RegSet::PRESERVED);
        self.known().last = None;
    }
}

impl MacroAssembler for Assembler {
    #[inline]
    fn copy(&mut self, to: Reg, from: Reg) {
        if to == from {
        } else if to.is_vector() {
            self.op3(neon::ORR, to, from, from);
        } else {
            self.copy_int(true, to, from);
        }
    }

    #[inline]
    fn copy_int(&mut self, wide: bool, to: Reg, from: Reg) {
        if !wide || to != from {
            self.op3(op::ORR.wide(wide), to, ZR, from);
        }
    }

    fn copy_if(&mut self, cond: Cond, wide: bool, to: Reg, from: Reg) {
        let code = self.in_flags(cond);
        self.choose(op::CSEL.wide(wide), code, to, from, to);
        // Without this a processor may guess the flags, or the result.
        self.emit(op::CSDB);
    }

    fn replace_if(&mut self, cond: Cond, to: Reg, bits: u64) {
        let from = self.immediate(bits);
        self.copy_if(cond, true, to, from);
    }

    fn set_if(&mut self, cond: Cond, to: Reg) {
        let code = self.in_flags(!cond);
        self.choose(op::CSINC, code, to, ZR, ZR);
    }

    #[inline]
    fn load(&mut self, bytes: u32, to: Reg, from: Address) {
        self.read(Transfer::load(bytes, to), to, from);
    }

    fn load_signed(&mut self, bytes: u32, to: Reg, from: Address) {
        self.read(Transfer::load_signed(bytes, false), to, from);
    }

    #[inline]
    fn load_imm(&mut self, to: Reg, bits: u64) {
        self.move_imm(to, bits);
    }

    fn load_float(&mut self, bytes: u32, to: Reg, bits: u64) {
        if bits == 0 {
            self.op1(neon::MOVI_ZERO, to);
        } else if let Some(imm) = float_immediate(bytes == 8, bits) {
            self.op1(op::FMOV_IMM.double(bytes == 8).with(imm, 13), to);
        } else {
            let label = self.literal_label(Literal::Bits(bits));
            self.load_literal(bytes, to, label);
        }
    }

    fn constant(&mut self, bits: u128) -> Address {
        Address::label(self.constant_label(bits))
    }

    fn load_symbol(&mut self, to: Reg, symbol: Symbol) {
        let label = self.literal_label(Literal::Symbol(symbol));
        self.load_literal(8, to, label);
    }

    fn load_address(&mut self, wide: bool, to: Reg, address: Address) {
        self.work_out(wide, to, address);
    }

    fn splat(&mut self, bytes: u32, to: Reg, from: Reg) {
        if bytes == 16 {
            return self.copy(to, from);
        }
        let opcode = if from.is_vector() {
            neon::DUP_LANE
        } else {
            neon::DUP
        };
        self.op2(opcode.lane(bytes.ilog2() as usize, 0), to, from);
    }

    #[inline]
    fn store(&mut self, bytes: u32, to: Address, from: Reg) {
        self.write(bytes, to, from);
    }

    fn store_high(&mut self, to: Address, from: Reg) {
        self.op2(neon::DUP_LANE.lane(3, 1), V30, from);
        self.store(8, to, V30);
    }

    fn store_imm(&mut self, bytes: u32, to: Address, imm: i32) {
        let from = self.immediate(imm as u64 & u64::MAX >> (64 - 8 * bytes));
        self.store(bytes, to, from);
    }

    #[inline]
    fn clear(&mut self, reg: Reg) {
        self.move_imm(reg, 0);
    }

    #[inline(always)]
    fn add(&mut self, wide: bool, to: impl Into<Input>, amount: impl Into<Input>) {
        self.update(op::ADDS, wide, to.into(), amount.into());
    }

    #[inline(always)]
    fn sub(&mut self, wide: bool, to: impl Into<Input>, amount: impl Into<Input>) {
        self.update(op::SUBS, wide, to.into(), amount.into());
    }

    fn multiply(&mut self, wide: bool, to: Reg, from: Reg, factor: i32) {
        if factor > 0 && factor.count_ones() == 1 {
            return self.shift_imm(Shift::Left, wide, to, from, factor.ilog2());
        }
        let factor = self.immediate(factor as u64);
        self.op3(op::MUL.wide(wide), to, from, factor);
    }

    fn and(&mut self, to: Reg, mask: i32) {
        self.logic_imm(op::AND, to, to, mask as u64);
    }

    fn not(&mut self, reg: Reg) {
        self.op3(op::ORN, reg, ZR, reg);
    }

    fn shift_right(&mut self, wide: bool, is_signed: bool, reg: Reg, count: u32) {
        self.shift_imm(Shift::right(is_signed), wide, reg, reg, count);
    }

    #[inline(always)]
    fn compare(&mut self, wide: bool, a: impl Into<Input>, b: impl Into<Input>) {
        let a = self.fetch(4 << u32::from(wide), a.into(), X17);
        self.arithmetic(op::SUBS, wide, ZR, a, b.into());
    }

    #[inline]
    fn test(&mut self, wide: bool, reg: Reg) {
        self.compare(wide, reg, 0);
    }

    #[inline(always)]
    fn nonzero(&mut self, wide: bool, reg: Reg) -> Cond {
        Cond::nonzero(wide, reg)
    }

    fn test_bits(&mut self, of: impl Into<Input>, mask: u8) {
        let of = self.fetch(1, of.into(), X17);
        self.logic_imm(op::ANDS, ZR, of, mask.into());
    }

    fn jump(&mut self, label: Label) {
        self.branch(label);
    }

    fn jump_if(&mut self, cond: Cond, label: Label) {
        self.known().last = None;
        self.branch_if(cond, label);
    }

    fn jump_to(&mut self, target: Reg) {
        self.emit(op::BR.with(target.number(), 5));
    }

    fn jump_to_func(&mut self, func: u32) {
        if !self.note(Event::TailCall(func)) {
            self.branch_to_func(op::B, func);
        }
    }

    #[inline]
    fn table_entry(&mut self, index: u32, label: Label) {
        self.use_label(0, label, LabelUse::TableEntry(index));
        self.put(0, 4);
    }

    fn jump_by_table(&mut self, table: Label, index: Reg, temp: Reg) {
        self.load_label(temp, table);
        self.read(
            Transfer::load_signed(4, true),
            SCRATCH,
            Address::indexed(temp, index, 2, 0),
        );
        self.add_scaled(true, SCRATCH, temp, SCRATCH, 0);
        self.jump_to(SCRATCH);
    }

    fn call(&mut self, target: impl Into<Input>) {
        let target = self.fetch(8, target.into(), X16);
        self.note_call();
        self.emit(op::BLR.with(target.number(), 5));
    }

    #[inline]
    fn call_func(&mut self, func: u32) {
        self.note_call();
        if !self.note(Event::Call(func)) {
            self.branch_to_func(op::BL, func);
        }
    }

    fn trap(&mut self, position: u32, trap: Trap) {
        self.site(position, Some(trap));
        self.emit(op::UDF);
    }

    /// Padding would have to be measured on Arm's processors to be worth its bytes.
    fn align_loop(&mut self) {}

    fn prologue(&mut self, frame: &FrameShape, overflow: Option<Label>) {
        self.open_frame(frame, overflow);
    }

    fn epilogue(&mut self, frame: &FrameShape) {
        self.close_frame(frame);
    }

    fn ret(&mut self) {
        self.emit(op::RET);
    }
}
