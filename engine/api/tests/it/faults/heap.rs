//! Packed storage and subtyping on the garbage-collected heap.

use breakeven::*;

use crate::guest::*;

#[test]
fn packed_storage_is_cut_extended_and_spares_its_neighbours() {
    each_mix(|guest| {
        guest.load(
            r#"(type $record (struct (field (mut i8)) (field (mut i16)) (field (mut i8)) (field i64)))
            (type $bytes (array (mut i8))) (type $shorts (array (mut i16)))
            (data $d "\01\02\03\04\05\86\07")
            (func (export "struct") (param i32) (result i32 i32 i32 i32 i64) (local $s (ref $record))
              (local.set $s (struct.new $record (i32.const 0x101) (i32.const 0) (i32.const -2) (i64.const 3)))
              (struct.set $record 1 (local.get $s) (local.get 0))
              (struct.get_u $record 0 (local.get $s)) (struct.get_s $record 1 (local.get $s))
              (struct.get_u $record 1 (local.get $s)) (struct.get_u $record 2 (local.get $s))
              (struct.get $record 3 (local.get $s)))
            (func (export "bytes") (param i32) (result i32) (local $a (ref $bytes))
              (local.set $a (array.new $bytes (i32.const 0x311) (i32.const 7)))
              (array.fill $bytes (local.get $a) (i32.const 1) (i32.const 0x7fe) (i32.const 2))
              (array.set $bytes (local.get $a) (i32.const 0) (i32.const 0x1205))
              (array.copy $bytes $bytes (local.get $a) (i32.const 2) (local.get $a) (i32.const 0) (i32.const 4))
              (array.get_s $bytes (local.get $a) (local.get 0)))
            (func (export "shorts") (param i32 i32) (result i32)
              (array.get_s $shorts (array.new_data $shorts $d (local.get 0) (local.get 1)) (i32.const 1)))"#,
        );
        let fields: (i32, i32, i32, i32, i64) = guest.call("struct", 0x7654_8001);
        assert_eq!(fields, (1, -0x7fff, 0x8001, 254, 3));
        let bytes = [0, 1, 2, 3, 4, 5, 6].map(|i| guest.int("bytes", i));
        assert_eq!(bytes, [5, -2, 5, -2, -2, 0x11, 0x11]);
        assert_eq!(guest.trap("bytes", &[7]), Trap::ArrayOutOfBounds);
        assert_eq!(guest.int("shorts", (1, 3)), 0x0504);
        assert_eq!(guest.int("shorts", (2, 2)), i32::from(0x8605_u16 as i16));
        assert_eq!(guest.trap("shorts", &[2, 3]), Trap::MemoryOutOfBounds);
    });
}

#[test]
fn types_are_the_same_by_their_groups_and_related_by_declaration() {
    let types = "(rec (type $shape (sub (struct (field i32)))) (type $pad (array i8)))
        (type $circle (sub $shape (struct (field i32) (field f64))))
        (type $make (sub (func (result (ref null $shape)))))
        (type $make_circle (sub $make (func (result (ref $circle)))))";
    each_mix(|guest| {
        guest.load(format!(
            r#"{types} (func (export "make") (type $make_circle) (struct.new_default $circle))"#
        ));
        guest.register("maker");
        // `$twin` has the structure of `$shape` in another group, and `$disc` that of `$circle`.
        guest.load(format!(
            r#"(rec (type $twin (sub (struct (field i32)))) (type (array i16)))
            (type $disc (sub (struct (field i32) (field f64)))) {types}
            (type $lookalike (func (result (ref $circle))))
            (import "maker" "make" (func $make (type $make)))
            (table funcref (elem $make))
            (func (export "tests") (result i32 i32 i32 i32 i32)
              (ref.test (ref $shape) (call $make)) (ref.test (ref $circle) (call $make))
              (ref.test (ref $twin) (call $make)) (ref.test (ref $disc) (call $make))
              (ref.test (ref $circle) (call_indirect (type $make) (i32.const 0))))
            (func (export "cast") (drop (ref.cast (ref $circle) (struct.new_default $shape))))
            (func (export "lookalike") (drop (call_indirect (type $lookalike) (i32.const 0))))"#
        ));
        assert_eq!(
            guest.call::<_, (i32, i32, i32, i32, i32)>("tests", ()),
            (1, 1, 0, 0, 1)
        );
        assert_eq!(guest.trap("cast", &[]), Trap::CastFailure);
        assert_eq!(guest.trap("lookalike", &[]), Trap::BadSignature);
        let import =
            r#"(type $t (func (result (ref $circle)))) (import "maker" "make" (func (type $t)))"#;
        assert_error(
            guest.try_load(format!("{types} {import}")),
            "incompatible import type",
        );
    });
}

#[test]
fn collections_at_many_places_of_one_function_find_a_tall_stack_of_references() {
    let sites = each(0..34, |value| {
        format!("(struct.new $box (i32.const {value})) (i64.const 0) (call $collect)")
    });
    let sum = "drop (local.set 0 (i32.add (struct.get $box 0) (local.get 0)))".repeat(34);
    let module = format!(
        r#"(type $box (struct (field i32))) (import "host" "collect" (func $collect))
           (func (export "run") (result i32) (local i32) {sites} {sum} (local.get 0))"#
    );
    each_mix(|guest| {
        let collect = |mut caller: Caller<'_, ()>| caller.gc(None);
        guest.linker.func_wrap("host", "collect", collect).unwrap();
        assert_eq!(guest.load(&module).int("run", ()), 34 * 33 / 2);
    });
}
