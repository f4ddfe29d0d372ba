;; Integer and float vector arithmetic over 1 KiB. The work is the number of passes.
(func $pass (param $seed i32) (result i64)
  (local $at i32) (local $v v128) (local $ints v128) (local $floats v128)
  (local.set $ints (i32x4.splat (local.get $seed)))
  (loop $vectors
    (v128.store offset=1024 (local.get $at)
      (local.tee $v (i8x16.add (v128.load offset=1025 (local.get $at)) (local.get $ints))))
    (local.set $ints
      (i32x4.add
        (i32x4.dot_i16x8_s (local.get $v) (i8x16.swizzle (local.get $ints) (i8x16.shr_u (local.get $v) (i32.const 4))))
        (i16x8.add_sat_u (i8x16.popcnt (local.get $v)) (v128.const i32x4 1 2 3 4))))
    (local.set $floats
      (f32x4.add (f32x4.mul (local.get $floats) (v128.const f32x4 0.5 0.25 0.5 0.25)) (f32x4.convert_i32x4_s (local.get $v))))
    (br_if $vectors (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 16))) (i32.const 1024))))
  (i64.xor (i64x2.extract_lane 0 (local.get $ints)) (i64x2.extract_lane 1 (i32x4.trunc_sat_f32x4_s (local.get $floats)))))

(func $run (param $work i32)
  (block $done
    (loop $next
      (br_if $done (i32.eqz (local.get $work)))
      (call $checksum_add (call $pass (local.get $work)))
      (local.set $work (i32.sub (local.get $work) (i32.const 1)))
      (br $next))))
