//! Shorthands for building IR, and the places in memory that code reads and writes.

use std::mem::offset_of;

use breakeven_runtime::{Instance, Layout, Trap, View};
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::types::{F32, F64, I64};
use cranelift_codegen::ir::{
    AliasRegionData, Block, Endianness, InstBuilder, InstructionData, MemFlagsData, Opcode,
    TrapCode, Type, Value,
};

use super::Translator;
use crate::tables::trap_code;

/// What never changes while the instance lives. Cranelift moves such a load wherever it likes.
pub(super) const FIXED: MemFlagsData = MemFlagsData::trusted().with_readonly().with_can_move();
/// What only a call can change, once it is initialised. Never a store's flags.
pub(super) const BETWEEN_CALLS: MemFlagsData = MemFlagsData::new().with_notrap();

/// The flags of each kind of place that code writes, no two of which overlap; and the pointers that
/// lead to them.
pub(super) struct Places {
    /// Linear memory, where a guard page may be met.
    pub(super) guarded_memory: MemFlagsData,
    /// Linear memory, after an explicit check.
    pub(super) checked_memory: MemFlagsData,
    pub(super) globals: MemFlagsData,
    /// Objects and tables.
    pub(super) heap: MemFlagsData,
    /// The store's fields, and the frame's roots.
    pub(super) runtime: MemFlagsData,

    pub(super) instance: Value,
    /// The first memory's address, which is good only if that memory never moves.
    pub(super) first_memory: Value,
}

impl Places {
    pub(super) fn new(cursor: &mut FuncCursor<'_>, instance: Value) -> Self {
        let mut user_id = 0;
        let [memory, globals, heap, runtime] =
            ["memory", "globals", "heap", "runtime"].map(|name| {
                user_id += 1;
                let region = cursor.func.dfg.alias_regions.push(AliasRegionData {
                    user_id,
                    description: name.into(),
                });
                MemFlagsData::new()
                    .with_notrap()
                    .with_alias_region(Some(region))
            });

        Self {
            guarded_memory: memory.with_trap_code(Some(TrapCode::HEAP_OUT_OF_BOUNDS)),
            checked_memory: memory,
            globals,
            heap,
            runtime,
            instance,
            first_memory: cursor.ins().load(
                I64,
                FIXED,
                instance,
                (Layout::MEMORIES + View::BASE) as i32,
            ),
        }
    }
}

impl Translator<'_> {
    pub(super) fn ins(&mut self) -> impl InstBuilder<'_> {
        self.cursor.ins()
    }

    pub(super) fn type_of(&self, value: Value) -> Type {
        self.cursor.func.dfg.value_type(value)
    }

    /// The instruction that made a value, unless it is a block's parameter.
    pub(super) fn definition(&self, value: Value) -> Option<InstructionData> {
        let dfg = &self.cursor.func.dfg;
        dfg.value_def(value).inst().map(|inst| dfg.insts[inst])
    }

    /// An integer constant's bits, zero-extended.
    pub(super) fn known(&self, value: Value) -> Option<u64> {
        match self.definition(value)? {
            InstructionData::UnaryImm { imm, .. } => Some(imm.bits() as u64),
            _ => None,
        }
    }

    /// A constant. The bits fit the type.
    pub(super) fn int(&mut self, ty: Type, bits: u64) -> Value {
        self.ins().iconst(ty, bits as i64)
    }

    pub(super) fn vector_constant(&mut self, ty: Type, bytes: [u8; 16]) -> Value {
        let constant = self.cursor.func.dfg.constants.insert(bytes[..].into());
        self.ins().vconst(ty, constant)
    }

    pub(super) fn zero(&mut self, ty: Type) -> Value {
        match ty {
            F32 => self.ins().f32const(0.0),
            F64 => self.ins().f64const(0.0),
            _ if ty.is_vector() => self.vector_constant(ty, [0; 16]),
            _ => self.int(ty, 0),
        }
    }

    /// An unsigned integer, extended or truncated to a type.
    pub(super) fn resize(&mut self, value: Value, ty: Type) -> Value {
        let from = self.type_of(value);
        if from == ty {
            value
        } else if from.bits() > ty.bits() {
            self.ins().ireduce(ty, value)
        } else if let Some(bits) = self.known(value) {
            self.int(ty, bits)
        } else {
            self.ins().uextend(ty, value)
        }
    }

    /// The same bits as another type of their size.
    pub(super) fn cast(&mut self, mut value: Value, ty: Type) -> Value {
        if self.type_of(value) != ty
            && let Some(InstructionData::LoadNoOffset {
                opcode: Opcode::Bitcast,
                arg,
                ..
            }) = self.definition(value)
        {
            value = arg;
        }
        if self.type_of(value) == ty {
            return value;
        }
        let flags = MemFlagsData::new().with_endianness(Endianness::Little);
        self.ins().bitcast(ty, flags, value)
    }

    /// `base + index * size`, for an unsigned index and a size that is a power of two.
    pub(super) fn element(&mut self, base: Value, index: Value, size: u32) -> Value {
        let mut offset = self.resize(index, I64);
        if size > 1 {
            offset = self.ins().ishl_imm_u(offset, i64::from(size.ilog2()));
        }
        self.ins().iadd(base, offset)
    }

    /// Loads from an offset in the instance.
    pub(super) fn instance_field(&mut self, ty: Type, flags: MemFlagsData, offset: usize) -> Value {
        self.cursor
            .ins()
            .load(ty, flags, self.places.instance, offset as i32)
    }

    pub(super) fn store_pointer(&mut self) -> Value {
        self.instance_field(I64, FIXED, offset_of!(Instance, store))
    }

    /// Has the load that made a value removed, if nothing comes to use it.
    pub(super) fn mark_speculative(&mut self, value: Value) {
        self.notes
            .speculative_loads
            .extend(self.cursor.func.dfg.value_def(value).inst());
    }

    /// Loads from an offset in the store.
    pub(super) fn store_field(&mut self, ty: Type, offset: usize) -> Value {
        let store = self.store_pointer();
        self.cursor
            .ins()
            .load(ty, self.places.runtime, store, offset as i32)
    }

    pub(super) fn set_store_field(&mut self, offset: usize, value: Value) {
        let store = self.store_pointer();
        self.cursor
            .ins()
            .store(self.places.runtime, value, store, offset as i32);
    }

    pub(super) fn new_block(&mut self) -> Block {
        self.cursor.func.dfg.make_block()
    }

    /// A block that is placed out of line.
    pub(super) fn new_cold_block(&mut self) -> Block {
        let block = self.new_block();
        self.cursor.func.layout.set_cold(block);
        block
    }

    /// Goes on at the end of a block.
    pub(super) fn switch_to(&mut self, block: Block) {
        if !self.cursor.func.layout.is_block_inserted(block) {
            self.cursor.func.layout.append_block(block);
        }
        self.cursor.goto_bottom(block);
        self.is_reachable = true;
    }

    /// Runs what `rare` emits, out of line, if the condition is not zero. It assigns no variable.
    pub(super) fn rarely(&mut self, condition: Value, rare: impl FnOnce(&mut Self)) {
        let (cold, next) = (self.new_cold_block(), self.new_block());
        self.ins().brif(condition, cold, &[], next, &[]);
        self.switch_to(cold);
        rare(self);
        if self.is_reachable {
            self.ins().jump(next, &[]);
        }
        self.switch_to(next);
    }

    pub(super) fn trap(&mut self, trap: Trap) {
        // Cranelift would fold a block that only traps into the branch to it, and lose its position.
        self.ins().sequence_point();
        self.ins().trap(trap_code(trap));
        self.is_reachable = false;
    }

    pub(super) fn trap_unless(&mut self, condition: Value, trap: Trap) {
        self.ins().trapz(condition, trap_code(trap));
    }
}
