//! `--timeout`.

use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread;
use std::time::Duration;

use anstyle::AnsiColor;
use anyhow::{Context, Result};
use breakeven::Engine;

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
