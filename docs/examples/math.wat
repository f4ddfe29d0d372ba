;; A library with no imports, whose exports are called with --invoke.
(module
  (func $fib (export "fib") (param $n i32) (result i32)
    (if (result i32) (i32.lt_u (local.get $n) (i32.const 2))
      (then (local.get $n))
      (else
        (i32.add
          (call $fib (i32.sub (local.get $n) (i32.const 1)))
          (call $fib (i32.sub (local.get $n) (i32.const 2)))))))
  (func $divide (param i32 i32) (result i32)
    (i32.div_s (local.get 0) (local.get 1)))
  (func $share (export "share") (param $total i32) (param $people i32) (result i32)
    (call $divide (local.get $total) (local.get $people)))
  (func $spin (export "spin")
    (loop $again (br $again))))
