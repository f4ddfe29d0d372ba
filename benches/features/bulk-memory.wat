;; Fills, copies and initialises short and long ranges. The work is the number of rounds.
(data $greeting "a passive segment of forty-eight bytes, no more.")

(func $run (param $work i32) (local $at i32)
  (block $done
    (loop $next
      (br_if $done (i32.eqz (local.get $work)))
      (local.set $at (i32.add (i32.and (i32.mul (local.get $work) (i32.const 37)) (i32.const 0xfff)) (i32.const 1024)))
      (memory.fill (local.get $at) (local.get $work) (i32.and (local.get $work) (i32.const 63)))
      (memory.init $greeting (i32.add (local.get $at) (i32.const 40)) (i32.const 0) (i32.const 48))
      (memory.copy (i32.const 6000) (local.get $at) (i32.const 24))
      (memory.copy (i32.add (local.get $at) (i32.const 7)) (i32.const 2000) (i32.and (local.get $work) (i32.const 1023)))
      (call $checksum_add (i64.add (i64.load (i32.const 6016)) (i64.load offset=20 (local.get $at))))
      (local.set $work (i32.sub (local.get $work) (i32.const 1)))
      (br $next))))
