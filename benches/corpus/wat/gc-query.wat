;; A large heap that is only read: each query filters one group of records into a list, maps that to
;; another, and sums it. The work is the number of records, and of queries.
(type $record (struct (field $price i32) (field $stock i32)))
(type $list (struct (field $head (ref $record)) (field $tail (ref null $list))))
(type $groups (array (mut (ref null $list))))

(func $cheaper (param $list (ref null $list)) (param $limit i32) (result (ref null $list))
  (local $found (ref null $list)) (local $record (ref $record))
  (block $done
    (loop $next
      (local.set $record (struct.get $list $head (br_on_null $done (local.get $list))))
      (if (i32.lt_u (struct.get $record $price (local.get $record)) (local.get $limit))
        (then (local.set $found (struct.new $list (local.get $record) (local.get $found)))))
      (local.set $list (struct.get $list $tail (local.get $list)))
      (br $next)))
  (local.get $found))

(func $raised (param $list (ref null $list)) (result (ref null $list)) (local $record (ref $record))
  (if (ref.is_null (local.get $list)) (then (return (ref.null $list))))
  (local.set $record (struct.get $list $head (local.get $list)))
  (struct.new $list
    (struct.new $record (i32.add (struct.get $record $price (local.get $record)) (i32.const 5))
      (struct.get $record $stock (local.get $record)))
    (call $raised (struct.get $list $tail (local.get $list)))))

(func $value (param $list (ref null $list)) (result i32) (local $record (ref $record))
  (if (ref.is_null (local.get $list)) (then (return (i32.const 0))))
  (local.set $record (struct.get $list $head (local.get $list)))
  (i32.add (i32.mul (struct.get $record $price (local.get $record)) (struct.get $record $stock (local.get $record)))
    (call $value (struct.get $list $tail (local.get $list)))))

(func $run (param $work i32) (local $groups (ref $groups)) (local $at i32) (local $group i32)
  (local.set $groups (array.new_default $groups (i32.add (i32.shr_u (local.get $work) (i32.const 4)) (i32.const 1))))
  (block $done
    (loop $next
      (br_if $done (i32.eq (local.get $at) (local.get $work)))
      (array.set $groups (local.get $groups) (local.tee $group (i32.shr_u (local.get $at) (i32.const 4)))
        (struct.new $list (struct.new $record (call $random_below (i32.const 100)) (call $random_below (i32.const 10)))
          (array.get $groups (local.get $groups) (local.get $group))))
      (local.set $at (i32.add (local.get $at) (i32.const 1)))
      (br $next)))
  (block $done
    (loop $next
      (br_if $done (i32.eqz (local.get $at)))
      (call $checksum_add32 (call $value (call $raised (call $cheaper
        (array.get $groups (local.get $groups) (call $random_below (array.len (local.get $groups))))
        (i32.const 70)))))
      (local.set $at (i32.sub (local.get $at) (i32.const 1)))
      (br $next))))
