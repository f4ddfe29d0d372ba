//! A glance at how busy the machine is, before any time is spent on measuring.

use std::thread;
use std::time::{Duration, Instant};

use super::machine::cores;

const GLANCE: Duration = Duration::from_millis(60);

/// A thread that reads the clock in a loop sees a longer gap only if it has lost its core.
const PREEMPTED: Duration = Duration::from_micros(200);

/// The share of time, in percent, that may go to other work without a warning.
const TOLERATED: u128 = 15;

/// Says so if other work, here or on the host of a virtual machine, is competing for the cores.
pub fn complaint() -> Option<String> {
    let lost: Vec<Duration> = thread::scope(|scope| {
        let threads: Vec<_> = (0..cores()).map(|_| scope.spawn(time_lost)).collect();
        threads.into_iter().flat_map(|each| each.join()).collect()
    });
    let percent =
        100 * lost.iter().sum::<Duration>().as_nanos() / (GLANCE * cores() as u32).as_nanos();
    (percent > TOLERATED).then(|| {
        let percent = percent.min(99);
        format!(
            "the machine is noisy: other work took {percent}% of its cores just before measuring"
        )
    })
}

fn time_lost() -> Duration {
    let start = Instant::now();
    let (mut last, mut lost) = (start, Duration::ZERO);
    while last - start < GLANCE {
        let now = Instant::now();
        if now - last > PREEMPTED {
            lost += now - last;
        }
        last = now;
    }
    lost
}
