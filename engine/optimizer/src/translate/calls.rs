//! Calls and returns, by [`breakeven_runtime::abi`].

use std::collections::BTreeMap;
use std::mem::offset_of;

use breakeven_module::{TypeId, ValType};
use breakeven_runtime::abi::{FIRST_OVERFLOW, Locator};
use breakeven_runtime::{FuncRecord, Slot, Store, Tier, Value as Cell};

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{
    AbiParam, BlockArg, BlockCall, ExceptionTableData, ExceptionTableItem, ExtFuncData,
    ExternalName, FuncRef, Inst, InstBuilder, SigRef, Signature, UserExternalName, Value,
};
use cranelift_codegen::isa::{CallConv, TargetIsa};

use super::Translator;
use super::ir::BETWEEN_CALLS;
use super::stack::ir_type;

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
pub(super) enum Prototype {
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
pub(super) struct Callee {
    code: Code,
    instance: Value,
    slot: Value,
}

fn scratch(index: usize) -> usize {
    offset_of!(Store, scratch) + index * size_of::<Cell>()
}

impl Translator<'_> {
    pub(super) fn declare(&mut self, prototype: Prototype) -> SigRef {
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
        if self.is_worth_inlining(&[func], is_tail) {
            return self.inline(func, is_tail);
        }
        let callee = self.defined_callee(func);
        self.call_guest(callee, ty, is_tail);
    }

    fn defined_callee(&mut self, func: u32) -> Callee {
        let (slot, instance) = (self.module.slot(func), self.places.instance);

        // Optimized code is never replaced, and does not read its slot.
        let code = if func == self.compiled_func() && self.entry.at_loop.is_none() {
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
    pub(super) fn callee_of(&mut self, base: Value, offset: usize) -> Callee {
        let mut field = |field: usize| {
            self.ins()
                .load(I64, BETWEEN_CALLS, base, (offset + field) as i32)
        };
        let (slot, instance) = (
            field(offset_of!(FuncRecord, slot)),
            field(offset_of!(FuncRecord, instance)),
        );
        self.set_store_field(offset_of!(Store, caller), self.places.instance);
        Callee {
            code: self.code_in(slot),
            instance,
            slot,
        }
    }

    pub(super) fn call_guest(&mut self, callee: Callee, id: TypeId, is_tail: bool) {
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
}
