//! Loads and stores, atomic or not, and their bounds checks.

use breakeven_module::{Immediates, MemArg, Op};
use breakeven_runtime::memory::GUARD_BYTES;
use breakeven_runtime::{Trap, View};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{AtomicRmwOp, InstBuilder, MemFlagsData, Type, Value};

use super::Translator;
use super::ir::{BETWEEN_CALLS, FIXED};
use super::stack::{V128, operand_type};
use crate::tables::trap_code;

/// Where some bytes are: in a memory or in an object.
#[derive(Clone, Copy)]
pub(super) struct Address {
    pub(super) flags: MemFlagsData,
    pub(super) base: Value,
    pub(super) offset: i32,
}

/// How many bytes an instruction accesses.
fn width(op: Op) -> u32 {
    match op.info().immediates {
        Immediates::MemArg(log2) | Immediates::MemLane(log2, _) => 1 << log2,
        _ => unreachable!("{op} accesses no memory"),
    }
}

pub(super) fn int_of_width(bytes: u32) -> Type {
    Type::int_with_byte_size(bytes as u16).expect("there is such a type")
}

impl Translator<'_> {
    /// Loads `bytes` bytes, and extends them to a type.
    pub(super) fn read(&mut self, at: Address, bytes: u32, ty: Type, is_signed: bool) -> Value {
        let (
            Address {
                flags,
                base,
                offset,
            },
            builder,
        ) = (at, self.ins());
        match (bytes, is_signed) {
            _ if bytes == ty.bytes() => builder.load(ty, flags, base, offset),
            (1, true) => builder.sload8(ty, flags, base, offset),
            (1, false) => builder.uload8(ty, flags, base, offset),
            (2, true) => builder.sload16(ty, flags, base, offset),
            (2, false) => builder.uload16(ty, flags, base, offset),
            (_, true) => builder.sload32(flags, base, offset),
            (_, false) => builder.uload32(flags, base, offset),
        }
    }

    /// Stores a value's low `bytes` bytes.
    pub(super) fn write(&mut self, at: Address, bytes: u32, value: Value) {
        let is_whole = bytes == self.type_of(value).bytes();
        let (
            Address {
                flags,
                base,
                offset,
            },
            builder,
        ) = (at, self.ins());
        match bytes {
            _ if is_whole => builder.store(flags, value, base, offset),
            1 => builder.istore8(flags, value, base, offset),
            2 => builder.istore16(flags, value, base, offset),
            _ => builder.istore32(flags, value, base, offset),
        };
    }

    pub(super) fn memory_base(&mut self, memory: u32) -> Value {
        let ty = &self.info.memories[memory as usize];
        let offset = self.module.layout.memory(memory) + View::BASE;
        match ty.shared || self.module.engine.is_guarded(ty) {
            true if memory == 0 => self.places.first_memory,
            true => self.instance_field(I64, FIXED, offset),
            false => self.instance_field(I64, BETWEEN_CALLS, offset),
        }
    }

    /// A memory's size in bytes.
    pub(super) fn memory_len(&mut self, memory: u32) -> Value {
        let offset = self.module.layout.memory(memory) + View::LEN;
        if !self.info.memories[memory as usize].shared {
            return self.instance_field(I64, BETWEEN_CALLS, offset);
        }
        let address = self
            .cursor
            .ins()
            .iadd_imm_u(self.places.instance, offset as i64);
        self.ins()
            .atomic_load(I64, MemFlagsData::trusted(), address)
    }

    /// The address of `bytes` bytes at `index + offset`. If they are out of bounds, either this traps or
    /// an access to the last of them will.
    pub(super) fn address(
        &mut self,
        memory: u32,
        index: Value,
        offset: u64,
        bytes: u32,
    ) -> Address {
        let ty = &self.info.memories[memory as usize];
        let least = ty.min.saturating_mul(ty.page_size());
        let reach = offset.saturating_add(bytes.into());
        let known = self.known(index);
        let index = self.resize(index, I64);
        let (mut flags, mut checked) = (self.places.checked_memory, None);
        if self.module.engine.is_guarded(ty) && reach <= GUARD_BYTES {
            flags = self.places.guarded_memory;
        } else if known.is_none_or(|index| index.saturating_add(reach) >= least) {
            self.notes.has_redundancy = true;
            let (len, reach_value) = (self.memory_len(memory), self.int(I64, reach));
            let trap = Trap::MemoryOutOfBounds;
            checked = Some(if reach <= least {
                let last = self.ins().isub(len, reach_value);
                self.check(index, IntCC::UnsignedGreaterThan, last, trap)
            } else {
                self.check_range(index, reach_value, len, trap)
            });
        }

        let start = self.memory_base(memory);
        if let Some(checked) = checked {
            // The offset goes before the guard, or it could lead from null to anything.
            let mut address = self.ins().iadd(start, index);
            if offset != 0 {
                address = self.ins().iadd_imm_u(address, offset as i64);
            }
            return Address {
                flags,
                base: self.guard(checked, address),
                offset: 0,
            };
        }
        let fits = |offset: u64| (offset < GUARD_BYTES - u64::from(bytes)).then_some(offset as i32);
        if let Some(offset) = known.and_then(|index| fits(index.saturating_add(offset))) {
            return Address {
                flags,
                base: start,
                offset,
            };
        }
        let base = self.ins().iadd(start, index);
        match fits(offset) {
            Some(offset) => Address {
                flags,
                base,
                offset,
            },
            None => Address {
                flags,
                base: self.ins().iadd_imm_u(base, offset as i64),
                offset: 0,
            },
        }
    }

    /// Makes sure that a write of `bytes` bytes changes nothing if it traps. Only x86-64 promises that of a
    /// store that runs on to a guard page, so elsewhere the last byte is read first.
    pub(super) fn prepare_write(&mut self, at: Address, bytes: u32) {
        if !cfg!(target_arch = "x86_64") && bytes > 1 && at.flags == self.places.guarded_memory {
            let last = at.offset + bytes as i32 - 1;
            self.ins().uload8(I32, at.flags, at.base, last);
        }
    }

    /// Pops the index of a load or a store, and reads its memory argument.
    fn pop_address(&mut self, op: Op) -> Address {
        let (MemArg { memory, offset, .. }, index) = (self.reader.memarg(), self.pop());
        let at = self.address(memory, index, offset, width(op));
        if op.info().results.is_empty() {
            self.prepare_write(at, width(op));
        }
        at
    }

    pub(super) fn load(&mut self, op: Op) {
        let (at, bytes, info) = (self.pop_address(op), width(op), op.info());
        let ty = operand_type(info.results[0]);
        if ty != V128 || op == Op::V128Load {
            let value = self.read(at, bytes, ty, info.text.ends_with("_s"));
            return self.push(value);
        }
        let Address {
            flags,
            base,
            offset,
        } = at;
        let vector = match op {
            Op::V128Load8x8S => self.ins().sload8x8(flags, base, offset),
            Op::V128Load8x8U => self.ins().uload8x8(flags, base, offset),
            Op::V128Load16x4S => self.ins().sload16x4(flags, base, offset),
            Op::V128Load16x4U => self.ins().uload16x4(flags, base, offset),
            Op::V128Load32x2S => self.ins().sload32x2(flags, base, offset),
            Op::V128Load32x2U => self.ins().uload32x2(flags, base, offset),
            _ => {
                let (lane, lanes) = (
                    self.read(at, bytes, int_of_width(bytes), false),
                    lanes_of_width(bytes),
                );
                match op {
                    Op::V128Load32Zero | Op::V128Load64Zero => {
                        self.ins().scalar_to_vector(lanes, lane)
                    }
                    _ => self.ins().splat(lanes, lane),
                }
            }
        };
        self.push_vector(vector);
    }

    pub(super) fn store(&mut self, op: Op) {
        let (value, at) = (self.pop(), self.pop_address(op));
        self.write(at, width(op), value);
    }

    pub(super) fn access_lane(&mut self, op: Op) {
        let bytes = width(op);
        let (vector, at, index) = (
            self.pop_vector(lanes_of_width(bytes)),
            self.pop_address(op),
            self.reader.byte(),
        );
        if op.info().results.is_empty() {
            let lane = self.ins().extractlane(vector, index);
            self.write(at, bytes, lane);
        } else {
            let lane = self.read(at, bytes, int_of_width(bytes), false);
            let vector = self.ins().insertlane(vector, lane, index);
            self.push_vector(vector);
        }
    }

    pub(super) fn atomic(&mut self, op: Op) {
        let (info, bytes) = (op.info(), width(op));
        let cell = int_of_width(bytes);
        let mut operands = self.pop_many(info.params.len() - 1);
        operands
            .iter_mut()
            .for_each(|operand| *operand = self.resize(*operand, cell));
        let (MemArg { memory, offset, .. }, index) = (self.reader.memarg(), self.pop());
        if bytes > 1 {
            let low = self.resize(index, I32);
            let low = self
                .ins()
                .iadd_imm_u(low, (offset % u64::from(bytes)) as i64);
            let misalignment = self.ins().band_imm_u(low, i64::from(bytes - 1));
            self.ins()
                .trapnz(misalignment, trap_code(Trap::HeapMisaligned));
        }
        let Address {
            flags,
            base,
            offset,
        } = self.address(memory, index, offset, bytes);
        let address = self.ins().iadd_imm_s(base, i64::from(offset));

        let old = match operands[..] {
            [] => self.ins().atomic_load(cell, flags, address),
            [value] if info.results.is_empty() => {
                if cfg!(target_arch = "x86_64") {
                    // An exchange orders as much as Cranelift's store and fence do, in less time.
                    self.ins()
                        .atomic_rmw(cell, flags, AtomicRmwOp::Xchg, address, value);
                } else {
                    self.ins().atomic_store(flags, value, address);
                }
                return;
            }
            [value] => self
                .ins()
                .atomic_rmw(cell, flags, modification(op), address, value),
            [expected, value, ..] => self.ins().atomic_cas(flags, address, expected, value),
        };
        let old = self.resize(old, operand_type(info.results[0]));
        self.push(old);
    }
}

/// The vector type whose lanes are integers of so many bytes.
pub(super) fn lanes_of_width(bytes: u32) -> Type {
    int_of_width(bytes)
        .by(16 / bytes)
        .expect("there is such a type")
}

/// What a read-modify-write does, by the last part of its name.
fn modification(op: Op) -> AtomicRmwOp {
    match op.info().text.trim_end_matches("_u").rsplit('.').next() {
        Some("add") => AtomicRmwOp::Add,
        Some("sub") => AtomicRmwOp::Sub,
        Some("and") => AtomicRmwOp::And,
        Some("or") => AtomicRmwOp::Or,
        Some("xor") => AtomicRmwOp::Xor,
        Some("xchg") => AtomicRmwOp::Xchg,
        _ => unreachable!("{op} modifies nothing"),
    }
}
