;; Allocates a struct and a 256-byte array, and keeps the last 32,768 of each: about 10 MB alive.
;; The work is the number of such pairs.
(type $bytes (array (mut i8)))
(type $message (struct (field $id i32) (field $body (ref $bytes))))
(type $queue (array (mut (ref null $message))))

(func $replace (param $queue (ref $queue)) (param $id i32)
  (local $slot i32) (local $old (ref null $message))
  (local.set $old (array.get $queue (local.get $queue) (local.tee $slot (i32.and (local.get $id) (i32.const 32767)))))
  (array.set $queue (local.get $queue) (local.get $slot)
    (struct.new $message (local.get $id) (array.new $bytes (local.get $id) (i32.const 256))))
  (call $checksum_add32
    (if (result i32) (ref.is_null (local.get $old))
      (then (local.get $slot))
      (else
        (i32.add (struct.get $message $id (local.get $old))
          (array.get_u $bytes (struct.get $message $body (local.get $old)) (i32.const 200)))))))

(func $run (param $work i32) (local $queue (ref $queue))
  (local.set $queue (array.new_default $queue (i32.const 32768)))
  (block $done
    (loop $next
      (br_if $done (i32.eqz (local.get $work)))
      (call $replace (local.get $queue) (local.get $work))
      (local.set $work (i32.sub (local.get $work) (i32.const 1)))
      (br $next))))
