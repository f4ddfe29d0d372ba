//! Calls and returns, by [`breakeven_runtime::abi`].

use std::collections::BTreeMap;
use std::mem::offset_of;

use breakeven_module::{Op, TypeId, ValType};
use breakeven_runtime::abi::{FIRST_OVERFLOW, Locator};
use breakeven_runtime::{
    FuncRecord, Instance, MAX_OPERANDS, Slot, Store, Tier, Trap, Value as Cell, helpers,
};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64, I64X2};
use cranelift_codegen::ir::{
    AbiParam, BlockArg, BlockCall, ExceptionTableData, ExceptionTableItem, ExtFuncData,
    ExternalName, FuncRef, Inst, InstBuilder, SigRef, Signature, UserExternalName, Value,
};
use cranelift_codegen::isa::{CallConv, TargetIsa};

use super::Translator;
use super::ir::BETWEEN_CALLS;
use super::stack::{V128, ir_type};

/// The signature of the values that travel in registers, after the instance and the slot.
pub(super) fn signature(params: &[ValType], results: &[ValType]) -> Signature {
    let in_registers = |types: &[ValType], mut locator: Locator| -> Vec<_> {
        let types = types
            .iter()
            .filter(|&&ty| locator.next(ty) < FIRST_OVERFLOW);
        types.map(|&ty| AbiParam::new(ir_type(ty))).collect()
    };
    Signature {
        params: [
            vec![AbiParam::new(I64); 2],
            in_registers(params, Locator::params()),
        ]
        .concat(),
        returns: in_registers(results, Locator::results()),
        call_conv: CallConv::Tail,
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Prototype {
    Guest(TypeId),
    /// A helper, with this many arguments of its own.
    Helper(usize),
    /// `memmove` or `memset`.
    C,
}

/// The signatures that the function has declared.
pub(super) struct Signatures {
    declared: BTreeMap<Prototype, SigRef>,
    c_convention: CallConv,
}

impl Signatures {
    pub(super) fn new(isa: &dyn TargetIsa) -> Self {
        Self {
            declared: BTreeMap::new(),
            c_convention: isa.default_call_conv(),
        }
    }
}

#[derive(Clone, Copy)]
enum Code {
    At(Value),
    /// The code being compiled.
    This(FuncRef),
}

/// What to call, and its first two arguments.
#[derive(Clone, Copy)]
struct Callee {
    code: Code,
    instance: Value,
    slot: Value,
}

fn scratch(index: usize) -> usize {
    offset_of!(Store, scratch) + index * size_of::<Cell>()
}

impl Translator<'_> {
    fn declare(&mut self, prototype: Prototype) -> SigRef {
        let (info, c_convention) = (self.info, self.signatures.c_convention);
        *self
            .signatures
            .declared
            .entry(prototype)
            .or_insert_with(|| {
                self.cursor.func.import_signature(match prototype {
                    Prototype::Guest(id) => {
                        let ty = info.registry.func_type(id);
                        signature(ty.params(), ty.results())
                    }
                    Prototype::Helper(count) => {
                        signature(&vec![ValType::I64; count], &[ValType::I64])
                    }
                    Prototype::C => Signature {
                        params: vec![AbiParam::new(I64); 3],
                        ..Signature::new(c_convention)
                    },
                })
            })
    }

    /// Pops values, and appends to `registers` those that do not go through the scratch array.
    fn send(&mut self, types: &[ValType], mut locator: Locator, registers: &mut Vec<Value>) {
        for (value, &ty) in self.pop_many(types.len()).into_iter().zip(types) {
            match locator.next(ty) {
                ..FIRST_OVERFLOW => registers.push(value),
                index => self.set_store_field(scratch(index), value),
            }
        }
    }

    /// Pushes values that were sent.
    fn receive(&mut self, types: &[ValType], mut locator: Locator, registers: &[Value]) {
        let mut registers = registers.iter();
        for &ty in types {
            let value = match locator.next(ty) {
                ..FIRST_OVERFLOW => *registers.next().expect("the signature has it"),
                index => self.store_field(ir_type(ty), scratch(index)),
            };
            self.push_typed(value, ty);
        }
    }

    pub(super) fn receive_params(&mut self, types: &[ValType], registers: &[Value]) {
        self.receive(types, Locator::params(), registers);
    }

    /// Returns from the function being compiled.
    pub(super) fn return_results(&mut self) {
        let mut registers = Vec::new();
        self.send(
            self.info.func_type(self.frame.func).results(),
            Locator::results(),
            &mut registers,
        );
        self.save_fuel();
        self.ins().return_(&registers);
        self.is_reachable = false;
    }

    pub(super) fn call(&mut self, is_tail: bool) {
        let func = self.reader.u32();
        let ty = self.info.funcs[func as usize].ty;
        if func < self.info.imported.funcs {
            let callee = self.callee_of(self.places.instance, self.module.layout.import(func));
            return self.call_guest(callee, ty, is_tail);
        }
        if is_tail || !self.inline(func) {
            let callee = self.defined_callee(func);
            self.call_guest(callee, ty, is_tail);
        }
    }

    fn defined_callee(&mut self, func: u32) -> Callee {
        let (slot, instance) = (self.module.slot(func), self.places.instance);
        let compiled = self
            .callers
            .first()
            .map_or(&self.frame, |caller| &caller.0)
            .func;
        // Optimized code is never replaced, and does not read its slot.
        let code = if func == compiled && self.entry.at_loop.is_none() {
            let signature = self.declare(Prototype::Guest(self.info.funcs[func as usize].ty));
            let name = ExternalName::User(
                self.cursor
                    .func
                    .declare_imported_user_function(UserExternalName::new(0, 0)),
            );
            Code::This(self.cursor.func.import_function(ExtFuncData {
                name,
                signature,
                colocated: true,
                patchable: false,
            }))
        } else if slot.tier() == Tier::Optimized {
            Code::At(self.address_of(slot.entry()))
        } else {
            let slot = self.address_of(slot);
            return Callee {
                code: self.code_in(slot),
                instance,
                slot,
            };
        };
        Callee {
            code,
            instance,
            slot: self.int(I64, 0),
        }
    }

    fn code_in(&mut self, slot: Value) -> Code {
        Code::At(
            self.ins()
                .load(I64, BETWEEN_CALLS, slot, Slot::ENTRY as i32),
        )
    }

    /// The function whose record is at `base + offset`. It may be the host's.
    fn callee_of(&mut self, base: Value, offset: usize) -> Callee {
        let mut field = |field: usize| {
            self.ins()
                .load(I64, BETWEEN_CALLS, base, (offset + field) as i32)
        };
        let (slot, instance) = (
            field(offset_of!(FuncRecord, slot)),
            field(offset_of!(FuncRecord, instance)),
        );
        // A fixed load would be kept in a register, or spilled, from one call to the next.
        let store = self.instance_field(I64, BETWEEN_CALLS, offset_of!(Instance, store));
        self.cursor.ins().store(
            self.places.runtime,
            self.places.instance,
            store,
            offset_of!(Store, caller) as i32,
        );
        Callee {
            code: self.code_in(slot),
            instance,
            slot,
        }
    }

    /// The address of a function reference's record.
    fn record(&mut self, reference: Value) -> Value {
        let records = self.instance_field(I64, BETWEEN_CALLS, offset_of!(Instance, records));
        self.element(records, reference, 1)
    }

    /// The id of the exact type of a function reference, which for null is no type's.
    pub(super) fn type_of_func(&mut self, reference: Value) -> Value {
        let record = self.record(reference);
        self.ins().load(
            I32,
            BETWEEN_CALLS,
            record,
            offset_of!(FuncRecord, ty) as i32,
        )
    }

    pub(super) fn call_indirect(&mut self, is_tail: bool) {
        let (ty, table, index) = (self.reader.type_id(), self.reader.u32(), self.pop());
        let element = self.table_element(table, index, Trap::UndefinedElement);
        let reference = self.cursor.ins().load(I32, self.places.heap, element, 0);
        let actual = self.type_of_func(reference);
        let differs = self
            .ins()
            .icmp_imm_u(IntCC::NotEqual, actual, i64::from(ty.0));
        self.rarely(differs, |this| {
            if this.info.registry.get(ty).is_final {
                this.trap_unless(reference, Trap::IndirectCallToNull);
                this.trap(Trap::BadSignature);
            } else {
                let expected = this.int(I64, ty.0.into());
                this.call_helper(helpers::check_callee as _, &[reference, expected], &[]);
            }
        });
        self.call_reference(reference, ty, is_tail);
    }

    pub(super) fn call_ref(&mut self, is_tail: bool) {
        let (ty, reference) = (self.reader.type_id(), self.pop());
        self.require_non_null(reference, Trap::NullFunctionReference);
        self.call_reference(reference, ty, is_tail);
    }

    fn call_reference(&mut self, reference: Value, ty: TypeId, is_tail: bool) {
        let record = self.record(reference);
        let callee = self.callee_of(record, 0);
        self.call_guest(callee, ty, is_tail);
    }

    fn call_guest(&mut self, callee: Callee, id: TypeId, is_tail: bool) {
        let (ty, signature) = (
            self.info.registry.func_type(id),
            self.declare(Prototype::Guest(id)),
        );
        let mut args = vec![callee.instance, callee.slot];
        self.send(ty.params(), Locator::params(), &mut args);
        self.save_fuel();
        if is_tail {
            match callee.code {
                Code::At(address) => self.ins().return_call_indirect(signature, address, &args),
                Code::This(func) => self.ins().return_call(func, &args),
            };
            self.is_reachable = false;
            return;
        }

        self.entry.checks_stack = true;
        let roots = self.live_roots(self.variables.len());
        self.save_roots(&roots);
        let (call, results) = if self.handlers.is_empty() {
            let call = match callee.code {
                Code::At(address) => self.ins().call_indirect(signature, address, &args),
                Code::This(func) => self.ins().call(func, &args),
            };
            (call, self.cursor.func.dfg.inst_results(call).to_vec())
        } else {
            self.try_call(callee.code, signature, &args, &roots)
        };
        self.declare_roots(&roots, call);
        self.reload_roots(&roots);
        self.load_fuel();
        self.receive(ty.results(), Locator::results(), &results);
    }

    /// A call with a landing pad, which goes to the innermost handler.
    fn try_call(
        &mut self,
        code: Code,
        signature: SigRef,
        args: &[Value],
        roots: &[usize],
    ) -> (Inst, Vec<Value>) {
        let (next, pad) = (self.new_block(), self.new_cold_block());
        let dfg = &mut self.cursor.func.dfg;
        let returns = dfg.signatures[signature].returns.clone();
        let results = returns
            .iter()
            .map(|result| dfg.append_block_param(next, result.value_type))
            .collect();
        let returned = BlockCall::new(
            next,
            (0..returns.len() as u32).map(BlockArg::TryCallRet),
            &mut dfg.value_lists,
        );
        let caught = ExceptionTableItem::Default(BlockCall::new(pad, [], &mut dfg.value_lists));
        let table =
            dfg.exception_tables
                .push(ExceptionTableData::new(signature, returned, [caught]));
        let call = match code {
            Code::At(address) => self.ins().try_call_indirect(address, args, table),
            Code::This(func) => self.ins().try_call(func, args, table),
        };
        self.switch_to(pad);
        self.reload_roots(roots);
        self.load_fuel();
        self.propagate();
        self.switch_to(next);
        (call, results)
    }

    /// Calls one of [`helpers`], with the roots that it may move. Nothing here catches what it throws.
    pub(super) fn call_helper(
        &mut self,
        helper: *const (),
        own_args: &[Value],
        roots: &[usize],
    ) -> Value {
        let mut args = vec![self.places.instance, self.address_of(helper)];
        args.extend(own_args.iter().map(|&arg| self.resize(arg, I64)));
        let signature = self.declare(Prototype::Helper(own_args.len()));
        let stub = self.address_of(helpers::helper_stub as *const ());
        self.save_roots(roots);
        let call = self.ins().call_indirect(signature, stub, &args);
        self.declare_roots(roots, call);
        self.reload_roots(roots);
        self.cursor.func.dfg.first_result(call)
    }

    /// Calls `memmove` or `memset`.
    pub(super) fn call_c(&mut self, function: *const (), args: [Value; 3]) {
        let (signature, address) = (self.declare(Prototype::C), self.address_of(function));
        let args = args.map(|arg| self.resize(arg, I64));
        self.ins().call_indirect(signature, address, &args);
    }

    /// Pops an instruction's operands and has the runtime [perform](breakeven_runtime::perform) it.
    pub(super) fn perform(&mut self, op: Op, immediates: [u64; 2]) -> Value {
        let cell = |index: usize| offset_of!(Store, operands) + index * size_of::<u64>();
        for (index, mut operand) in self
            .pop_many(op.info().params.len())
            .into_iter()
            .enumerate()
        {
            if self.type_of(operand) == V128 {
                let halves = self.cast(operand, I64X2);
                let high = self.ins().extractlane(halves, 1);
                self.set_store_field(cell(MAX_OPERANDS - 1), high);
                operand = self.ins().extractlane(halves, 0);
            } else if self.type_of(operand) == I32 {
                operand = self.resize(operand, I64);
            }
            self.set_store_field(cell(index), operand);
        }
        let collects = matches!(op, Op::ArrayNewData | Op::ArrayNewElem);
        let roots = if collects {
            self.live_roots(self.variables.len())
        } else {
            Vec::new()
        };
        let args = [op as u64, immediates[0], immediates[1]].map(|bits| self.int(I64, bits));
        self.call_helper(helpers::perform as _, &args, &roots)
    }

    /// Performs an instruction whose immediates are indices, and returns the first with the result.
    pub(super) fn perform_indexed(&mut self, op: Op, indices: usize) -> (u32, Value) {
        let mut immediates = [0; 2];
        immediates[..indices].fill_with(|| self.reader.u64());
        (immediates[0] as u32, self.perform(op, immediates))
    }
}
