//! Prologues and epilogues. A frame's record is at its bottom, so one instruction makes a small one.
//!
//! ```text
//!          the preserved registers that the function writes
//!          locals' homes and operands' slots
//! fp + 16  the instance
//! fp + 8   the return address
//! fp, sp   the caller's frame pointer
//! ```

use breakeven_runtime::abi::STACK_BIT;

use super::*;
use crate::target::FrameShape;

/// The largest displacement of a pair of registers.
const PAIR_REACH: i32 = 504;

/// A frame's size, and how much of that is taken first, for the saved registers to be in reach.
fn sizes(frame: &FrameShape) -> (i32, Option<i32>) {
    let size = frame.bytes as i32 + 16;
    let top = (8 * frame.saved.len()).next_multiple_of(16) as i32;
    (size, (size > PAIR_REACH).then_some(top))
}

impl Assembler {
    pub(super) fn open_frame(&mut self, frame: &FrameShape, overflow: Option<Label>) {
        match sizes(frame) {
            (size, None) => {
                self.pair(op::STP_PUSH, [FP, LR], -size);
                self.transfer_saved(frame.saved, size, false);
            }
            (size, Some(top)) => {
                self.move_stack(-top);
                self.transfer_saved(frame.saved, top, false);
                self.move_stack(top - size);
                self.pair(op::STP, [FP, LR], 0);
            }
        }
        self.add_imm(true, FP, SP, 0);
        if frame.saves_instance {
            self.store(8, Address::at(FP, 16), REGS.instance);
        }
        if let Some(overflow) = overflow {
            self.branch_if(!Cond::bit_set(FP, STACK_BIT.ilog2()), overflow);
        }
    }

    pub(super) fn close_frame(&mut self, frame: &FrameShape) {
        match sizes(frame) {
            (size, None) => {
                self.transfer_saved(frame.saved, size, true);
                self.pair(op::LDP_POP, [FP, LR], size);
            }
            (size, Some(top)) => {
                self.pair(op::LDP_POP, [FP, LR], 16);
                self.move_stack(size - top - 16);
                self.transfer_saved(frame.saved, top, true);
                self.move_stack(top);
            }
        }
    }

    fn move_stack(&mut self, bytes: i32) {
        if bytes != 0 {
            self.add_imm(true, SP, SP, bytes.into());
        }
    }

    fn pair(&mut self, opcode: Opcode, [first, second]: [Reg; 2], disp: i32) {
        let opcode = opcode.with((disp / 8) as u32 & 0x7f, 15);
        self.op2(opcode.with(second.number(), 10), first, SP);
    }

    /// Stores or loads registers, in pairs, just below `sp + end`.
    fn transfer_saved(&mut self, saved: RegSet, end: i32, loads: bool) {
        let mut disp = end - 8 * saved.len() as i32;
        for (class, opcode) in [
            (RegSet::GENERAL, op::STP),
            (RegSet::VECTOR, op::STP_DOUBLES),
        ] {
            let mut regs = (saved & class).iter();
            while let Some(first) = regs.next() {
                let second = regs.next();
                match second {
                    Some(second) => self.pair(opcode.with(loads.into(), 22), [first, second], disp),
                    None if loads => self.load(8, first, Address::at(SP, disp)),
                    None => self.store(8, Address::at(SP, disp), first),
                }
                disp += 8 << u32::from(second.is_some());
            }
        }
    }
}
