//! The disassembly of small functions, so that a change in the code shows in review.
//!
//! `UPDATE_EXPECT=1 cargo test -p breakeven-baseline` rewrites the files in `snapshots/`.

use std::fmt::Write;

use breakeven_baseline::Options;
use iced_x86::{
    Decoder, Formatter, Instruction, IntelFormatter, MemorySizeOptions, Mnemonic, Register,
};

use crate::{COUNTING, Code, PINNED, compile};

/// Lists the code up to its data, with its symbols. Offsets into the runtime's structures are not the
/// compiler's choice, so they are blanked out.
fn disassemble(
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

#[track_caller]
fn check(name: &str, text: &str, guard_pages: &str, options: Options) {
    let code = compile(text, guard_pages, options).unwrap();
    expect_test::expect_file![format!("snapshots/{name}.txt")].assert_eq(&disassemble(code));
}

const SUM: &str = "(memory 1) (func (param $at i32) (param $end i32) (result i32) (local $sum i32)
    (loop
      (local.set $sum (i32.add (local.get $sum) (i32.load offset=4 (local.get $at))))
      (br_if 0 (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 8))) (local.get $end))))
    (local.get $sum))";

#[test]
fn a_loop_under_each_option() {
    check("sum", SUM, "on", PINNED);
    check("sum-unpinned", SUM, "on", Options::default());
    check("sum-unguarded", SUM, "off", PINNED);
    check("sum-counting", SUM, "on", COUNTING);
}

#[test]
fn recursion() {
    let text = "(func $fib (param $n i32) (result i32)
        (if (result i32) (i32.lt_u (local.get $n) (i32.const 2))
          (then (local.get $n))
          (else (i32.add (call $fib (i32.sub (local.get $n) (i32.const 1)))
                         (call $fib (i32.sub (local.get $n) (i32.const 2)))))))";
    check("fib", text, "on", PINNED);
}

#[test]
fn arithmetic() {
    let text = "(func (param $a i32) (param $b i32) (param $x f64) (param $y f64) (result i32 f64)
        (select (i32.add (local.get $a) (i32.shl (local.get $b) (i32.const 2)))
                (i32.div_u (i32.rotl (local.get $a) (i32.const 5)) (i32.const 10))
                (i32.and (local.get $b) (i32.const 1)))
        (select (local.get $x) (local.get $y) (f64.lt (local.get $x) (local.get $y))))";
    check("arithmetic", text, "on", PINNED);
}

#[test]
fn a_table_of_branches_and_an_indirect_call() {
    let text = "(table 1 funcref) (func (param $case i32) (result i32)
        (block (block (br_table 0 1 1 0 (local.get $case)))
          (return_call_indirect (result i32) (local.get $case)))
        (i32.const 7))";
    check("dispatch", text, "on", PINNED);
}

#[test]
fn an_interpreters_loop() {
    let text = "(memory 1) (func (param $at i32) (result i32) (local $sum i32)
        (block $done (loop $next
          (local.set $at (i32.add (local.get $at) (i32.const 1)))
          (block $double (block $add (br_table $add $double $done (i32.load8_u (local.get $at))))
            (local.set $sum (i32.add (local.get $sum) (i32.const 3)))
            (br $next))
          (local.set $sum (i32.shl (local.get $sum) (i32.const 1)))
          (br $next)))
        (local.get $sum))";
    check("interpreter", text, "on", PINNED);
}
