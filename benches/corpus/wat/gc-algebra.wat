;; Algebra as an object-oriented language compiles it: a class hierarchy with method tables, casts
;; and boxed small integers. The work is the number of formulas to differentiate and evaluate.
(rec
  (type $evaluate (func (param (ref $term) i32) (result i32)))
  (type $class (struct (field $evaluate (ref $evaluate))))
  (type $term (sub (struct (field $class (ref $class)))))
  (type $pair (sub $term (struct (field (ref $class)) (field $left (ref eq)) (field $right (ref eq)))))
  (type $sum (sub final $pair (struct (field (ref $class)) (field (ref eq)) (field (ref eq)))))
  (type $product (sub final $pair (struct (field (ref $class)) (field (ref eq)) (field (ref eq))))))

(global $sum_class (ref $class) (struct.new $class (ref.func $evaluate_sum)))
(global $product_class (ref $class) (struct.new $class (ref.func $evaluate_product)))
(global $x (ref $term) (struct.new $term (struct.new $class (ref.func $evaluate_x))))

;; A formula is a term, or an i31 for a constant.
(func $value (param $formula (ref eq)) (param $x i32) (result i32)
  (local $term (ref $term))
  (local.set $term
    (block $is_term (result (ref $term))
      (return (i31.get_u (ref.cast (ref i31) (br_on_cast $is_term (ref eq) (ref $term) (local.get $formula)))))))
  (call_ref $evaluate (local.get $term) (local.get $x)
    (struct.get $class $evaluate (struct.get $term $class (local.get $term)))))

(func $operands (param $pair (ref $pair)) (param $x i32) (result i32 i32)
  (call $value (struct.get $pair $left (local.get $pair)) (local.get $x))
  (call $value (struct.get $pair $right (local.get $pair)) (local.get $x)))
(func $evaluate_x (type $evaluate) (local.get 1))
(func $evaluate_sum (type $evaluate)
  (i32.add (call $operands (ref.cast (ref $sum) (local.get 0)) (local.get 1))))
(func $evaluate_product (type $evaluate)
  (i32.mul (call $operands (ref.cast (ref $product) (local.get 0)) (local.get 1))))

(func $add (param $a (ref eq)) (param $b (ref eq)) (result (ref eq))
  (if (ref.eq (local.get $a) (ref.i31 (i32.const 0))) (then (return (local.get $b))))
  (struct.new $sum (global.get $sum_class) (local.get $a) (local.get $b)))
(func $multiply (param $a (ref eq)) (param $b (ref eq)) (result (ref eq))
  (if (ref.eq (local.get $a) (ref.i31 (i32.const 0))) (then (return (local.get $a))))
  (struct.new $product (global.get $product_class) (local.get $a) (local.get $b)))

(func $generate (param $depth i32) (result (ref eq))
  (if (i32.eqz (local.get $depth))
    (then
      (if (call $random_below (i32.const 2)) (then (return (global.get $x))))
      (return (ref.i31 (call $random_below (i32.const 9))))))
  (call $generate (local.tee $depth (i32.sub (local.get $depth) (i32.const 1))))
  (call $generate (local.get $depth))
  (if (param (ref eq) (ref eq)) (result (ref eq)) (call $random_below (i32.const 2))
    (then (call $add))
    (else (call $multiply))))

(func $derive (param $formula (ref eq)) (result (ref eq))
  (local $left (ref eq)) (local $right (ref eq)) (local $pair (ref $pair))
  (if (i32.eqz (ref.test (ref $pair) (local.get $formula)))
    (then (return (ref.i31 (ref.eq (local.get $formula) (global.get $x))))))
  (local.set $left (struct.get $pair $left (local.tee $pair (ref.cast (ref $pair) (local.get $formula)))))
  (local.set $right (struct.get $pair $right (local.get $pair)))
  (if (ref.test (ref $sum) (local.get $pair))
    (then (return (call $add (call $derive (local.get $left)) (call $derive (local.get $right))))))
  (call $add
    (call $multiply (call $derive (local.get $left)) (local.get $right))
    (call $multiply (call $derive (local.get $right)) (local.get $left))))

(func $run (param $work i32)
  (block $done
    (loop $next
      (br_if $done (i32.eqz (local.get $work)))
      (call $checksum_add32 (call $value (call $derive (call $generate (i32.const 4))) (local.get $work)))
      (local.set $work (i32.sub (local.get $work) (i32.const 1)))
      (br $next))))
