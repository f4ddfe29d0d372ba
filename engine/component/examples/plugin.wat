;; A plugin for plugin.rs: `head` makes a document, asks for its start, and drops it.
(component
  (import "docs:editor/documents@1.0.0" (instance $documents
    (export "document" (type $document (sub resource)))
    (type $fields (record (field "start" u32) (field "end" u32)))
    (export "span" (type $span (eq $fields)))
    (type $cases (enum "out-of-range"))
    (export "problem" (type $problem (eq $cases)))
    (export "[constructor]document" (func (param "text" string) (result (own $document))))
    (export "[method]document.slice"
      (func (param "self" (borrow $document)) (param "span" $span) (result (result string (error $problem)))))))
  (alias export $documents "document" (type $document))
  (alias export $documents "problem" (type $problem))

  (core module $heap
    (memory (export "memory") 1)
    (global $top (mut i32) (i32.const 16))
    (func (export "realloc") (param i32 i32 i32 i32) (result i32)
      (global.get $top)
      (global.set $top (i32.add (global.get $top) (local.get 3)))))
  (core instance $heap (instantiate $heap))
  (alias core export $heap "memory" (core memory $memory))
  (alias core export $heap "realloc" (core func $realloc))

  (core func $new (canon lower (func $documents "[constructor]document") (memory $memory)))
  (core func $slice (canon lower (func $documents "[method]document.slice") (memory $memory) (realloc $realloc)))
  (core func $drop (canon resource.drop $document))
  (core module $code
    (import "" "new" (func $new (param i32 i32) (result i32)))
    (import "" "slice" (func $slice (param i32 i32 i32 i32)))
    (import "" "drop" (func $drop (param i32)))
    (func (export "head") (param $text i32) (param $size i32) (param $length i32) (result i32)
      (local $document i32)
      (local.set $document (call $new (local.get $text) (local.get $size)))
      (call $slice (local.get $document) (i32.const 0) (local.get $length) (i32.const 0))
      (call $drop (local.get $document))
      (i32.const 0)))
  (core instance $code (instantiate $code
    (with "" (instance (export "new" (func $new)) (export "slice" (func $slice)) (export "drop" (func $drop))))))

  (func (export "head") (param "text" string) (param "length" u32) (result (result string (error $problem)))
    (canon lift (core func $code "head") (memory $memory) (realloc $realloc))))
