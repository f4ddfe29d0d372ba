//! Code that is recompiled by a profile does what the interpreter does, whatever the profile says.

use std::sync::{Arc, Mutex};

use breakeven::*;

use crate::generated::{Random, seeds};
use crate::guest::*;

/// What a call returns or how it fails, with every frame, and the fuel that it leaves.
fn outcome(guest: &mut Guest, name: &str, args: (i32, i32)) -> String {
    match guest.try_call::<_, i32>(name, args) {
        Ok(result) => format!("{result}, fuel {:?}", guest.store.get_fuel().ok()),
        Err(error) => {
            let frames = error.downcast_ref::<WasmBacktrace>().unwrap().frames();
            let offsets: Vec<_> = frames.iter().map(FrameInfo::module_offset).collect();
            format!("{} at {offsets:x?}", error.root_cause())
        }
    }
}

/// `run` calls `outer` in a loop, which calls the table's first function, and at the end the one that it is told.
const NESTED: &str = r#"
    (type $step (func (param i32) (result i32)))
    (type $box (struct (field i32)))
    (tag $stop (param i32))
    (table funcref (elem $boxes $divides $throws $other))
    (func $other)
    (func $throws (type $step) (throw $stop (local.get 0)))
    (func $divides (type $step) (i32.div_u (i32.const 1000) (local.get 0)))
    (func $boxes (type $step) (local $old (ref null $box))
      (local.set $old (struct.new $box (local.get 0)))
      (if (i32.eqz (local.get 0)) (then (return (i32.const 7))))
      (drop (struct.new $box (i32.const -1)))
      (struct.get $box 0 (local.get $old)))
    (func $outer (param $which i32) (param $x i32) (result i32) (local $kept (ref null $box))
      (local.set $kept (struct.new $box (i32.const 3)))
      (i32.add (call_indirect (type $step) (local.get $x) (local.get $which))
               (struct.get $box 0 (local.get $kept))))
    (func $run (export "run") (param $last i32) (param $n i32) (result i32) (local $sum i32)
      (loop
        (local.set $n (i32.sub (local.get $n) (i32.const 1)))
        (local.set $sum (i32.add (local.get $sum)
          (call $outer (select (i32.const 0) (local.get $last) (local.get $n)) (local.get $n))))
        (br_if 0 (local.get $n)))
      (local.get $sum))
    (func (export "catch") (param i32 i32) (result i32)
      (block (result i32)
        (try_table (result i32) (catch $stop 0) (call $run (local.get 0) (local.get 1)))))"#;

#[test]
fn inlined_calls_keep_their_results_traps_frames_and_fuel() {
    let observe = |mix: &str, has_fuel: bool| {
        let guest = &mut Guest::new(&Engine::new(config(mix).consume_fuel(has_fuel)).unwrap());
        guest.load(NESTED);
        let calls = (0..5).flat_map(|last| [("run", last), ("catch", last)]);
        let mut seen = Vec::new();
        for (name, last) in calls.filter(|&call| call != ("run", 2)) {
            // The smaller amounts run out at each kind of poll in turn.
            for fuel in (40..100).step_by(5).chain([1000]) {
                has_fuel.then(|| guest.store.set_fuel(fuel).unwrap());
                seen.push(outcome(guest, name, (last, 3)));
            }
        }
        seen
    };
    for has_fuel in [false, true] {
        let expected = observe("", has_fuel);
        for seed in 1..12 {
            let mix = format!(
                "optimize=eager profile-seed={seed} gc-stress=on block-layout=on guess-callees=on"
            );
            assert_eq!(observe(&mix, has_fuel), expected, "under {mix}");
        }
    }
}

/// Calls until a function has top-tier code, and returns what became of it on the way.
#[cfg(all(feature = "baseline", feature = "optimizer", target_os = "linux"))]
fn history(text: &str, func: u32, mut call: impl FnMut(&mut Guest)) -> Vec<(Tier, bool, bool)> {
    let (events, mut config) = (Arc::new(Mutex::new(Vec::new())), Config::new());
    let log = events.clone();
    for gate in ["recompile", "block-layout", "guess-callees", "cranelift"] {
        config.gate(gate, "on").unwrap();
    }
    config.compile_threads(1).on_tier_event(move |event| {
        let kind = (event.tier, event.has_counters, event.is_profile_guided);
        log.lock()
            .unwrap()
            .extend((event.func == func).then_some(kind));
    });
    let guest = &mut Guest::new(&Engine::new(&config).unwrap());
    guest.load(text);
    let start = std::time::Instant::now();
    while events
        .lock()
        .unwrap()
        .iter()
        .all(|it| it.0 != Tier::Optimized)
    {
        assert!(start.elapsed().as_secs() < 120, "it was never optimized");
        call(guest);
    }
    call(guest);
    let mut events = events.lock().unwrap().clone();
    events.dedup();
    events
}

#[test]
#[cfg(all(feature = "baseline", feature = "optimizer", target_os = "linux"))]
fn a_hot_function_is_counted_and_then_recompiled() {
    let reference = &mut Guest::new(&Engine::new(&config("")).unwrap());
    let expected = [0, 1, 3, 4].map(|last| outcome(reference.load(NESTED), "run", (last, 500)));
    let events = history(NESTED, 5, |guest| {
        let seen = [0, 1, 3, 4].map(|last| outcome(guest, "run", (last, 500)));
        assert_eq!(seen, expected);
    });
    assert!(
        events.contains(&(Tier::Baseline, true, false)),
        "{events:?}"
    );
    assert!(
        events.contains(&(Tier::Optimized, false, true)),
        "{events:?}"
    );
}

#[test]
#[cfg(all(feature = "baseline", feature = "optimizer", target_os = "linux"))]
fn code_with_a_local_for_every_value_goes_to_cranelift() {
    let text = r#"(func (export "run") (param $n i32) (local $a i32) (local $b i32) (local $c i32)
        (loop (local.set $a (local.get $n)) (local.set $b (i32.const 1))
              (local.set $c (i32.sub (local.get $a) (local.get $b))) (local.set $n (local.get $c))
              (local.set $a (local.get $n)) (br_if 0 (local.get $a))))"#;
    let events = history(text, 0, |guest| guest.call("run", 10_000));
    assert!(
        events.contains(&(Tier::Optimized, false, false)),
        "{events:?}"
    );
}

/// Statements on the few locals from `first` on, some of which may be read before they are written.
fn statements(random: &mut Random, first: usize, depth: usize) -> String {
    let statement = |_| {
        let [a, b] = [(); 2].map(|()| first + random.below(4));
        let bit = format!(
            "(i32.and (local.get $sum) (i32.const {}))",
            1 << random.below(5)
        );
        let kind = random.below(if depth < 3 { 9 } else { 5 });
        let mut inner = || statements(random, first + depth % 2 * 2, depth + 1);
        match kind {
            0..=2 => format!("(local.set {a} (i32.add (local.get $sum) (i32.const {b})))"),
            3 => format!(
                "(local.set $sum (i32.add (i32.mul (local.get $sum) (i32.const 31)) (local.get {a})))"
            ),
            4 if depth > 0 => format!("(br_if $out {bit})"),
            5 => format!("(if $out {bit} (then {}) (else {}))", inner(), inner()),
            6 => format!(
                "(loop (block $out {}) (br_if 0 (i32.and (local.tee $turn (i32.add (local.get $turn) (i32.const 1)))
                                                        (i32.lt_u (local.get $turn) (i32.const 400)))))",
                inner()
            ),
            7 | 8 => format!("(block $out {})", inner()),
            _ => String::new(),
        }
    };
    (0..5).map(statement).collect()
}

#[test]
fn locals_that_share_keep_their_values() {
    for seed in seeds(3) {
        let random = &mut Random(seed);
        let body: String = (0..50)
            .map(|part| statements(random, 2 + 5 * part, 0))
            .collect();
        let text = format!(
            r#"(func (export "run") (param $sum i32) (result i32) (local $turn i32) (local {})
                 {body} (local.get $sum))"#,
            "i32 ".repeat(260)
        );
        observed(
            |_| {},
            |guest| {
                guest.load(&text);
                [1, 22, 333, 4444].map(|sum| guest.int("run", sum))
            },
        );
    }
}
