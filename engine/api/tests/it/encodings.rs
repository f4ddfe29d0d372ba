//! Baseline code gives the interpreter's answers where an encoding's fields run out: with long branches, large
//! frames, far fields, and each shape of immediate. So it does where instructions are fused or shared.

use breakeven::*;

use crate::guest::*;

const TIERS: [&str; 3] = [
    "baseline=eager pin-locals=on guard-pages=on",
    "baseline=eager pin-locals=off guard-pages=off",
    "baseline=hot baseline-threshold=1 osr=on parallel-compile=off",
];
const INPUTS: [i64; 6] = [0, 1, -1, 0x8000_0000, 0x7654_3210_89ab_cdef, i64::MIN + 6];

/// Calls each export with each input, and compares the results or traps, and then any memory.
fn check(module: &str, inputs: &[i64]) {
    let module = wat::parse_str(module).unwrap();
    let observe = |tier| {
        let mut config = config(tier);
        config.on_tier_event(|event| assert!(event.outcome.is_ok(), "{event}"));
        let mut guest = Guest::new(&Engine::new(&config).unwrap());
        let instance = guest.load(&module).instance();
        let funcs = instance
            .exports(&mut guest.store)
            .filter(|export| export.name() != "memory");
        let names: Vec<_> = funcs.map(|export| export.name().to_owned()).collect();
        let mut seen = Vec::new();
        for (name, &input) in names
            .iter()
            .flat_map(|name| inputs.iter().map(move |input| (name, input)))
        {
            let result = guest.try_call::<i64, i64>(name, input);
            seen.push((
                format!("{name} of {input:#x}"),
                result.map_err(|error| trap_of::<()>(Err(error))),
            ));
        }
        let memory = instance.get_memory(&mut guest.store, "memory");
        (
            seen,
            memory.map(|memory| memory.data(&guest.store).to_vec()),
        )
    };
    let (expected, memory) = observe("");
    assert!(expected.iter().any(|(_, result)| result.is_ok()));
    for tier in TIERS {
        let (seen, seen_memory) = observe(tier);
        for (seen, expected) in seen.iter().zip(&expected) {
            assert_eq!(seen, expected, "under {tier}");
        }
        assert!(seen_memory == memory, "the memory differs under {tier}");
    }
}

/// A function from `$x` to an `i64`.
fn func(name: impl std::fmt::Display, body: &str) -> String {
    format!("(func (export \"{name}\") (param $x i64) (result i64) {body})")
}

/// One that computes an integer of a type from `$a` and `$b`, and is named for that.
fn expression(ty: &str, body: &str) -> String {
    let (narrow, widen) = if ty == "i32" {
        ("i32.wrap_i64", "i64.extend_i32_u")
    } else {
        ("", "")
    };
    let start = format!(
        "(local $a {ty}) (local $b {ty}) (local $c {ty}) local.get $x {narrow} local.set $a
         (i64.rotl (local.get $x) (i64.const 23)) {narrow} local.set $b"
    );
    func(
        body.replace("T.", &format!("{ty}.")),
        &format!("{start} {} {widen}", body.replace("T.", &format!("{ty}."))),
    )
}

#[test]
fn branches_and_constants_reach_across_a_large_function() {
    // A division is two bytes and several instructions, so the last two are larger than they look.
    let sums = "local.get $x i64.const 0x123456789abcdef i64.add local.set $x ";
    let divisions = "local.get 1 i64.rem_s local.get $x i64.xor local.get 1 i64.div_s ";
    let fillers = [
        sums.repeat(2_000),
        sums.repeat(60_000),
        format!("local.get $x {} local.set $x", divisions.repeat(900)),
        format!("local.get $x {} local.set $x", divisions.repeat(28_000)),
    ];
    for filler in fillers {
        let body = format!(
            "(local i64) (local $turns i32) (local.set 1 (i64.const 3))
            (drop (i64.div_u (i64.const 1) (local.get $x)))
            (block $out (loop $again (block $skip (block $run
              (br_if $out (i64.eqz (i64.and (local.get $x) (i64.const 0x100000001))))
              (local.set $x (i64.add (local.get $x) (i64.trunc_f64_s (f64.const 1234.567))))
              (local.set $x (i64x2.extract_lane 1 (i64x2.add (i64x2.splat (local.get $x)) (v128.const i64x2 5 6))))
              (local.set $x (call_indirect (param i64) (result i64) (local.get $x) (i32.const 0)))
              (br_if $out (i64.lt_s (local.get $x) (i64.const 0)))
              (br_table $run $skip $run (local.get $turns)))
              {filler})
              (br_if $again (i32.and (local.tee $turns (i32.add (local.get $turns) (i32.const 1))) (i32.const 3)))))
            (local.get $x)"
        );
        let callee = "(table funcref (elem $next)) (func $next (param i64) (result i64) (i64.add (local.get 0) (i64.const 1)))";
        check(&format!("{callee} {}", func("large", &body)), &INPUTS);
    }
}

#[test]
fn frames_and_instances_may_be_large() {
    for count in [50, 62, 600, 5000] {
        let globals = each(0..count, |at| {
            format!("(global (mut i64) (i64.const {at}))")
        });
        let set = each(0..count, |at| {
            format!(
                "(local.set {} (i64.add (local.get {at}) (global.get {at})))",
                at + 1
            )
        });
        let sum = each(0..count, |at| {
            format!(
                "(global.set {at} (local.get {at})) local.get {at} i64.xor i64.const 1 i64.rotl"
            )
        });
        let body = format!(
            "(local {}) {set} (block (try_table (catch_all 0) (call $throw))) local.get $x {sum}",
            "i64 ".repeat(count)
        );
        check(
            &format!(
                "(tag) (func $throw (throw 0)) {globals} {}",
                func("large", &body)
            ),
            &INPUTS,
        );
    }
}

#[test]
fn each_shape_of_immediate_is_exact() {
    let runs = [1, 3, 12, 13, 16, 31, 32, 63].map(|ones| u64::MAX >> (64 - ones));
    let repeated = [
        0x5555_5555_5555_5555,
        0x0e0e_0e0e_0e0e_0e0e,
        0x8001_8001_8001_8001,
        0x00ff_0000_00ff_0000,
    ];
    let others = [0x1000, 0xab_cdef, 0x100_0000, 0x0101_0102, 0x1234_0000_5678];
    let turned = runs
        .into_iter()
        .flat_map(|run| [0, 12, 31, 60].map(|count| run.rotate_left(count)));
    let mut constants: Vec<_> = turned
        .chain(repeated)
        .chain(others)
        .flat_map(|bits| [bits, bits.wrapping_neg()])
        .collect();
    let mut funcs = String::new();
    for (ty, mask) in [("i64", u64::MAX), ("i32", u32::MAX.into())] {
        constants.iter_mut().for_each(|bits| *bits &= mask);
        constants.sort_unstable();
        constants.dedup();
        funcs += &each(&constants, |bits| {
            let apply = |op| format!("local.get $a T.const {bits} T.{op}");
            let sum = each(["sub", "and", "or", "xor", "mul"], |op| {
                apply(op) + " T.add T.const 7 T.rotl"
            });
            let tests = each(["lt_u", "ge_s", "eq", "and T.eqz"], |op| {
                format!(
                    "local.tee $c T.const 3 T.mul local.get $c {} select T.const 1 T.add",
                    apply(op)
                )
            });
            expression(ty, &format!("{} {sum} {tests}", apply("add")))
        });
    }
    let floats = [
        0.0625, 0.125, 0.1328125, 0.12890625, -1.0, 1.9375, 2.0, -31.0, 31.5, 32.0,
    ];
    funcs += &each(floats, |float| {
        let single =
            format!("(i64.extend_i32_u (i32.reinterpret_f32 (f32.neg (f32.const {float}))))");
        func(
            float,
            &format!("(i64.xor (i64.reinterpret_f64 (f64.neg (f64.const {float}))) {single})"),
        )
    });
    check(&funcs, &INPUTS);
}

#[test]
fn fused_pairs_are_exact() {
    let firsts = [
        "T.const 5 T.shl",
        "T.const 29 T.shr_u",
        "T.const 7 T.shr_s",
        "T.const 9 T.rotl",
        "T.const -1 T.xor",
        "local.get $b T.mul",
    ];
    let mut bodies = Vec::new();
    for first in firsts {
        for second in ["add", "sub", "and", "or", "xor"] {
            bodies.extend([
                format!("local.get $a {first} local.get $b T.{second}"),
                format!("local.get $b local.get $a {first} T.{second}"),
                format!("local.get $a {first} local.tee $c local.get $c T.{second}"),
                format!(
                    "local.get $b local.get $a {first} local.tee $c T.{second} local.get $c T.add"
                ),
                format!("local.get $a {first} T.const 255 T.{second}"),
            ]);
        }
    }
    check(
        &each(["i32", "i64"], |ty| {
            each(&bodies, |body| expression(ty, body))
        }),
        &INPUTS,
    );
}

#[test]
fn accesses_follow_their_index_and_write_all_or_nothing() {
    let load = |index, offset| {
        format!("(i64.load offset={offset} (local.get {index})) i64.xor i64.const 1 i64.rotl")
    };
    let store =
        |index, offset| format!("(i64.store offset={offset} (local.get {index}) (local.get $x))");
    let step = |index| format!("(local.set {index} (i32.add (local.get {index}) (i32.const 3)))");
    let vector = "(v128.store offset=5 (local.get 1) (i64x2.splat (local.get $x)))".to_owned();
    let bodies = [
        vec![store(1, 0)],
        vec![load(1, 4), store(1, 8)],
        vec![load(1, 8), step(1), store(1, 8)],
        vec![load(1, 9), vector],
        vec![
            load(1, 8),
            load(2, 8),
            step(1),
            load(1, 16),
            load(2, 16),
            load(1, 8),
        ],
        vec![
            load(2, 4104),
            step(2),
            load(2, 8),
            load(2, 4104),
            store(2, 301),
            load(2, 40001),
        ],
        vec![
            load(1, 8),
            "(call $clobber)".into(),
            load(1, 8),
            store(1, 10),
        ],
        vec!["(i64.store (i32.const 65529) (local.get $x))".into()],
    ];
    let funcs = each(bodies.iter().enumerate(), |(name, steps)| {
        let start = "(local i32 i32) (local.set 2 (i32.and (local.tee 1 (i32.wrap_i64 (local.get $x))) (i32.const 63)))";
        func(name, &format!("{start} local.get $x {}", steps.join(" ")))
    });
    let data = each(0..64, |at| format!("\"\\{:02x}\"", (at * 73 + 129) % 256));
    let segments = each([0, 64, 4104, 4168, 65472], |at| {
        format!("(data (i32.const {at}) {data})")
    });
    let clobber = "(func $clobber (drop (i32.load offset=4 (i32.load8_u offset=4 (i32.load8_u (i32.const 1))))))";
    let inputs: Vec<_> = (65500..65540).map(|at| at | -1 << 40).collect();
    check(
        &format!("(memory (export \"memory\") 1) {segments} {clobber} {funcs}"),
        &inputs,
    );
}
