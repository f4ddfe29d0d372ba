//! Instructions. Two functions encode nearly all of them, from an [`Opcode`] and its operands.

use std::hint::select_unpredictable;

use super::op::{self, ext};
use super::{Addressing, Assembler, Cond, Label, Logic, Opcode, RAX, Reg, Rm, Shift};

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

impl From<Logic> for Alu {
    #[inline]
    fn from(logic: Logic) -> Self {
        match logic {
            Logic::And => Self::And,
            Logic::Or => Self::Or,
            Logic::Xor => Self::Xor,
        }
    }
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
            return self.distance_to(Label::numbered(rm.disp() as u32), 4);
        }
        self.put_two(head, len, tail, tail_len);
    }

    /// Starts an instruction with this operand. Inlined, the test goes away for a register or the frame.
    #[inline(always)]
    fn begin(&mut self, rm: Rm) -> Rm {
        if rm.is_guarded() {
            self.access_site();
        }
        rm
    }

    /// An instruction in the legacy encoding.
    #[inline(always)]
    pub(super) fn op(&mut self, op: Opcode, reg: Reg, rm: impl Into<Rm>) {
        let rm = self.begin(rm.into());
        self.legacy(op, reg, rm);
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
    pub(super) fn vex(&mut self, op: Opcode, reg: Reg, first: Reg, rm: impl Into<Rm>) {
        let rm = self.begin(rm.into());
        self.encode_vex(op, reg, first, rm);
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
    pub(super) fn vex2(&mut self, op: Opcode, reg: Reg, rm: impl Into<Rm>) {
        self.vex(op, reg, RAX, rm);
    }

    /// A VEX instruction with an immediate byte.
    pub(super) fn vex_imm(&mut self, op: Opcode, reg: Reg, first: Reg, rm: impl Into<Rm>, imm: u8) {
        let rm = rm.into();
        self.vex(op, reg, first, rm);
        if rm.is_label() {
            // The distance counts from the instruction's end.
            self.last_label_use().0 += 1;
        }
        self.put(imm.into(), 1);
    }

    /// A VEX instruction with two operands and an immediate byte.
    pub(super) fn vex2_imm(&mut self, op: Opcode, reg: Reg, rm: impl Into<Rm>, imm: u8) {
        self.vex_imm(op, reg, RAX, rm, imm);
    }

    /// `to = from`, on 32 or 64 bits.
    #[inline]
    pub(super) fn mov(&mut self, wide: bool, to: Reg, from: impl Into<Rm>) {
        self.op(op::MOV.wide(wide), to, from);
    }

    /// `to = to alu from`.
    #[inline]
    pub(super) fn alu(&mut self, alu: Alu, wide: bool, to: Reg, from: impl Into<Rm>) {
        self.op(op::ADD.plus(8 * alu as u8).wide(wide), to, from);
    }

    /// `to = to alu from`, where `to` may be in memory.
    #[inline]
    pub(super) fn alu_store(&mut self, alu: Alu, wide: bool, to: Rm, from: Reg) {
        self.op(op::ADD_STORE.plus(8 * alu as u8).wide(wide), from, to);
    }

    /// `to = to alu imm`.
    #[inline]
    pub(super) fn alu_imm(&mut self, alu: Alu, wide: bool, to: impl Into<Rm>, imm: i32) {
        let is_short = i8::try_from(imm).is_ok();
        let opcode = if is_short {
            op::ALU_IMM8
        } else {
            op::ALU_IMM32
        };
        self.op(opcode.wide(wide), Reg(alu as u8), to);
        self.put(imm as u64, if is_short { 1 } else { 4 });
    }

    /// Sets the zero flag if `rm & imm` is zero.
    pub(super) fn test_imm(&mut self, wide: bool, rm: impl Into<Rm>, imm: i32) {
        let bytes = if u8::try_from(imm).is_ok() {
            1
        } else {
            4 << u32::from(wide)
        };
        self.op(op::UNARY.sized(bytes), ext::TEST, rm);
        self.put(imm as u64, bytes.min(4) as usize);
    }

    pub(super) fn shift_imm(&mut self, shift: Shift, wide: bool, reg: Reg, count: u32) {
        let field = match shift {
            Shift::Left => 4,
            Shift::Right => 5,
            Shift::Arithmetic => 7,
        };
        self.op(op::SHIFT_IMM.wide(wide), Reg(field), reg);
        self.put(count.into(), 1);
    }

    /// `to = from * imm`.
    pub(super) fn imul_imm(&mut self, wide: bool, to: Reg, from: impl Into<Rm>, imm: i32) {
        self.op(op::IMUL_IMM32.wide(wide), to, from);
        self.put(imm as u64, 4);
    }

    #[inline]
    pub(super) fn lea(&mut self, wide: bool, to: Reg, address: Rm) {
        self.legacy(op::LEA.wide(wide), to, address);
    }

    pub(super) fn cmov(&mut self, cond: Cond, wide: bool, to: Reg, from: impl Into<Rm>) {
        self.op(op::CMOV.plus(cond.0).wide(wide), to, from);
    }

    /// Extends the sign of `rax` into `rdx`.
    pub(super) fn extend_into_rdx(&mut self, wide: bool) {
        self.put(0x48, wide.into());
        self.put(0x99, 1);
    }

    pub(super) fn push(&mut self, reg: Reg) {
        self.put_two(
            0x41,
            usize::from(reg.0 >> 3),
            0x50 | u64::from(reg.0 & 7),
            1,
        );
    }

    pub(super) fn pop(&mut self, reg: Reg) {
        self.put_two(
            0x41,
            usize::from(reg.0 >> 3),
            0x58 | u64::from(reg.0 & 7),
            1,
        );
    }

    /// An instruction that is made atomic.
    pub(super) fn locked(&mut self, op: Opcode, reg: Reg, cell: Rm) {
        self.begin(cell);
        self.put(0xf0, 1);
        self.legacy(op, reg, cell);
    }

    pub(super) fn mfence(&mut self) {
        self.put(0xf0_ae0f, 3);
    }
}
