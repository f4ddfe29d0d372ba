//! Seeded values go from the host through two components to the host, and back.

use breakeven::{Engine, Store};
use breakeven_component::{Component, Linker, Val};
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
