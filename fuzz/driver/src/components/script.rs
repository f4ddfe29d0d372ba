//! A script that sends values of one type between the host and two components.
//!
//! | Export | The value is | And goes |
//! | --- | --- | --- |
//! | `give`, `give-async` | an image in the callee, returned or passed to `task.return` | to the host |
//! | `fetch`, `fetch-async` | the same | to the caller, and to the host |
//! | `send` | an image in the caller | to the callee, back, and to the host |
//! | `echo`, `relay` | the host's | to the callee and back, directly or through the caller |

use std::fmt::Write;

use fastrand::Rng;

use super::image::{BASE, Encoding, Image, MEMORY_BYTES};
use super::types::{Core, Type, pick};

const VALUES_PER_SCRIPT: usize = 60;
const MAX_FLAT_PARAMS: usize = 16;
const MAX_FLAT_RESULTS: usize = 1;

/// The core values in which a value travels, if there may be `most`.
struct Passed(Vec<Core>);

impl Passed {
    fn new(ty: &Type, most: usize) -> Self {
        let flat = ty.flat();
        Self(if flat.len() > most {
            vec![Core::I32]
        } else {
            flat
        })
    }

    fn each(&self, text: impl Fn(u32, &str) -> String) -> String {
        (0..)
            .zip(&self.0)
            .map(|(index, core)| text(index, core.name()))
            .collect()
    }

    fn types(&self) -> String {
        self.each(|_, core| format!(" {core}"))
    }

    fn parameters(&self) -> String {
        self.each(|index, _| format!(" (local.get {index})"))
    }

    fn in_image(&self) -> String {
        self.each(|index, core| format!(" ({core}.load (i32.const {}))", BASE + 8 * index))
    }
}

/// What both components start with. An image is a call's first allocation, and `$reset` frees all.
fn prelude(named: &[String]) -> String {
    let import = |(index, definition)| {
        format!(
            "(type $d{index} {definition}) (import \"t{index}\" (type $t{index} (eq $d{index})))\n"
        )
    };
    format!(
        r#"(import "r" (type $r (sub resource)))
{}
(core func $new-set (canon waitable-set.new))
(core module $heap
  (import "" "new-set" (func $new-set (result i32)))
  (func $start (drop (call $new-set))) (start $start)
  (memory (export "memory") {})
  (global $top (mut i32) (i32.const {BASE}))
  (func (export "reset") (global.set $top (i32.const {BASE})))
  (func (export "realloc") (param $old i32) (param $had i32) (param $align i32) (param $size i32) (result i32) (local $new i32)
    (local.set $new (i32.and (i32.add (global.get $top) (i32.sub (local.get $align) (i32.const 1))) (i32.sub (i32.const 0) (local.get $align))))
    (memory.copy (local.get $new) (local.get $old) (select (local.get $had) (local.get $size) (i32.lt_u (local.get $had) (local.get $size))))
    (global.set $top (i32.add (local.get $new) (local.get $size)))
    (local.get $new)))
(core instance $heap (instantiate $heap (with "" (instance (export "new-set" (func $new-set))))))
(alias core export $heap "memory" (core memory $memory))
(alias core export $heap "realloc" (core func $realloc))"#,
        String::from_iter(named.iter().enumerate().map(import)),
        MEMORY_BYTES >> 16,
    )
}

const HEAP_IMPORTS: &str =
    r#"(import "heap" "memory" (memory 1)) (import "heap" "reset" (func $reset))"#;

fn definition(ty: &Type, encodings: [Encoding; 2]) -> String {
    let mut named = Vec::new();
    let (text, prelude) = (ty.text(&mut named), prelude(&named));
    let (from_image, from_value) = (
        format!(r#"(param "image" (list u64)) (result {text})"#),
        format!(r#"(param "value" {text}) (result {text})"#),
    );
    let [inner, outer] =
        encodings.map(|encoding| format!("(memory $memory) string-encoding={}", encoding.name()));
    let (wide, narrow) = (
        Passed::new(ty, MAX_FLAT_PARAMS),
        Passed::new(ty, MAX_FLAT_RESULTS),
    );
    let (params, arguments, loaded) = (wide.types(), wide.parameters(), wide.in_image());
    let (result, returned) = (narrow.types(), narrow.in_image());
    // How the caller imports a function and passes on its result, which may be written behind a pointer.
    let (lowered, finish) = match ty.flat().len() > MAX_FLAT_RESULTS {
        true => (
            "(param i32)".into(),
            "(global.get $room)) (global.get $room) (call $reset)",
        ),
        false => (format!("(result{result})"), ") (call $reset)"),
    };
    let callback = r#"async (callback (core func $code "never"))"#;
    let (mut types, mut given) = (String::new(), String::from(r#"(with "r" (type $r))"#));
    for (index, definition) in named.iter().enumerate() {
        let _ = writeln!(
            types,
            "(type $d{index} {definition}) (export $t{index} \"t{index}\" (type $d{index}))"
        );
        let _ = write!(given, " (with \"t{index}\" (type $t{index}))");
    }
    format!(
        r#"(component definition $both
(type $resource (resource (rep i32))) (export $r "r" (type $resource))
{types}
(component $callee {prelude}
  (core func $return (canon task.return (result {text}) {inner}))
  (core module $code {HEAP_IMPORTS}
    (import "" "return" (func $return (param{params})))
    (func (export "give") (param i32 i32) (result{result}) (call $reset){returned})
    (func (export "give-async") (param i32 i32) (result i32) (call $reset) (call $return{loaded}) (i32.const 0))
    (func (export "echo") (param{params}) (result i32) (call $reset) (call $return{arguments}) (i32.const 0))
    (func (export "never") (param i32 i32 i32) (result i32) unreachable))
  (core instance $code (instantiate $code (with "heap" (instance $heap)) (with "" (instance (export "return" (func $return))))))
  (func (export "give") {from_image} (canon lift (core func $code "give") {inner} (realloc $realloc)))
  (func (export "give-async") async {from_image} (canon lift (core func $code "give-async") {inner} (realloc $realloc) {callback}))
  (func (export "echo") async {from_value} (canon lift (core func $code "echo") {inner} (realloc $realloc) {callback})))
(component $caller {prelude}
  (import "give" (func $give {from_image}))
  (import "give-async" (func $give-async async {from_image}))
  (import "echo" (func $echo async {from_value}))
  (core func $give (canon lower (func $give) {outer} (realloc $realloc)))
  (core func $give-async (canon lower (func $give-async) {outer} (realloc $realloc)))
  (core func $echo (canon lower (func $echo) {outer} (realloc $realloc)))
  (core module $code {HEAP_IMPORTS}
    (import "" "give" (func $give (param i32 i32) {lowered}))
    (import "" "give-async" (func $give-async (param i32 i32) {lowered}))
    (import "" "echo" (func $echo (param{params}) {lowered}))
    (global $room i32 (i32.const {room}))
    (func (export "fetch") (param i32 i32) (result{result}) (call $give (local.get 0) (local.get 1) {finish})
    (func (export "fetch-async") (param i32 i32) (result{result}) (call $give-async (local.get 0) (local.get 1) {finish})
    (func (export "send") (param i32 i32) (result{result}) (call $echo{loaded} {finish})
    (func (export "relay") (param{params}) (result{result}) (call $echo{arguments} {finish}))
  (core instance $code (instantiate $code (with "heap" (instance $heap)) (with "" (instance
    (export "give" (func $give)) (export "give-async" (func $give-async)) (export "echo" (func $echo))))))
  (func (export "fetch") {from_image} (canon lift (core func $code "fetch") {outer} (realloc $realloc)))
  (func (export "fetch-async") async {from_image} (canon lift (core func $code "fetch-async") {outer} (realloc $realloc)))
  (func (export "send") async {from_image} (canon lift (core func $code "send") {outer} (realloc $realloc)))
  (func (export "relay") async {from_value} (canon lift (core func $code "relay") {outer} (realloc $realloc))))
(instance $callee (instantiate $callee {given}))
(instance $caller (instantiate $caller {given}
  (with "give" (func $callee "give")) (with "give-async" (func $callee "give-async")) (with "echo" (func $callee "echo"))))
(export "give" (func $callee "give")) (export "give-async" (func $callee "give-async")) (export "echo" (func $callee "echo"))
(export "fetch" (func $caller "fetch")) (export "fetch-async" (func $caller "fetch-async"))
(export "send" (func $caller "send")) (export "relay" (func $caller "relay")))
"#,
        room = MEMORY_BYTES / 2,
    )
}

/// An image's bytes, as a `list<u64>`.
fn words(bytes: &[u8]) -> String {
    let word = |bytes: &[u8]| {
        let word = bytes
            .iter()
            .rev()
            .fold(0, |word, &byte| word << 8 | u64::from(byte));
        format!(" (u64.const {word:#x})")
    };
    format!("list.const{}", String::from_iter(bytes.chunks(8).map(word)))
}

pub fn generate(seed: u64) -> String {
    const INSTANCE: &str = "(component instance $instance $both)\n";
    let rng = &mut Rng::with_seed(seed);
    let depth = rng.u32(1..=4);
    let ty = match Type::random(rng, depth) {
        // wasmtime takes a script's bare float for a core value.
        float @ Type::Float(_) => Type::Tuple(vec![float]),
        ty => ty,
    };
    let encodings =
        [(); 2].map(|()| pick(rng, [Encoding::Utf8, Encoding::Utf16, Encoding::Compact]));
    let mut script = definition(&ty, encodings) + INSTANCE;
    for _ in 0..VALUES_PER_SCRIPT {
        let export = pick(
            rng,
            [
                "give",
                "give-async",
                "fetch",
                "fetch-async",
                "send",
                "echo",
                "relay",
            ],
        );
        let most = match export {
            "give" | "fetch" => MAX_FLAT_RESULTS,
            _ => MAX_FLAT_PARAMS,
        };
        let encoding = encodings[usize::from(export == "send")];
        let Image {
            bytes,
            constant,
            fault,
        } = Image::random(rng, &ty, encoding, ty.flat().len() <= most);
        let argument = match (export, fault) {
            ("echo" | "relay", Some(_)) => continue,
            ("echo" | "relay", None) => constant.clone(),
            _ => words(&bytes),
        };
        let call = format!("(invoke \"{export}\" ({argument}))");
        script += &match fault {
            Some(fault) => format!(";; It has {fault}.\n(assert_trap {call} \"\")\n{INSTANCE}"),
            None => format!("(assert_return {call}\n  ({constant}))\n"),
        };
    }
    script
}
