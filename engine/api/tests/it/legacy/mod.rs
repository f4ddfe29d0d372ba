//! Legacy exceptions, under every tier and several mixes.

mod model;

use breakeven::*;

use crate::generated::{Random, seeds};
use crate::guest::{Guest, MIXES, assert_error, config, each_mix, engine, error_of};

#[test]
fn random_nests_do_what_the_proposal_says_for_the_same_fuel() {
    let lazy = [
        "lazy-validate=on endtable=scan",
        "lazy-validate=on tier-seed=4",
    ];
    for seed in seeds(5) {
        let nest = model::Nest::new(&mut Random(seed));
        let mut fuel_left = None;
        for mix in MIXES.iter().chain(&lazy) {
            let mut guest = Guest::new(&Engine::new(config(mix).consume_fuel(true)).unwrap());
            guest.store.set_fuel(1 << 30).unwrap();
            guest.load(nest.text());
            let mut random = Random(seed);
            for _ in 0..60 {
                let coins = (random.next() & random.next()) as i64;
                let result: i64 = guest.call("run", coins);
                assert_eq!(result, nest.result(coins), "seed {seed} under {mix}");
            }
            let left = guest.store.get_fuel().unwrap();
            assert_eq!(*fuel_left.get_or_insert(left), left, "{seed} under {mix}");
        }
    }
}

#[test]
fn a_caught_exception_and_its_payload_survive_collections_and_tiering() {
    each_mix(|guest| {
        guest.load(
            r#"(type $box (struct (field i32))) (tag $e (param (ref $box) v128))
            (func (export "run") (param $n i32) (result i32)
              (try (result i32)
                (do (try (do (throw $e (struct.new $box (i32.const 40)) (v128.const i32x4 2 0 0 0)))
                      (catch_all
                        (loop $again
                          (drop (struct.new $box (local.get $n)))
                          (try (do (throw $e (struct.new $box (local.get $n)) (v128.const i64x2 0 0)))
                            (catch $e (drop) (drop)))
                          (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
                        (rethrow 0)))
                    (i32.const 0))
                (catch $e (local.set $n (i32x4.extract_lane 0))
                  (i32.add (struct.get $box 0) (local.get $n)))))"#,
        );
        assert_eq!(guest.int("run", 300), 42);
    });
}

#[test]
fn casts_and_null_tests_branch_past_a_try() {
    each_mix(|guest| {
        guest.load(
            r#"(func (export "run") (param i32) (result i32)
              (block $null
                (return (i31.get_s (block $small (result (ref i31))
                  (try (do (br_on_cast $small anyref (ref i31)
                             (br_on_null $null (select (result anyref)
                               (ref.i31 (local.get 0)) (ref.null any) (local.get 0))))
                           (drop))
                    (catch_all))
                  (unreachable)))))
              (i32.const -1))"#,
        );
        assert_eq!([guest.int("run", 0), guest.int("run", 5)], [-1, 5]);
    });
}

#[test]
fn backtraces_give_offsets_in_the_module_as_it_was_loaded() {
    each_mix(|guest| {
        let module = Module::new(
            guest.store.engine(),
            r#"(tag $e)
            (func $inner (try (do (throw $e)) (catch $e (br_if 1 (i32.const 0)) (unreachable) (rethrow 0))))
            (func $outer (export "run") (try (do (try (do (call $inner)) (delegate 1))) (catch_all)))"#,
        );
        let module = module.unwrap();
        let error = error_of(guest.instantiate(&module).unwrap().run("run", &[]));
        let frames = error.downcast_ref::<WasmBacktrace>().unwrap().frames();
        let seen = frames.iter().map(|frame| {
            let opcode = module.info().bytes[frame.module_offset().unwrap()];
            (frame.func_name(), frame.func_offset(), opcode)
        });
        assert_eq!(
            seen.collect::<Vec<_>>(),
            [
                (Some("inner"), Some(11), 0x00),
                (Some("outer"), Some(5), 0x10)
            ]
        );
    });
}

#[test]
fn a_folded_try_is_an_operand_anywhere_and_errors_keep_their_place() {
    let mut guest = Guest::new(&engine());
    guest.load(
        r#"(tag $e) (func (export "run") (result i32)
          (if (result i32) (try $t (result i32) (do (try (do (throw $e)) (delegate $t)) (i32.const 0))
                             (; (do ;) (catch $e (i32.const 1)))
            (then (i32.add (try (result i32) (do (i32.const 2)) (delegate 0)) (i32.const 3)))
            (else (i32.const 0))))"#,
    );
    assert_eq!(guest.int("run", ()), 5);
    assert_error(
        guest.try_load("(func\n(try (do) (catch_all)) (try (do) (catch_all)) (oops))"),
        ":2:48",
    );
    assert_error(
        guest.try_load("(func (try (do (try (do) (delegate 0) (catch_all)))))"),
        "after its `do`",
    );
}
