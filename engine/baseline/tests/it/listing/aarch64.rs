//! Reads aarch64 code, with yaxpeax's disassembler.

use std::fmt::Write;

use breakeven_runtime::Trap;
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Instruction, Opcode, Operand};

use crate::{Code, PINNED, compile};

/// The instructions from the entry on, with their offsets, up to the first data that one refers to.
fn instructions(code: &Code) -> impl Iterator<Item = (usize, Instruction)> {
    let mut end = code.bytes.len();
    (code.entry..).step_by(4).map_while(move |at| {
        let word = code.bytes.get(at..end).filter(|word| !word.is_empty())?;
        let instruction = InstDecoder::default()
            .decode(&mut U8Reader::new(word))
            .unwrap();
        if matches!(instruction.opcode, Opcode::LDR | Opcode::ADR) {
            end = target(at, &instruction).map_or(end, |data| data.min(end));
        }
        Some((at, instruction))
    })
}

/// The offset that an instruction refers to.
fn target(at: usize, instruction: &Instruction) -> Option<usize> {
    instruction
        .operands
        .iter()
        .find_map(|operand| match *operand {
            Operand::PCOffset(distance) => at.checked_add_signed(distance as isize),
            _ => None,
        })
}

/// Lists the code up to its data, with its symbols. Offsets into the runtime's structures are not the
/// compiler's choice, so they are blanked out.
pub fn disassemble(code: Code) -> String {
    let mut listing = String::new();
    for (at, mut instruction) in instructions(&code) {
        let target = target(at, &instruction);
        for operand in &mut instruction.operands {
            match operand {
                Operand::RegPreIndex(0 | 1 | 29 | 31, ..) => {}
                Operand::RegPreIndex(_, disp, _) => *disp = 0,
                _ => {}
            }
        }
        write!(listing, "{at:3X}  {instruction}").unwrap();
        let is_here = |offset: u32| Some(offset as usize) == target;
        match (
            code.fixups.iter().find(|fixup| is_here(fixup.offset)),
            target,
        ) {
            (Some(fixup), _) if instruction.opcode == Opcode::LDR || target == Some(at) => {
                writeln!(listing, "  ; {:?}", fixup.symbol)
            }
            (_, Some(target)) => writeln!(listing, "  ; {target:X}"),
            _ => writeln!(listing),
        }
        .unwrap();
    }
    listing
}

/// The offsets of the instructions before the first return that access linear memory.
pub fn accesses(code: &Code) -> Vec<u64> {
    let is_access = |instruction: &Instruction| {
        instruction.operands.iter().any(|operand| match *operand {
            Operand::RegPreIndex(base, ..) | Operand::RegRegOffset(base, ..) => {
                ![21, 29, 31].contains(&base)
            }
            _ => false,
        })
    };
    instructions(code)
        .take_while(|(_, instruction)| instruction.opcode != Opcode::RET)
        .filter_map(|(at, instruction)| is_access(&instruction).then_some(at as u64))
        .collect()
}

#[test]
fn a_branch_to_a_trap_is_long_only_where_it_must_be() {
    let division = "local.get 0 i32.div_s ";
    for (count, bit_test_is_long, test_is_long) in [
        (10, false, false),
        (1500, true, false),
        (60_000, true, true),
    ] {
        let text = format!(
            "(func (param i32) (result i32) (call 0 (local.get 0)) {})",
            division.repeat(count)
        );
        let code = compile(&text, "on", PINNED).unwrap();
        let first: Vec<_> = instructions(&code).take(20).collect();
        for (opcodes, trap, is_long) in [
            (
                [Opcode::TBZ, Opcode::TBNZ],
                Trap::StackOverflow,
                bit_test_is_long,
            ),
            (
                [Opcode::CBZ, Opcode::CBNZ],
                Trap::IntegerDivisionByZero,
                test_is_long,
            ),
        ] {
            let test = first
                .iter()
                .position(|(_, each)| each.opcode == opcodes[usize::from(is_long)]);
            let (at, branch) = &first[test.unwrap() + usize::from(is_long)];
            let site = code
                .sites
                .iter()
                .find(|site| Some(site.code_offset()) == target(*at, branch));
            assert_eq!(site.unwrap().trap(), Some(trap), "with {count} divisions");
        }
    }
}
