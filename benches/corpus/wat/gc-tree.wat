;; A persistent search tree: each insertion copies its path, and the last 256 versions stay alive
;; in an array, so young and old objects mix. The work is the number of insertions.
(type $node (struct (field $key i32) (field $count i32) (field $left (ref null $node)) (field $right (ref null $node))))
(type $versions (array (mut (ref null $node))))

(func $insert (param $node (ref null $node)) (param $key i32) (result (ref $node))
  (local $here i32)
  (if (ref.is_null (local.get $node))
    (then (return (struct.new $node (local.get $key) (i32.const 1) (ref.null $node) (ref.null $node)))))
  (struct.new $node
    (local.tee $here (struct.get $node $key (local.get $node)))
    (i32.add (struct.get $node $count (local.get $node)) (i32.const 1))
    (if (result (ref null $node)) (i32.lt_u (local.get $key) (local.get $here))
      (then (call $insert (struct.get $node $left (local.get $node)) (local.get $key)))
      (else (struct.get $node $left (local.get $node))))
    (if (result (ref null $node)) (i32.gt_u (local.get $key) (local.get $here))
      (then (call $insert (struct.get $node $right (local.get $node)) (local.get $key)))
      (else (struct.get $node $right (local.get $node))))))

;; The sum of the counts on the way to a key.
(func $weigh (param $node (ref null $node)) (param $key i32) (result i32)
  (local $sum i32)
  (block $leaf
    (loop $down
      (local.set $sum (i32.add (struct.get $node $count (br_on_null $leaf (local.get $node))) (local.get $sum)))
      (local.set $node
        (if (result (ref null $node)) (i32.lt_u (local.get $key) (struct.get $node $key (local.get $node)))
          (then (struct.get $node $left (local.get $node)))
          (else (struct.get $node $right (local.get $node)))))
      (br $down)))
  (local.get $sum))

(func $run (param $work i32)
  (local $versions (ref $versions)) (local $root (ref null $node))
  (local.set $versions (array.new_default $versions (i32.const 256)))
  (block $done
    (loop $next
      (br_if $done (i32.eqz (local.get $work)))
      (local.set $root (call $insert (local.get $root) (call $random_below (i32.const 20000))))
      (array.set $versions (local.get $versions) (i32.and (local.get $work) (i32.const 255)) (local.get $root))
      (call $checksum_add32
        (call $weigh
          (array.get $versions (local.get $versions) (call $random_below (i32.const 256)))
          (call $random_below (i32.const 20000))))
      (local.set $work (i32.sub (local.get $work) (i32.const 1)))
      (br $next))))
