//! Telling users, and `perf`, what was compiled.

use std::fmt;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use breakeven_runtime::code::ImageView;
use breakeven_runtime::{Module, Tier};

/// A function moved up, or a compiler left it where it was.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TierEvent<'a> {
    /// The function's index in its module.
    pub func: u32,
    /// Its name, if the module gives one.
    pub name: Option<&'a str>,
    /// The size of its body.
    pub wasm_bytes: u32,
    /// The tier that it was compiled for.
    pub tier: Tier,
    /// The module offset of the running loop that the code enters, if it enters one.
    pub at_loop: Option<u32>,
    /// Whether the code counts what it does, to make a profile for the top tier.
    pub has_counters: bool,
    /// Whether the baseline compiler made it from such a profile.
    pub is_profile_guided: bool,
    /// When compiling began, since the engine was created.
    pub when: Duration,
    /// How long it took.
    pub cost: Duration,
    /// The size of the machine code, or why there is none.
    pub outcome: Result<usize, &'a str>,
    /// Whether there is none because of a bug in Breakeven: the compiler panicked, or refused for a
    /// reason that is neither one of its limits nor the system's. The function still runs.
    pub is_bug: bool,
}

/// The tier, the function and the loop, on one line whatever the name holds.
fn subject(tier: Tier, func: u32, name: Option<&str>, at_loop: Option<u32>) -> String {
    let tier = if tier == Tier::Optimized {
        "optimized"
    } else {
        "baseline"
    };
    let name = name.map_or_else(String::new, |name| {
        format!(" {}", breakeven_module::demangle(name))
            .escape_debug()
            .to_string()
    });
    let at_loop = at_loop.map_or_else(String::new, |offset| {
        format!(", from the loop at {offset:#x}")
    });
    format!("{tier} func {func}{name}{at_loop}")
}

impl TierEvent<'_> {
    fn subject(&self) -> String {
        let kind = match (self.has_counters, self.is_profile_guided) {
            (true, _) => ", with counters",
            (_, true) => ", by its profile",
            _ => "",
        };
        subject(self.tier, self.func, self.name, self.at_loop) + kind
    }
}

impl fmt::Display for TierEvent<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [when, cost] = [self.when, self.cost].map(|time| time.as_secs_f64() * 1e3);
        write!(f, "{when:9.3} ms  {}: ", self.subject())?;
        match self.outcome {
            Ok(code) => write!(
                f,
                "{} bytes to {code} of code, in {cost:.3} ms",
                self.wasm_bytes
            ),
            Err(reason) if self.is_bug => write!(f, "a bug in Breakeven: {reason}"),
            Err(reason) => write!(f, "stays in its lower tier: {reason}"),
        }
    }
}

/// Called for each event, on the thread that compiled.
pub type Listener = Arc<dyn Fn(&TierEvent<'_>) + Send + Sync>;

/// Who wants to know what was compiled.
#[derive(Clone, Default)]
pub struct Observers {
    /// The embedder's.
    pub listener: Option<Listener>,
    /// Whether `perf` is told.
    pub perf_map: bool,
}

impl Observers {
    pub(crate) fn is_anyone_there(&self) -> bool {
        self.listener.is_some() || self.perf_map || cfg!(debug_assertions)
    }

    /// Names the functions of an image at `address` for `perf`. They are no events: nothing was compiled.
    pub(crate) fn tell_of_image(&self, module: &Module, image: &ImageView<'_>, address: usize) {
        for it in image.funcs.iter().take_while(|_| self.perf_map) {
            let name = subject(it.tier(), it.func, module.info.func_name(it.func), None);
            breakeven_sys::name_for_perf(address + it.start as usize, it.len as usize, &name);
        }
    }

    pub(crate) fn tell(&self, event: &TierEvent<'_>, address: usize) {
        if self.perf_map
            && let Ok(len) = event.outcome
        {
            breakeven_sys::name_for_perf(address, len, &event.subject());
        }
        if let Some(listener) = &self.listener {
            // This may be running below guest frames, which a panic must not unwind into.
            let _ = catch_unwind(AssertUnwindSafe(|| listener(event)));
        } else if cfg!(debug_assertions) && event.is_bug {
            // An assertion, which can neither unwind from here nor be captured by a test's harness.
            let _ = writeln!(std::io::stderr(), "{event}");
            std::process::abort();
        }
    }
}
