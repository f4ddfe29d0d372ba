//! How often the rule is right, on a seeded model of a noisy machine.
//! `cargo test -p breakeven-lab simulation -- --nocapture` prints the rates.

use breakeven_lab::record::{Experiment, Slot, Terms};
use breakeven_lab::rule::{Decision, Verdict};

use crate::rule::{decide, dialled, experiment, taking};

const EXPERIMENTS: u64 = 400;

/// One run varies by 2.6%, the machine's speed wanders by 2.2% over some 40 runs, and 3% of runs
/// take up to three times as long.
struct Machine {
    random: fastrand::Rng,
    drift: f64,
}

impl Machine {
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
    truth: impl Fn(Slot) -> f64,
    counts: impl Fn(&Decision) -> bool,
) -> f64 {
    let counted = (0..EXPERIMENTS).filter(|&seed| {
        experiment.seed = seed;
        let mut machine = Machine {
            random: fastrand::Rng::with_seed(seed),
            drift: 0.0,
        };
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
    let truth = |slot: Slot| {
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

#[test]
fn a_planted_break_even_is_found() {
    let sizes = [10, 50, 200, 800];
    let truth = |slot: Slot| {
        if slot.arm == 2 {
            2.1e7 + 1e5 * sizes[slot.cell] as f64
        } else {
            1e6 + 3e5 * sizes[slot.cell] as f64
        }
    };
    let near = |decision: &Decision| {
        decision
            .model()
            .unwrap()
            .crossing()
            .is_some_and(|units| (90..=110).contains(&units))
    };
    assert!(
        rate(
            "a break-even of 100 is found within 10%",
            dialled(&sizes),
            truth,
            near
        ) >= 95.0
    );
}
