;; Short loops and small recursive calls, where metering costs most. Run it with `--fuel`.
;; The work is the number of rounds.
(func $fibonacci (param $n i32) (result i32)
  (if (i32.lt_u (local.get $n) (i32.const 2)) (then (return (local.get $n))))
  (i32.add
    (call $fibonacci (i32.sub (local.get $n) (i32.const 1)))
    (call $fibonacci (i32.sub (local.get $n) (i32.const 2)))))

(func $count_ones (param $bits i32) (result i32) (local $ones i32)
  (loop $shift
    (if (i32.and (local.get $bits) (i32.const 1))
      (then (local.set $ones (i32.add (local.get $ones) (i32.const 1)))))
    (br_if $shift (local.tee $bits (i32.shr_u (local.get $bits) (i32.const 1)))))
  (local.get $ones))

(func $run (param $work i32)
  (block $done
    (loop $next
      (br_if $done (i32.eqz (local.get $work)))
      (call $checksum_add32
        (i32.add
          (call $fibonacci (i32.and (local.get $work) (i32.const 7)))
          (call $count_ones (i32.or (i32.and (local.get $work) (i32.const 15)) (i32.const 0x40000000)))))
      (local.set $work (i32.sub (local.get $work) (i32.const 1)))
      (br $next))))
