//! Atomic accesses.

use breakeven_module::{Immediates, Op, Operand};
use breakeven_runtime::Trap;

use crate::codegen::{Codegen, Ty};
use crate::target::x64::op::ext;
use crate::target::x64::*;

/// What an atomic opcode does, in the order of their groups of seven in the encoding.
#[derive(Clone, Copy)]
enum Access {
    Load,
    Store,
    Add,
    Sub,
    Logic(Alu),
    Exchange,
    CompareExchange,
}

const ACCESSES: [Access; 9] = [
    Access::Load,
    Access::Store,
    Access::Add,
    Access::Sub,
    Access::Logic(Alu::And),
    Access::Logic(Alu::Or),
    Access::Logic(Alu::Xor),
    Access::Exchange,
    Access::CompareExchange,
];

impl Codegen<'_> {
    /// An atomic load, store or read-modify-write.
    pub(super) fn atomic(&mut self, op: Op) {
        let info = op.info();
        let Immediates::MemArg(log) = info.immediates else {
            unreachable!("{op} is no access");
        };
        let (bytes, ty) = (1 << log, Ty::int(info.results == [Operand::I64]));
        let access = ACCESSES[(info.code - Op::I32AtomicLoad.info().code) as usize / 7];
        if let Access::Load = access {
            let from = self.pop_aligned(bytes);
            let to = self.result(ty, RegSet::EMPTY);
            return self.asm.load(bytes, to, from);
        }
        let value = self.pop();
        let value = self.in_temp(value);
        let expected = matches!(access, Access::CompareExchange).then(|| self.pop());
        let cell = self.pop_aligned(bytes);
        let old = match (access, expected) {
            (Access::Store, _) => return self.asm.op(op::XCHG.sized(bytes), value, cell),
            (Access::Add | Access::Sub, _) => {
                if let Access::Sub = access {
                    self.asm.op(op::UNARY.w(), ext::NEG, value);
                }
                self.asm.locked(op::XADD.sized(bytes), value, cell);
                value
            }
            (Access::Logic(alu), _) => {
                let new = self.temp(Ty::I64);
                self.asm.load(bytes, RAX, cell);
                let again = self.asm.here();
                self.asm.copy(new, RAX);
                self.asm.alu(alu, true, new, value);
                self.compare_exchange(bytes, cell, new);
                self.asm.jump_if(Cond::NE, again);
                RAX
            }
            (_, Some(expected)) => {
                self.load(RAX, expected);
                self.compare_exchange(bytes, cell, value);
                RAX
            }
            _ => {
                self.asm.op(op::XCHG.sized(bytes), value, cell);
                value
            }
        };
        let to = self.result(ty, RegSet::GENERAL);
        self.asm.load(bytes, to, old.into());
    }

    fn compare_exchange(&mut self, bytes: u32, cell: Rm, new: Reg) {
        self.asm.locked(op::CMPXCHG.sized(bytes), new, cell);
    }

    /// Reads a memory argument and pops an address, and returns an operand for it that leaves `rax` free.
    fn pop_aligned(&mut self, bytes: u32) -> Rm {
        let (memarg, address) = (self.reader.memarg(), self.pop());
        if bytes > 1 {
            self.load(RAX, address);
            self.asm
                .alu_imm(Alu::Add, false, RAX, (memarg.offset % 8) as i32);
            self.asm.test_imm(false, RAX, bytes as i32 - 1);
            self.trap_if(Cond::NE, Trap::HeapMisaligned);
        }
        let cell = self.address(memarg, bytes, address);
        if !cell.regs().has(RAX) {
            return cell;
        }
        let pointer = self.temp(Ty::I64);
        self.asm.lea(true, pointer, cell);
        Rm::at(pointer, 0).guarded_if(cell.is_guarded())
    }
}
