//! Copies and fills of every short length, which compiled code does in a different way for each size.

use crate::guest::*;

/// Exports `fill` and `copy`, each of which starts from the same 160 elements and returns a hash of them.
fn module(items: &str, set: &str, get: &str, fill: &str, copy: &str) -> String {
    let each_element = |body: &str| {
        format!(
            "(local.set $v (local.tee $i (i32.const 0)))
             (loop {body} (br_if 0 (i32.ne (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 160))))"
        )
    };
    let reset = each_element(&format!("(local.set $v (local.get $i)) {set}"));
    let hash = each_element(&format!(
        "(local.set $v (i32.add (i32.mul (local.get $v) (i32.const 31)) {get}))"
    ));
    let function = |(name, body)| {
        format!(
            r#"(func (export "{name}") (param $to i32) (param $from i32) (param $len i32) (result i32)
                 (local $i i32) (local $v i32)
                 {reset} (local.set $v (i32.const 0x1c5)) {body} {hash} (local.get $v))"#
        )
    };
    format!(
        "{items} {}",
        each([("fill", fill), ("copy", copy)], function)
    )
}

fn array(element: &str, value: &str, get: &str, to_i32: &str) -> String {
    module(
        &format!(
            "(type $a (array (mut {element}))) (global $g (ref $a) (array.new_default $a (i32.const 160)))"
        ),
        &format!("(array.set $a (global.get $g) (local.get $i) {value})"),
        &format!("({to_i32} ({get} $a (global.get $g) (local.get $i)))"),
        &format!("(array.fill $a (global.get $g) (local.get $to) {value} (local.get $len))"),
        "(array.copy $a $a (global.get $g) (local.get $to) (global.get $g) (local.get $from) (local.get $len))",
    )
}

#[test]
fn every_length_moves_just_its_own_elements() {
    let (v, i31) = ("(local.get $v)", "(ref.i31 (local.get $v))");
    let modules = [
        array("i8", v, "array.get_u", "i32.extend8_s"),
        array("i16", v, "array.get_u", "i32.extend16_s"),
        array(
            "f32",
            "(f32.convert_i32_s (local.get $v))",
            "array.get",
            "i32.trunc_f32_s",
        ),
        array(
            "i64",
            "(i64.extend_i32_u (local.get $v))",
            "array.get",
            "i32.wrap_i64",
        ),
        array(
            "v128",
            "(i32x4.splat (local.get $v))",
            "array.get",
            "i32x4.extract_lane 3",
        ),
        array("i31ref", i31, "array.get", "i31.get_u"),
        module(
            "(table 160 i31ref)",
            &format!("(table.set (local.get $i) {i31})"),
            "(i31.get_u (table.get (local.get $i)))",
            &format!("(table.fill (local.get $to) {i31} (local.get $len))"),
            "(table.copy (local.get $to) (local.get $from) (local.get $len))",
        ),
        module(
            "(memory 160 160 (pagesize 1))",
            "(i32.store8 (local.get $i) (local.get $v))",
            "(i32.load8_u (local.get $i))",
            "(memory.fill (local.get $to) (local.get $v) (local.get $len))",
            "(memory.copy (local.get $to) (local.get $from) (local.get $len))",
        ),
    ];
    let lengths = [
        0, 1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 129, -1,
    ];
    for text in modules {
        observed(
            |_| {},
            |guest| {
                guest.load(&text);
                let mut seen = Vec::new();
                for len in lengths {
                    for (to, from) in [
                        (1, 2),
                        (2, 1),
                        (160 - len, 0),
                        (0, 161 - len),
                        (161 - len, 0),
                    ] {
                        for name in ["fill", "copy"] {
                            let result = guest.try_call::<_, i32>(name, (to, from, len));
                            seen.push(result.map_err(|error| error.root_cause().to_string()));
                        }
                    }
                }
                seen
            },
        );
    }
}

#[test]
fn casts_see_past_the_display_and_through_function_subtypes() {
    let chain = |kind: &str, name: &str| {
        let link =
            |depth: i32| format!("(type ${name}{depth} (sub ${name}{} ({kind})))", depth - 1);
        format!("(type ${name}0 (sub ({kind}))) {}", each(1..12, link))
    };
    let test = |depth| {
        format!(
            r#"(func $f{depth} (type $f{depth}))
               (func (export "is {depth}") (param i32) (result i32)
                 (i32.add (ref.test (ref $s{depth}) (table.get $objects (local.get 0)))
                          (ref.test (ref $f{depth}) (table.get $funcs (local.get 0)))))
               (func (export "call {depth}") (param i32) (call_indirect $funcs (type $f{depth}) (local.get 0)))"#
        )
    };
    let text = format!(
        "{} {} (table $objects anyref (elem {})) (table $funcs funcref (elem {})) {}",
        chain("struct", "s"),
        chain("func", "f"),
        each(0..12, |depth| format!("(struct.new $s{depth})")),
        each(0..12, |depth| format!("$f{depth}")),
        each(0..12, test),
    );
    each_mix(|guest| {
        guest.load(&text);
        for (ty, actual) in (0..12).flat_map(|ty| (0..12).map(move |actual| (ty, actual))) {
            assert_eq!(
                guest.int(&format!("is {ty}"), actual),
                2 * i32::from(actual >= ty)
            );
            let call = guest.try_call::<_, ()>(&format!("call {ty}"), actual);
            assert_eq!(call.is_ok(), actual >= ty);
        }
    });
}
