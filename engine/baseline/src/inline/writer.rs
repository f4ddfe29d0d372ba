//! Encodes the rewritten code, and notes its counts and origins.

use breakeven_module::{BlockType, ModuleInfo, Op, ValType};

use super::Origins;
use crate::profile::Counts;

/// A value that can be read again at no cost.
#[derive(Clone, Copy)]
pub(super) enum Argument {
    Local(u32),
    Const(i32),
}

pub(super) struct Writer {
    bytes: Vec<u8>,
    counts: Counts,
    origins: Origins,
    uses_fuel: bool,
    /// The instructions that end the code and each just push a value, with their offsets.
    pushes: Vec<(usize, Argument)>,
}

impl Writer {
    pub fn new(uses_fuel: bool) -> Self {
        Self {
            bytes: Vec::new(),
            counts: Counts::default(),
            origins: Origins::default(),
            uses_fuel,
            pushes: Vec::new(),
        }
    }

    pub fn finish(self) -> (Vec<u8>, Counts, Origins) {
        (self.bytes, self.counts, self.origins)
    }

    fn offset(&self) -> u32 {
        self.bytes.len() as u32
    }

    /// Says how often the code from here on runs.
    pub fn count(&mut self, count: f32) {
        let offset = self.offset();
        self.pushes.clear();
        self.counts.0.pop_if(|last| last.0 == offset);
        self.counts.0.push((offset, count));
    }

    /// Says which instruction the code from here on stands for, and in which inlined call.
    pub fn originate(&mut self, offset: u32, call: Option<u32>) {
        self.origins.add(self.offset(), offset, call);
    }

    /// Notes that the current instruction is a call that is inlined, and returns its number.
    pub fn inline_here(&mut self) -> u32 {
        self.origins.inline_latest()
    }

    pub fn copy(&mut self, instruction: &[u8]) {
        self.pushes.clear();
        self.bytes.extend_from_slice(instruction);
    }

    pub fn op(&mut self, op: Op) {
        let info = op.info();
        self.copy(info.prefix.as_slice());
        self.bytes.push(info.code as u8);
    }

    /// A signed LEB128, which does for an index too.
    fn number(&mut self, mut number: i64) {
        while !(-64..64).contains(&number) {
            self.bytes.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.bytes.push(number as u8 & 0x7f);
    }

    /// An instruction that the guest pays for.
    pub fn paid(&mut self, op: Op, indices: &[u32]) {
        self.op(op);
        indices.iter().for_each(|&index| self.number(index.into()));
    }

    /// Makes the next instruction free.
    pub fn refund(&mut self) {
        if self.uses_fuel {
            self.op(Op::Nop);
        }
    }

    pub fn unpaid(&mut self, op: Op, indices: &[u32]) {
        self.refund();
        self.paid(op, indices);
    }

    /// A read or a write of a local, or else a constant.
    pub fn access(&mut self, op: Op, of: Argument) {
        let start = self.bytes.len();
        let (op, number) = match of {
            Argument::Local(local) => (op, local.into()),
            Argument::Const(value) => (Op::I32Const, value.into()),
        };
        self.bytes.push(op.info().code as u8);
        self.number(number);
        match op {
            Op::LocalGet | Op::I32Const if !self.uses_fuel => self.pushes.push((start, of)),
            _ => self.pushes.clear(),
        }
    }

    pub fn unpaid_get(&mut self, argument: Argument) {
        self.refund();
        self.access(Op::LocalGet, argument);
    }

    /// Removes the last instruction, if it just pushes a value.
    pub fn take_back(&mut self) -> Option<Argument> {
        let (start, argument) = self.pushes.pop()?;
        self.bytes.truncate(start);
        self.origins.rewind(start as u32);
        Some(argument)
    }

    /// Pushes a type's default value.
    pub fn zero(&mut self, ty: ValType, info: &ModuleInfo) {
        let (op, immediate): (_, &[u8]) = match ty {
            ValType::I32 => (Op::I32Const, &[0]),
            ValType::I64 => (Op::I64Const, &[0]),
            ValType::F32 => (Op::F32Const, &[0; 4]),
            ValType::F64 => (Op::F64Const, &[0; 8]),
            ValType::V128 => (Op::V128Const, &[0; 16]),
            ValType::Ref(_) => (Op::RefNull, &[type_byte(ty, info)]),
        };
        self.unpaid(op, &[]);
        self.copy(immediate);
    }

    pub fn open(&mut self, op: Op, ty: BlockType, info: &ModuleInfo) {
        self.op(op);
        self.bytes.push(match ty {
            BlockType::Value(ty) => type_byte(ty, info),
            _ => NO_RESULT,
        });
    }

    /// Costs what a call does.
    pub fn pay_for_call(&mut self) {
        if self.uses_fuel {
            self.paid(Op::I32Const, &[0]);
            self.op(Op::Drop);
        }
    }

    /// Polls, in code that runs so often, if fuel is counted. A deadline can wait for the next real poll.
    pub fn poll(&mut self, count: f32) {
        if self.uses_fuel {
            self.op(Op::Loop);
            self.copy(&[NO_RESULT]);
            self.count(count);
            self.op(Op::End);
        }
    }
}

const NO_RESULT: u8 = 0x40;

/// A type that the compiler does not tell from this one, in one byte.
fn type_byte(ty: ValType, info: &ModuleInfo) -> u8 {
    match ty {
        ValType::I32 => 0x7f,
        ValType::I64 => 0x7e,
        ValType::F32 => 0x7d,
        ValType::F64 => 0x7c,
        ValType::V128 => 0x7b,
        // `anyref` or `funcref`.
        ValType::Ref(_) if info.registry.is_traced(ty) => 0x6e,
        ValType::Ref(_) => 0x70,
    }
}
