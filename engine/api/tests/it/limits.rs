//! Fuel, deadlines and limits on a store's resources.

use breakeven::*;

use crate::guest::*;

const SPIN: &str = "(func $spin (loop (br 0))) (start $spin)";

#[test]
fn fuel_and_deadlines_cover_the_start_function() {
    assert_error(Store::new(&engine(), ()).set_fuel(1), "consume_fuel");

    let guest = &mut Guest::new(&Engine::new(Config::new().consume_fuel(true)).unwrap());
    assert_eq!(guest.store.get_fuel().unwrap(), 0);
    guest.store.set_fuel(u64::MAX).unwrap();
    assert_eq!(guest.store.get_fuel().unwrap(), u64::MAX);
    guest.store.set_fuel(1000).unwrap();
    assert_eq!(trap_of(guest.try_load(SPIN)), Trap::OutOfFuel);

    let guest = &mut Guest::new(&Engine::new(Config::new().epoch_interruption(true)).unwrap());
    guest.store.set_epoch_deadline(2);
    guest.store.engine().increment_epoch();
    guest.load("(func $quick) (start $quick)");
    guest.store.engine().increment_epoch();
    assert_eq!(trap_of(guest.try_load(SPIN)), Trap::Interrupt);
}

fn limited(limits: StoreLimitsBuilder, module: &str) -> Result<(Store<StoreLimits>, Instance)> {
    let mut store = Store::new(&engine(), limits.build());
    store.limiter(|limits| limits);
    let module = Module::new(store.engine(), module)?;
    let instance = Instance::new(&mut store, &module, &[])?;
    Ok((store, instance))
}

const GROWER: &str = r#"(memory 1) (table 1 funcref)
    (func (export "memory") (result i32) (memory.grow (i32.const 1)))
    (func (export "table") (result i32) (table.grow (ref.null func) (i32.const 1)))"#;

#[test]
fn growth_past_a_limit_fails_or_traps() {
    let limits = || {
        StoreLimitsBuilder::new()
            .memory_size(2 << 16)
            .table_elements(2)
    };
    for name in ["memory", "table"] {
        let (mut store, instance) = limited(limits(), GROWER).unwrap();
        let grow = instance
            .get_typed_func::<(), i32>(&mut store, name)
            .unwrap();
        assert_eq!(
            [(); 2].map(|()| grow.call(&mut store, ()).unwrap()),
            [1, -1]
        );

        let (mut store, instance) = limited(limits().trap_on_grow_failure(true), GROWER).unwrap();
        let grow = instance
            .get_typed_func::<(), i32>(&mut store, name)
            .unwrap();
        grow.call(&mut store, ()).unwrap();
        assert_error(grow.call(&mut store, ()), "past the limit");
    }
    assert_error(limited(limits(), "(memory 3)"), "limit");
    assert_error(limited(limits(), "(table 3 funcref)"), "limit");
}

#[test]
fn the_memory_limit_covers_the_gc_heap() {
    let hoard = r#"(type $link (struct (field anyref i64 i64 i64)))
        (func $hoard (local anyref)
          (loop (local.set 0 (struct.new $link (local.get 0) (i64.const 0) (i64.const 0) (i64.const 0))) (br 0)))
        (start $hoard)"#;
    let limits = StoreLimitsBuilder::new().memory_size(2 << 20);
    assert_eq!(trap_of(limited(limits, hoard)), Trap::AllocationTooLarge);
}

#[test]
fn counts_are_limited() {
    let limits = StoreLimitsBuilder::new;
    assert_error(limited(limits().instances(0), "(module)"), "0 instances");
    assert_error(
        limited(limits().memories(1), "(memory 0) (memory 0)"),
        "1 memories",
    );
    assert_error(limited(limits().tables(0), GROWER), "0 tables");
    limited(limits().instances(1).memories(1).tables(1), GROWER).unwrap();
}

#[test]
fn a_small_module_cannot_fill_memory_with_tables() {
    let tables = "(table 10000000 funcref)".repeat(1000);
    let mut guest = Guest::new(&engine());
    let refused = guest.try_load(&tables);
    assert_error(refused, "all of a store's tables");
}
