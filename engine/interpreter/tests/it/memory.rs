#![allow(unsafe_code)]

use breakeven_module::MemoryType;
use breakeven_runtime::{Engine, Memory, OwnedStore};

use crate::support::settings;

#[test]
fn a_memory_that_can_move_does_not_reuse_a_reservation() {
    let engine = Engine::new(settings(&[]), breakeven_interpreter::INTERPRETER);
    let empty = MemoryType {
        is_64: true,
        ..MemoryType::new(0, Some(1))
    };
    let shared = MemoryType {
        shared: true,
        ..empty
    };
    assert!(Memory::new(&engine, shared).is_ok());

    let mut store = OwnedStore::new(engine);
    let index = store.add_memory(empty).ok().unwrap();
    assert!(matches!(store.grow_memory(index, 1), Ok(Some(0))));
    // SAFETY: the memory has a page now.
    let byte = unsafe { store.memory(index).view().base().read_volatile() };
    assert_eq!(byte, 0);
}
