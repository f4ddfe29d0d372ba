//! The ways to wait for an operation that was left pending.

#[cfg(feature = "tokio")]
pub(crate) mod tokio;

use std::time::{Duration, Instant};

use breakeven::{Result, StoreContextMut};

use crate::host::Wait;

/// Waits until the operation is worth trying again, and fails if the guest is to stop. The instant
/// is when the call was first left pending.
pub(crate) type Waiting<T> = fn(&mut StoreContextMut<'_, T>, Wait, Instant) -> Result<()>;

/// How long to wait before looking at the deadline. `Engine::increment_epoch` may be called from a
/// signal handler, so it wakes nobody. A long wait looks seldom, and ends a sixteenth late at most.
fn nap(since: Instant, longest: Duration) -> Duration {
    (since.elapsed() / 16).clamp(Duration::from_millis(2), longest)
}

/// Blocks the thread.
pub(crate) fn blocking<T>(
    store: &mut StoreContextMut<'_, T>,
    mut wait: Wait,
    since: Instant,
) -> Result<()> {
    let (start, timeout) = (Instant::now(), wait.timeout);
    loop {
        let seen = wait.block(nap(since, Duration::from_millis(50)));
        store.check_epoch_deadline()?;
        wait.timeout = timeout.map(|timeout| timeout.saturating_sub(start.elapsed()));
        // If the wait failed, the operation meets the error itself.
        let is_idle = seen.is_ok_and(|seen| seen.iter().all(|events| events.is_empty()));
        if !is_idle || wait.timeout == Some(Duration::ZERO) {
            return Ok(());
        }
    }
}
