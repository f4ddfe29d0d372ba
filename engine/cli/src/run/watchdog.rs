//! `--timeout`.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use breakeven::Engine;

use crate::exit;

/// How long the guest has to notice the interrupt, and so to trap with a backtrace.
const GRACE: Duration = Duration::from_millis(500);

pub fn timed_out(timeout: Duration) -> String {
    format!(
        "the guest ran past --timeout {}",
        humantime::format_duration(timeout)
    )
}

/// Interrupts the guest when its time is up. If it does not stop, because a system call is stuck on
/// a disk or a device, the watchdog ends the process. Dropping it calls both off.
pub struct Watchdog(Arc<(Mutex<bool>, Condvar)>);

impl Watchdog {
    pub fn start(engine: &Engine, timeout: Duration) -> Result<Self> {
        let shared = Arc::new((Mutex::new(true), Condvar::new()));
        let (engine, seen) = (engine.clone(), Arc::clone(&shared));
        let watch = move || {
            let (is_running, changed) = &*seen;
            let wait = |guard, time| {
                let woken = changed.wait_timeout_while(guard, time, |is_running| *is_running);
                let (guard, _) = woken.unwrap_or_else(PoisonError::into_inner);
                Some(guard).filter(|is_running| **is_running)
            };
            let guard = wait(
                is_running.lock().unwrap_or_else(PoisonError::into_inner),
                timeout,
            )?;
            engine.increment_epoch();
            // The lock is held to the end, so that only one of the two threads reports.
            let _guard = wait(guard, GRACE)?;
            let message = "wasm trap: interrupt, while it was stuck in a host call";
            exit::complain_briefly(format!("{}: {message}", timed_out(timeout)));
            std::process::exit(exit::TRAP)
        };
        thread::Builder::new()
            .spawn::<_, Option<()>>(watch)
            .context("cannot start the thread that --timeout needs")?;
        Ok(Self(shared))
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let (is_running, changed) = &*self.0;
        *is_running.lock().unwrap_or_else(PoisonError::into_inner) = false;
        changed.notify_one();
    }
}
