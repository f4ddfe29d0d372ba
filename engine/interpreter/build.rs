//! Decides whether handlers may tail-call each other.
//!
//! Stable Rust turns a call in tail position into a jump only when it optimises, only on some
//! architectures, and not if instrumentation gives every function an epilogue.

use std::env;

fn main() {
    let variable = |name| env::var(name).unwrap_or_default();
    let optimises = matches!(&*variable("OPT_LEVEL"), "2" | "3");
    let has_jumps = matches!(&*variable("CARGO_CFG_TARGET_ARCH"), "x86_64" | "aarch64");
    let flags = variable("CARGO_ENCODED_RUSTFLAGS");
    let is_instrumented = env::var_os("CARGO_CFG_DEBUG_ASSERTIONS").is_some()
        || ["instrument", "sanitizer", "profile-generate", "opt-level"]
            .iter()
            .any(|flag| flags.contains(flag));
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(tail_calls)");
    if optimises && has_jumps && !is_instrumented {
        println!("cargo::rustc-cfg=tail_calls");
    }
}
