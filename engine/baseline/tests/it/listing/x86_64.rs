//! Reads x86-64 code, with iced's disassembler.

use std::fmt::Write;

use iced_x86::{
    Decoder, Formatter, Instruction, IntelFormatter, MemorySizeOptions, Mnemonic, Register,
};

use crate::Code;

/// Lists the code up to its data, with its symbols. Offsets into the runtime's structures are not the
/// compiler's choice, so they are blanked out.
pub fn disassemble(
    Code {
        bytes: code,
        fixups,
        entry,
        ..
    }: Code,
) -> String {
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_space_after_operand_separator(true);
    options.set_branch_leading_zeros(false);
    options.set_memory_size_options(MemorySizeOptions::Minimal);
    let (mut listing, mut end) = (String::new(), code.len() as u64);
    for mut instruction in Decoder::with_ip(64, &code[entry..], entry as u64, 0) {
        if instruction.ip() >= end || instruction.mnemonic() == Mnemonic::Int3 {
            break;
        }
        if instruction.is_ip_rel_memory_operand() {
            end = end.min(instruction.ip_rel_memory_address());
        }
        blank_out(&mut instruction);
        write!(listing, "{:3X}  ", instruction.ip()).unwrap();
        formatter.format(&instruction, &mut listing);
        let span = instruction.ip()..instruction.next_ip();
        if let Some(fixup) = fixups
            .iter()
            .find(|fixup| span.contains(&fixup.offset.into()))
        {
            write!(listing, "  ; {:?}", fixup.symbol).unwrap();
        }
        listing.push('\n');
    }
    listing
}

fn blank_out(instruction: &mut Instruction) {
    let is_field = ![Register::None, Register::RBP, Register::RSP, Register::RIP]
        .contains(&instruction.memory_base());
    if is_field
        && instruction.memory_index() == Register::None
        && instruction.mnemonic() != Mnemonic::Lea
    {
        instruction.set_memory_displacement64(0);
    }
}

/// The offsets of the instructions before the first return that access linear memory.
pub fn accesses(code: &Code) -> Vec<u64> {
    let is_access = |instruction: &Instruction| {
        let others = [Register::None, Register::RBP, Register::RIP, Register::R15];
        !others.contains(&instruction.memory_base()) && instruction.mnemonic() != Mnemonic::Lea
    };
    Decoder::with_ip(64, &code.bytes[code.entry..], code.entry as u64, 0)
        .into_iter()
        .take_while(|instruction| instruction.mnemonic() != Mnemonic::Ret)
        .filter(is_access)
        .map(|instruction| instruction.ip())
        .collect()
}
