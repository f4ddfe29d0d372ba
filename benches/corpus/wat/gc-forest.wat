;; A heap that grows among much garbage: small trees are built and walked, and one in eight stays alive
;; to the end. The work is the number of trees.
(type $tree (struct (field $left (ref null $tree)) (field $right (ref null $tree))))

(func $build (param $depth i32) (result (ref null $tree))
  (if (i32.eqz (local.get $depth)) (then (return (ref.null $tree))))
  (struct.new $tree
    (call $build (local.tee $depth (i32.sub (local.get $depth) (i32.const 1))))
    (call $build (local.get $depth))))

(func $count (param $tree (ref null $tree)) (result i32)
  (if (ref.is_null (local.get $tree)) (then (return (i32.const 0))))
  (i32.add (i32.const 1)
    (i32.add (call $count (struct.get $tree $left (local.get $tree)))
      (call $count (struct.get $tree $right (local.get $tree))))))

(func $run (param $work i32) (local $forest (ref null $tree)) (local $tree (ref null $tree))
  (block $done
    (loop $next
      (br_if $done (i32.eqz (local.get $work)))
      (local.set $tree (call $build (i32.add (call $random_below (i32.const 6)) (i32.const 4))))
      (call $checksum_add32 (call $count (local.get $tree)))
      (if (i32.eqz (call $random_below (i32.const 8)))
        (then (local.set $forest (struct.new $tree (local.get $tree) (local.get $forest)))))
      (local.set $work (i32.sub (local.get $work) (i32.const 1)))
      (br $next)))
  (block $done
    (loop $next
      (call $checksum_add32 (call $count (struct.get $tree $left (br_on_null $done (local.get $forest)))))
      (local.set $forest (struct.get $tree $right (local.get $forest)))
      (br $next))))
