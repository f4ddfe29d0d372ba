;; Fields shared by every check's module. Addresses below 64 are theirs; from 64 KiB up, memory is
;; zeroed room for results whose size the host chooses.
(memory (export "memory") 64)

;; What the latest call returned.
(global $errno (mut i32) (i32.const 0))

;; An iovec at 8, for the line at 16.
(data (i32.const 8) "\10\00\00\00\10\00\00\00" "verdict 000 000\n")

;; Fills the line in, and returns the address of its iovec.
(func $verdict_line (param $code i32) (result i32)
  (call $three_digits (i32.const 24) (local.get $code))
  (call $three_digits (i32.const 28) (global.get $errno))
  (i32.const 8))

(func $three_digits (param $at i32) (param $n i32)
  (i32.store8 offset=0 (local.get $at) (call $last_digit (i32.div_u (local.get $n) (i32.const 100))))
  (i32.store8 offset=1 (local.get $at) (call $last_digit (i32.div_u (local.get $n) (i32.const 10))))
  (i32.store8 offset=2 (local.get $at) (call $last_digit (local.get $n))))

(func $last_digit (param $n i32) (result i32)
  (i32.add (i32.const 48) (i32.rem_u (local.get $n) (i32.const 10))))

;; 1 if the needle occurs in the $len bytes at $at, or else 0.
(func $contains (param $at i32) (param $len i32) (param $needle i32) (param $needle_len i32) (result i64)
  (local $matched i32)
  (loop $next
    (if (i32.gt_u (local.get $needle_len) (local.get $len)) (then (return (i64.const 0))))
    (if (i32.eq (local.get $matched) (local.get $needle_len)) (then (return (i64.const 1))))
    (if (i32.eq (i32.load8_u (i32.add (local.get $at) (local.get $matched)))
                (i32.load8_u (i32.add (local.get $needle) (local.get $matched))))
      (then (local.set $matched (i32.add (local.get $matched) (i32.const 1))))
      (else
        (local.set $matched (i32.const 0))
        (local.set $at (i32.add (local.get $at) (i32.const 1)))
        (local.set $len (i32.sub (local.get $len) (i32.const 1)))))
    (br $next))
  (unreachable))
