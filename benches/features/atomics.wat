;; One thread takes a lock, updates two counters and releases it, in a memory that is not shared.
;; The work is the number of rounds. It needs the threads proposal.

(func $run (param $work i32)
  (block $done
    (loop $next
      (br_if $done (i32.eqz (local.get $work)))
      (call $check (i32.atomic.rmw.cmpxchg (i32.const 1024) (i32.const 0) (i32.const 1)))
      (drop (i64.atomic.rmw.add (i32.const 1032) (i64.extend_i32_u (local.get $work))))
      (drop (i32.atomic.rmw8.xor_u (i32.const 1040) (i32.atomic.load (i32.const 1032))))
      (i32.atomic.store (i32.const 1024) (i32.const 0))
      (local.set $work (i32.sub (local.get $work) (i32.const 1)))
      (br $next)))
  (call $checksum_add (i64.add (i64.load (i32.const 1032)) (i64.load (i32.const 1040)))))
