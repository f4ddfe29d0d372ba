//! Decoding and dispatch, timed by criterion.

use breakeven_micro::{Decode, Dispatch, ROUNDS};
use criterion::{BenchmarkId, Criterion, Throughput};

fn decode(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("decode");
    for program in ["script", "json", "routes"] {
        for endtable in ["lazy", "eager"] {
            let case = Decode::new(program, endtable);
            group.throughput(Throughput::Bytes(case.bytes.len() as u64));
            group.bench_function(BenchmarkId::new(program, endtable), |b| {
                b.iter(|| case.run())
            });
        }
    }
}

fn dispatch(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("dispatch");
    group.throughput(Throughput::Elements(ROUNDS.into()));
    for kernel in ["arithmetic", "memory", "branches", "calls"] {
        for endtable in ["lazy", "scan"] {
            let mut case = Dispatch::new(kernel, endtable);
            group.bench_function(BenchmarkId::new(kernel, endtable), |b| {
                b.iter(|| case.run())
            });
        }
    }
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    decode(&mut criterion);
    dispatch(&mut criterion);
    criterion.final_summary();
}
