//! The rule, on samples made to order.

use breakeven_lab::record::{
    Arm, Cell, DecideOn, DecodePair, Experiment, Kind, Rule, SampleKey, Stage, Terms, Timing, Try,
};
use breakeven_lab::rule::stats::{Interval, ratio};
use breakeven_lab::rule::{Blocks, CurveShape, Decision, Test, Verdict};

/// An incumbent, its twin and some challengers, on cells that each do 1,000 units.
pub fn experiment(challengers: usize, cells: usize, terms: Terms) -> Experiment {
    let mut experiment = Experiment::new(Kind::Gate, terms);
    experiment.arms = (0..challengers + 2)
        .map(|arm| Arm {
            name: arm.to_string(),
            ..Arm::default()
        })
        .collect();
    experiment.cells = vec![
        Cell {
            units: Some(1000),
            ..Cell::default()
        };
        cells
    ];
    experiment
}

pub fn decide(experiment: &Experiment, mut timing: impl FnMut(SampleKey) -> Timing) -> Decision {
    Decision::reach(experiment, &[], &mut |slot| Ok(timing(slot))).unwrap()
}

pub fn taking(ns: i64) -> Timing {
    Timing {
        execute_ns: ns,
        wall_ns: ns,
        ..Timing::default()
    }
}

/// The verdict, its reason and the blocks taken, if the incumbent takes 1 ms and the challenger this.
fn judged(
    terms: Terms,
    challenger: impl Fn(SampleKey) -> Timing,
) -> (Verdict, Option<Test>, usize) {
    let decision = decide(&experiment(1, 4, terms), |slot| {
        if slot.arm == 2 {
            challenger(slot)
        } else {
            Timing {
                peak_kib: 100,
                ..taking(1_000_000)
            }
        }
    });
    let main = decision.main.unwrap();
    (decision.verdict, main.judgements[0].reason, main.blocks)
}

#[test]
fn ratios_round_down_and_intervals_take_the_stated_ranks() {
    assert_eq!(ratio(&[(2, 1), (1, 1)]), 1_414_213);
    assert_eq!(ratio(&[(97, 100); 16]), 970_000);
    assert_eq!(ratio(&[(1, 3)]), 333_333);
    let ranks = [3, 12, 24, 48]
        .map(|n| Interval::of((1..=n).rev()))
        .map(|each| (each.low, each.estimate, each.high));
    assert_eq!(ranks, [(1, 2, 3), (2, 6, 11), (6, 12, 19), (16, 24, 33)]);
}

#[test]
fn the_order_is_the_contracts_and_is_balanced() {
    let mut experiment = experiment(1, 2, Terms::default());
    experiment.seed = 7;
    let blocks = Blocks::main(&experiment);
    let pairs: Vec<_> = blocks
        .order(4)
        .iter()
        .map(|slot| (slot.arm, slot.cell))
        .collect();
    assert_eq!(pairs, [(1, 1), (0, 1), (2, 1), (2, 0), (0, 0), (1, 0)]);
    let mut places = [[0; 3]; 3];
    for block in 0..12 {
        blocks
            .order(block)
            .iter()
            .enumerate()
            .for_each(|(place, slot)| places[slot.arm][place % 3] += 1);
    }
    assert_eq!(places, [[8; 3]; 3]);
}

#[test]
fn the_margin_is_strict() {
    assert_eq!(
        judged(Terms::default(), |_| taking(969_999)),
        (Verdict::Accept, None, 12)
    );
    assert_eq!(
        judged(Terms::default(), |_| taking(970_000)),
        (Verdict::Decline, Some(Test::Margin), 12)
    );
    let straddling = |slot: SampleKey| {
        taking(if slot.block.is_multiple_of(2) {
            960_000
        } else {
            980_000
        })
    };
    assert_eq!(
        judged(Terms::default(), straddling),
        (Verdict::Inconclusive, Some(Test::Margin), 48)
    );
    assert_eq!(
        judged(
            Terms {
                widen_ppm: 16_000,
                ..Terms::default()
            },
            |_| taking(960_000)
        )
        .0,
        Verdict::Inconclusive
    );
}

#[test]
fn one_cell_one_peak_or_a_slow_tail_declines_a_gain() {
    let losing = |ns| move |slot: SampleKey| taking(if slot.cell == 3 { ns } else { 500_000 });
    assert_eq!(
        judged(Terms::default(), losing(1_100_000)).0,
        Verdict::Accept
    );
    assert_eq!(
        judged(Terms::default(), losing(1_100_001)),
        (Verdict::Decline, Some(Test::CellLoss), 12)
    );

    let hungry = |slot: SampleKey| Timing {
        peak_kib: if slot.cell == 0 { 120 } else { 100 },
        ..taking(500_000)
    };
    let unguarded = Terms {
        memory_loss_ppm: None,
        ..Terms::default()
    };
    assert_eq!(judged(unguarded, hungry).0, Verdict::Accept);
    assert_eq!(
        judged(Terms::default(), hungry),
        (Verdict::Decline, Some(Test::Memory), 12)
    );

    let spiky = |slot: SampleKey| {
        taking(if slot.block % 12 == 5 {
            3_000_000
        } else {
            500_000
        })
    };
    assert_eq!(judged(Terms::default(), spiky).0, Verdict::Accept);
    assert_eq!(
        judged(
            Terms {
                p99_loss_ppm: Some(250_000),
                ..Terms::default()
            },
            spiky
        ),
        (Verdict::Decline, Some(Test::P99), 48)
    );
}

#[test]
fn a_twin_that_drifts_makes_the_experiment_invalid() {
    let decision = decide(&experiment(1, 1, Terms::default()), |slot| {
        taking([1000, 1040, 500][slot.arm])
    });
    assert_eq!(
        (decision.verdict, decision.winner),
        (Verdict::Invalid, None)
    );
}

#[test]
fn within_the_margin_the_first_listed_wins() {
    let winner = |times: [i64; 4]| {
        decide(&experiment(2, 1, Terms::default()), |slot| {
            taking(times[slot.arm])
        })
        .winner
    };
    assert_eq!(winner([1000, 1000, 800, 790]).as_deref(), Some("2"));
    assert_eq!(winner([1000, 1000, 800, 700]).as_deref(), Some("3"));
}

#[test]
fn the_winner_of_many_must_win_again() {
    let lucky = |slot: SampleKey| {
        taking(if slot.arm == 4 && slot.stage == Stage::Main {
            900
        } else {
            1000
        })
    };
    assert_eq!(
        decide(&experiment(4, 1, Terms::default()), lucky).verdict,
        Verdict::Accept
    );
    assert_eq!(
        decide(&experiment(5, 1, Terms::default()), lucky).verdict,
        Verdict::Decline
    );
}

#[test]
fn even_noise_in_the_decode_pairs_does_not_move_the_cost() {
    let mut experiment = experiment(1, 1, Terms::default());
    experiment.decode_pairs = 48;
    let noise = [-90, 30, -30, 90];
    let pairs = (0..48).map(|pair| DecodePair {
        workload: 0,
        pair,
        decode_ns: vec![1000, 1100 + noise[pair / 12]],
    });
    let mut source = |slot: SampleKey| Ok(taking(if slot.arm == 2 { 600 } else { 1000 }));
    let decision = Decision::reach(&experiment, &pairs.collect::<Vec<_>>(), &mut source).unwrap();
    assert_eq!(decision.model().unwrap().crossing(), Some(250));
}

#[test]
fn each_pair_of_signs_has_its_shape() {
    let shape = |cost: &dyn Fn(i64) -> i64, saving: &dyn Fn(i64) -> i64| {
        let decision = decide(&experiment(1, 1, Terms::default()), |slot| {
            let (is_challenger, sign) = (i64::from(slot.arm == 2), 1 - 2 * (slot.block as i64 % 2));
            Timing {
                decode_ns: 10_000 + is_challenger * cost(sign),
                ..taking(10_000 - is_challenger * saving(sign))
            }
        });
        let headline = decision.model().unwrap();
        (
            headline.shape,
            headline
                .units
                .map(|units| (units.low.finite().unwrap(), units.high.finite().unwrap())),
        )
    };
    assert_eq!(
        shape(&|_| 100, &|_| 400),
        (CurveShape::After, Some((250, 250)))
    );
    assert_eq!(
        shape(&|_| -800, &|_| -400),
        (CurveShape::Until, Some((2000, 2000)))
    );
    assert_eq!(shape(&|_| -100, &|_| 400), (CurveShape::Always, None));
    assert_eq!(shape(&|_| 100, &|_| -400), (CurveShape::Never, None));
    assert_eq!(
        shape(&|_| 100, &|sign| 400 * sign),
        (CurveShape::Undetermined, None)
    );
    // An open cost matters only if it might not be repaid within the run.
    assert_eq!(
        shape(&|sign| 100 * sign, &|_| 400),
        (CurveShape::After, Some((0, 250)))
    );
    assert_eq!(
        shape(&|sign| 500 * sign, &|_| 400),
        (CurveShape::Undetermined, None)
    );
}

/// A comparison of two commands at these work sizes.
pub fn at_sizes(sizes: &[i64]) -> Experiment {
    let mut experiment = experiment(
        1,
        0,
        Terms {
            phases: false,
            decide_on: DecideOn::Last,
            ..Terms::default()
        },
    );
    experiment.cells = sizes
        .iter()
        .map(|&size| Cell {
            units: Some(size),
            ..Cell::default()
        })
        .collect();
    experiment
}

#[test]
fn without_phases_cost_and_saving_are_intercept_and_slope() {
    let sizes = [10, 100, 1000];
    let decision = decide(&at_sizes(&sizes), |slot| {
        taking(if slot.arm == 2 {
            9000 + 10 * sizes[slot.cell]
        } else {
            1000 + 50 * sizes[slot.cell]
        })
    });
    let cells = &decision.challengers[0].cells;
    let even = cells[2].model.as_ref().unwrap();
    assert_eq!(
        (
            even.cost.estimate,
            even.saving.estimate,
            decision.model().unwrap().crossing()
        ),
        (8000, 40_000, Some(200))
    );
    assert_eq!(
        cells.iter().map(|cell| cell.verdict).collect::<Vec<_>>(),
        [Verdict::Decline, Verdict::Decline, Verdict::Accept]
    );
    assert_eq!(decision.verdict, Verdict::Accept);
}

/// The judgement of a challenger that takes these times on workloads `0`, `1` and so on, against 1,000.
fn on_workloads(times: &[i64], niche: &[&str]) -> (Verdict, Option<Test>) {
    let niche = niche.iter().map(|&name| name.into()).collect();
    let mut experiment = experiment(
        1,
        times.len(),
        Terms {
            niche,
            ..Terms::default()
        },
    );
    for (index, cell) in experiment.cells.iter_mut().enumerate() {
        cell.workload = index.to_string();
    }
    let decision = decide(&experiment, |slot| {
        taking(if slot.arm == 2 {
            times[slot.cell]
        } else {
            1000
        })
    });
    (decision.verdict, decision.featured().unwrap().reason)
}

#[test]
fn an_accept_survives_leaving_out_its_best_workload_unless_it_is_for_a_niche() {
    let declined = |test| (Verdict::Decline, Some(test));
    assert_eq!(
        on_workloads(&[990, 700, 995], &[]),
        declined(Test::BestWorkload)
    );
    assert_eq!(on_workloads(&[950, 700, 980], &[]).0, Verdict::Accept);
    assert_eq!(on_workloads(&[1000, 960, 1030], &["1"]).0, Verdict::Accept);
    assert_eq!(
        on_workloads(&[1000, 700, 1031], &["1"]),
        declined(Test::NicheLoss)
    );
    assert_eq!(
        on_workloads(&[990, 700, 995], &["0", "1"]),
        declined(Test::Margin)
    );
}

#[test]
fn a_twin_that_swings_wildly_makes_the_experiment_invalid() {
    let swinging = |until: usize| {
        let decision = decide(&experiment(1, 1, Terms::default()), |slot| {
            let twin = if slot.block < until {
                [600, 1700][slot.block % 2]
            } else {
                1000
            };
            taking([1000, twin, 500][slot.arm])
        });
        (decision.verdict, decision.main.unwrap().blocks)
    };
    assert_eq!(swinging(48), (Verdict::Invalid, 48));
    assert_eq!(swinging(8), (Verdict::Accept, 24));
}

#[test]
fn a_plan_can_ask_for_more_blocks() {
    // The gain clears the margin in two blocks of three, which 48 cannot show.
    let wavering = |slot: SampleKey| {
        taking(if slot.block.is_multiple_of(3) {
            980_000
        } else {
            960_000
        })
    };
    let up_to = |last_look| {
        judged(
            Terms {
                last_look,
                ..Terms::default()
            },
            wavering,
        )
    };
    assert_eq!(up_to(48).0, Verdict::Inconclusive);
    assert_eq!(up_to(384), (Verdict::Accept, None, 96));
}

#[test]
fn a_winner_that_fails_on_the_held_out_workloads_is_declined() {
    let mut experiment = experiment(1, 1, Terms::default());
    experiment.held_out = experiment.cells.clone();
    experiment.tries.push(Try {
        record: "earlier".into(),
        rule: Rule::Verdict2,
        verdict: Verdict::Inconclusive,
        workloads: Vec::new(),
    });
    let decision = decide(&experiment, |slot| {
        taking(if (slot.arm, slot.stage) == (2, Stage::Main) {
            900
        } else {
            1000
        })
    });
    assert_eq!(decision.main.unwrap().verdict, Verdict::Accept);
    assert_eq!(
        (decision.verdict, decision.winner),
        (Verdict::Decline, None)
    );
}

#[test]
fn factors_that_multiply_have_no_interaction() {
    let factors = vec!["a".into(), "b".into()];
    let effects = |both| -> Vec<i64> {
        let terms = Terms {
            factors: factors.clone(),
            ..Terms::default()
        };
        let decision = decide(&experiment(3, 1, terms), |slot| {
            taking([1000, 1000, 800, 500, both][slot.arm])
        });
        decision
            .effects
            .iter()
            .map(|each| each.time.estimate)
            .collect()
    };
    assert_eq!(effects(400), [800_000, 500_000, 1_000_000]);
    assert_eq!(effects(100), [400_000, 250_000, 500_000]);
}
