//! Instructions. Two functions encode nearly all of them, from an [`Opcode`] and its operands.

use std::hint::select_unpredictable;

use breakeven_runtime::code::Symbol;

use super::op::{self, ext};
use super::{Assembler, Cond, Label, Opcode, RAX, Reg, Rm};

/// The arithmetic instructions that share their encodings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alu {
    Add,
    Or,
    Adc,
    Sbb,
    And,
    Sub,
    Xor,
    Cmp,
}

/// The shifts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shift {
    Left = 4,
    Right = 5,
    Arithmetic = 7,
}

/// Any REX prefix and the opcode's one or two bytes, and how many bytes those are.
#[inline(always)]
fn legacy_head(op: Opcode, extensions: u32) -> (u64, usize) {
    debug_assert!(op.map() <= 1);
    let code = select_unpredictable(op.map() == 0, op.byte(), op.byte() << 8 | 0x0f);
    let rex = op.rex() | extensions;
    let head = select_unpredictable(rex == 0, code, code << 8 | 0x40 | rex);
    (
        head.into(),
        (1 + op.map() % 2 + u32::from(rex != 0)) as usize,
    )
}

impl Assembler {
    /// Appends an instruction's first `len` bytes, and then its operands.
    fn put_with_operands(&mut self, head: u64, len: usize, reg: Reg, rm: Rm) {
        let (tail, tail_len, _) = rm.encode(reg);
        if rm.is_label() {
            self.put_two(head, len, tail, 1);
            return self.distance_to(Label(rm.disp() as u32), 4);
        }
        self.put_two(head, len, tail, tail_len);
    }

    /// An instruction in the legacy encoding.
    #[inline(always)]
    pub fn op(&mut self, op: Opcode, reg: Reg, rm: impl Into<Rm>) {
        self.legacy(op, reg, rm.into());
    }

    fn legacy(&mut self, op: Opcode, reg: Reg, rm: Rm) {
        if op.prefix() != 0 || rm.is_label() || !self.has_room() {
            return self.unusual_legacy(op, reg, rm);
        }
        let (tail, tail_len, extensions) = rm.encode(reg);
        let (head, len) = legacy_head(op, extensions);
        self.put_two(head, len, tail, tail_len);
    }

    #[cold]
    #[inline(never)]
    fn unusual_legacy(&mut self, op: Opcode, reg: Reg, rm: Rm) {
        self.put(
            [0, 0x66, 0xf3, 0xf2][op.prefix() as usize],
            usize::from(op.prefix() != 0),
        );
        let (head, len) = legacy_head(op, rm.encode(reg).2);
        self.put_with_operands(head, len, reg, rm);
    }

    /// An instruction in the VEX encoding, on 128 bits: `reg = first op rm`.
    #[inline(always)]
    pub fn vex(&mut self, op: Opcode, reg: Reg, first: Reg, rm: impl Into<Rm>) {
        self.encode_vex(op, reg, first, rm.into());
    }

    fn encode_vex(&mut self, op: Opcode, reg: Reg, first: Reg, rm: Rm) {
        let (extensions, wide) = (rm.encode(reg).2, (op.rex() & 8) << 4);
        let last = op.byte() << 8 | u32::from(!first.0 & 15) << 3 | op.prefix();
        let (head, len) = if op.map() == 1 && extensions & 3 == 0 && wide == 0 {
            ((last | (!extensions & 4) << 5) << 8 | 0xc5, 3)
        } else {
            (
                (last | wide) << 16 | ((!extensions & 7) << 5 | op.map()) << 8 | 0xc4,
                4,
            )
        };
        self.put_with_operands(head.into(), len, reg, rm);
    }

    /// A VEX instruction with only two operands.
    #[inline(always)]
    pub fn vex2(&mut self, op: Opcode, reg: Reg, rm: impl Into<Rm>) {
        self.vex(op, reg, RAX, rm);
    }

    /// A VEX instruction with an immediate byte.
    pub fn vex_imm(&mut self, op: Opcode, reg: Reg, first: Reg, rm: impl Into<Rm>, imm: u8) {
        let rm = rm.into();
        self.vex(op, reg, first, rm);
        if rm.is_label() {
            self.extend_last_distance(1);
        }
        self.put(imm.into(), 1);
    }

    /// A VEX instruction with two operands and an immediate byte.
    pub fn vex2_imm(&mut self, op: Opcode, reg: Reg, rm: impl Into<Rm>, imm: u8) {
        self.vex_imm(op, reg, RAX, rm, imm);
    }

    /// `to = from`, on 32 or 64 bits.
    #[inline]
    pub fn mov(&mut self, wide: bool, to: Reg, from: impl Into<Rm>) {
        self.op(op::MOV.wide(wide), to, from);
    }

    /// Copies a whole register, unless it is the same.
    #[inline]
    pub fn copy(&mut self, to: Reg, from: Reg) {
        if to == from {
        } else if to.is_vector() {
            self.vex2(op::MOVAPS, to, from);
        } else {
            self.mov(true, to, from);
        }
    }

    /// Loads `bytes` into a register of either kind, extended with zeros.
    #[inline]
    pub fn load(&mut self, bytes: u32, to: Reg, from: Rm) {
        if !to.is_vector() && bytes >= 4 {
            return self.mov(bytes == 8, to, from);
        }
        match bytes {
            1 => self.op(op::MOVZX8, to, from),
            2 => self.op(op::MOVZX16, to, from),
            16 => self.vex2(op::MOVUPS, to, from),
            _ => self.vex2(op::MOVUPS.scalar(bytes == 8), to, from),
        }
    }

    /// Stores the low `bytes` of a register of either kind.
    #[inline]
    pub fn store(&mut self, bytes: u32, to: Rm, from: Reg) {
        if from.is_vector() {
            self.store_vector(bytes, to, from);
        } else {
            self.op(op::MOV_STORE.sized(bytes), from, to);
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

    /// Stores an immediate, which is sign-extended if `bytes` is 8.
    pub fn store_imm(&mut self, bytes: u32, to: Rm, imm: i32) {
        self.op(op::MOV_IMM.sized(bytes), RAX, to);
        self.put(imm as u64, bytes.min(4) as usize);
    }

    /// `to = imm`, leaving the flags alone.
    pub fn mov_imm(&mut self, to: Reg, imm: u64) {
        let (opcode, rex) = (0xb8 | u64::from(to.0 & 7), u64::from(to.0 >> 3));
        if imm <= u32::MAX.into() {
            self.put_two(0x41, rex as usize, imm << 8 | opcode, 5);
        } else if let Ok(imm) = i32::try_from(imm as i64) {
            self.store_imm(8, to.into(), imm);
        } else {
            self.put_two(opcode << 8 | 0x48 | rex, 2, imm, 8);
        }
    }

    /// `to = symbol`.
    pub fn mov_symbol(&mut self, to: Reg, symbol: Symbol) {
        let (opcode, rex) = (0xb8 | u64::from(to.0 & 7), u64::from(to.0 >> 3));
        if let Symbol::Type(_) = symbol {
            self.put_two(0x41, rex as usize, opcode, 1);
            return self.symbol(symbol, 4);
        }
        self.put_two(0x48 | rex, 1, opcode, 1);
        self.symbol(symbol, 8);
    }

    /// Compares 32 bits with a type's id.
    pub fn cmp_type(&mut self, found: Rm, expected: Symbol) {
        self.op(op::ALU_IMM32, Reg(Alu::Cmp as u8), found);
        self.symbol(expected, 4);
    }

    /// `to = to alu from`.
    #[inline]
    pub fn alu(&mut self, alu: Alu, wide: bool, to: Reg, from: impl Into<Rm>) {
        self.op(op::ADD.plus(8 * alu as u8).wide(wide), to, from);
    }

    /// `to = to alu from`, where `to` may be in memory.
    #[inline]
    pub fn alu_store(&mut self, alu: Alu, wide: bool, to: Rm, from: Reg) {
        self.op(op::ADD_STORE.plus(8 * alu as u8).wide(wide), from, to);
    }

    /// `to = to alu imm`.
    #[inline]
    pub fn alu_imm(&mut self, alu: Alu, wide: bool, to: impl Into<Rm>, imm: i32) {
        let is_short = i8::try_from(imm).is_ok();
        let opcode = if is_short {
            op::ALU_IMM8
        } else {
            op::ALU_IMM32
        };
        self.op(opcode.wide(wide), Reg(alu as u8), to);
        self.put(imm as u64, if is_short { 1 } else { 4 });
    }

    /// Sets the flags by a register's value.
    #[inline]
    pub fn test(&mut self, wide: bool, reg: Reg) {
        self.op(op::TEST.wide(wide), reg, reg);
    }

    /// Sets the zero flag if `rm & imm` is zero.
    pub fn test_imm(&mut self, wide: bool, rm: impl Into<Rm>, imm: i32) {
        let bytes = if u8::try_from(imm).is_ok() {
            1
        } else {
            4 << u32::from(wide)
        };
        self.op(op::UNARY.sized(bytes), ext::TEST, rm);
        self.put(imm as u64, bytes.min(4) as usize);
    }

    pub fn shift_imm(&mut self, shift: Shift, wide: bool, reg: Reg, count: u32) {
        self.op(op::SHIFT_IMM.wide(wide), Reg(shift as u8), reg);
        self.put(count.into(), 1);
    }

    /// `to = from * imm`.
    pub fn imul_imm(&mut self, wide: bool, to: Reg, from: impl Into<Rm>, imm: i32) {
        self.op(op::IMUL_IMM32.wide(wide), to, from);
        self.put(imm as u64, 4);
    }

    #[inline]
    pub fn lea(&mut self, wide: bool, to: Reg, address: Rm) {
        self.op(op::LEA.wide(wide), to, address);
    }

    pub fn cmov(&mut self, cond: Cond, wide: bool, to: Reg, from: impl Into<Rm>) {
        self.op(op::CMOV.plus(cond.0).wide(wide), to, from);
    }

    /// Sets `to` to 1 if the condition holds, and otherwise to 0, by way of `al`.
    pub fn set_if(&mut self, cond: Cond, to: Reg) {
        self.op(op::SETCC.plus(cond.0), RAX, RAX);
        self.op(op::MOVZX8_ANY, to, RAX);
    }

    /// Extends the sign of `rax` into `rdx`.
    pub fn extend_into_rdx(&mut self, wide: bool) {
        self.put(0x48, wide.into());
        self.put(0x99, 1);
    }

    pub fn push(&mut self, reg: Reg) {
        self.put_two(
            0x41,
            usize::from(reg.0 >> 3),
            0x50 | u64::from(reg.0 & 7),
            1,
        );
    }

    pub fn pop(&mut self, reg: Reg) {
        self.put_two(
            0x41,
            usize::from(reg.0 >> 3),
            0x58 | u64::from(reg.0 & 7),
            1,
        );
    }

    pub fn call(&mut self, target: impl Into<Rm>) {
        self.op(op::INDIRECT, ext::CALL, target);
    }

    /// Calls a defined function.
    #[inline]
    pub fn call_func(&mut self, func: u32) {
        self.branch_to_func(0xe8, func);
    }

    /// Jumps to a defined function.
    pub fn jump_to_func(&mut self, func: u32) {
        self.branch_to_func(0xe9, func);
    }

    pub fn jump_to(&mut self, target: impl Into<Rm>) {
        self.op(op::INDIRECT, ext::JMP, target);
    }

    /// Makes the next instruction atomic.
    pub fn lock(&mut self) {
        self.put(0xf0, 1);
    }

    pub fn mfence(&mut self) {
        self.put(0xf0_ae0f, 3);
    }

    pub fn leave(&mut self) {
        self.put(0xc9, 1);
    }

    pub fn ret(&mut self) {
        self.put(0xc3, 1);
    }
}
