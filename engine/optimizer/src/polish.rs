//! Amendments to the IR just before Cranelift selects instructions.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::{Function, Inst, Opcode};

/// Removes those of the loads whose results only others of them use. Cranelift keeps every load.
pub(crate) fn remove_unused(func: &mut Function, loads: &[Inst]) {
    let mut uses = SecondaryMap::<_, u32>::with_capacity(func.dfg.num_values());
    for block in &func.layout {
        for inst in func.layout.block_insts(block) {
            func.dfg
                .inst_values(inst)
                .for_each(|value| uses[value] += 1);
        }
    }
    for &load in loads.iter().rev() {
        if func.layout.inst_block(load).is_some() && uses[func.dfg.first_result(load)] == 0 {
            func.dfg
                .inst_values(load)
                .for_each(|value| uses[value] -= 1);
            func.layout.remove_inst(load);
        }
    }
}

/// Gives each use of a scalar constant or a symbol from another block a copy, so that none holds a
/// register for long.
pub(crate) fn repeat_constants(func: &mut Function) {
    let (mut cursor, mut values) = (FuncCursor::new(func), Vec::new());
    while let Some(block) = cursor.next_block() {
        while let Some(inst) = cursor.next_inst() {
            let func = &mut *cursor.func;
            let mut has_changed = false;
            values.clear();
            values.extend(func.dfg.inst_values(inst));
            for value in &mut values {
                if let Some(constant) = func.dfg.value_def(*value).inst()
                    && matches!(
                        func.dfg.insts[constant].opcode(),
                        Opcode::Iconst | Opcode::F32const | Opcode::F64const | Opcode::SymbolValue
                    )
                    && func.layout.inst_block(constant) != Some(block)
                {
                    let copy = func.dfg.clone_inst(constant);
                    func.layout.insert_inst(copy, inst);
                    (*value, has_changed) = (func.dfg.first_result(copy), true);
                }
            }
            if has_changed {
                func.dfg.overwrite_inst_values(inst, values.iter().copied());
            }
        }
    }
}
