;; Each export loops as often as its parameter says, on one kind of instruction.
(module
  (memory 1)

  (func (export "arithmetic") (param $rounds i32) (result i32) (local $x i32)
    (loop $next
      (local.set $x (i32.add (i32.mul (local.get $x) (i32.const 1664525)) (local.get $rounds)))
      (local.set $x (i32.xor (local.get $x) (i32.shr_u (local.get $x) (i32.const 13))))
      (br_if $next (local.tee $rounds (i32.sub (local.get $rounds) (i32.const 1)))))
    (local.get $x))

  (func (export "memory") (param $rounds i32) (result i32) (local $at i32)
    (loop $next
      (i32.store (local.tee $at (i32.and (local.get $rounds) (i32.const 0xffc)))
        (i32.add (i32.load offset=4 (local.get $at)) (i32.load8_u offset=9 (local.get $at))))
      (br_if $next (local.tee $rounds (i32.sub (local.get $rounds) (i32.const 1)))))
    (i32.load (i32.const 0)))

  (func (export "branches") (param $rounds i32) (result i32) (local $x i32)
    (loop $next
      (block $done
        (block $third
          (block $second
            (block $first
              (br_table $first $second $third $done (i32.and (local.get $rounds) (i32.const 3))))
            (local.set $x (i32.add (local.get $x) (i32.const 1)))
            (br $done))
          (br_if $done (i32.and (local.get $x) (i32.const 1))))
        (local.set $x
          (if (result i32) (i32.and (local.get $x) (i32.const 4))
            (then (i32.add (local.get $x) (i32.const 3)))
            (else (i32.add (local.get $x) (i32.const 2))))))
      (br_if $next (local.tee $rounds (i32.sub (local.get $rounds) (i32.const 1)))))
    (local.get $x))

  (type $binary (func (param i32 i32) (result i32)))
  (table funcref (elem $add))
  (func $add (type $binary) (i32.add (local.get 0) (local.get 1)))
  (func (export "calls") (param $rounds i32) (result i32) (local $x i32)
    (loop $next
      (local.set $x
        (call_indirect (type $binary) (call $add (local.get $x) (local.get $rounds)) (i32.const 1) (i32.const 0)))
      (br_if $next (local.tee $rounds (i32.sub (local.get $rounds) (i32.const 1)))))
    (local.get $x)))
