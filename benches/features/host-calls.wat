;; Calls a WASI function that needs nothing of the system. The work is the number of calls.

(func $run (param $work i32) (local $sum i32)
  (block $done
    (loop $next
      (br_if $done (i32.eqz (local.get $work)))
      (local.set $sum (i32.add (local.get $sum) (call $args_sizes_get (i32.const 1024) (i32.const 1028))))
      (local.set $sum (i32.add (local.get $sum) (i32.load (i32.const 1024))))
      (local.set $work (i32.sub (local.get $work) (i32.const 1)))
      (br $next)))
  (call $checksum_add32 (local.get $sum)))
