//! Vector opcodes: their immediates and constants, and what every target's code for them needs.

use breakeven_module::{Immediates, Op};

use super::Codegen;
use super::value::{Loc, Ty};
use crate::target::*;

/// Whether an opcode's result has lanes that are doubles.
pub fn is_double(op: Op) -> bool {
    op.info().name.starts_with("f64")
}

/// Whether some of a shuffle's bytes are consecutive.
pub fn is_run(lanes: &[u8]) -> bool {
    (lanes.iter().zip(lanes[0]..)).all(|(&lane, next)| lane == next)
}

/// Whether a shuffle takes `size` bytes from each operand in turn, from the byte `start` of each.
pub fn interleaves(lanes: [u8; 16], size: u8, start: u8) -> bool {
    let source = |at: u8| start + at / (2 * size) * size + at % size + at / size % 2 * 16;
    (0..16).zip(lanes).all(|(at, lane)| lane == source(at))
}

impl Codegen<'_> {
    pub fn simd(&mut self, op: Op) {
        match op.info().immediates {
            Immediates::MemArg(_) if op == Op::V128Store => self.store_value(16),
            Immediates::MemArg(log) => {
                let from = self.pop_address(1 << log);
                self.load_vector(op, log.into(), from);
            }
            Immediates::MemLane(log, _) => {
                let (vector, address) = (self.pop_reg(), self.pop_address(1 << log));
                let lane = self.reader.byte();
                if op.info().results.is_empty() {
                    self.store_lane(log.into(), lane, vector, address);
                } else {
                    self.load_lane(log.into(), lane, vector, address);
                }
            }
            Immediates::Lane(count) => {
                let (log, lane) = ((16 / count).ilog2() as usize, self.reader.byte());
                if op.info().params.len() == 1 {
                    self.extract_lane(op, log, lane);
                } else {
                    self.replace_lane(log, lane);
                }
            }
            Immediates::V128 => {
                let loc = match u128::from_le_bytes(self.reader.array()) {
                    0 => Loc::Const(0),
                    bits => Loc::Mem(self.asm.constant(bits)),
                };
                self.push(Ty::V128, loc);
            }
            Immediates::Shuffle => {
                let (mut lanes, (mut a, b)) = (self.reader.array::<16>(), self.pop_vectors());
                if a == b || lanes.iter().all(|&lane| lane >= 16) {
                    (lanes, a) = (lanes.map(|lane| lane % 16), b);
                }
                self.shuffle(lanes, a, b);
            }
            _ => match op {
                Op::I8x16Splat => self.pop_and_splat(0),
                Op::I16x8Splat => self.pop_and_splat(1),
                Op::I32x4Splat | Op::F32x4Splat => self.pop_and_splat(2),
                Op::I64x2Splat | Op::F64x2Splat => self.pop_and_splat(3),
                _ => self.vector_opcode(op),
            },
        }
    }

    fn pop_and_splat(&mut self, log: usize) {
        let value = self.pop();
        let Some(bits) = value.unsigned() else {
            return self.splat(log, value);
        };
        let constant = self.splatted(8 << log, bits & u64::MAX >> (64 - (8 << log)));
        self.push(Ty::V128, Loc::Mem(constant));
    }

    /// A constant with the same bits in each lane of `bits` bits.
    pub fn splatted(&mut self, bits: u32, lane: u64) -> Address {
        self.asm
            .constant(u128::MAX / (u128::MAX >> (128 - bits)) * u128::from(lane))
    }

    /// Pushes a register for a vector result. It may be an operand's, so only the last instruction writes it.
    pub fn vector_result(&mut self) -> Reg {
        self.result(Ty::V128, RegSet::VECTOR)
    }

    /// Pops an operand and pushes a result, and returns the registers of both.
    pub fn vector_in_out(&mut self, ty: Ty) -> (Reg, Reg) {
        let from = self.pop_reg();
        (from, self.result(ty, RegSet::VECTOR))
    }

    /// Pops two operands into registers, and returns them in the order pushed.
    pub fn pop_vectors(&mut self) -> (Reg, Reg) {
        let second = self.pop_reg();
        (self.pop_reg(), second)
    }
}
