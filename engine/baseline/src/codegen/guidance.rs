//! Counting what the code does, and going by what was counted.

use std::mem::offset_of;

use breakeven_runtime::Instance;

use super::Codegen;
use super::frame::in_instance;
use crate::Guidance;
use crate::assembler::Event;
use crate::profile::{Bucket, Counters, Walk};
use crate::target::*;

/// Code that runs in fewer than one call in this many gives the prologue no more registers to save.
const RARE: f32 = 4.0;

/// What the compiler has to do with a profile.
pub enum Guide<'a> {
    None,
    /// With the offset of the next code that has a counter, or less.
    Counting(&'a Counters, u32),
    /// With how often the current opcode runs.
    Following(Walk<'a>, f32),
}

impl<'a> Guide<'a> {
    pub fn new(guidance: Guidance<'a>) -> Self {
        match guidance {
            Guidance::None => Self::None,
            Guidance::Count(counters) => Self::Counting(counters, 0),
            Guidance::Follow(function) => Self::Following(function.counts.walk(), 0.0),
        }
    }

    #[inline(always)]
    pub fn is_following(&self) -> bool {
        matches!(self, Self::Following(..))
    }

    /// How often the current opcode runs, if that is known.
    #[inline]
    pub fn count(&self) -> Option<f32> {
        match *self {
            Self::Following(_, count) => Some(count),
            _ => None,
        }
    }

    /// How often the current conditional branch is taken, if that is known.
    #[inline]
    pub fn taken(&self) -> Option<f32> {
        match self {
            Self::Following(counts, count) => Some((count - counts.following()).max(0.0)),
            _ => None,
        }
    }
}

impl Codegen<'_> {
    /// This comes before each opcode.
    pub fn consult_guide(&mut self) {
        match &mut self.guide {
            Guide::Counting(counters, next) if *next <= self.position => {
                let address;
                (*next, address) = counters.next_counter(self.position);
                if *next == self.position {
                    self.asm.load_imm(SCRATCH, address as u64);
                    self.asm.add(false, Address::at(SCRATCH, 0), 1);
                }
            }
            Guide::Following(counts, old) => {
                let new = counts.at(self.position);
                if new != *old {
                    self.expect(new);
                }
            }
            _ => {}
        }
    }

    /// Says how often the code from here on runs, if there is a profile.
    #[inline]
    pub fn expect(&mut self, count: f32) {
        if let Guide::Following(_, current) = &mut self.guide {
            *current = count;
            self.asm.note(Event::Count(count));
            self.ration_registers(count);
        }
    }

    /// Decides whether code that runs so often may take the preserved registers that are still unused.
    #[inline]
    pub fn ration_registers(&mut self, count: f32) {
        if self.guide.is_following() {
            let unused = RegSet::PRESERVED - self.regs.written;
            self.regs.usable |= unused;
            self.regs.usable -= unused.when(count * RARE < self.scan.entries);
        }
    }

    /// Counts an indirect call of the reference in a register, once the arguments are in place.
    #[inline]
    pub fn count_callee(&mut self, reference: Reg) {
        let Guide::Counting(counters, _) = self.guide else {
            return;
        };
        let Some(buckets) = counters.buckets(self.position) else {
            return;
        };
        // No call preserves this register, so it is free.
        let bucket = REGS.memory;
        self.asm.copy_int(false, SCRATCH, reference);
        self.asm.and(SCRATCH, Counters::BUCKET_MASK);
        self.asm.load_imm(bucket, buckets as u64);
        self.asm.add(true, bucket, SCRATCH);
        let field = |offset| Address::field(bucket, offset);
        self.asm.add(false, field(offset_of!(Bucket, calls)), 1);
        self.asm.copy_int(false, SCRATCH, reference);
        let first = in_instance(offset_of!(Instance, first_func));
        self.asm.sub(false, SCRATCH, first);
        self.asm
            .store(4, field(offset_of!(Bucket, callee)), SCRATCH);
    }
}
