;; A script in the spec suite's language: a module, and then assertions about it.
(module
  (func (export "divide") (param i32 i32) (result i32)
    (i32.div_s (local.get 0) (local.get 1))))
(assert_return (invoke "divide" (i32.const 7) (i32.const 2)) (i32.const 3))
(assert_trap (invoke "divide" (i32.const 7) (i32.const 0)) "integer divide by zero")
