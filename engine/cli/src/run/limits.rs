//! `--timeout` and `--max-memory`.

use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread;
use std::time::Duration;

use anstyle::AnsiColor;
use anyhow::{Context, Result};
use breakeven::{Engine, ResourceLimiter};

use crate::exit;

/// How long running code has to notice the interrupt, and so to trap with a backtrace.
const GRACE: Duration = Duration::from_millis(100);

pub fn timed_out(timeout: Duration) -> String {
    format!(
        "the guest ran past --timeout {}",
        humantime::format_duration(timeout)
    )
}

/// Interrupts the guest when its time is up. If it does not stop, because it is blocked in a host
/// call, the watchdog ends the process. Dropping it calls that off.
pub struct Watchdog {
    finished: Arc<Mutex<bool>>,
}

impl Watchdog {
    pub fn start(engine: &Engine, timeout: Duration) -> Result<Self> {
        let finished = Arc::new(Mutex::new(false));
        let (engine, seen) = (engine.clone(), Arc::clone(&finished));
        let watch = move || {
            thread::sleep(timeout);
            engine.increment_epoch();
            thread::sleep(GRACE);
            // The lock is held to the end, so that only one of the two threads reports.
            let finished = seen.lock().unwrap_or_else(PoisonError::into_inner);
            if !*finished {
                give_up(timeout);
            }
        };
        thread::Builder::new()
            .spawn(watch)
            .context("cannot start the thread that --timeout needs")?;
        Ok(Self { finished })
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        *self.finished.lock().unwrap_or_else(PoisonError::into_inner) = true;
    }
}

fn give_up(timeout: Duration) -> ! {
    // Standard error may be the very pipe that the guest is stuck on, so another thread writes.
    let (said, heard) = mpsc::channel();
    let message = format!(
        "{}: wasm trap: interrupt, while it waited in a host call",
        timed_out(timeout)
    );
    let _ = thread::Builder::new().spawn(move || {
        exit::say(AnsiColor::Red, "error", &message);
        said.send(())
    });
    let _ = heard.recv_timeout(GRACE);
    std::process::exit(exit::TRAP)
}

/// Keeps the sum of a store's memories within a limit, so that declaring several is no way round
/// it. Its tables get as much again.
pub struct MemoryBudget {
    limit: u64,
    memory_bytes: u64,
    table_bytes: u64,
    /// The total that the last refused request would have made.
    refused: Option<u64>,
}

impl MemoryBudget {
    pub fn new(limit: u64) -> Self {
        Self {
            limit,
            memory_bytes: 0,
            table_bytes: 0,
            refused: None,
        }
    }

    /// What was refused, if anything, as it is the likely cause of an error that follows.
    pub fn refusal(&self) -> Option<String> {
        Some(format!(
            "the guest asked for {} bytes, and --max-memory allows {}",
            self.refused?, self.limit
        ))
    }

    /// The total after growing from `current` to `desired` items, if that is allowed.
    fn grow(
        &mut self,
        used: u64,
        item_size: u64,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> Option<u64> {
        let total =
            used.saturating_add((desired.saturating_sub(current) as u64).saturating_mul(item_size));
        if maximum.is_some_and(|maximum| desired > maximum) {
            return None;
        }
        if total > self.limit {
            self.refused = Some(total);
            return None;
        }
        Some(total)
    }
}

impl ResourceLimiter for MemoryBudget {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> Result<bool> {
        let total = self.grow(self.memory_bytes, 1, current, desired, maximum);
        Ok(total.inspect(|&total| self.memory_bytes = total).is_some())
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> Result<bool> {
        let total = self.grow(
            self.table_bytes,
            size_of::<usize>() as u64,
            current,
            desired,
            maximum,
        );
        Ok(total.inspect(|&total| self.table_bytes = total).is_some())
    }
}
