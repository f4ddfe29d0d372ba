//! Components as an embedder sees them. The board has the component model's own scripts.

mod concurrent;
mod hostile;
mod round_trip;
mod suspending;

/// A core instance `$heap` with a memory and an allocator, and the options that name them.
const HEAP: &str = r#"
    (core module $heap
        (memory (export "memory") 16)
        (global $top (mut i32) (i32.const 1024))
        (func (export "realloc") (param $old i32) (param $had i32) (param i32) (param $size i32) (result i32)
            (memory.copy (global.get $top) (local.get $old)
                (select (local.get $had) (local.get $size) (i32.lt_u (local.get $had) (local.get $size))))
            (global.get $top)
            (global.set $top (i32.and (i32.add (global.get $top) (i32.add (local.get $size) (i32.const 7))) (i32.const -8)))))
    (core instance $heap (instantiate $heap))"#;
const OPTIONS: &str =
    r#"(memory (core memory $heap "memory")) (realloc (core func $heap "realloc"))"#;
