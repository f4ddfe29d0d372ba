//! Decoding, compiling and running, counted by callgrind. Each case is returned, so that dropping it is not counted.

#![allow(missing_docs, reason = "iai-callgrind's macros generate public items")]

use std::hint::black_box;

use breakeven::Module;
use breakeven_micro::Tier::{Baseline, Endtable, Interpreter, Optimizer};
use breakeven_micro::{Dispatch, Prepare};
use iai_callgrind::{library_benchmark, library_benchmark_group, main};

#[library_benchmark(setup = Prepare::new)]
#[bench::c("script", Interpreter)]
#[bench::rust("json", Interpreter)]
#[bench::rust_without_tables("json", Endtable("lazy"))]
#[bench::go("routes", Interpreter)]
fn decode(case: Prepare) -> Prepare {
    case.decode();
    case
}

#[library_benchmark(setup = Prepare::new)]
#[bench::baseline("json", Baseline)]
#[bench::optimizer("json", Optimizer)]
fn compile(case: Prepare) -> (Module, Prepare) {
    (case.compile(), case)
}

#[library_benchmark(setup = Dispatch::new)]
#[bench::arithmetic("arithmetic", Interpreter)]
#[bench::memory("memory", Interpreter)]
#[bench::branches("branches", Interpreter)]
#[bench::branches_by_scanning("branches", Endtable("scan"))]
#[bench::calls("calls", Interpreter)]
#[bench::baseline_calls("calls", Baseline)]
#[bench::optimized_calls("calls", Optimizer)]
fn dispatch(mut case: Dispatch) -> Dispatch {
    black_box(case.run());
    case
}

library_benchmark_group!(name = engine; benchmarks = decode, compile, dispatch);
main!(library_benchmark_groups = engine);
