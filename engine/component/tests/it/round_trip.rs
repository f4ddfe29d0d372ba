//! Seeded values go from the host through two components to the host, and back.

use breakeven::{Engine, Store};
use breakeven_component::{Component, ComponentType, Lift, Linker, Lower, Val};
use fastrand::Rng;

use crate::{HEAP, OPTIONS};

const ENCODINGS: [&str; 3] = ["utf8", "utf16", "latin1+utf16"];

/// A type's text, and a maker of its values.
type Drawn = (String, Box<dyn Fn(&mut Rng) -> Val>);

fn drawn(text: impl Into<String>, make: impl Fn(&mut Rng) -> Val + 'static) -> Drawn {
    (text.into(), Box::new(make))
}

fn draw(rng: &mut Rng, depth: u32) -> Drawn {
    let kind = rng.u8(..if depth == 0 { 8 } else { 16 });
    let mut inner = || draw(rng, depth - 1);
    match kind {
        0 => drawn("bool", |rng| Val::Bool(rng.bool())),
        1 => drawn("s8", |rng| Val::S8(rng.i8(..))),
        2 => drawn("u16", |rng| Val::U16(rng.u16(..))),
        3 => drawn("s64", |rng| Val::S64(rng.i64(..))),
        4 => drawn("f32", |rng| Val::Float32(rng.f32())),
        5 => drawn("char", |rng| Val::Char(rng.char(..))),
        6 | 7 => drawn("string", |rng| {
            let last = rng.choice(['z', 'ÿ', '\u{ffff}', char::MAX]).unwrap();
            Val::String((0..rng.u8(..9)).map(|_| rng.char(..=last)).collect())
        }),
        8 | 9 => {
            let (ty, item) = inner();
            drawn(format!("(list {ty})"), move |rng| {
                Val::List((0..rng.u8(..4)).map(|_| item(rng)).collect())
            })
        }
        10 | 11 => {
            let (ty, some) = inner();
            drawn(format!("(option {ty})"), move |rng| {
                Val::Option(rng.bool().then(|| some(rng).into()))
            })
        }
        12 | 13 => {
            let ((ok_ty, ok), (err_ty, err)) = (inner(), inner());
            drawn(format!("(result {ok_ty} (error {err_ty}))"), move |rng| {
                Val::Result(if rng.bool() {
                    Ok(Some(ok(rng).into()))
                } else {
                    Err(Some(err(rng).into()))
                })
            })
        }
        _ => {
            let (types, fields): (Vec<_>, Vec<_>) = [inner(), inner(), inner()].into_iter().unzip();
            drawn(format!("(tuple {})", types.join(" ")), move |rng| {
                Val::Tuple(fields.iter().map(|field| field(rng)).collect())
            })
        }
    }
}

/// A component whose `echo` passes a list to the `echo` that it imports, and returns what that gives.
fn relay(signature: &str, encoding: &str) -> String {
    format!(
        r#"(import "echo" (func $next {signature}))
        {HEAP}
        (core func $next (canon lower (func $next) {OPTIONS} string-encoding={encoding}))
        (core module $code
            (import "" "next" (func $next (param i32 i32 i32)))
            (func (export "echo") (param i32 i32) (result i32) (call $next (local.get 0) (local.get 1) (i32.const 8)) (i32.const 8)))
        (core instance $code (instantiate $code (with "" (instance (export "next" (func $next))))))
        (func (export "echo") {signature} (canon lift (core func $code "echo") {OPTIONS} string-encoding={encoding}))"#
    )
}

#[test]
fn every_value_survives_every_pair_of_string_encodings() {
    let engine = Engine::default();
    let mut linker = Linker::<Vec<Val>>::new(&engine);
    let echo = linker
        .root()
        .func_new("echo", |mut store, _, params, results| {
            store.data_mut().push(params[0].clone());
            results[0] = params[0].clone();
            Ok(())
        });
    echo.unwrap();
    for seed in 0..90 {
        let rng = &mut Rng::with_seed(seed as u64);
        let (ty, make) = draw(rng, 3);
        let signature = format!(r#"(param "items" (list {ty})) (result (list {ty}))"#);
        let [inner, outer] =
            [seed % 3, seed / 3 % 3].map(|index| relay(&signature, ENCODINGS[index]));
        let text = format!(
            r#"(component
                (import "echo" (func $host {signature}))
                (component $inner {inner})
                (component $outer {outer})
                (instance $inner (instantiate $inner (with "echo" (func $host))))
                (instance $outer (instantiate $outer (with "echo" (func $inner "echo"))))
                (export "echo" (func $outer "echo")))"#
        );
        let mut store = Store::new(&engine, Vec::new());
        let instance = linker
            .instantiate(&mut store, &Component::new(&engine, text).unwrap())
            .unwrap();
        let (sent, mut returned) = (
            [Val::List((0..8).map(|_| make(rng)).collect())],
            [Val::Bool(false)],
        );
        instance
            .get_func(&store, "echo")
            .unwrap()
            .call(&mut store, &sent, &mut returned)
            .unwrap();
        assert_eq!(
            (&store.data()[..], &returned),
            (&sent[..], &sent),
            "seed {seed}"
        );
    }
}

#[derive(Clone, Debug, PartialEq, ComponentType, Lift, Lower)]
#[component(record)]
struct Padded {
    a: u8,
    b: (i16, u8),
    c: f64,
    d: i8,
}

/// Sends `items` as Rust's types through a guest to a host function of `Val`s, which has them as `vals`.
fn assert_same_as_vals<V>(definition: &str, items: Vec<V>, vals: Vec<Val>)
where
    V: Lift + Lower + PartialEq + std::fmt::Debug + Send + Sync + 'static,
{
    let engine = Engine::default();
    let mut linker = Linker::new(&engine);
    let vals = [Val::List(vals)];
    (linker.root())
        .func_new("echo", move |_, _, params, results| {
            assert_eq!(params, vals);
            results.clone_from_slice(params);
            Ok(())
        })
        .unwrap();
    let text = format!(
        r#"(component (type $defined {definition}) (import "item" (type $item (eq $defined))) {})"#,
        relay(
            r#"(param "items" (list $item)) (result (list $item))"#,
            "utf8"
        )
    );
    let store = &mut Store::new(&engine, ());
    let component = Component::new(&engine, text).unwrap();
    let instance = linker.instantiate(&mut *store, &component).unwrap();
    let echo = instance.get_typed_func::<(&[V],), (Vec<V>,)>(&mut *store, "echo");
    assert_eq!(echo.unwrap().call(store, (&items,)).unwrap().0, items);
}

#[test]
fn rusts_types_lie_in_memory_as_vals_do() {
    const PADDED: &str =
        r#"(record (field "a" u8) (field "b" (tuple s16 u8)) (field "c" f64) (field "d" s8))"#;
    let rng = &mut Rng::with_seed(0);
    let padded = |_| {
        let (a, b, c, d) = (rng.u8(..), (rng.i16(..), rng.u8(..)), rng.f64(), rng.i8(..));
        let pair = Val::Tuple(vec![Val::S16(b.0), Val::U8(b.1)]);
        let values = [Val::U8(a), pair, Val::Float64(c), Val::S8(d)];
        let fields = ["a", "b", "c", "d"]
            .map(String::from)
            .into_iter()
            .zip(values);
        (Padded { a, b, c, d }, Val::Record(fields.collect()))
    };
    let (items, vals) = (0..9).map(padded).unzip();
    assert_same_as_vals(PADDED, items, vals);

    let mixed = |number: u16| {
        let (text, is_odd) = ("é".repeat(number.into()), number % 2 == 1);
        let values = [
            Val::U16(number),
            Val::String(text.clone()),
            Val::Bool(is_odd),
        ];
        ((number, text, is_odd), Val::Tuple(values.into()))
    };
    let (items, vals) = (0..40).map(mixed).unzip();
    assert_same_as_vals("(tuple u16 string bool)", items, vals);
}

#[test]
fn a_realloc_may_grow_the_memory_that_a_list_is_being_written_to() {
    let text = format!(
        r#"(component
            (core module $heap
                (memory (export "memory") 1)
                (func (export "realloc") (param i32 i32 i32 i32) (result i32)
                    (i32.shl (memory.grow (i32.const 1)) (i32.const 16)))
                (func (export "echo") (param i32 i32) (result i32)
                    (i32.store (i32.const 0) (local.get 0)) (i32.store (i32.const 4) (local.get 1)) (i32.const 0)))
            (core instance $heap (instantiate $heap))
            (func (export "echo") (param "items" (list string)) (result (list string))
                (canon lift (core func $heap "echo") {OPTIONS})))"#
    );
    let engine = Engine::default();
    let (store, component) = (&mut Store::new(&engine, ()), Component::new(&engine, text));
    let instance = Linker::new(&engine).instantiate(&mut *store, &component.unwrap());
    let echo = instance
        .unwrap()
        .get_typed_func::<(&[&str],), (Vec<String>,)>(&mut *store, "echo");
    let words = ["break", "even", "soon"];
    assert_eq!(echo.unwrap().call(store, (&words,)).unwrap().0, words);
}
