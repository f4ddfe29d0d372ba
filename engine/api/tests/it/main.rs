//! The engine through its public API.

mod backtraces;
mod callbacks;
mod calls;
mod collector;
mod coroutines;
mod depth;
mod encodings;
mod errors;
mod externs;
mod faults;
mod files;
mod funcs;
mod generated;
mod guest;
#[cfg(all(
    feature = "baseline",
    feature = "optimizer",
    target_os = "linux",
    target_arch = "x86_64"
))]
mod host;
mod legacy;
mod limits;
mod linking;
#[cfg(target_os = "linux")]
mod load;
mod metering;
mod mixes;
mod nans;
mod opcodes;
#[cfg(all(feature = "optimizer", target_os = "linux"))]
mod optimizer;
#[cfg(target_os = "linux")]
mod precompiled;
mod process;
mod profiles;
mod references;
mod reuse;
mod sequences;
#[cfg(all(feature = "baseline", feature = "optimizer", target_os = "linux"))]
mod signals;
#[cfg(target_os = "linux")]
mod stack_memory;
mod stacks;
mod suspension;
#[cfg(all(feature = "baseline", feature = "optimizer", target_os = "linux"))]
mod symbols;
mod threads;
mod types;
