;; Scattered loads and stores in 256 KiB of a 64-bit memory. The work is the number of updates.
(memory $wide i64 5)

(func $run (param $work i32) (local $value i64) (local $at i64)
  (block $done
    (loop $next
      (br_if $done (i32.eqz (local.get $work)))
      (local.set $value (i64.add (i64.mul (local.get $value) (i64.const 6364136223846793005)) (i64.const 1)))
      (local.set $at (i64.shl (i64.shr_u (local.get $value) (i64.const 49)) (i64.const 3)))
      (i64.store $wide (local.get $at)
        (i64.add (i64.load $wide (local.get $at)) (i64.xor (local.get $value) (i64.load $wide offset=8 (local.get $at)))))
      (local.set $work (i32.sub (local.get $work) (i32.const 1)))
      (br $next)))
  (call $checksum_add (i64.add (local.get $value) (i64.load $wide (local.get $at)))))
