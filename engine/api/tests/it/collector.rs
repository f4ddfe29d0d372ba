//! The collector: what survives, what it asks a limiter for, and what ends it.

use std::sync::Arc;

use breakeven::*;

use crate::guest::*;

/// Each way to write a reference into an old object. `$slots` holds boxes, and the memory the number that
/// each should have. Every new box is reached from nothing else while garbage is made.
const WRITES: &str = r#"(memory 1)
    (type $box (struct (field i32)))
    (type $slots (array (mut anyref)))
    (type $cell (struct (field i64 (mut anyref))))
    (type $cells (array (mut (ref null $cell))))
    (type $bytes (array i8))
    (global $slots (export "slots") (ref $slots) (array.new $slots (ref.i31 (i32.const 0)) (i32.const 700)))
    (global $cells (ref $cells) (array.new_default $cells (i32.const 50)))
    (global $seed (mut i32) (i32.const 1))
    (func $below (param i32) (result i32)
      (global.set $seed (i32.add (i32.mul (global.get $seed) (i32.const 1103515245)) (i32.const 12345)))
      (i32.rem_u (i32.shr_u (global.get $seed) (i32.const 8)) (local.get 0)))
    (func $number (param anyref) (result i32)
      (if (ref.test (ref i31) (local.get 0)) (then (return (i31.get_u (ref.cast (ref i31) (local.get 0))))))
      (struct.get $box 0 (ref.cast (ref $box) (local.get 0))))
    (func (export "churn") (param $bytes i32) (drop (array.new_default $bytes (local.get $bytes))))
    (func (export "write") (param $n i32) (local $at i32) (local $len i32) (local $cell (ref null $cell))
      (loop $next
        (local.set $at (call $below (i32.const 500)))
        (local.set $len (call $below (i32.const 200)))
        (block $done (block $field (block $copy (block $fill (block $set
          (br_table $set $fill $copy $field (call $below (i32.const 4))))
          (array.set $slots (global.get $slots) (local.get $at) (struct.new $box (local.get $n)))
          (i32.store8 (local.get $at) (local.get $n))
          (br $done))
          (array.fill $slots (global.get $slots) (local.get $at) (struct.new $box (local.get $n)) (local.get $len))
          (memory.fill (local.get $at) (local.get $n) (local.get $len))
          (br $done))
          (array.copy $slots $slots (global.get $slots) (local.get $at)
            (array.new $slots (struct.new $box (local.get $n)) (local.get $len)) (i32.const 0) (local.get $len))
          (memory.fill (local.get $at) (local.get $n) (local.get $len))
          (br $done))
          (local.set $at (call $below (i32.const 50)))
          (if (ref.is_null (array.get $cells (global.get $cells) (local.get $at)))
            (then (array.set $cells (global.get $cells) (local.get $at) (struct.new_default $cell))))
          (struct.set $cell 1 (array.get $cells (global.get $cells) (local.get $at)) (struct.new $box (local.get $n)))
          (i32.store8 offset=1000 (local.get $at) (local.get $n)))
        (drop (array.new_default $bytes (call $below (i32.const 100000))))
        (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))
    (func (export "mismatches") (result i32) (local $at i32) (local $wrong i32)
      (loop $next
        (local.set $wrong (i32.add (local.get $wrong) (i32.ne (i32.load8_u (local.get $at))
          (i32.and (i32.const 255) (call $number (array.get $slots (global.get $slots) (local.get $at)))))))
        (if (i32.lt_u (local.get $at) (i32.const 50)) (then (block $unset
          (local.set $wrong (i32.add (local.get $wrong) (i32.ne (i32.load8_u offset=1000 (local.get $at))
            (i32.and (i32.const 255) (call $number (struct.get $cell 1
              (br_on_null $unset (array.get $cells (global.get $cells) (local.get $at))))))))))))
        (br_if $next (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 1))) (i32.const 700))))
      (local.get $wrong))
    ;; So much is old that minor collections repay.
    (global (ref $bytes) (array.new_default $bytes (i32.const 200000)))"#;

fn with_nursery(config: &mut Config) {
    config.gate("gc-nursery", "on").unwrap();
}

#[test]
fn an_old_object_keeps_the_young_ones_that_the_guest_writes_into_it() {
    for nursery in ["off", "on"] {
        let configure = |config: &mut Config| _ = config.gate("gc-nursery", nursery).unwrap();
        each_mix_with(configure, |guest| {
            guest.load(WRITES);
            for _ in 0..5 {
                guest.call::<_, ()>("write", 100);
                assert_eq!(guest.int("mismatches", ()), 0);
            }
        });
    }
}

#[test]
fn an_old_object_keeps_the_young_one_that_the_host_writes_into_it() {
    each_mix_with(with_nursery, |guest| {
        let slots = guest
            .load(WRITES)
            .instance()
            .get_global(&mut guest.store, "slots");
        let slots = *slots
            .unwrap()
            .get(&mut guest.store)
            .unwrap_anyref()
            .unwrap();
        let slots = slots.unwrap_array(&guest.store).unwrap();
        for round in 0..20_u32 {
            let mut scope = RootScope::new(&mut guest.store);
            let value = ExternRef::new(&mut scope, round).unwrap();
            let value = AnyRef::convert_extern(&mut scope, value).unwrap();
            slots.set(&mut scope, 30 * round, value.into()).unwrap();
            drop(scope);
            (0..5).for_each(|_| guest.call::<_, ()>("churn", 300_000));
        }
        for round in 0..20 {
            let value = slots.get(&mut guest.store, 30 * round).unwrap();
            let value = ExternRef::convert_any(&mut guest.store, *value.unwrap_anyref().unwrap());
            let data = value.unwrap().data(&guest.store).unwrap().unwrap();
            assert_eq!(data.downcast_ref(), Some(&round));
        }
    });
}

#[test]
fn an_old_array_keeps_the_young_objects_of_a_segment() {
    let slots = "(type $box (struct (field i32))) (type $slots (array (mut (ref null $box))))";
    each_mix_with(with_nursery, |guest| {
        guest.load(format!(
            r#"{slots} (type $bytes (array i8))
            (global (export "slots") (ref $slots) (array.new_default $slots (i32.const 50000)))
            (func (export "churn") (drop (array.new_default $bytes (i32.const 300000))))"#
        ));
        guest.register("old");
        (0..9).for_each(|_| guest.call::<_, ()>("churn", ()));
        guest.load(format!(
            r#"{slots} (import "old" "slots" (global $slots (ref $slots)))
            (func (export "churn") (import "old" "churn"))
            (elem $boxes (ref $box) (struct.new $box (i32.const 7)))
            (func $init
              (array.init_elem $slots $boxes (global.get $slots) (i32.const 999) (i32.const 0) (i32.const 1))
              (elem.drop $boxes))
            (start $init)
            (func (export "get") (result i32)
              (struct.get $box 0 (array.get $slots (global.get $slots) (i32.const 999))))"#
        ));
        (0..9).for_each(|_| guest.call::<_, ()>("churn", ()));
        assert_eq!(guest.int("get", ()), 7);
    });
}

/// A list that grows at its far end, so that each reference points upwards, with garbage between its
/// nodes of the given size.
const CHAIN: &str = r#"(type $node (struct (field (mut (ref null $node)) i32))) (type $bytes (array (mut i8)))
    (global $first (mut (ref $node)) (struct.new_default $node))
    (func (export "grow") (param $n i32) (param $gap i32) (local $last (ref $node)) (local $new (ref $node))
      (local.set $last (global.get $first))
      (loop $next
        (if (local.get $gap) (then (drop (array.new $bytes (i32.const -1) (local.get $gap)))))
        (struct.set $node 0 (local.get $last) (local.tee $new (struct.new $node (ref.null $node) (local.get $n))))
        (local.set $last (local.get $new))
        (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))
    (func (export "sum") (result i64) (local $node (ref null $node)) (local $sum i64)
      (local.set $node (global.get $first))
      (loop $next
        (local.set $sum (i64.add (local.get $sum) (i64.extend_i32_u (struct.get $node 1 (local.get $node)))))
        (br_if $next (i32.eqz (ref.is_null (local.tee $node (struct.get $node 0 (local.get $node)))))))
      (local.get $sum))
    (func (export "count_set") (param $len i32) (result i32) (local $bytes (ref $bytes)) (local $set i32)
      (local.set $bytes (array.new_default $bytes (local.get $len)))
      (loop $next
        (local.set $len (i32.sub (local.get $len) (i32.const 8)))
        (local.set $set (i32.add (local.get $set) (array.get_u $bytes (local.get $bytes) (local.get $len))))
        (br_if $next (local.get $len)))
      (local.get $set))"#;

fn chain(config: &Config) -> Guest {
    let mut guest = Guest::new(&Engine::new(config).unwrap());
    guest.store.set_epoch_deadline(1);
    guest.load(CHAIN);
    guest
}

#[test]
fn a_list_survives_as_the_heap_grows_and_moves() {
    for (nodes, gap) in [(300_000, 0), (100_000, 40), (2_000, 5_000)] {
        let guest = &mut chain(&Config::new());
        for _ in 0..2 {
            guest.call::<_, ()>("grow", (nodes, gap));
            guest.store.gc(None).unwrap();
            let nodes = i64::from(nodes);
            assert_eq!(guest.call::<_, i64>("sum", ()), nodes * (nodes + 1) / 2);
        }
    }
}

#[test]
fn a_large_heap_loses_nothing_that_is_moved_about_while_it_is_marked() {
    // Each turn swaps two nodes' boxes, so that a box may pass from a node not yet marked to one that is.
    let text = r#"(type $box (array (mut i64))) (type $node (struct (field (mut (ref $box)))))
        (type $nodes (array (mut (ref null $node))))
        (global $nodes (ref $nodes) (array.new_default $nodes (i32.const 8000)))
        (func $node (param i32) (result (ref null $node))
          (array.get $nodes (global.get $nodes) (i32.rem_u (local.get 0) (i32.const 8000))))
        (func $box (param i64) (result (ref $box)) (array.new $box (local.get 0) (i32.const 1000)))
        (func (export "fill") (local $at i32)
          (loop $next
            (array.set $nodes (global.get $nodes) (local.get $at) (struct.new $node (call $box (i64.extend_i32_u (local.get $at)))))
            (br_if $next (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 1))) (i32.const 8000)))))
        (func (export "shuffle") (param $n i32) (local $a (ref null $node)) (local $b (ref null $node)) (local $box (ref $box))
          (loop $next
            (local.set $a (call $node (i32.mul (local.get $n) (i32.const 7919))))
            (local.set $b (call $node (i32.mul (local.get $n) (i32.const 3))))
            (local.set $box (struct.get $node 0 (local.get $a)))
            (struct.set $node 0 (local.get $a) (struct.get $node 0 (local.get $b)))
            (struct.set $node 0 (local.get $b) (call $box (array.get $box (local.get $box) (i32.const 999))))
            (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))
        (func (export "sum") (result i64) (local $at i32) (local $sum i64)
          (loop $next
            (local.set $sum (i64.add (local.get $sum) (array.get $box (struct.get $node 0 (call $node (local.get $at))) (i32.const 0))))
            (br_if $next (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 1))) (i32.const 8000))))
          (local.get $sum))"#;
    let guest =
        &mut Guest::new(&Engine::new(Config::new().gate("gc-nursery", "on").unwrap()).unwrap());
    guest.load(text).call::<_, ()>("fill", ());
    for _ in 0..12 {
        guest.call::<_, ()>("shuffle", 4_001);
        assert_eq!(guest.call::<_, i64>("sum", ()), 8000 * 7999 / 2);
    }
}

#[test]
fn a_large_array_is_zero_where_garbage_was() {
    let guest = &mut chain(&Config::new());
    for (garbage, len) in [
        (5_000, 40_000),
        (3 << 20, 5 << 20),
        (20 << 20, 1 << 20),
        (1, 9 << 20),
    ] {
        guest.call::<_, ()>("grow", (1, garbage));
        guest.store.gc(None).unwrap();
        assert_eq!(guest.int("count_set", len), 0);
    }
}

#[test]
fn a_guest_may_keep_most_of_its_memory_limit_alive() {
    let engine = Engine::default();
    let mut store = Store::new(
        &engine,
        StoreLimitsBuilder::new().memory_size(4 << 20).build(),
    );
    store.limiter(|limits| limits);
    let module = Module::new(&engine, CHAIN).unwrap();
    let instance = Instance::new(&mut store, &module, &[]).unwrap();
    let grow = instance
        .get_typed_func::<(i32, i32), ()>(&mut store, "grow")
        .unwrap();
    // Nodes take 16 bytes.
    grow.call(&mut store, (220_000, 8)).unwrap();
    assert_eq!(
        trap_of(grow.call(&mut store, (270_000, 8))),
        Trap::AllocationTooLarge
    );
}

#[test]
fn the_hosts_dead_values_are_dropped_although_they_grew_old() {
    let guest = &mut chain(Config::new().gate("gc-nursery", "on").unwrap());
    guest.call::<_, ()>("grow", (20_000, 0));
    let (token, mut held) = (Arc::new(()), std::collections::VecDeque::new());
    for _ in 0..100_000 {
        let mut scope = RootScope::new(&mut guest.store);
        let value = ExternRef::new(&mut scope, token.clone()).unwrap();
        held.push_back(value.to_owned_rooted(&mut scope).unwrap());
        held.drain(..held.len().saturating_sub(3_000));
        assert!(Arc::strong_count(&token) < 25_000);
    }
}

#[test]
fn a_new_array_has_its_value_in_every_element() {
    let kinds = [
        ("i8", "get_u", "(i32.const 7)", "i32.eq"),
        ("i16", "get_u", "(i32.const 0x1234)", "i32.eq"),
        ("f64", "get", "(f64.const 1.5)", "f64.eq"),
        (
            "v128",
            "get",
            "(v128.const i64x2 1 2)",
            "i8x16.eq i8x16.all_true",
        ),
        ("eqref", "get", "(global.get $object)", "ref.eq"),
    ];
    for (element, get, value, equals) in kinds {
        let text = format!(
            r#"(type $array (array {element})) (type $empty (struct))
            (global $object eqref (struct.new $empty))
            (func (export "count") (param $len i32) (result i32) (local $array (ref $array)) (local $same i32)
              (local.set $array (array.new $array {value} (local.get $len)))
              (loop $next
                (array.{get} $array (local.get $array) (local.tee $len (i32.sub (local.get $len) (i32.const 1))))
                {value} {equals} (local.set $same (i32.add (local.get $same)))
                (br_if $next (local.get $len)))
              (local.get $same))"#
        );
        let configure = |config: &mut Config| _ = config.epoch_interruption(true);
        each_mix_with(configure, |guest| {
            guest.store.set_epoch_deadline(1);
            guest.load(&text);
            for len in [1, 64, 65, 5001] {
                assert_eq!(guest.int("count", len), len);
            }
        });
    }
}

#[test]
fn a_deadline_ends_the_filling_of_a_new_array() {
    /// Lets the deadline come as the heap grows, which is after the allocation's own poll.
    struct Ticker(Engine);
    impl ResourceLimiter for Ticker {
        fn memory_growing(&mut self, _: usize, desired: usize, _: Option<usize>) -> Result<bool> {
            if desired > 4 << 20 {
                self.0.increment_epoch();
            }
            Ok(true)
        }
        fn table_growing(&mut self, _: usize, _: usize, _: Option<usize>) -> Result<bool> {
            Ok(true)
        }
    }
    let text = r#"(type $bytes (array i8)) (global $kept (mut anyref) (ref.null any))
        (func $new (global.set $kept (array.new $bytes (i32.const 1) (i32.const 0x800000)))) (start $new)"#;
    for mix in MIXES {
        let engine = Engine::new(config(mix).epoch_interruption(true)).unwrap();
        let mut store = Store::new(&engine, Ticker(engine.clone()));
        store.limiter(|ticker| ticker);
        store.set_epoch_deadline(1);
        let instance = Instance::new(&mut store, &Module::new(&engine, text).unwrap(), &[]);
        assert_eq!(trap_of(instance), Trap::Interrupt, "{mix}");
    }
}

#[test]
fn a_deadline_ends_a_collection_and_loses_nothing() {
    let guest = &mut chain(Config::new().epoch_interruption(true));
    guest.call::<_, ()>("grow", (100_000, 0));
    // Being too large for what is left, the array needs a full collection.
    let engine = guest.store.engine().clone();
    let ty = ArrayType::new(&engine, FieldType::new(Mutability::Const, StorageType::I8));
    let allocator = ArrayRefPre::new(&mut guest.store, ty);
    let allocate = Func::wrap(&mut guest.store, move |mut caller: Caller<'_, ()>| {
        caller.engine().increment_epoch();
        let mut allocate = || ArrayRef::new(&mut caller, &allocator, &Val::I32(0), 9 << 20);
        assert_eq!(trap_of(allocate()), Trap::Interrupt);
        // The next one is not ended, so that short calls get on.
        allocate().unwrap();
    });
    allocate.call(&mut guest.store, &[], &mut []).unwrap();
    guest.store.set_epoch_deadline(1);
    assert_eq!(guest.call::<_, i64>("sum", ()), 5_000_050_000);
}
