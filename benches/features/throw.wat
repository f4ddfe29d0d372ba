;; Throws through eight frames that have no handler. The work is the number of throws.
(tag $error (param i32))

(func $descend (param $depth i32) (param $payload i32) (result i32)
  (if (i32.eqz (local.get $depth)) (then (throw $error (local.get $payload))))
  (i32.add (call $descend (i32.sub (local.get $depth) (i32.const 1)) (local.get $payload)) (i32.const 1)))

(func $run (param $work i32)
  (block $done
    (loop $next
      (br_if $done (i32.eqz (local.get $work)))
      (call $checksum_add32
        (block $caught (result i32)
          (try_table (result i32) (catch $error $caught) (call $descend (i32.const 7) (local.get $work)))))
      (local.set $work (i32.sub (local.get $work) (i32.const 1)))
      (br $next))))
