//! Decoding, compiling and running, timed by criterion.

use breakeven_micro::Tier::{self, Baseline, Endtable, Interpreter, Optimizer};
use breakeven_micro::{Dispatch, Prepare, ROUNDS};
use criterion::{BenchmarkId, Criterion, Throughput};

fn prepare<T>(
    criterion: &mut Criterion,
    name: &str,
    programs: &[&str],
    tiers: &[Tier],
    step: fn(&Prepare) -> T,
) {
    let mut group = criterion.benchmark_group(name);
    for &program in programs {
        for &tier in tiers {
            let case = Prepare::new(program, tier);
            group.throughput(Throughput::Bytes(case.bytes.len() as u64));
            group.bench_function(BenchmarkId::new(program, tier.name()), |b| {
                b.iter(|| step(&case))
            });
        }
    }
}

fn dispatch(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("dispatch");
    group.throughput(Throughput::Elements(ROUNDS.into()));
    for kernel in ["arithmetic", "memory", "branches", "calls"] {
        for tier in [Interpreter, Endtable("scan"), Baseline, Optimizer] {
            let mut case = Dispatch::new(kernel, tier);
            group.bench_function(BenchmarkId::new(kernel, tier.name()), |b| {
                b.iter(|| case.run())
            });
        }
    }
}

fn main() {
    let criterion = &mut Criterion::default().configure_from_args();
    let programs = ["script", "json", "routes"];
    let (tables, compilers) = ([Interpreter, Endtable("lazy")], [Baseline, Optimizer]);
    prepare(criterion, "decode", &programs, &tables, Prepare::decode);
    // Optimizing all of the Go program takes seconds.
    prepare(
        criterion,
        "compile",
        &programs[..2],
        &compilers,
        Prepare::compile,
    );
    dispatch(criterion);
    criterion.final_summary();
}
