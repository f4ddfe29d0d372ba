;; Calls four small functions in turn through a table. The work is the number of calls.
(type $step (func (param i32 i32) (result i32)))
(table $steps funcref (elem $add $mix $scale $turn))
(func $add (type $step) (i32.add (local.get 0) (local.get 1)))
(func $mix (type $step) (i32.xor (local.get 0) (i32.shr_u (local.get 0) (i32.const 7))))
(func $scale (type $step) (i32.mul (local.get 0) (i32.const 0x01000193)))
(func $turn (type $step) (i32.rotl (local.get 0) (local.get 1)))

(func $run (param $work i32) (local $value i32)
  (block $done
    (loop $next
      (br_if $done (i32.eqz (local.get $work)))
      (local.set $value
        (call_indirect $steps (type $step) (local.get $value) (local.get $work) (i32.and (local.get $work) (i32.const 3))))
      (local.set $work (i32.sub (local.get $work) (i32.const 1)))
      (br $next)))
  (call $checksum_add32 (local.get $value)))
