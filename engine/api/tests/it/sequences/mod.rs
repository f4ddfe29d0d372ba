//! Random sequences of API calls, across stores, engines and threads, do what a model says.
//!
//! `BREAKEVEN_SEEDS=A..B` runs those seeds instead of the first few.

mod model;
mod steps;
mod world;

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use breakeven::Trap;

use crate::generated::{Random, seeds};
use crate::guest::MIXES;
use model::Model;
use steps::{STORES, Step};
use world::World;

const STEPS_PER_SEED: usize = 60;

/// How a call ends without a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Failure {
    Trap(Trap),
    Exception(i64),
    HostError,
    HostPanic,
    Dropped,
}

type Outcome = Result<i64, Failure>;

/// One number for several outcomes, so that those of nested steps reach the outermost.
fn digest(outcomes: impl Hash) -> Outcome {
    let mut hasher = DefaultHasher::new();
    outcomes.hash(&mut hasher);
    Ok(hasher.finish() as i64)
}

#[test]
fn random_sequences_of_calls_agree_with_the_model() {
    let mut counts = BTreeMap::new();
    for seed in seeds(MIXES.len() as u64) {
        let random = &mut Random(seed);
        let mixes = [MIXES[seed as usize % MIXES.len()], random.pick(MIXES)];
        let (world, mut model) = (World::new(mixes), Model::new(&mut counts));
        let stores: Vec<_> = (0..STORES).collect();
        for index in 0..STEPS_PER_SEED {
            let step = Step::outermost(random, &stores);
            assert_eq!(
                world.step(&step),
                model.step(&step),
                "seed {seed}, under {mixes:?}, step {index}: {step:#?}"
            );
        }
    }
    println!("{counts:?}");
}
