use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use breakeven_module::Op;
use breakeven_runtime::abi::Entry;
use breakeven_runtime::tiering::Policy;
use breakeven_runtime::{Counts, Module, Settings, Slot, Tier, Trap};

use crate::support::{Guest, every_mode, settings};

/// Each time round costs 6 fuel, in 8 opcodes with the `loop` and the callee's `end`.
const COUNTDOWN: &str = r#"(module (func $leaf)
    (func (export "f") (param i32)
        (block (block (loop (call $leaf) (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1)))))))))"#;

fn opcode_at(guest: &Guest, offset: u32) -> Op {
    guest.module.info.reader(offset).op()
}

#[test]
fn fuel_and_counts_are_exact_in_every_mode() {
    for mode in every_mode() {
        let mut guest = Guest::new(
            Settings {
                fuel: true,
                count_work: true,
                ..mode
            },
            COUNTDOWN,
        );
        guest.store.meter.fuel = 100;
        guest.call("f", 10).unwrap();
        assert_eq!(guest.store.meter.fuel, 40);
        assert_eq!(
            guest.store.counts,
            Counts {
                block_entries: 12,
                calls: 10,
                instructions: 86
            }
        );
    }
}

#[test]
fn fuel_is_tested_at_loops_and_entries() {
    for mode in every_mode().into_iter().filter(|mode| mode.fuel) {
        let mut guest = Guest::new(mode, COUNTDOWN);
        for (fuel, op) in [(11, Op::Loop), (12, Op::End)] {
            guest.store.meter.fuel = fuel;
            let fault = guest.try_call("f", 10).err().unwrap();
            assert_eq!(
                (
                    guest.store.meter.fuel,
                    opcode_at(&guest, fault.backtrace[0].offset)
                ),
                (-1, op)
            );
        }
    }
}

#[test]
fn a_deadline_stops_an_endless_loop_and_endless_tail_calls() {
    let source = r#"(module (func (export "loop") (loop (br 0))) (func $f (export "tail") (return_call $f)))"#;
    for name in ["loop", "tail"] {
        let mut guest = Guest::new(
            Settings {
                epochs: true,
                ..settings(&["endtable=eager"])
            },
            source,
        );
        guest.store.meter.deadline = 1;
        let engine = guest.store.engine.clone();
        let clock = std::thread::spawn(move || {
            std::thread::sleep(std::time::Duration::from_millis(20));
            engine.epoch.fetch_add(1, Relaxed);
        });
        assert_eq!(guest.call(name, 0), Err(Trap::Interrupt));
        clock.join().unwrap();
    }
}

#[test]
fn only_lazy_tables_count_as_deferred_time() {
    for (endtable, is_deferred) in [
        ("endtable=scan", false),
        ("endtable=eager", false),
        ("endtable=lazy", true),
    ] {
        let mut guest = Guest::new(
            Settings {
                time_deferred: true,
                ..settings(&[endtable])
            },
            COUNTDOWN,
        );
        guest.call("f", 1).unwrap();
        assert_eq!(guest.store.deferred_ns > 0, is_deferred, "{endtable}");
    }
}

#[derive(Default)]
struct Reports(Mutex<Vec<(u32, Option<u32>)>>);

impl Policy for Reports {
    fn hot(&self, _: &Module, slot: &Slot, _: Tier, at_loop: Option<u32>) -> Option<Entry> {
        self.0.lock().unwrap().push((slot.index, at_loop));
        slot.budget.store(i32::MAX, Relaxed);
        None
    }
}

#[test]
fn calls_and_loops_spend_budgets_until_the_policy_is_asked() {
    for mode in every_mode() {
        let reports = Arc::<Reports>::default();
        let mut guest = Guest::with_policy(
            mode,
            &wat::parse_str(COUNTDOWN).unwrap(),
            Some(reports.clone()),
        );
        guest.module.slot(0).budget.store(100, Relaxed);
        guest.module.slot(1).budget.store(1000, Relaxed);
        guest.call("f", 10).unwrap();
        assert_eq!(*reports.0.lock().unwrap(), []);
        guest.call("f", 100).unwrap();
        let [(0, None), (1, Some(offset))] = reports.0.lock().unwrap()[..] else {
            panic!("other reports")
        };
        assert_eq!(opcode_at(&guest, offset), Op::Loop);
    }
}
