;; The fields of a WASI 0.3 service that does what the first letter of its path says, and of a command that greets
;; and then sleeps. Results go to address 0. A task that waits for a write keeps the instance to itself.
(memory (export "memory") 4)
(global $contents (mut i32) (i32.const 0))
(global $trailers (mut i32) (i32.const 0))
(global $set (mut i32) (i32.const 0))
(data (i32.const 256) "hello 0")
(data (i32.const 272) "/e")
;; Addresses 512 to 575 stay zero, which is `ok` with no trailers.

(func (export "cabi_realloc") (param i32 i32 i32 i32) (result i32) (i32.const 1024))

(func $is (param i32) (result i32) (i32.eq (i32.load8_u (i32.const 1025)) (local.get 0)))

;; Gives the result of a read or a write, once there is one.
(func $await (param $end i32) (param $result i32) (result i32)
  (if (i32.ne (local.get $result) (i32.const -1)) (then (return (local.get $result))))
  (if (i32.eqz (global.get $set)) (then (global.set $set (call $"[waitable-set-new]"))))
  (call $"[waitable-join]" (local.get $end) (global.get $set))
  (drop (call $"[waitable-set-wait]" (global.get $set) (i32.const 0)))
  (call $"[waitable-join]" (local.get $end) (i32.const 0))
  (i32.load (i32.const 4)))

;; Each gives the readable end, and keeps the other.
(func $new-contents (result i32) (local $ends i64)
  (local.set $ends (call $"[stream-new-0]write-via-stream"))
  (global.set $contents (i32.wrap_i64 (i64.shr_u (local.get $ends) (i64.const 32))))
  (i32.wrap_i64 (local.get $ends)))
(func $new-trailers (result i32) (local $ends i64)
  (local.set $ends (call $"[future-new-1][static]response.new"))
  (global.set $trailers (i32.wrap_i64 (i64.shr_u (local.get $ends) (i64.const 32))))
  (i32.wrap_i64 (local.get $ends)))

(func $return (param $response i32)
  (call $task-return (i32.const 0) (local.get $response) (i32.const 0) (i64.const 0) (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0)))

(func $respond (param $status i32) (param $headers i32) (param $contents i32) (param $trailers i32)
  (call $"[static]response.new" (local.get $headers) (i32.const 1) (local.get $contents) (local.get $trailers) (i32.const 0))
  (drop (call $"response.set-status-code" (i32.load (i32.const 0)) (local.get $status)))
  (call $return (i32.load (i32.const 0))))

;; Writes all, and says whether the stream is still open.
(func $write (param $at i32) (param $len i32) (result i32) (local $result i32)
  (loop $more
    (if (i32.eqz (local.get $len)) (then (return (i32.const 1))))
    (local.set $result (call $await (global.get $contents)
      (call $"[stream-write-0]write-via-stream" (global.get $contents) (local.get $at) (local.get $len))))
    (local.set $at (i32.add (local.get $at) (i32.shr_u (local.get $result) (i32.const 4))))
    (local.set $len (i32.sub (local.get $len) (i32.shr_u (local.get $result) (i32.const 4))))
    (br_if $more (i32.eqz (i32.and (local.get $result) (i32.const 15)))))
  (i32.const 0))

(func $hello
  (i32.store8 (i32.const 262) (i32.add (i32.load8_u (i32.const 262)) (i32.const 1)))
  (drop (call $write (i32.const 256) (i32.const 7))))

(func $end-trailers
  (drop (call $await (global.get $trailers) (call $"[future-write-1][static]response.new" (global.get $trailers) (i32.const 512)))))

;; Starts a sleep that does not end, and gives the callback's code to wait for it.
(func $sleep (result i32) (local $set i32)
  (local.set $set (call $"[waitable-set-new]"))
  (call $"[waitable-join]" (i32.shr_u (call $start-wait (i64.const -1)) (i32.const 4)) (local.get $set))
  (i32.or (i32.shl (local.get $set) (i32.const 4)) (i32.const 2)))

(func (export "[async-lift]wasi:http/handler@0.3.2#handle") (param $request i32) (result i32)
  (local $len i32) (local $headers i32) (local $from i32) (local $status i32) (local $x i32)
  (call $"request.get-path-with-query" (local.get $request) (i32.const 0))
  (local.set $len (i32.load (i32.const 8)))
  (local.set $status (i32.const 200))
  ;; t: trap. s: spin. w: wait.
  (if (call $is (i32.const 0x74)) (then unreachable))
  (if (call $is (i32.const 0x73)) (then (loop $spin (br $spin))))
  (if (call $is (i32.const 0x77)) (then (return (call $sleep))))
  ;; e: echo, by handing the body back unread. c: echo, by copying it.
  (if (i32.or (call $is (i32.const 0x65)) (call $is (i32.const 0x63))) (then
    (local.set $headers (call $"fields.clone" (call $"request.get-headers" (local.get $request))))
    (call $"[static]request.consume-body" (local.get $request) (i32.wrap_i64 (call $"[future-new-2][static]response.new")) (i32.const 0))
    (local.set $from (i32.load (i32.const 0)))
    (if (call $is (i32.const 0x65)) (then
      (call $respond (i32.const 200) (local.get $headers) (local.get $from) (i32.load (i32.const 4)))
      (return (i32.const 0))))
    (call $respond (i32.const 200) (local.get $headers) (call $new-contents) (i32.load (i32.const 4)))
    (loop $more
      (local.set $x (call $await (local.get $from)
        (call $"[stream-read-0]write-via-stream" (local.get $from) (i32.const 4096) (i32.const 50000))))
      (br_if $more (i32.and (call $write (i32.const 4096) (i32.shr_u (local.get $x) (i32.const 4)))
        (i32.eqz (i32.and (local.get $x) (i32.const 15))))))
    (call $"[stream-drop-writable-0]write-via-stream" (global.get $contents))
    (return (i32.const 0))))
  ;; f: forward the request to `/e` at the rest of the path. g: send one of its own there.
  ;; If that fails, the status is 400 and the case of the error: for `g`, the one in its future.
  (if (call $is (i32.const 0x67)) (then
    (call $"[static]request.new" (call $"[constructor]fields") (i32.const 0) (i32.const 0) (call $new-trailers) (i32.const 0) (i32.const 0) (i32.const 0))
    (local.set $request (i32.load (i32.const 0)))
    (local.set $from (i32.load (i32.const 4)))))
  (if (i32.or (call $is (i32.const 0x66)) (call $is (i32.const 0x67))) (then
    (drop (call $"request.set-scheme" (local.get $request) (i32.const 1) (i32.const 0) (i32.const 0) (i32.const 0)))
    (drop (call $"request.set-authority" (local.get $request) (i32.const 1) (i32.const 1026) (i32.sub (local.get $len) (i32.const 2))))
    (drop (call $"request.set-path-with-query" (local.get $request) (i32.const 1) (i32.const 272) (i32.const 2)))
    (call $"send" (local.get $request) (i32.const 64))
    (if (i32.eqz (i32.load8_u (i32.const 64))) (then (call $return (i32.load (i32.const 72))) (return (i32.const 0))))
    (if (local.get $from) (then
      (i32.store8 (i32.const 72) (i32.const 0))
      (drop (call $await (local.get $from) (call $"[future-read-2][static]response.new" (local.get $from) (i32.const 64))))))
    (local.set $status (i32.add (i32.const 400) (i32.load8_u (i32.const 72))))))
  (call $respond (local.get $status) (call $"[constructor]fields") (call $new-contents) (call $new-trailers))
  (call $end-trailers)
  ;; i: write until the stream is closed.
  (if (call $is (i32.const 0x69)) (then (loop $more (br_if $more (call $write (i32.const 4096) (i32.const 50000))))))
  (call $hello)
  ;; u: trap before the body's end. h: hold the body open.
  (if (call $is (i32.const 0x75)) (then unreachable))
  (if (call $is (i32.const 0x68)) (then (return (call $sleep))))
  (call $"[stream-drop-writable-0]write-via-stream" (global.get $contents))
  (i32.const 0))

(func (export "[async-lift]wasi:cli/run@0.3.2#run") (result i32)
  (drop (call $"write-via-stream" (call $new-contents)))
  (call $hello)
  (call $sleep))

(func (export "[callback][async-lift]wasi:http/handler@0.3.2#handle") (export "[callback][async-lift]wasi:cli/run@0.3.2#run")
  (param i32 i32 i32) (result i32)
  unreachable)
