//! The macro-operations, most of which are one instruction.

use breakeven_runtime::Trap;
use breakeven_runtime::abi::STACK_BIT;
use breakeven_runtime::code::Symbol;

use super::op::ext;
use super::*;
use crate::target::{Event, FrameShape, Input};

impl Input {
    #[inline(always)]
    fn rm(self) -> Rm {
        match self {
            Self::Reg(reg) => reg.into(),
            Self::Mem(address) => address,
            Self::Imm(_) | Self::Type(_) => unreachable!("a constant is a second operand"),
        }
    }
}

impl Assembler {
    #[inline(always)]
    fn arithmetic(&mut self, alu: Alu, wide: bool, to: Input, from: Input) {
        match (to, from) {
            (_, Input::Imm(imm)) => self.alu_imm(alu, wide, to.rm(), imm),
            (_, Input::Type(symbol)) => {
                self.op(op::ALU_IMM32.wide(wide), Reg(alu as u8), to.rm());
                self.symbol(symbol, 4);
            }
            (Input::Reg(to), _) => self.alu(alu, wide, to, from.rm()),
            (_, Input::Reg(from)) => self.alu_store(alu, wide, to.rm(), from),
            _ => unreachable!("at most one operand is in memory"),
        }
    }

    fn load_narrow_or_vector(&mut self, bytes: u32, to: Reg, from: Rm) {
        match bytes {
            1 => self.op(op::MOVZX8, to, from),
            2 => self.op(op::MOVZX16, to, from),
            16 => self.vex2(op::MOVUPS, to, from),
            _ => self.vex2(op::MOVUPS.scalar(bytes == 8), to, from),
        }
    }

    fn store_vector(&mut self, bytes: u32, to: Rm, from: Reg) {
        match bytes {
            16 => self.vex2(op::MOVUPS_STORE, from, to),
            1 => self.vex2_imm(op::PEXTRB, from, to, 0),
            2 => self.vex2_imm(op::PEXTRW, from, to, 0),
            _ => self.vex2(op::MOVUPS_STORE.scalar(bytes == 8), from, to),
        }
    }
}

impl MacroAssembler for Assembler {
    #[inline]
    fn copy(&mut self, to: Reg, from: Reg) {
        if to == from {
        } else if to.is_vector() {
            self.vex2(op::MOVAPS, to, from);
        } else {
            self.mov(true, to, from);
        }
    }

    #[inline]
    fn copy_int(&mut self, wide: bool, to: Reg, from: Reg) {
        self.mov(wide, to, from);
    }

    fn copy_if(&mut self, cond: Cond, wide: bool, to: Reg, from: Reg) {
        self.cmov(cond, wide, to, from);
    }

    fn replace_if(&mut self, cond: Cond, to: Reg, bits: u64) {
        let value = self.constant(bits.into());
        self.cmov(cond, true, to, value);
    }

    fn set_if(&mut self, cond: Cond, to: Reg) {
        self.op(op::SETCC.plus(cond.0), RAX, RAX);
        self.op(op::MOVZX8_ANY, to, RAX);
    }

    #[inline(always)]
    fn load(&mut self, bytes: u32, to: Reg, from: Rm) {
        if !to.is_vector() && bytes >= 4 {
            return self.mov(bytes == 8, to, from);
        }
        self.load_narrow_or_vector(bytes, to, from);
    }

    fn load_signed(&mut self, bytes: u32, to: Reg, from: Rm) {
        self.op(if bytes == 1 { op::MOVSX8 } else { op::MOVSX16 }, to, from);
    }

    fn load_imm(&mut self, to: Reg, bits: u64) {
        let (opcode, rex) = (0xb8 | u64::from(to.0 & 7), u64::from(to.0 >> 3));
        if bits <= u32::MAX.into() {
            self.put_two(0x41, rex as usize, bits << 8 | opcode, 5);
        } else if let Ok(imm) = i32::try_from(bits as i64) {
            self.store_imm(8, to.into(), imm);
        } else {
            self.put_two(opcode << 8 | 0x48 | rex, 2, bits, 8);
        }
    }

    fn load_float(&mut self, bytes: u32, to: Reg, bits: u64) {
        if bits == 0 {
            return self.vex(op::XORPS, to, to, to);
        }
        let constant = self.constant(bits.into());
        self.load(bytes, to, constant);
    }

    fn constant(&mut self, bits: u128) -> Rm {
        Rm::label(self.constant_label(bits))
    }

    fn load_symbol(&mut self, to: Reg, symbol: Symbol) {
        let (opcode, rex) = (0xb8 | u64::from(to.0 & 7), u64::from(to.0 >> 3));
        if let Symbol::Type(_) = symbol {
            self.put_two(0x41, rex as usize, opcode, 1);
            return self.symbol(symbol, 4);
        }
        self.put_two(0x48 | rex, 1, opcode, 1);
        self.symbol(symbol, 8);
    }

    #[inline]
    fn load_address(&mut self, wide: bool, to: Reg, address: Rm) {
        self.lea(wide, to, address);
    }

    fn splat(&mut self, bytes: u32, to: Reg, from: Reg) {
        if from.is_vector() {
            self.copy(to, from);
        } else {
            self.vex2(op::MOVD.wide(bytes == 8), to, from);
        }
        match bytes {
            1 => self.vex2(op::PBROADCASTB, to, to),
            2 => self.vex2(op::PBROADCASTW, to, to),
            4 => self.vex2(op::PBROADCASTD, to, to),
            8 => self.vex2(op::PBROADCASTQ, to, to),
            _ => {}
        }
    }

    #[inline]
    fn store(&mut self, bytes: u32, to: Rm, from: Reg) {
        if from.is_vector() {
            self.store_vector(bytes, to, from);
        } else {
            self.op(op::MOV_STORE.sized(bytes), from, to);
        }
    }

    fn store_high(&mut self, to: Rm, from: Reg) {
        self.vex2_imm(op::PEXTRD.w(), from, to, 1);
    }

    fn store_imm(&mut self, bytes: u32, to: Rm, imm: i32) {
        self.op(op::MOV_IMM.sized(bytes), RAX, to);
        self.put(imm as u64, bytes.min(4) as usize);
    }

    #[inline]
    fn clear(&mut self, reg: Reg) {
        self.alu(Alu::Xor, false, reg, reg);
    }

    #[inline(always)]
    fn add(&mut self, wide: bool, to: impl Into<Input>, amount: impl Into<Input>) {
        self.arithmetic(Alu::Add, wide, to.into(), amount.into());
    }

    #[inline(always)]
    fn sub(&mut self, wide: bool, to: impl Into<Input>, amount: impl Into<Input>) {
        self.arithmetic(Alu::Sub, wide, to.into(), amount.into());
    }

    fn multiply(&mut self, wide: bool, to: Reg, from: Reg, factor: i32) {
        self.imul_imm(wide, to, from, factor);
    }

    fn and(&mut self, to: Reg, mask: i32) {
        self.alu_imm(Alu::And, false, to, mask);
    }

    fn not(&mut self, reg: Reg) {
        self.op(op::UNARY, ext::NOT, reg);
    }

    fn shift_right(&mut self, wide: bool, is_signed: bool, reg: Reg, count: u32) {
        self.shift_imm(Shift::right(is_signed), wide, reg, count);
    }

    #[inline(always)]
    fn compare(&mut self, wide: bool, a: impl Into<Input>, b: impl Into<Input>) {
        self.arithmetic(Alu::Cmp, wide, a.into(), b.into());
    }

    #[inline]
    fn test(&mut self, wide: bool, reg: Reg) {
        self.op(op::TEST.wide(wide), reg, reg);
    }

    #[inline]
    fn nonzero(&mut self, wide: bool, reg: Reg) -> Cond {
        self.test(wide, reg);
        Cond::NE
    }

    fn test_bits(&mut self, of: impl Into<Input>, mask: u8) {
        self.test_imm(false, of.into().rm(), mask.into());
    }

    fn jump(&mut self, label: Label) {
        self.jump_on(None, label);
    }

    fn jump_if(&mut self, cond: Cond, label: Label) {
        self.jump_on(Some(cond), label);
    }

    fn short_jump(&mut self, cond: Option<Cond>, label: Label) {
        self.jump_near(cond, label);
    }

    fn jump_to(&mut self, target: Reg) {
        self.op(op::INDIRECT, ext::JMP, target);
    }

    fn jump_to_func(&mut self, func: u32) {
        if !self.note(Event::TailCall(func)) {
            self.branch_to_func(0xe9, func);
        }
    }

    #[inline]
    fn table_entry(&mut self, index: u32, label: Label) {
        self.distance_to(label, -4 * index as i32);
    }

    fn jump_by_table(&mut self, table: Label, index: Reg, temp: Reg) {
        self.lea(true, temp, Rm::label(table));
        self.op(op::MOVSXD.w(), RAX, Rm::indexed(temp, index, 2, 0));
        self.alu(Alu::Add, true, RAX, temp);
        self.jump_to(RAX);
    }

    fn call(&mut self, target: impl Into<Input>) {
        self.op(op::INDIRECT, ext::CALL, target.into().rm());
    }

    #[inline]
    fn call_func(&mut self, func: u32) {
        if !self.note(Event::Call(func)) {
            self.branch_to_func(0xe8, func);
        }
    }

    fn trap(&mut self, position: u32, trap: Trap) {
        self.site(position, Some(trap));
        // `ud2`.
        self.put(0x0b0f, 2);
    }

    fn align_loop(&mut self) {
        self.pad_to_16();
    }

    fn prologue(&mut self, frame: &FrameShape, overflow: Option<Label>) {
        self.push(RBP);
        self.copy(RBP, RSP);
        if frame.saves_instance {
            self.push(REGS.instance);
        }
        match frame.bytes - 8 * (frame.saved.len() + u32::from(frame.saves_instance)) {
            0 => {}
            8 => self.push(RAX),
            bytes => self.alu_imm(Alu::Sub, true, RSP, bytes as i32),
        }
        frame.saved.iter().for_each(|reg| self.push(reg));
        if let Some(overflow) = overflow {
            self.test_imm(false, RSP, STACK_BIT as i32);
            self.jump_if(Cond::EQ, overflow);
        }
    }

    fn epilogue(&mut self, frame: &FrameShape) {
        for reg in (0..16).rev().map(Reg).filter(|&reg| frame.saved.has(reg)) {
            self.pop(reg);
        }
        // `leave`.
        self.put(0xc9, 1);
    }

    fn ret(&mut self) {
        self.put(0xc3, 1);
    }
}
