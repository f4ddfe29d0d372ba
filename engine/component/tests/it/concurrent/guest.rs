//! The guest that these tests call.

use crate::{HEAP, OPTIONS};

/// Each canonical function's name, definition and core type.
const CANONS: &[(&str, &str, &str)] = &[
    ("sleep", "lower (func $sleep)", "(param i32) (result i32)"),
    (
        "start-sleep",
        "lower (func $sleep) async MEMORY",
        "(param i32 i32) (result i32)",
    ),
    ("return", "task.return (result u32)", "(param i32)"),
    (
        "return-stream",
        "task.return (result $stream)",
        "(param i32)",
    ),
    (
        "return-future",
        "task.return (result $future)",
        "(param i32)",
    ),
    (
        "return-ticket",
        "task.return (result (own $ticket))",
        "(param i32)",
    ),
    ("give-up", "task.cancel", ""),
    ("pressure", "backpressure.inc", ""),
    ("relief", "backpressure.dec", ""),
    ("context", "context.get i32 0", "(result i32)"),
    ("set-context", "context.set i32 0", "(param i32)"),
    ("new-set", "waitable-set.new", "(result i32)"),
    ("drop-set", "waitable-set.drop", "(param i32)"),
    ("join", "waitable.join", "(param i32 i32)"),
    ("cancel", "subtask.cancel", "(param i32) (result i32)"),
    ("drop-subtask", "subtask.drop", "(param i32)"),
    ("new-stream", "stream.new $stream", "(result i64)"),
    ("read", "stream.read $stream OPTIONS", COPY),
    ("start-read", "stream.read $stream async OPTIONS", COPY),
    (
        "cancel-read",
        "stream.cancel-read $stream",
        "(param i32) (result i32)",
    ),
    ("write", "stream.write $stream OPTIONS", COPY),
    ("drop-in", "stream.drop-readable $stream", "(param i32)"),
    ("drop-out", "stream.drop-writable $stream", "(param i32)"),
    ("new-future", "future.new $future", "(result i64)"),
    (
        "get",
        "future.read $future OPTIONS",
        "(param i32 i32) (result i32)",
    ),
    (
        "put",
        "future.write $future OPTIONS",
        "(param i32 i32) (result i32)",
    ),
    ("drop-got", "future.drop-readable $future", "(param i32)"),
    ("drop-put", "future.drop-writable $future", "(param i32)"),
];

const COPY: &str = "(param i32 i32 i32) (result i32)";

const CODE: &str = r#"
    (global $written (mut i32) (i32.const 0))
    (func $high (param i64) (result i32) (i32.wrap_i64 (i64.shr_u (local.get 0) (i64.const 32))))
    (func $count (param i32) (result i32) (i32.shr_u (local.get 0) (i32.const 4)))
    (func $has-ended (param i32) (result i32) (i32.and (local.get 0) (i32.const 15)))
    (func $wait-on (param i32) (result i32) (i32.or (i32.const 2) (i32.shl (local.get 0) (i32.const 4))))
    (func $open (result i32) (local $ends i64)
        (call $return-stream (i32.wrap_i64 (local.tee $ends (call $new-stream))))
        (call $high (local.get $ends)))

    (func (export "stackful") (param i32) (call $return (call $sleep (local.get 0))))
    (func (export "exclusive") (param i32) (result i32) (call $sleep (local.get 0)))
    (func (export "hold") (param i32) (drop (call $sleep (i32.const 0))) (call $return-ticket (local.get 0)))

    ;; The context is a set, by whose index the subtask and its result have a place.
    (func $place (result i32) (i32.add (i32.const 0x80000) (i32.shl (call $context) (i32.const 3))))
    (func (export "callback") (param i32) (result i32)
        (call $set-context (call $new-set))
        (i32.store offset=4 (call $place) (call $count (call $start-sleep (local.get 0) (call $place))))
        (call $join (i32.load offset=4 (call $place)) (call $context))
        (call $wait-on (call $context)))
    (func (export "resume") (param $event i32) (param i32 i32) (result i32) (local $subtask i32)
        (call $join (local.tee $subtask (i32.load offset=4 (call $place))) (i32.const 0))
        (if (i32.eq (local.get $event) (i32.const 6))
            (then (drop (call $cancel (local.get $subtask))) (call $give-up))
            (else (call $return (i32.load (call $place)))))
        (call $drop-subtask (local.get $subtask))
        (call $drop-set (call $context))
        (i32.const 0))

    (func (export "stuck") (param i32) (result i32) (call $wait-on (call $new-set)))
    (func (export "trap") (param i32) (result i32) unreachable)
    (func (export "press") (param i32) (result i32)
        (if (local.get 0) (then (call $pressure)) (else (call $relief)))
        (local.get 0))
    (func (export "written") (param i32) (result i32) (global.get $written))

    ;; Copies a stream, at most seven items of a size at a time.
    (func (export "echo") (param $in i32) (param $size i32)
        (local $out i32) (local $read i32) (local $wrote i32) (local $done i32)
        (local.set $out (call $open))
        (block $end (loop $next
            (local.set $read (call $read (local.get $in) (i32.const 64) (i32.const 7)))
            (local.set $done (i32.const 0))
            (loop $more (if (i32.lt_u (local.get $done) (call $count (local.get $read))) (then
                (local.set $wrote (call $write (local.get $out)
                    (i32.add (i32.const 64) (i32.mul (local.get $done) (local.get $size)))
                    (i32.sub (call $count (local.get $read)) (local.get $done))))
                (local.set $done (i32.add (local.get $done) (call $count (local.get $wrote))))
                (global.set $written (i32.add (global.get $written) (call $count (local.get $wrote))))
                (br_if $end (call $has-ended (local.get $wrote)))
                (br $more))))
            (br_if $next (i32.eqz (call $has-ended (local.get $read))))))
        (call $drop-in (local.get $in))
        (call $drop-out (local.get $out)))
    (func (export "pass") (param i32) (result i32) (local.get 0))
    (func (export "read-and-cancel") (param $in i32) (result i32)
        (if (i32.ne (call $start-read (local.get $in) (i32.const 64) (i32.const 7)) (i32.const -1)) (then unreachable))
        (call $cancel-read (local.get $in))
        (call $drop-in (local.get $in)))
    (func (export "forward") (param $in i32) (local $ends i64)
        (call $return-future (i32.wrap_i64 (local.tee $ends (call $new-future))))
        (drop (call $get (local.get $in) (i32.const 64)))
        (drop (call $put (call $high (local.get $ends)) (i32.const 64)))
        (call $drop-got (local.get $in))
        (call $drop-put (call $high (local.get $ends))))"#;

const NUMBER: &str = r#"(param "n" u32) (result u32)"#;
const CALLBACK: &str = r#"async (callback (core func $code "resume"))"#;

/// Each export's name, whether it is async, its type and its options.
const EXPORTS: &[(&str, bool, &str, &str)] = &[
    ("stackful", true, NUMBER, "async"),
    ("exclusive", true, NUMBER, ""),
    ("callback", true, NUMBER, CALLBACK),
    ("stuck", true, NUMBER, CALLBACK),
    ("trap", true, NUMBER, ""),
    ("press", false, NUMBER, ""),
    ("written", false, NUMBER, ""),
    (
        "hold",
        true,
        r#"(param "t" (own $ticket)) (result (own $ticket))"#,
        "async",
    ),
    (
        "echo",
        true,
        r#"(param "s" $stream) (param "size" u32) (result $stream)"#,
        "async",
    ),
    ("pass", false, r#"(param "s" $stream) (result $stream)"#, ""),
    (
        "read-and-cancel",
        true,
        r#"(param "s" $stream) (result u32)"#,
        "",
    ),
    (
        "forward",
        true,
        r#"(param "f" $future) (result $future)"#,
        "async",
    ),
];

pub fn text(item: &str) -> String {
    let [mut canons, mut imports, mut arguments, mut exports] = [const { String::new() }; 4];
    for (name, definition, ty) in CANONS {
        let definition = (definition.replace("OPTIONS", OPTIONS))
            .replace("MEMORY", r#"(memory (core memory $heap "memory"))"#);
        canons += &format!("(core func ${name} (canon {definition}))\n");
        imports += &format!(r#"(import "" "{name}" (func ${name} {ty}))"#);
        arguments += &format!(r#"(export "{name}" (func ${name}))"#);
    }
    for (name, is_async, ty, options) in EXPORTS {
        let effect = if *is_async { "async" } else { "" };
        exports += &format!(
            r#"(func (export "{name}") {effect} {ty} (canon lift (core func $code "{name}") {options}))"#
        );
    }
    format!(
        r#"(component
            (import "sleep" (func $sleep async (param "id" u32) (result u32)))
            (import "ticket" (type $ticket (sub resource)))
            (type $stream (stream {item})) (type $future (future {item}))
            {HEAP} {canons}
            (core module $code (import "heap" "memory" (memory 1)) {imports} {CODE})
            (core instance $code (instantiate $code (with "heap" (instance $heap)) (with "" (instance {arguments}))))
            {exports})"#
    )
}
