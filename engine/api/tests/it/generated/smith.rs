//! Modules from wasm-smith, which uses every opcode of every proposal.

use arbitrary::Unstructured;

use super::Random;

/// A module with no imports. Unless fuel will stop it, it counts its own steps and traps.
pub fn module(mut random: Random, has_fuel: bool) -> Vec<u8> {
    let config = wasm_smith::Config {
        // Which NaN an operation makes is the one thing that tiers may disagree on.
        canonicalize_nans: true,
        export_everything: true,
        disallow_traps: random.below(2) == 0,
        gc_enabled: random.below(2) == 0,
        simd_enabled: random.below(2) == 0,
        // A wait can last for ever.
        threads_enabled: false,
        custom_page_sizes_enabled: true,
        compact_imports_enabled: false,
        limit_arrays_in_const_exprs: true,
        max_imports: 0,
        min_types: 4,
        max_types: 16,
        min_funcs: 4,
        max_funcs: 8,
        max_instructions: 400,
        min_memories: 1,
        max_memories: 2,
        max_memory32_bytes: 1 << 18,
        max_memory64_bytes: 1 << 18,
        memory_max_size_required: true,
        max_tables: 2,
        max_table_elements: 64,
        max_globals: 12,
        max_tags: 3,
        max_data_segments: 2,
        max_element_segments: 2,
        ..wasm_smith::Config::default()
    };
    // An odd byte says to go on, so mostly odd bytes make long functions.
    let bytes: Vec<_> = (0..16_000)
        .map(|_| random.next() as u8 | u8::from(random.below(2) == 0))
        .collect();
    let mut module = wasm_smith::Module::new(config, &mut Unstructured::new(&bytes)).unwrap();
    if !has_fuel {
        module.ensure_termination(500).unwrap();
    }
    module.to_bytes()
}
