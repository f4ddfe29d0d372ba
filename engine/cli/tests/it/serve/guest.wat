;; The fields of a handler that does what the first letter of its path says, and of a command that fetches from the
;; authority on its standard input. Results go to address 0.
(memory (export "memory") 4)
(global $top (mut i32) (i32.const 1024))
(global $out (mut i32) (i32.const 0))
(global $body (mut i32) (i32.const 0))
(global $stream (mut i32) (i32.const 0))
(data (i32.const 256) "hello 0")
(data (i32.const 272) "content-length")
(data (i32.const 288) "connection")
(data (i32.const 304) "99")

;; Each call's results replace the last's, once the handler has started.
(func (export "cabi_realloc") (param i32 i32 i32 i32) (result i32) (global.get $top))

(func $ok (result i32)
  (if (i32.load8_u (i32.const 0)) (then unreachable))
  (i32.load (i32.const 4)))

(func $open (param $body i32)
  (global.set $body (local.get $body))
  (call $"outgoing-body.write" (local.get $body) (i32.const 0))
  (global.set $stream (call $ok)))

(func $respond-with (param $status i32) (param $headers i32) (local $response i32)
  (local.set $response (call $"[constructor]outgoing-response" (local.get $headers)))
  (drop (call $"outgoing-response.set-status-code" (local.get $response) (local.get $status)))
  (call $"outgoing-response.body" (local.get $response) (i32.const 0))
  (call $open (call $ok))
  (call $"[static]response-outparam.set" (global.get $out) (i32.const 0) (local.get $response)
    (i32.const 0) (i64.const 0) (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0)))

(func $respond (param $status i32) (call $respond-with (local.get $status) (call $"[constructor]fields")))

(func $write (param $len i32)
  (call $"output-stream.blocking-write-and-flush" (global.get $stream) (i32.const 256) (local.get $len) (i32.const 0)))

(func $hello
  (i32.store8 (i32.const 262) (i32.add (i32.load8_u (i32.const 262)) (i32.const 1)))
  (call $write (i32.const 7)))

(func $finish
  (call $"[resource-drop]output-stream" (global.get $stream))
  (call $"[static]outgoing-body.finish" (global.get $body) (i32.const 0) (i32.const 0) (i32.const 0)))

;; Copies the incoming body that is the last result, and traps if that fails.
(func $copy (local $from i32)
  (call $"incoming-body.stream" (call $ok) (i32.const 0))
  (local.set $from (call $ok))
  (loop $more
    (call $"output-stream.blocking-splice" (global.get $stream) (local.get $from) (i64.const -1) (i32.const 0))
    (br_if $more (i32.eqz (i32.load8_u (i32.const 0)))))
  (if (i32.eqz (i32.load8_u (i32.const 8))) (then unreachable)))

;; Sends "hello 1". It gives 0 with the response's body as the last result, or else the case of the error.
(func $fetch (param $scheme i32) (param $at i32) (param $len i32) (result i32) (local $request i32) (local $future i32)
  (local.set $request (call $"[constructor]outgoing-request" (call $"[constructor]fields")))
  (drop (call $"outgoing-request.set-method" (local.get $request) (i32.const 2) (i32.const 0) (i32.const 0)))
  (drop (call $"outgoing-request.set-scheme" (local.get $request) (i32.const 1) (local.get $scheme) (i32.const 0) (i32.const 0)))
  (drop (call $"outgoing-request.set-authority" (local.get $request) (i32.const 1) (local.get $at) (local.get $len)))
  (drop (call $"outgoing-request.set-path-with-query" (local.get $request) (i32.const 1) (i32.const 320) (i32.const 2)))
  (call $"outgoing-request.body" (local.get $request) (i32.const 0))
  (call $open (call $ok))
  (call $hello)
  (call $finish)
  (call $"handle" (local.get $request) (i32.const 0) (i32.const 0) (i32.const 0))
  (if (i32.load8_u (i32.const 0)) (then (return (i32.load8_u (i32.const 8)))))
  (local.set $future (i32.load (i32.const 8)))
  (call $"pollable.block" (call $"future-incoming-response.subscribe" (local.get $future)))
  (call $"future-incoming-response.get" (local.get $future) (i32.const 0))
  (if (i32.load8_u (i32.const 16)) (then (return (i32.load8_u (i32.const 24)))))
  (call $"incoming-response.consume" (i32.load (i32.const 24)) (i32.const 0))
  (i32.const 0))
(data (i32.const 320) "/e")

(func $is (param i32) (result i32) (i32.eq (i32.load8_u (i32.const 1025)) (local.get 0)))

(func (export "wasi:http/incoming-handler@0.2.12#handle") (param $request i32) (param $out i32) (local $x i32) (local $len i32)
  (global.set $out (local.get $out))
  (call $"incoming-request.path-with-query" (local.get $request) (i32.const 0))
  (local.set $len (i32.load (i32.const 8)))
  (global.set $top (i32.const 2048))
  (block $done
    ;; n: no response. t: trap. s: spin. m: 64 MiB of memory.
    (if (call $is (i32.const 0x6e)) (then return))
    (if (call $is (i32.const 0x74)) (then unreachable))
    (if (call $is (i32.const 0x73)) (then (loop $spin (br $spin))))
    (if (call $is (i32.const 0x6d)) (then (if (i32.lt_s (memory.grow (i32.const 1024)) (i32.const 0)) (then unreachable))))
    ;; a: fields without end.
    (if (call $is (i32.const 0x61)) (then
      (memory.fill (i32.const 4096) (i32.const 0x61) (i32.const 200000))
      (loop $more
        (call $"fields.append" (call $"[constructor]fields") (i32.const 256) (i32.const 5) (i32.const 4096) (i32.const 200000) (i32.const 0))
        (br $more))))
    ;; c: 400 and the case of the error from setting `connection`.
    (if (call $is (i32.const 0x63)) (then
      (call $"fields.append" (call $"[constructor]fields") (i32.const 288) (i32.const 10) (i32.const 256) (i32.const 5) (i32.const 0))
      (call $respond (i32.add (i32.const 400) (i32.load8_u (i32.const 1))))
      (br $done)))
    ;; l: a body that is shorter than it says.
    (if (call $is (i32.const 0x6c)) (then
      (local.set $x (call $"[constructor]fields"))
      (call $"fields.append" (local.get $x) (i32.const 272) (i32.const 14) (i32.const 304) (i32.const 2) (i32.const 0))
      (call $respond-with (i32.const 200) (local.get $x))
      (br $done)))
    ;; f, g: what the rest of the path gives by HTTP or HTTPS, or else 400 and the case of the error.
    (if (i32.or (call $is (i32.const 0x66)) (call $is (i32.const 0x67))) (then
      (local.set $x (call $fetch (call $is (i32.const 0x67)) (i32.const 1026) (i32.sub (local.get $len) (i32.const 2))))
      (if (local.get $x) (then (call $respond (i32.add (i32.const 400) (local.get $x))) (br $done)))
      (local.set $x (call $ok))
      (call $respond (i32.const 200))
      (i32.store (i32.const 4) (local.get $x))
      (call $copy)
      (br $done)))
    (call $respond (i32.const 200))
    ;; e: echo.
    (if (call $is (i32.const 0x65)) (then
      (call $"incoming-request.consume" (local.get $request) (i32.const 0))
      (call $copy)
      (br $done)))
    ;; i: write until the stream is closed.
    (if (call $is (i32.const 0x69)) (then
      (loop $more (call $write (i32.const 4096)) (br_if $more (i32.eqz (i32.load8_u (i32.const 0)))))))
    (call $hello)
    ;; u: unfinished.
    (if (call $is (i32.const 0x75)) (then return)))
  (call $finish))

(func (export "wasi:cli/run@0.2.12#run") (result i32)
  (call $"input-stream.blocking-read" (call $"get-stdin") (i64.const 100) (i32.const 0))
  (if (call $fetch (i32.const 0) (call $ok) (i32.load (i32.const 8))) (then (return (i32.const 1))))
  (global.set $stream (call $"get-stdout"))
  (call $copy)
  (i32.const 0))
