//! A memory whose mapping an earlier instance has used.

use breakeven::{Engine, Instance, Module, Store, Trap};

use crate::generated::Random;

const PAGE: usize = 1 << 16;

#[test]
fn nothing_of_an_earlier_instance_is_left() {
    // The second has enough data to be given an image.
    for data in ["abc".to_owned(), "abc".repeat(30_000)] {
        let text = format!(
            r#"(module (memory (export "memory") 4) (data (i32.const 70000) "{data}")
                (func (export "load") (param i32) (result i32) (i32.load8_u (local.get 0))))"#
        );
        let engine = Engine::default();
        let (module, mut random) = (Module::new(&engine, text).unwrap(), Random(1));
        for _ in 0..100 {
            let mut store = Store::new(&engine, ());
            let instance = Instance::new(&mut store, &module, &[]).unwrap();
            let (memory, pages) = (
                instance.get_memory(&mut store, "memory").unwrap(),
                4 + random.below(4),
            );
            memory.grow(&mut store, pages as u64 - 4).unwrap();
            let load = instance
                .get_typed_func::<u32, u32>(&mut store, "load")
                .unwrap();
            let past_the_end = load.call(&mut store, (pages * PAGE) as u32).unwrap_err();
            assert_eq!(past_the_end.downcast_ref(), Some(&Trap::MemoryOutOfBounds));

            let (bytes, mut expected) = (memory.data_mut(&mut store), vec![0; pages * PAGE]);
            expected[70_000..][..data.len()].copy_from_slice(data.as_bytes());
            assert!(*bytes == expected);
            for _ in 0..random.below(200) {
                bytes[random.below(pages * PAGE)] = 1;
            }
        }
    }
}
