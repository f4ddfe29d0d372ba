//! A fault is a trap only at an instruction that was expected to fault.

use breakeven_runtime::Trap;

use crate::listing::accesses;
use crate::{PINNED, compile};

#[test]
fn each_access_to_memory_and_nothing_else_starts_a_site() {
    let cases = [
        ("(drop (i32.load (global.get $at)))", 1),
        (
            "(drop (i64.add (i64.const 0x123456789) (i64.load (local.get 0))))",
            1,
        ),
        ("(drop (f64.sub (f64.const 1) (f64.load (local.get 0))))", 1),
        ("(i32.store16 (i32.const -8) (local.get 0))", 1),
        ("(v128.store (local.get 0) (v128.const i64x2 0 0))", 1),
        (
            "(drop (i32.atomic.rmw16.and_u (global.get $at) (i32.const 1)))",
            1,
        ),
        (
            "(drop (i64.atomic.rmw.add (i32.const -8) (i64.const 1)))",
            1,
        ),
        (
            "(memory.copy (local.get 0) (i32.const -99) (i32.const 40))",
            6,
        ),
    ];
    for (access, least) in cases {
        let text =
            format!("(memory 1) (global $at (mut i32) (i32.const 0)) (func (param i32) {access})");
        let code = compile(&text, "on", PINNED).unwrap();
        let sites = code.sites.iter();
        let sites: Vec<_> = (sites.filter(|site| site.trap() == Some(Trap::MemoryOutOfBounds)))
            .map(|site| site.code_offset() as u64)
            .collect();
        let found = accesses(&code);
        assert!(sites.len() >= least, "{access}");
        assert_eq!(sites, found, "{access}");
    }
}
