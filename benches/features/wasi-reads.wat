;; Reads up to 256 bytes at a time from standard input. The work is the number of reads.
;; What is read stays out of the checksum, so any input will do.

(func $run (param $work i32)
  (i64.store (i32.const 1024) (i64.const 0x00000100_00000800)) ;; the iovec: 256 bytes at 2048
  (block $done
    (loop $next
      (br_if $done (i32.eqz (local.get $work)))
      (call $checksum_add32 (call $fd_read (i32.const 0) (i32.const 1024) (i32.const 1) (i32.const 1032)))
      (local.set $work (i32.sub (local.get $work) (i32.const 1)))
      (br $next))))
