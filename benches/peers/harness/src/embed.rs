//! The embedding benchmark: what it costs to cross between host and guest, and to instantiate.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};

/// A guest that can be called, and can call its host in a loop.
pub const GUEST: &str = r#"(module
  (import "host" "next" (func $next (param i32) (result i32)))
  (memory (export "memory") 1)
  (data (i32.const 0) "a page with something in it")
  (func (export "add") (param i32 i32) (result i32)
    (i32.add (local.get 0) (local.get 1)))
  (func (export "count_to") (param $limit i32) (result i32) (local $count i32)
    (loop $again
      (local.set $count (call $next (local.get $count)))
      (br_if $again (i32.lt_u (local.get $count) (local.get $limit))))
    (local.get $count)))"#;

/// Picoseconds for one of each operation.
pub struct Costs {
    /// A call from the guest to a typed host function.
    pub host_call: u128,
    /// A typed call from the host into the guest.
    pub guest_call: u128,
    /// Making and dropping a store with an instance of [`GUEST`].
    pub instantiate_small: u128,
    /// The same for the module on the command line.
    pub instantiate_module: u128,
}

impl Costs {
    pub(crate) fn to_json(&self) -> String {
        format!(
            "{{\"host_call_ps\":{},\"guest_call_ps\":{},\"instantiate_small_ps\":{},\"instantiate_module_ps\":{}}}",
            self.host_call, self.guest_call, self.instantiate_small, self.instantiate_module
        )
    }
}

/// The median picoseconds of one operation, where `batch(n)` does `n` of them.
///
/// Finding the batch size doubles as the warm-up.
pub fn time_each(mut batch: impl FnMut(u32) -> Result<()>) -> Result<u128> {
    const BATCH_TIME: Duration = Duration::from_millis(10);
    const BATCHES: usize = 11;
    let mut timed = |size| {
        let start = Instant::now();
        batch(size).map(|()| start.elapsed())
    };
    let mut size = 1;
    while timed(size)? < BATCH_TIME {
        size = size.checked_mul(2).context("the operation takes no time")?;
    }
    let mut times = (0..BATCHES)
        .map(|_| timed(size))
        .collect::<Result<Vec<_>>>()?;
    times.sort();
    Ok(times[BATCHES / 2].as_nanos() * 1000 / u128::from(size))
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_operation_that_was_optimized_away_is_an_error_and_no_endless_search() {
        let error = super::time_each(|_| Ok(())).unwrap_err();
        assert_eq!(error.to_string(), "the operation takes no time");
    }
}
