;; Writes a line at a time to standard output. The work is the number of lines.
(data (i32.const 1024) "one more line\n")

(func $run (param $work i32)
  (block $done
    (loop $next
      (br_if $done (i32.eqz (local.get $work)))
      (call $print (i32.const 1024) (i32.const 14))
      (local.set $work (i32.sub (local.get $work) (i32.const 1)))
      (br $next))))
