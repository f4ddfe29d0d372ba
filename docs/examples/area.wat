;; A component that exports `area: func(shape: rectangle) -> u32`.
(component
  (core module $shapes
    (func (export "area") (param i32 i32) (result i32)
      (i32.mul (local.get 0) (local.get 1))))
  (core instance $shapes (instantiate $shapes))
  (type $record (record (field "width" u32) (field "height" u32)))
  (export $rectangle "rectangle" (type $record))
  (func (export "area") (param "shape" $rectangle) (result u32)
    (canon lift (core func $shapes "area"))))
