//! How often the rule is right, on a seeded model of a noisy machine.
//! `cargo test -p breakeven-lab simulation -- --nocapture` prints the rates.

use breakeven_lab::ladder::{Ladder, Rung};
use breakeven_lab::record::{Experiment, Point, SampleKey, Search, Terms};
use breakeven_lab::rule::{CurveShape, Decision, PointResult, SearchResult, Verdict};

use crate::rule::{at_sizes, decide, experiment, taking};

const EXPERIMENTS: u64 = 400;

/// One run varies by 2.6%, the machine's speed wanders by 2.2% over some 40 runs, and 3% of runs
/// take up to three times as long.
struct Machine {
    random: fastrand::Rng,
    drift: f64,
}

impl Machine {
    fn seeded(seed: u64) -> Self {
        Self {
            random: fastrand::Rng::with_seed(seed),
            drift: 0.0,
        }
    }

    fn normal(&mut self) -> f64 {
        (-2.0 * (1.0 - self.random.f64()).ln()).sqrt()
            * (std::f64::consts::TAU * self.random.f64()).cos()
    }

    fn run(&mut self, ns: f64) -> i64 {
        const KEPT: f64 = 1.0 - 1.0 / 40.0;
        self.drift = KEPT * self.drift + 0.022 * (1.0 - KEPT * KEPT).sqrt() * self.normal();
        let outlier = if self.random.f64() < 0.03 {
            1.1 + 1.9 * self.random.f64()
        } else {
            1.0
        };
        (ns * (self.drift + 0.026 * self.normal()).exp() * outlier) as i64
    }
}

/// The percentage of experiments whose decision `counts`, when the true times are `truth`.
fn rate(
    what: &str,
    mut experiment: Experiment,
    truth: impl Fn(SampleKey) -> f64,
    counts: impl Fn(&Decision) -> bool,
) -> f64 {
    let counted = (0..EXPERIMENTS).filter(|&seed| {
        experiment.seed = seed;
        let mut machine = Machine::seeded(seed);
        counts(&decide(&experiment, |slot| {
            taking(machine.run(truth(slot)))
        }))
    });
    let rate = 100.0 * counted.count() as f64 / EXPERIMENTS as f64;
    println!("{what}: {rate}%");
    rate
}

fn accepts(gain_percent: f64, cells: usize) -> f64 {
    let what = format!("a gain of {gain_percent}% on {cells} cells is accepted");
    let truth = |slot: SampleKey| {
        1e7 * if slot.arm == 2 {
            1.0 - gain_percent / 100.0
        } else {
            1.0
        }
    };
    rate(
        &what,
        experiment(1, cells, Terms::default()),
        truth,
        |decision| decision.verdict == Verdict::Accept,
    )
}

#[test]
fn a_gain_at_the_margin_is_seldom_accepted() {
    assert!(accepts(3.0, 1) <= 5.0 && accepts(3.0, 4) <= 5.0);
}

#[test]
fn a_gain_three_points_above_it_is_accepted() {
    assert!(accepts(6.0, 1) >= 90.0 && accepts(6.0, 4) >= 90.0);
}

/// The milliseconds that the incumbent and the challenger take at a size.
type Curves = fn(f64) -> [f64; 2];

/// Searches between the sizes 100 and 5,000 for the usual 30 s of the model machine's time.
fn search(curves: Curves, seed: u64) -> SearchResult {
    let (mut experiment, mut machine) = (at_sizes(&[100, 1000, 5000]), Machine::seeded(seed));
    experiment.seed = seed;
    let ns = |size: i64, arm: usize| 1e6 * curves(size as f64)[arm / 2];
    let block_ns = |size| (ns(size, 0) + ns(size, 2)) as i64;
    let rung = |size, result: &PointResult| Rung {
        size,
        units: size,
        faster: result.faster,
        block_ns: block_ns(size),
    };

    let mut sizes: Vec<i64> = experiment
        .cells
        .iter()
        .flat_map(|cell| cell.units)
        .collect();
    let decision = decide(&experiment, |slot| {
        taking(machine.run(ns(sizes[slot.cell], slot.arm)))
    });
    let mut results: Vec<_> = (0..sizes.len())
        .map(|cell| decision.point_at(2, cell))
        .collect();
    let mut ladder = Ladder::new(
        sizes
            .iter()
            .zip(&results)
            .map(|(&size, result)| rung(size, result))
            .collect(),
    );
    let mut left_ns = 30_000_000_000;
    while let Some(step) = ladder.next(left_ns) {
        let last_look = step.last_look(block_ns(step.size), left_ns);
        let mut source = |slot: SampleKey| Ok(taking(machine.run(ns(step.size, slot.arm))));
        let result =
            PointResult::measure(&experiment, 2, sizes.len(), last_look, &mut source).unwrap();
        left_ns -= (1 + result.blocks as i64) * block_ns(step.size);
        ladder.add(rung(step.size, &result));
        sizes.push(step.size);
        results.push(result);
    }
    let points = sizes.into_iter().map(|units| Point {
        units,
        ..Point::default()
    });
    SearchResult::new(
        &Search {
            points: points.collect(),
            ..Search::default()
        },
        results,
    )
}

/// Requires that in 95% of searches the shape is right and each interval holds its `truth`, and that
/// in 95% each estimate is within a tenth of it.
#[track_caller]
fn finds(what: &str, curves: Curves, shape: CurveShape, truths: &[f64]) {
    let (mut held, mut near) = (0, 0);
    for seed in 0..EXPERIMENTS {
        let found = search(curves, seed);
        if (found.shape, found.crossings.len()) == (shape, truths.len()) {
            let pairs = || found.crossings.iter().zip(truths);
            held += u64::from(
                pairs().all(|(at, truth)| (at.low as f64..=at.high as f64).contains(truth)),
            );
            near += u64::from(
                pairs().all(|(at, truth)| (at.estimate as f64 / truth - 1.0).abs() <= 0.1),
            );
        }
    }
    let [held, near] = [held, near].map(|count| 100.0 * count as f64 / EXPERIMENTS as f64);
    println!(
        "{what}: the interval holds the truth in {held}%, and the estimate is within 10% in {near}%"
    );
    assert!(held >= 95.0 && near >= 95.0);
}

#[test]
fn the_crossing_of_two_lines_is_found() {
    finds(
        "line",
        |n| [10.0 + n / 50.0, 17.0 + n / 100.0],
        CurveShape::After,
        &[700.0],
    );
}

#[test]
fn the_crossing_of_a_square_is_found() {
    finds(
        "square",
        |n| [1.0 + n * n / 1e5, 31.0],
        CurveShape::After,
        &[1732.05],
    );
}

#[test]
fn a_step_is_found() {
    finds(
        "step",
        |n| [20.0, if n < 2345.5 { 18.0 } else { 26.0 }],
        CurveShape::Until,
        &[2345.5],
    );
}

#[test]
fn both_of_two_crossings_are_found() {
    let curves = |n: f64| {
        [
            20.0 + n / 50.0,
            20.0 + n / 50.0 + (n - 400.0) * (n - 2500.0) / 1e5,
        ]
    };
    finds("two crossings", curves, CurveShape::Until, &[400.0, 2500.0]);
}

#[test]
fn no_crossing_is_found_where_there_is_none() {
    finds(
        "none",
        |n| [10.0 + n / 50.0, 9.5 + n / 60.0],
        CurveShape::Always,
        &[],
    );
    finds(
        "the same curve",
        |n| [10.0 + n / 50.0; 2],
        CurveShape::Undetermined,
        &[],
    );
}
