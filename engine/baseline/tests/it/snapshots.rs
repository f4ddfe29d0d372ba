//! The disassembly of small functions, so that a change in the code shows in review.
//!
//! `UPDATE_EXPECT=1 cargo test -p breakeven-baseline` rewrites the files in `snapshots/`.

use breakeven_baseline::Options;

use crate::listing::disassemble;
use crate::{COUNTING, PINNED, compile};

#[track_caller]
fn check(name: &str, text: &str, guard_pages: &str, options: Options) {
    let code = compile(text, guard_pages, options).unwrap();
    let path = format!("snapshots/{}/{name}.txt", std::env::consts::ARCH);
    expect_test::expect_file![path].assert_eq(&disassemble(code));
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
fn accesses_that_share_an_index() {
    let text = "(memory 1) (func (param $at i32) (param $x i64)
        (i64.store offset=16 (local.get $at) (i64.add (local.get $x) (i64.load offset=8 (local.get $at))))
        (i32.store16 offset=2 (local.get $at) (i32.const 0))
        (i32.store (i32.const 0x100010) (i32.load8_s offset=0x100001 (local.get $at))))";
    check("accesses", text, "on", PINNED);
}

#[test]
fn vectors() {
    let text = "(func (param $a v128) (param $b v128) (param $count i32) (result v128 i32)
        (v128.bitselect (i32x4.extmul_high_i16x8_u (local.get $a) (local.get $b))
                        (i16x8.shr_s (local.get $a) (local.get $count))
                        (f32x4.lt (local.get $a) (local.get $b)))
        (i8x16.bitmask (i8x16.shuffle 0 16 1 17 2 18 3 19 4 20 5 21 6 22 7 23 (local.get $a) (local.get $b))))";
    check("vectors", text, "on", PINNED);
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
