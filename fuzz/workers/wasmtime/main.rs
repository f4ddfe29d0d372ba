//! The fuzzer's oracle for execution.

#[path = "../serve/mod.rs"]
mod serve;

use wasmtime as engine;

fn main() {
    let mut config = engine::Config::new();
    // Breakeven's optimizer is Cranelift too, so its optimizations are no oracle for themselves.
    config.cranelift_opt_level(engine::OptLevel::None);
    config
        .parallel_compilation(false)
        .native_unwind_info(false)
        .generate_address_map(false)
        .memory_init_cow(false);
    config
        .wasm_gc(true)
        .wasm_function_references(true)
        .wasm_exceptions(true);
    config
        .wasm_wide_arithmetic(true)
        .wasm_custom_page_sizes(true);
    let engine = engine::Engine::new(&config).expect("an engine");
    serve::serve(|_| engine.clone(), |_| {});
}
