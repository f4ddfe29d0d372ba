;; A large heap that changes in place: a hash table of records, with a boxed key for each request. One
;; request in four replaces the record's value. The work is the number of requests, four for each key.
(type $bytes (array (mut i8)))
(type $key (struct (field $number i32) (field $name (ref $bytes))))
(type $entry (struct (field $key (ref $key)) (field $value (mut (ref $bytes))) (field $next (ref null $entry))))
(type $buckets (array (mut (ref null $entry))))

(func $find_or_add (param $buckets (ref $buckets)) (param $key (ref $key)) (result (ref $entry))
  (local $bucket i32) (local $entry (ref null $entry))
  (local.set $bucket (i32.rem_u (struct.get $key $number (local.get $key)) (array.len (local.get $buckets))))
  (local.set $entry (array.get $buckets (local.get $buckets) (local.get $bucket)))
  (block $absent
    (loop $chain
      (if (i32.eq (struct.get $key $number (struct.get $entry $key (br_on_null $absent (local.get $entry))))
            (struct.get $key $number (local.get $key)))
        (then (return (ref.as_non_null (local.get $entry)))))
      (local.set $entry (struct.get $entry $next (local.get $entry)))
      (br $chain)))
  (array.set $buckets (local.get $buckets) (local.get $bucket)
    (local.tee $entry
      (struct.new $entry (local.get $key) (array.new_default $bytes (i32.const 48))
        (array.get $buckets (local.get $buckets) (local.get $bucket)))))
  (ref.as_non_null (local.get $entry)))

(func $run (param $work i32) (local $keys i32) (local $buckets (ref $buckets)) (local $entry (ref $entry))
  (local.set $keys (i32.add (i32.shr_u (local.get $work) (i32.const 2)) (i32.const 1)))
  (local.set $buckets (array.new_default $buckets (local.get $keys)))
  (block $done
    (loop $next
      (br_if $done (i32.eqz (local.get $work)))
      (local.set $entry
        (call $find_or_add (local.get $buckets)
          (struct.new $key (call $random_below (local.get $keys)) (array.new $bytes (local.get $work) (i32.const 20)))))
      (call $checksum_add32 (array.get_u $bytes (struct.get $entry $value (local.get $entry)) (i32.const 40)))
      (if (i32.eqz (call $random_below (i32.const 4)))
        (then (struct.set $entry $value (local.get $entry) (array.new $bytes (local.get $work) (i32.const 48)))))
      (local.set $work (i32.sub (local.get $work) (i32.const 1)))
      (br $next))))
