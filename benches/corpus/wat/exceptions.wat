;; Nested transactions, as C++ compiles them: each level has a clean-up that catches everything
;; and throws it again, and some levels recover from one of two kinds of error.
;; The work is the number of outermost transactions, about half of which meet an error.
(tag $conflict (param i32))
(tag $overdrawn (param i32 i64))
(global $released (mut i32) (i32.const 0))

(func $post (result i32) (local $amount i32)
  (local.set $amount (call $random_below (i32.const 100)))
  (if (i32.lt_u (local.get $amount) (i32.const 6))
    (then (throw $conflict (local.get $amount))))
  (if (i32.gt_u (local.get $amount) (i32.const 96))
    (then (throw $overdrawn (local.get $amount) (i64.extend_i32_u (global.get $released)))))
  (local.get $amount))

(func $release (param $depth i32)
  (global.set $released (i32.add (global.get $released) (local.get $depth))))

(func $locked (param $depth i32) (result i32)
  (block $failed (result exnref)
    (try_table (result i32) (catch_all_ref $failed)
      (i32.add (call $transact (local.get $depth)) (call $transact (local.get $depth))))
    (call $release (local.get $depth))
    (return))
  (call $release (i32.const 100))
  (throw_ref))

(func $transact (param $depth i32) (result i32)
  (if (i32.eqz (local.get $depth)) (then (return (call $post))))
  (if (i32.ne (local.get $depth) (i32.const 2))
    (then (return (call $locked (i32.sub (local.get $depth) (i32.const 1))))))
  (block $recover (result i32)
    (try_table (result i32) (catch $conflict $recover)
      (call $locked (i32.const 1)))))

(func $run (param $work i32)
  (block $done
    (loop $next
      (br_if $done (i32.eqz (local.get $work)))
      (call $checksum_add32
        (block $settled (result i32)
          (block $refused (result i32 i64)
            (br $settled (try_table (result i32) (catch $overdrawn $refused) (call $transact (i32.const 3)))))
          (call $checksum_add)))
      (local.set $work (i32.sub (local.get $work) (i32.const 1)))
      (br $next)))
  (call $checksum_add32 (global.get $released)))
