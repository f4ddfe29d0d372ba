//! Random modules, random damage to them, and the little encoding that tests do by hand.

use arbitrary::{Arbitrary, Unstructured};
use fastrand::Rng;
use wasm_smith::{Config, Module};

pub fn leb(mut value: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
    bytes
}

/// `bytes` after their length.
pub fn sized(bytes: &[u8]) -> Vec<u8> {
    [&leb(bytes.len()), bytes].concat()
}

/// A binary with these sections, given by id and contents.
pub fn binary(sections: &[(u8, &[u8])]) -> Vec<u8> {
    let sections = sections
        .iter()
        .flat_map(|&(id, contents)| [vec![id], sized(contents)].concat());
    b"\0asm\x01\0\0\0".iter().copied().chain(sections).collect()
}

/// A valid module, with a random choice of proposals and sizes that `adjust` may then change.
pub fn smith(rng: &mut Rng, adjust: impl FnOnce(&mut Config)) -> Module {
    let mut entropy = vec![0; 1 << rng.usize(10..15)];
    rng.fill(&mut entropy);
    let mut input = Unstructured::new(&entropy);
    let mut config = Config::arbitrary(&mut input).unwrap();
    config.custom_page_sizes_enabled = rng.u8(..4) == 0;
    config.wide_arithmetic_enabled = rng.bool();
    config.allow_invalid_funcs = false;
    config.compact_imports_enabled = false;
    config.custom_descriptors_enabled = false;
    config.shared_everything_threads_enabled = false;
    config.acquire_release_atomics_enabled = false;
    config.multibyte_array_access_enabled = false;
    config.allowed_instructions = wasm_smith::InstructionKinds::all();
    (config.min_types, config.max_types) = (1, 12);
    (config.min_funcs, config.max_funcs) = (1, 8);
    (
        config.max_imports,
        config.max_exports,
        config.max_globals,
        config.max_tags,
    ) = (4, 4, 6, 3);
    (
        config.max_element_segments,
        config.max_elements,
        config.max_data_segments,
    ) = (3, 6, 3);
    (config.max_memories, config.max_tables) =
        (config.max_memories.min(3), config.max_tables.min(3));
    config.max_instructions = 400;
    adjust(&mut config);
    Module::new(config, &mut input).unwrap()
}

/// `bytes` with a few of them changed.
pub fn mutate(rng: &mut Rng, bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..rng.choice([1, 1, 1, 2, 4]).unwrap() {
        if bytes.len() <= 8 {
            break;
        }
        let (at, other) = (rng.usize(8..bytes.len()), rng.usize(8..bytes.len()));
        match rng.u8(..16) {
            0 => bytes.truncate(at),
            1 => _ = bytes.remove(at),
            2 => bytes.insert(at, rng.u8(..)),
            3 | 4 => bytes.swap(at, at - 1),
            5..8 => bytes[at] = bytes[other],
            8..11 => bytes[at] ^= 1 << rng.u8(..8),
            11..14 => bytes[at] = bytes[at].wrapping_add_signed(rng.i8(-2..=2)),
            _ => bytes[at] = rng.u8(..),
        }
    }
    bytes
}
