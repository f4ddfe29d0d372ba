//! Vector opcodes that move lanes: to and from memory and scalars, and among themselves.

use breakeven_module::Op;

use crate::codegen::{Codegen, Ty, Value, interleaves, is_run};
use crate::target::aarch64::op::neon::*;
use crate::target::aarch64::*;

/// The one instruction that does a shuffle of two vectors, if there is one.
fn permutation(lanes: [u8; 16]) -> Option<Opcode> {
    if is_run(&lanes) {
        return Some(EXT.with(lanes[0].into(), 11));
    }
    (0..4).find_map(|log| {
        let size = 1 << log;
        let alternates = |start| is_map(lanes, |at| start + at / size * 2 * size + at % size);
        let opcode = match lanes[0] {
            0 if interleaves(lanes, size, 0) => ZIP1,
            8 if interleaves(lanes, size, 8) => ZIP2,
            0 if alternates(0) => UZP1,
            _ if alternates(size) => UZP2,
            _ => return None,
        };
        Some(opcode.lanes(log))
    })
}

/// The same for a shuffle of one.
fn rearrangement(lanes: [u8; 16]) -> Option<Opcode> {
    (0..4).find_map(|log| {
        let (size, first) = (1 << log, lanes[0]);
        if first % size == 0 && is_map(lanes, |at| first + at % size) {
            return Some(DUP_LANE.lane(log, first / size));
        }
        let (reverse, _) = [(REV16, 2), (REV32, 4), (REV64, 8)]
            .into_iter()
            .find(|&(_, group)| group > size && is_map(lanes, |at| at ^ (group - size)))?;
        Some(reverse.lanes(log))
    })
}

fn is_map(lanes: [u8; 16], source: impl Fn(u8) -> u8) -> bool {
    (0..16).map(source).eq(lanes)
}

impl Lanes for Codegen<'_> {
    fn load_vector(&mut self, op: Op, log: usize, from: Address) {
        use Op::*;
        let to = self.vector_result();
        self.asm.load(1 << log, to, from);
        let spread = match op {
            V128Load | V128Load32Zero | V128Load64Zero => return,
            V128Load8x8S => SSHLL.left(0, 0),
            V128Load8x8U => USHLL.left(0, 0),
            V128Load16x4S => SSHLL.left(1, 0),
            V128Load16x4U => USHLL.left(1, 0),
            V128Load32x2S => SSHLL.left(2, 0),
            V128Load32x2U => USHLL.left(2, 0),
            _ => DUP_LANE.lane(log, 0),
        };
        self.asm.op2(spread, to, to);
    }

    fn load_lane(&mut self, log: usize, lane: u8, vector: Reg, from: Address) {
        self.asm.load(1 << log, V30, from);
        let to = self.result(Ty::V128, vector.set());
        self.asm.copy(to, vector);
        self.asm.op2(INS_LANE.lane(log, lane), to, V30);
    }

    fn store_lane(&mut self, log: usize, lane: u8, vector: Reg, to: Address) {
        if lane == 0 {
            return self.asm.store(1 << log, to, vector);
        }
        self.asm.op2(DUP_LANE.lane(log, lane), V30, vector);
        self.asm.store(1 << log, to, V30);
    }

    fn extract_lane(&mut self, op: Op, log: usize, lane: u8) {
        let opcode = match op {
            Op::F32x4ExtractLane | Op::F64x2ExtractLane => DUP_LANE,
            Op::I8x16ExtractLaneS | Op::I16x8ExtractLaneS => SMOV,
            _ => UMOV.high(log == 3),
        };
        self.unary(Ty::of_operand(op.info().results[0]), opcode.lane(log, lane));
    }

    fn replace_lane(&mut self, log: usize, lane: u8) {
        let (vector, value) = self.pop_two();
        let (scalar, to) = (self.second(value), self.result_from(vector));
        let opcode = if scalar.is_vector() { INS_LANE } else { INS };
        self.asm.op2(opcode.lane(log, lane), to, scalar);
    }

    fn splat(&mut self, log: usize, value: Value) {
        let (from, to) = (self.first(value), self.vector_result());
        self.asm.splat(1 << log, to, from);
    }

    fn shuffle(&mut self, lanes: [u8; 16], a: Reg, b: Reg) {
        let (to, is_unary) = (self.vector_result(), lanes.iter().all(|&lane| lane < 16));
        if let Some(opcode) = permutation(lanes) {
            return self.asm.op3(opcode, to, a, b);
        }
        if is_unary && is_map(lanes, |at| (lanes[0] + at) % 16) {
            return self.asm.op3(EXT.with(lanes[0].into(), 11), to, a, a);
        }
        if is_unary && let Some(opcode) = rearrangement(lanes) {
            return self.asm.op2(opcode, to, a);
        }
        let indices = self.asm.constant(u128::from_le_bytes(lanes));
        if is_unary {
            self.asm.load(16, V31, indices);
            return self.asm.op3(TBL, to, a, V31);
        }
        // A table's registers are consecutive.
        self.asm.copy(V30, a);
        self.asm.copy(V31, b);
        self.asm.load(16, to, indices);
        self.asm.op3(TBL_PAIR, to, V30, to);
    }
}
