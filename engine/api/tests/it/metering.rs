//! Fuel and deadlines bound long opcodes, and the way back up a recursion.

use breakeven::*;

use crate::guest::*;

const DECLARATIONS: &str = r#"
    (type $bytes (array (mut i8))) (type $refs (array (mut funcref)))
    (import "host" "tick" (func $tick))
    (memory (export "memory") 64) (memory $wide i64 64) (table $table 100000 funcref)"#;

/// Opcodes on `(local.get $n)` elements, each with the size of an element.
const LONG_OPCODES: &[(&str, u64)] = &[
    (
        "(memory.fill (i32.const 0) (i32.const 1) (local.get $n))",
        1,
    ),
    (
        "(memory.fill $wide (i64.const 0) (i32.const 1) (i64.extend_i32_u (local.get $n)))",
        1,
    ),
    (
        "(memory.copy (i32.const 0) (i32.const 1) (local.get $n))",
        1,
    ),
    (
        "(memory.copy $wide 0 (i64.const 0) (i32.const 1) (local.get $n))",
        1,
    ),
    (
        "(memory.init $data (i32.const 0) (i32.const 0) (local.get $n))",
        1,
    ),
    (
        "(table.fill (i32.const 0) (ref.null func) (local.get $n))",
        4,
    ),
    ("(table.copy (i32.const 1) (i32.const 0) (local.get $n))", 4),
    (
        "(table.init $elem (i32.const 0) (i32.const 0) (local.get $n))",
        4,
    ),
    ("(drop (table.grow (ref.null func) (local.get $n)))", 4),
    (
        "(array.fill $bytes (global.get $bytes) (i32.const 0) (i32.const 1) (local.get $n))",
        1,
    ),
    (
        "(array.copy $bytes $bytes (global.get $bytes) (i32.const 0) (global.get $bytes) (i32.const 0) (local.get $n))",
        1,
    ),
    (
        "(array.init_data $bytes $data (global.get $bytes) (i32.const 0) (i32.const 0) (local.get $n))",
        1,
    ),
    (
        "(array.init_elem $refs $elem (global.get $refs) (i32.const 0) (i32.const 0) (local.get $n))",
        4,
    ),
    ("(drop (array.new $bytes (i32.const 1) (local.get $n)))", 1),
    ("(drop (array.new_default $refs (local.get $n)))", 4),
    (
        "(drop (array.new_data $bytes $data (i32.const 0) (local.get $n)))",
        1,
    ),
    (
        "(drop (array.new_elem $refs $elem (i32.const 0) (local.get $n)))",
        4,
    ),
];
const LONG: i32 = 6400;

/// Runs a test in each mix with fuel and epochs on, plenty of both, and an import that advances the epoch.
fn each_metered(module: &str, mut test: impl FnMut(&mut Guest)) {
    each_mix_with(
        |config| _ = config.consume_fuel(true).epoch_interruption(true),
        |guest| {
            let tick = |caller: Caller<'_, ()>| caller.engine().increment_epoch();
            guest.linker.func_wrap("host", "tick", tick).unwrap();
            refill(guest, 1 << 40);
            test(guest.load(format!("{DECLARATIONS} {module}")));
        },
    );
}

fn refill(guest: &mut Guest, fuel: u64) {
    guest.store.set_fuel(fuel).unwrap();
    guest.store.set_epoch_deadline(1);
}

#[test]
fn long_opcodes_are_charged_by_size() {
    let funcs = each(LONG_OPCODES.iter().enumerate(), |(index, (code, _))| {
        format!(r#"(func (export "{index}") (param $n i32) {code})"#)
    });
    let module = format!(
        r#"(global $bytes (ref $bytes) (array.new_default $bytes (i32.const {LONG})))
           (global $refs (ref $refs) (array.new_default $refs (i32.const {LONG})))
           (data $data "{}") (elem $elem func {}) {funcs}"#,
        "x".repeat(LONG as usize),
        "$tick ".repeat(LONG as usize),
    );
    each_metered(&module, |guest| {
        for (index, (code, element_bytes)) in LONG_OPCODES.iter().enumerate() {
            let name = index.to_string();
            let mut cost = |len: i32| {
                refill(guest, 10_000);
                guest.call::<_, ()>(&name, len);
                10_000 - guest.store.get_fuel().unwrap()
            };
            let plain = cost(0);
            assert_eq!(cost(1000), plain, "{code}");
            assert_eq!(cost(LONG), plain + 100 * element_bytes, "{code}");
            refill(guest, 99);
            assert_eq!(guest.trap(&name, &[LONG]), Trap::OutOfFuel, "{code}");
        }
    });
}

#[test]
fn wide_structs_and_constant_expressions_are_charged_by_size() {
    let module = format!(
        r#"(type $wide (struct {})) (func (export "new") (drop (struct.new_default $wide)))"#,
        "(field v128)".repeat(400)
    );
    each_metered(&module, |guest| {
        refill(guest, 1000);
        guest.call::<(), ()>("new", ());
        assert_eq!(guest.store.get_fuel().unwrap(), 1000 - 101);
        let huge = "(type (array i8)) (global anyref (array.new_default 0 (i32.const 1000000000)))";
        assert_eq!(trap_of(guest.try_load(huge)), Trap::OutOfFuel);
    });
}

#[test]
fn a_copy_in_steps_is_one_copy() {
    let module = r#"(func (export "copy") (param i32 i32 i32) (memory.copy (local.get 0) (local.get 1) (local.get 2)))"#;
    let pattern = (0..251).collect::<Vec<u8>>().repeat(17_000);
    each_metered(module, |guest| {
        let mut expected = pattern[..64 << 16].to_vec();
        guest.memory("memory").copy_from_slice(&expected);
        for (to, from) in [(7, 0), (0, 11)] {
            let len = (3 << 20) + 5;
            guest.call::<_, ()>("copy", (to, from, len));
            expected.copy_within(from as usize..(from + len) as usize, to as usize);
            assert!(guest.memory("memory") == expected);
        }
        for operands in [
            [0, 1, 64 << 16],
            [1, 0, 64 << 16],
            [0, 1, -1],
            [-1, 0, 5000],
        ] {
            assert_eq!(guest.trap("copy", &operands), Trap::MemoryOutOfBounds);
            assert!(guest.memory("memory") == expected);
        }
    });
}

#[test]
fn a_deadline_ends_a_fill_midway() {
    let module = r#"(memory (export "memory") 4096)
        (func (export "fill") (memory.fill (i32.const 0) (i32.const 1) (i32.const 0x10000000)))"#;
    each_mix_with(
        |config| _ = config.epoch_interruption(true),
        |guest| {
            let instance = guest.load(module).instance();
            let memory = instance.get_memory(&mut guest.store, "memory").unwrap();
            // Every poll is late, and the first after the fill has begun ends it.
            guest.store.epoch_deadline_callback(move |store| {
                Ok(match memory.data(&store)[0] {
                    0 => UpdateDeadline::Continue(0),
                    _ => UpdateDeadline::Interrupt,
                })
            });
            assert_eq!(guest.trap("fill", &[]), Trap::Interrupt);
            let bytes = guest.memory("memory");
            assert_eq!((bytes[0], bytes[0x0fff_ffff]), (1, 0));
        },
    );
}

#[test]
fn the_way_back_up_a_recursion_polls() {
    let count = "(i32.store (i32.const 0) (i32.add (i32.load (i32.const 0)) (i32.const 1)))";
    let less = "(i32.sub (local.get 0) (i32.const 1))";
    let module = format!(
        r#"(tag $up)
           (func $return (export "return") (param i32 i32)
             (if (local.get 0) (then (call $return {less} (local.get 1))))
             {count}
             (if (i32.eq (local.get 0) (local.get 1)) (then (return_call $tick))))
           (func $throw (export "throw") (param i32 i32)
             (block (try_table (catch_all 0) (if (local.get 0) (then (call $throw {less} (local.get 1))))))
             {count}
             (throw $up))"#
    );
    each_metered(&module, |guest| {
        let mut frames_done = |name, tick_at, fuel, trap| {
            refill(guest, fuel);
            assert_eq!(guest.trap(name, &[100, tick_at]), trap);
            std::mem::take(&mut guest.memory("memory")[0])
        };
        assert_eq!(frames_done("return", 9, 1 << 40, Trap::Interrupt), 10);
        // The way down takes 702, and each frame on the way up 10 or 7.
        assert_eq!(frames_done("return", -1, 800, Trap::OutOfFuel), 10);
        assert_eq!(frames_done("throw", -1, 800, Trap::OutOfFuel), 15);
    });
}
