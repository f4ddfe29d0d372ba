//! Amendments to the IR after Cranelift has optimized it.

use cranelift_codegen::entity::EntitySet;
use cranelift_codegen::ir::{Function, Inst};

/// Removes those of the loads whose results are not used. Cranelift keeps every load.
pub(crate) fn remove_unused(func: &mut Function, loads: &[Inst]) {
    if loads.is_empty() {
        return;
    }
    let mut used = EntitySet::with_capacity(func.dfg.num_values());
    for block in &func.layout {
        for inst in func.layout.block_insts(block) {
            used.extend(func.dfg.inst_values(inst));
        }
    }
    for &load in loads {
        if func.layout.inst_block(load).is_some() && !used.contains(func.dfg.first_result(load)) {
            func.layout.remove_inst(load);
        }
    }
}
