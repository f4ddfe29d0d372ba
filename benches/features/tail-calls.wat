;; A state machine whose states tail-call each other, directly and through a table.
;; The work is the number of rounds, each of three calls.
(type $state (func (param $left i32) (param $value i64) (result i64)))
(table $states funcref (elem $multiply $rotate))

(func $choose (type $state) (param $left i32) (param $value i64) (result i64)
  (if (i32.eqz (local.get $left)) (then (return (local.get $value))))
  (return_call_indirect $states (type $state)
    (local.get $left) (local.get $value) (i32.and (local.get $left) (i32.const 1))))
(func $multiply (type $state)
  (return_call $count (local.get 0) (i64.mul (local.get 1) (i64.const 6364136223846793005)) (i64.const 1)))
(func $rotate (type $state)
  (return_call $count (local.get 0) (i64.rotl (local.get 1) (i64.const 17)) (i64.const 2)))
(func $count (param $left i32) (param $value i64) (param $step i64) (result i64)
  (return_call $choose (i32.sub (local.get $left) (i32.const 1)) (i64.add (local.get $value) (local.get $step))))

(func $run (param $work i32)
  (call $checksum_add (call $choose (local.get $work) (i64.const 1))))
