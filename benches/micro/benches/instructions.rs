//! Decoding and dispatch, counted by callgrind. Each case is returned, so that dropping it is not counted.

#![allow(missing_docs, reason = "iai-callgrind's macros generate public items")]

use std::hint::black_box;

use breakeven_micro::{Decode, Dispatch};
use iai_callgrind::{library_benchmark, library_benchmark_group, main};

#[library_benchmark(setup = Decode::new)]
#[bench::c("script", "lazy")]
#[bench::rust("json", "lazy")]
#[bench::rust_with_tables("json", "eager")]
#[bench::go("routes", "lazy")]
fn decode(case: Decode) -> Decode {
    case.run();
    case
}

#[library_benchmark(setup = Dispatch::new)]
#[bench::arithmetic("arithmetic", "lazy")]
#[bench::memory("memory", "lazy")]
#[bench::branches("branches", "lazy")]
#[bench::branches_by_scanning("branches", "scan")]
#[bench::calls("calls", "lazy")]
fn dispatch(mut case: Dispatch) -> Dispatch {
    black_box(case.run());
    case
}

library_benchmark_group!(name = engine; benchmarks = decode, dispatch);
main!(library_benchmark_groups = engine);
