//! Loads, and operands in memory, which arithmetic reads for itself.

use breakeven_module::ops::code;

use crate::codegen::{Codegen, Loc, Ty, Value};
use crate::target::x64::*;

/// Whether the opcode with this first byte can take its second operand straight from linear memory.
#[inline]
fn folds_load(byte: u8) -> bool {
    use code::*;
    #[allow(
        non_upper_case_globals,
        reason = "opcodes are spelled as in the op table"
    )]
    {
        matches!(
            byte.into(),
            I32Eq..=I32GeU | I64Eq..=I64GeU | I32Add..=I32Mul | I32Or | I32Xor | I64Add..=I64Mul | I64Or | I64Xor
                | F32Add..=F32Div | F64Add..=F64Div
        )
    }
}

impl Loads for Codegen<'_> {
    fn load_value(&mut self, ty: Ty) {
        let from = self.pop_address(ty.bytes());
        // The next opcode may use `rax` before it reads this operand.
        if folds_load(self.reader.peek()) && !from.regs().has(RAX) {
            return self.push(ty, Loc::Mem(from));
        }
        self.push_loaded(ty, from);
    }

    #[inline(always)]
    fn load_part(&mut self, ty: Ty, bytes: u32, is_signed: bool) {
        let opcode = match (bytes, is_signed) {
            (1, true) if ty.is_wide() => op::MOVSX8.w(),
            (1, true) => op::MOVSX8_ANY,
            (1, false) => op::MOVZX8_ANY,
            (2, true) => op::MOVSX16.wide(ty.is_wide()),
            (2, false) => op::MOVZX16,
            (_, true) => op::MOVSXD.w(),
            (_, false) => op::MOV,
        };
        self.load_extended(ty, bytes, opcode);
    }
}

impl Codegen<'_> {
    /// A popped value as an instruction's operand.
    #[inline(always)]
    pub(super) fn operand(&mut self, value: Value) -> Rm {
        match value.loc() {
            Loc::Reg(reg) => reg.into(),
            Loc::Mem(rm) => rm,
            _ => self.constant_operand(value),
        }
    }

    fn constant_operand(&mut self, value: Value) -> Rm {
        match value.unsigned() {
            Some(bits) if value.ty().is_vector() => self.asm.constant(bits.into()),
            _ => self.in_temp(value).into(),
        }
    }

    #[inline]
    pub(super) fn pop_operand(&mut self) -> Rm {
        let value = self.pop();
        self.operand(value)
    }

    /// A load that an instruction extends.
    fn load_extended(&mut self, ty: Ty, bytes: u32, opcode: Opcode) {
        let from = self.pop_address(bytes);
        let to = self.result(ty, from.regs());
        self.asm.op(opcode, to, from);
        if opcode != opcode.w() {
            self.mark_narrow();
        }
    }
}
