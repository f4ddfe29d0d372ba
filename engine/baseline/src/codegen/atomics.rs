//! Atomic accesses: their operands, and the check of their alignment.

use breakeven_module::{Immediates, Op, Operand};
use breakeven_runtime::Trap;

use super::Codegen;
use super::value::Ty;
use crate::target::*;

impl Codegen<'_> {
    /// A fence, or an atomic load, store or read-modify-write.
    pub fn atomic(&mut self, op: Op) {
        let info = op.info();
        let Immediates::MemArg(log) = info.immediates else {
            self.reader.byte();
            return self.fence();
        };
        // The encoding has them in groups of seven widths.
        let access = match (info.code - Op::I32AtomicLoad.info().code) / 7 {
            0 => Atomic::Load,
            group => {
                let value = self.pop();
                let new = self.in_temp(value);
                match group {
                    1 => Atomic::Store(new),
                    2 => Atomic::Add(new),
                    3 => Atomic::Sub(new),
                    4 => Atomic::Logic(Logic::And, new),
                    5 => Atomic::Logic(Logic::Or, new),
                    6 => Atomic::Logic(Logic::Xor, new),
                    7 => Atomic::Exchange(new),
                    _ => {
                        let expected = self.pop();
                        Atomic::CompareExchange { expected, new }
                    }
                }
            }
        };
        let (bytes, ty) = (1 << log, Ty::int(info.results == [Operand::I64]));
        let cell = self.pop_aligned(bytes);
        self.access_atomically(access, ty, bytes, cell);
    }

    /// [`pop_address`](Self::pop_address), for an access that traps unless it is aligned.
    fn pop_aligned(&mut self, bytes: u32) -> Address {
        let (memarg, address) = (self.reader.memarg(), self.pop());
        if bytes > 1 {
            self.load(SCRATCH, address);
            self.asm.add(false, SCRATCH, (memarg.offset % 8) as i32);
            self.asm.test_bits(SCRATCH, bytes as u8 - 1);
            self.trap_if(Cond::NE, Trap::HeapMisaligned);
        }
        self.address(memarg, bytes, address)
    }
}
