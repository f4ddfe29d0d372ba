//! The instructions on a memory as a whole, or on a range of it.

use breakeven_module::Op;
use breakeven_runtime::Trap;
use breakeven_runtime::code::Symbol;
use cranelift_codegen::ir::types::{I8, I32, I64};
use cranelift_codegen::ir::{InstBuilder, Type, Value};

use super::Translator;
use super::memory::int_of_width;
use super::stack::{V128, ir_type};

/// A copy or a fill of a constant length up to this is a few loads and stores.
const MAX_UNROLLED: u64 = 128;

/// The type and the offsets of the accesses that cover a length, the last first, so that none is made
/// unless all are in bounds.
fn pieces(len: u32) -> (Type, impl Iterator<Item = i32> + Clone) {
    let bytes = 1 << len.min(16).ilog2();
    let offsets = (0..len.div_ceil(bytes))
        .rev()
        .map(move |piece| (piece * bytes).min(len - bytes) as i32);
    (
        if bytes == 16 {
            V128
        } else {
            int_of_width(bytes)
        },
        offsets,
    )
}

impl Translator<'_> {
    pub(super) fn whole_memory(&mut self, op: Op) {
        match op {
            Op::MemorySize => {
                let memory = self.reader.u32();
                let (len, log2) = (
                    self.memory_len(memory),
                    self.info.memories[memory as usize].page_size_log2,
                );
                let pages = self.ins().ushr_imm_u(len, i64::from(log2));
                self.push_pages(memory, pages);
            }
            Op::MemoryGrow => {
                let (memory, pages) = self.perform_indexed(op, 1);
                self.push_pages(memory, pages);
            }
            Op::MemoryCopy => {
                let memories = [self.reader.u32(), self.reader.u32()];
                self.bulk(op, memories, 1, |this| this.memory_copy(memories));
            }
            Op::MemoryFill => {
                let memory = self.reader.u32();
                self.bulk(op, [memory, 0], 1, |this| this.memory_fill(memory));
            }
            Op::MemoryInit => _ = self.perform_indexed(op, 2),
            Op::DataDrop => _ = self.perform_indexed(op, 1),
            Op::MemoryAtomicNotify | Op::MemoryAtomicWait32 | Op::MemoryAtomicWait64 => {
                let memarg = self.reader.memarg();
                let outcome = self.perform(op, [memarg.memory.into(), memarg.offset]);
                let outcome = self.resize(outcome, I32);
                self.push(outcome);
            }
            Op::AtomicFence => {
                self.reader.byte();
                self.ins().fence();
            }
            _ => unreachable!("{op} is in another group"),
        }
    }

    fn push_pages(&mut self, memory: u32, pages: Value) {
        let pages = self.resize(
            pages,
            ir_type(self.info.memories[memory as usize].index_type()),
        );
        self.push(pages);
    }

    fn unrolled_len(&self, len: Value) -> Option<u32> {
        self.known(len)
            .filter(|len| (1..=MAX_UNROLLED).contains(len))
            .map(|len| len as u32)
    }

    /// The address of a range of a memory, after checking it.
    fn range(&mut self, memory: u32, start: Value, len: Value) -> Value {
        let size = self.memory_len(memory);
        let checked = self.check_range(start, len, size, Trap::MemoryOutOfBounds);
        let base = self.memory_base(memory);
        let first = self.element(base, start, 1);
        self.guard(checked, first)
    }

    fn memory_copy(&mut self, [to_memory, from_memory]: [u32; 2]) {
        let [to, from, len] = self.pop_array();
        let Some(len) = self.unrolled_len(len) else {
            let (to, from) = (
                self.range(to_memory, to, len),
                self.range(from_memory, from, len),
            );
            return self.call_c(Symbol::Memmove, [to, from, len]);
        };
        let (to, from) = (
            self.address(to_memory, to, 0, len),
            self.address(from_memory, from, 0, len),
        );
        self.prepare_write(to, len);
        let (ty, offsets) = pieces(len);
        let load = |at: i32| {
            self.cursor
                .ins()
                .load(ty, from.flags, from.base, from.offset + at)
        };
        let values: Vec<_> = offsets.clone().map(load).collect();
        for (at, value) in offsets.zip(values) {
            self.ins().store(to.flags, value, to.base, to.offset + at);
        }
    }

    fn memory_fill(&mut self, memory: u32) {
        let [to, byte, len] = self.pop_array();
        let Some(len) = self.unrolled_len(len) else {
            let to = self.range(memory, to, len);
            return self.call_c(Symbol::Memset, [to, byte, len]);
        };
        let to = self.address(memory, to, 0, len);
        self.prepare_write(to, len);
        let ((ty, offsets), byte) = (pieces(len), self.resize(byte, I8));
        let pattern = if ty == V128 {
            self.ins().splat(V128, byte)
        } else {
            let word = self.repeated(byte);
            self.resize(word, ty)
        };
        for at in offsets {
            self.ins().store(to.flags, pattern, to.base, to.offset + at);
        }
    }

    /// The 64-bit integer that is made of copies of a narrower one.
    pub(super) fn repeated(&mut self, value: Value) -> Value {
        let ones = u64::MAX / (u64::MAX >> (64 - self.type_of(value).bits()));
        let value = self.resize(value, I64);
        self.ins().imul_imm_u(value, ones as i64)
    }
}
