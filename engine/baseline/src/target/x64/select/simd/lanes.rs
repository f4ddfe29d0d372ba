//! Vector opcodes that move lanes: to and from memory and scalars, and among themselves.

use breakeven_module::Op;

use crate::codegen::{Codegen, Loc, Ty, Value, interleaves, is_run};
use crate::target::x64::op::*;
use crate::target::x64::*;

/// The instructions for lanes of 1, 2, 4 and 8 bytes.
const BROADCAST: [Opcode; 4] = [PBROADCASTB, PBROADCASTW, PBROADCASTD, PBROADCASTQ];
const INSERT: [Opcode; 4] = [PINSRB, PINSRW, PINSRD, PINSRD.w()];
const EXTRACT: [Opcode; 4] = [PEXTRB, PEXTRW, PEXTRD, PEXTRD.w()];

/// A byte of a `vpshufb` mask that selects zero.
const ZERO: u8 = 0x80;

impl Lanes for Codegen<'_> {
    fn load_lane(&mut self, log: usize, lane: u8, vector: Reg, from: Rm) {
        let to = self.vector_result();
        self.asm.vex_imm(INSERT[log], to, vector, from, lane);
    }

    fn store_lane(&mut self, log: usize, lane: u8, vector: Reg, to: Rm) {
        self.asm.vex2_imm(EXTRACT[log], vector, to, lane);
    }

    fn load_vector(&mut self, op: Op, log: usize, from: Rm) {
        let opcode = match op {
            Op::V128Load => MOVUPS,
            Op::V128Load8x8S => PMOVSXBW,
            Op::V128Load8x8U => PMOVZXBW,
            Op::V128Load16x4S => PMOVSXWD,
            Op::V128Load16x4U => PMOVZXWD,
            Op::V128Load32x2S => PMOVSXDQ,
            Op::V128Load32x2U => PMOVZXDQ,
            Op::V128Load32Zero | Op::V128Load64Zero => MOVUPS.scalar(log == 3),
            _ => BROADCAST[log],
        };
        let to = self.vector_result();
        self.asm.vex2(opcode, to, from);
    }

    fn splat(&mut self, log: usize, value: Value) {
        let from = match value.loc() {
            Loc::Reg(from) if !from.is_vector() => {
                self.asm.vex2(MOVD.wide(log == 3), XMM15, from);
                XMM15.into()
            }
            _ => self.operand(value),
        };
        let to = self.vector_result();
        self.asm.vex2(BROADCAST[log], to, from);
    }

    fn extract_lane(&mut self, op: Op, log: usize, lane: u8) {
        let (from, ty) = (self.pop_reg(), Ty::of_operand(op.info().results[0]));
        let to = self.result(ty, RegSet::VECTOR);
        match op {
            Op::F32x4ExtractLane => self.asm.vex2_imm(PSHUFD, to, from, lane),
            Op::F64x2ExtractLane => self.asm.vex2_imm(PSHUFD, to, from, 0x44 + 0xaa * lane),
            _ => self.asm.vex2_imm(EXTRACT[log], from, to, lane),
        }
        match op {
            Op::I8x16ExtractLaneS => self.asm.op(MOVSX8, to, to),
            Op::I16x8ExtractLaneS => self.asm.op(MOVSX16, to, to),
            _ => {}
        }
    }

    fn replace_lane(&mut self, log: usize, lane: u8) {
        let value = self.pop();
        let scalar = self.in_reg_or(value, if value.ty().is_vector() { XMM15 } else { RAX });
        let (from, to) = self.vector_in_out(Ty::V128);
        match (value.ty(), lane) {
            (Ty::F32, _) => self.asm.vex_imm(INSERTPS, to, from, scalar, lane << 4),
            (Ty::F64, 0) => self.asm.vex(MOVUPS.scalar(true), to, from, scalar),
            (Ty::F64, _) => self.asm.vex(MOVLHPS, to, from, scalar),
            _ => self.asm.vex_imm(INSERT[log], to, from, scalar, lane),
        }
    }

    fn shuffle(&mut self, lanes: [u8; 16], a: Reg, b: Reg) {
        // Where each 32-bit lane comes from, if the bytes move in those.
        let words = lanes.chunks(4).all(|word| word[0] % 4 == 0 && is_run(word));
        let order = lanes
            .iter()
            .step_by(4)
            .rev()
            .fold(0, |order, lane| order << 2 | (lane / 4 % 4));
        let source = |lane: u8| if lane < 16 { a } else { b };
        let is_unary = lanes.iter().all(|&lane| lane < 16);

        if words && is_unary {
            let to = self.vector_result();
            return self.asm.vex2_imm(PSHUFD, to, a, order);
        }
        if words && source(lanes[0]) == source(lanes[4]) && source(lanes[8]) == source(lanes[12]) {
            let to = self.vector_result();
            return self
                .asm
                .vex_imm(SHUFPS, to, source(lanes[0]), source(lanes[8]), order);
        }
        if is_run(&lanes) {
            let to = self.vector_result();
            return self.asm.vex_imm(PALIGNR, to, b, a, lanes[0]);
        }
        for (opcode, size, start) in INTERLEAVINGS {
            if interleaves(lanes, size, start) {
                return self.finish_vector(opcode, a, b);
            }
        }
        let [from_a, from_b] = [0, 1].map(|side| {
            u128::from_le_bytes(lanes.map(|lane| if lane / 16 == side { lane % 16 } else { ZERO }))
        });
        let from_a = self.asm.constant(from_a);
        if is_unary {
            return self.finish_vector(PSHUFB, a, from_a);
        }
        let (from_b, to) = (self.asm.constant(from_b), self.vector_result());
        self.asm.vex(PSHUFB, XMM15, b, from_b);
        self.asm.vex(PSHUFB, to, a, from_a);
        self.asm.vex(POR, to, to, XMM15);
    }
}

/// The instructions that interleave two vectors, with the size of a lane and the first byte taken.
const INTERLEAVINGS: [(Opcode, u8, u8); 6] = [
    (PUNPCKLBW, 1, 0),
    (PUNPCKHBW, 1, 8),
    (PUNPCKLWD, 2, 0),
    (PUNPCKHWD, 2, 8),
    (PUNPCKLDQ, 4, 0),
    (PUNPCKHDQ, 4, 8),
];
