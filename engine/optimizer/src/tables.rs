//! From Cranelift's account of the code to the runtime's: trap sites, safepoints and roots.

use breakeven_runtime::Trap;
use breakeven_runtime::abi::MAX_FRAME_BYTES;
use breakeven_runtime::code::{CodeInfo, Declined, Inlined, NO_LINK, RootLink, Safepoint, Site};
use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::{Function, Inst, InstructionData, Opcode, SourceLoc, TrapCode};
use cranelift_codegen::{CompiledCode, FinalizedMachExceptionHandler};

/// The code that stands for a trap in the IR.
pub(crate) fn trap_code(trap: Trap) -> TrapCode {
    TrapCode::unwrap_user(trap as u8 + 1)
}

fn trap_of(code: TrapCode) -> Trap {
    match code {
        TrapCode::INTEGER_OVERFLOW => Trap::IntegerOverflow,
        TrapCode::INTEGER_DIVISION_BY_ZERO => Trap::IntegerDivisionByZero,
        TrapCode::BAD_CONVERSION_TO_INTEGER => Trap::BadConversionToInteger,
        TrapCode::HEAP_OUT_OF_BOUNDS => Trap::MemoryOutOfBounds,
        _ => Trap::ALL[usize::from(code.as_raw().get()) - 1],
    }
}

/// Each instruction's [position](Site::position).
///
/// Cranelift folds a load into the instruction that uses it, and reports a fault there as the user's.
/// So the optimized IR is labelled with instructions' numbers, from which the load can be found.
pub(crate) struct Positions(SecondaryMap<Inst, u32>);

impl Positions {
    /// Takes the positions out of the source locations, and puts the instructions' numbers there.
    pub(crate) fn take(func: &mut Function) -> Self {
        let mut positions = SecondaryMap::with_capacity(func.dfg.num_insts());
        let mut block = func.layout.entry_block();
        while let Some(current) = block {
            let mut next = func.layout.first_inst(current);
            while let Some(inst) = next {
                positions[inst] = func.srcloc(inst).bits();
                func.set_srcloc(inst, SourceLoc::new(inst.as_u32()));
                next = func.layout.next_inst(inst);
            }
            block = func.layout.next_block(current);
        }
        Self(positions)
    }
}

/// The access that met a guard page, if the code of `inst` did.
fn faulting_access(func: &Function, inst: Inst) -> Inst {
    let may_fault = |inst: &Inst| {
        // A bitcast has flags too.
        let data = &func.dfg.insts[*inst];
        data.opcode() != Opcode::Bitcast && data.memflags_trap_code(&func.dfg).is_some()
    };
    let mut earlier = std::iter::successors(func.layout.prev_inst(inst), |&inst| {
        func.layout.prev_inst(inst)
    });
    if !may_fault(&inst) {
        return earlier.find(may_fault).unwrap_or(inst);
    }
    // A load, an operation and a store to the same place become one instruction.
    if let InstructionData::Store {
        args: [value, address],
        offset: to,
        ..
    } = func.dfg.insts[inst]
        && let Some(load) = earlier.find(may_fault)
        && let InstructionData::Load { arg, offset, .. } = func.dfg.insts[load]
        && (arg, offset) == (address, to)
        && func.dfg.value_type(func.dfg.first_result(load)) == func.dfg.value_type(value)
    {
        return load;
    }
    inst
}

/// The tables for a function's code.
pub(crate) fn describe(
    func: &Function,
    compiled: &CompiledCode,
    positions: &Positions,
    inlined: Vec<Inlined>,
) -> Result<CodeInfo, Declined> {
    let frame = compiled
        .buffer
        .frame_layout()
        .expect("every function has a frame");
    if frame.frame_to_fp_offset as usize > MAX_FRAME_BYTES {
        return Err(Declined::Limit(
            format!("its frame is over {MAX_FRAME_BYTES} bytes").into(),
        ));
    }
    let mut info = CodeInfo {
        sites: sites(func, compiled, positions),
        inlined,
        frame_bytes: frame.frame_to_fp_offset,
        ..CodeInfo::default()
    };
    let mut maps = compiled.buffer.user_stack_maps().iter().peekable();
    for call in compiled.buffer.call_sites() {
        let mut roots = NO_LINK;
        if let Some((_, _, map)) = maps.next_if(|map| map.0 == call.ret_addr) {
            for (_, sp_offset) in map.entries() {
                let fp_offset = sp_offset as i32 - info.frame_bytes as i32;
                info.roots.push(RootLink {
                    fp_offset,
                    next: roots,
                });
                roots = info.roots.len() as u32 - 1;
            }
        }
        let landing_pad = match call.exception_handlers {
            [FinalizedMachExceptionHandler::Default(pad)] => *pad,
            _ => 0,
        };
        if roots != NO_LINK || landing_pad != 0 {
            info.safepoints.push(Safepoint {
                return_offset: call.ret_addr,
                landing_pad,
                roots,
            });
        }
    }
    assert!(maps.next().is_none(), "every stack map is a call's");
    Ok(info)
}

fn sites(func: &Function, compiled: &CompiledCode, positions: &Positions) -> Vec<Site> {
    let buffer = &compiled.buffer;
    let traps = buffer
        .traps()
        .iter()
        .map(|trap| (trap.offset, Some(trap.code)));
    let calls = buffer.call_sites().map(|call| (call.ret_addr - 1, None));
    let mut points: Vec<_> = traps.chain(calls).collect();
    points.sort_by_key(|&(offset, _)| offset);

    let mut ranges = buffer.get_srclocs_sorted().iter().peekable();
    let site = |(offset, code): (u32, Option<TrapCode>)| {
        while ranges.next_if(|range| range.end <= offset).is_some() {}
        let range = ranges.peek().filter(|range| range.start <= offset);
        let mut inst = Inst::from_u32(range.expect("an instruction made the code").loc.bits());
        if code == Some(TrapCode::HEAP_OUT_OF_BOUNDS) {
            inst = faulting_access(func, inst);
        }
        let position = positions.0[inst];
        assert!(
            !SourceLoc::new(position).is_default(),
            "what traps or calls has a position"
        );
        Site::new(offset as usize, position, code.map(trap_of))
    };
    points.into_iter().map(site).collect()
}
