;; The module fields that come before every workload in the text format: its entry point, seeded
;; inputs and the checksum, as in guest.h. The workload defines (func $run (param $work i32)).
;; The first KiB of the memory is the prelude's.
(import "wasi_snapshot_preview1" "args_sizes_get" (func $args_sizes_get (param i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "args_get" (func $args_get (param i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "fd_read" (func $fd_read (param i32 i32 i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))
(memory $memory (export "memory") 4)

(global $checksum (mut i64) (i64.const 0xcbf29ce484222325))
(func $checksum_add (param $value i64)
  (global.set $checksum
    (i64.rotl
      (i64.mul (i64.xor (global.get $checksum) (local.get $value)) (i64.const 0x100000001b3))
      (i64.const 23))))
(func $checksum_add32 (param $value i32)
  (call $checksum_add (i64.extend_i32_u (local.get $value))))

(global $random (mut i64) (i64.const 0))
(func $random_below (param $limit i32) (result i32) (local $z i64)
  (global.set $random (local.tee $z (i64.add (global.get $random) (i64.const 0x9e3779b97f4a7c15))))
  (local.set $z (i64.mul (i64.xor (local.get $z) (i64.shr_u (local.get $z) (i64.const 30))) (i64.const 0xbf58476d1ce4e5b9)))
  (local.set $z (i64.mul (i64.xor (local.get $z) (i64.shr_u (local.get $z) (i64.const 27))) (i64.const 0x94d049bb133111eb)))
  (local.set $z (i64.shr_u (i64.xor (local.get $z) (i64.shr_u (local.get $z) (i64.const 31))) (i64.const 32)))
  (i32.wrap_i64 (i64.shr_u (i64.mul (local.get $z) (i64.extend_i32_u (local.get $limit))) (i64.const 32))))

(func $check (param $errno i32)
  (if (local.get $errno) (then unreachable)))

(func $print (param $start i32) (param $length i32)
  (i32.store (i32.const 0) (local.get $start))
  (i32.store (i32.const 4) (local.get $length))
  (call $check (call $fd_write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8))))

;; The arguments' text goes to the last page, which is zeroed again for the workload.
(func $read_work (result i32) (local $at i32) (local $digit i32) (local $work i32)
  (call $check (call $args_sizes_get (i32.const 0) (i32.const 4)))
  (call $check (i32.ne (i32.load (i32.const 0)) (i32.const 2)))
  (call $check (call $args_get (i32.const 8) (i32.const 0x30000)))
  (local.set $at (i32.load (i32.const 12)))
  (loop $digits
    (if (local.tee $digit (i32.load8_u (local.get $at)))
      (then
        (local.set $work (i32.add (i32.mul (local.get $work) (i32.const 10)) (i32.sub (local.get $digit) (i32.const 48))))
        (local.set $at (i32.add (local.get $at) (i32.const 1)))
        (br $digits))))
  (memory.fill (i32.const 0x30000) (i32.const 0) (i32.load (i32.const 4)))
  (local.get $work))

(data (i32.const 32) "0123456789abcdef" "................\n")
(func (export "_start") (local $at i32)
  (call $run (call $read_work))
  (loop $digits
    (global.set $checksum (i64.rotl (global.get $checksum) (i64.const 4)))
    (i32.store8 offset=48 (local.get $at)
      (i32.load8_u offset=32 (i32.and (i32.wrap_i64 (global.get $checksum)) (i32.const 15))))
    (br_if $digits (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 1))) (i32.const 16))))
  (call $print (i32.const 48) (i32.const 17)))

