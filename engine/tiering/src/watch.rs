//! The hot functions whose code counts what it does, on their way to the top tier.

use std::collections::BTreeMap;
use std::sync::Arc;

use breakeven_baseline::{Counters, Profile};
use breakeven_runtime::Module;
use breakeven_runtime::abi::Entry;
use breakeven_sys::Mutex;

use crate::plan;

/// How many blocks of code a function is watched for: so many, and so many more for each byte of it.
const BLOCKS: u64 = 20_000;
const BLOCKS_PER_BYTE: u64 = 10;
/// A profile of fewer blocks is worse than none.
const FEWEST_BLOCKS: u64 = 1000;
/// How many times a function waits for its callees' profiles.
const MAX_WAITS: u8 = 2;

/// How far a function's profile has come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Progress {
    Unwatched,
    /// Nothing has been counted since the last look, so what is running is older code. With an entry
    /// into the loop that was asked about, if there is one.
    Stalled(Option<Entry>),
    Growing,
    Done,
}

struct Watch {
    counters: Arc<Counters>,
    /// The total of the counters at the last look, and the total that is enough.
    seen: u64,
    wanted: u64,
    waits: u8,
    /// The entries into its counting code's loops, by offset.
    loops: BTreeMap<u32, usize>,
}

/// A module's counters, which stay for as long as its code does.
#[derive(Default)]
pub(crate) struct Watches(Mutex<BTreeMap<u32, Watch>>);

fn window(module: &Module, func: u32) -> u64 {
    BLOCKS + BLOCKS_PER_BYTE * u64::from(plan::cost(module, func))
}

impl Watches {
    /// The counters of a function that has been validated.
    pub(crate) fn counters(&self, module: &Module, func: u32) -> Arc<Counters> {
        let mut watches = self.0.lock();
        let watch = watches.entry(func).or_insert_with(|| Watch {
            counters: Arc::new(Counters::new(&module.info, func)),
            seen: 0,
            wanted: window(module, func),
            waits: 0,
            loops: BTreeMap::new(),
        });
        watch.counters.clone()
    }

    /// Whether code with counters is needed, for a function or for one of its loops.
    pub(crate) fn lacks(&self, func: u32, at_loop: Option<u32>) -> bool {
        self.0.lock().get(&func).is_none_or(|watch| {
            at_loop.is_some_and(|offset| !watch.loops.contains_key(&offset))
                && watch.counters.total() == watch.seen
        })
    }

    pub(crate) fn note_loop(&self, func: u32, offset: u32, entry: Entry) {
        if let Some(watch) = self.0.lock().get_mut(&func) {
            watch.loops.insert(offset, entry.expose_provenance());
        }
    }

    pub(crate) fn look(&self, func: u32, at_loop: Option<u32>) -> Progress {
        let mut watches = self.0.lock();
        let Some(watch) = watches.get_mut(&func) else {
            return Progress::Unwatched;
        };
        let total = watch.counters.total();
        if total >= watch.wanted {
            Progress::Done
        } else if total == std::mem::replace(&mut watch.seen, total) {
            let entry = at_loop.and_then(|offset| watch.loops.get(&offset).copied());
            Progress::Stalled(entry.map(std::ptr::with_exposed_provenance))
        } else {
            Progress::Growing
        }
    }

    /// Watches a function for longer, and says whether it may be.
    pub(crate) fn extend(&self, module: &Module, func: u32) -> bool {
        let mut watches = self.0.lock();
        let watch = (watches.get_mut(&func)).filter(|watch| watch.waits < MAX_WAITS);
        watch.is_some_and(|watch| {
            watch.waits += 1;
            watch.wanted = watch.counters.total() + window(module, func) / 2;
            true
        })
    }

    /// What a function has been seen to do, if that is enough to go by.
    pub(crate) fn profile(&self, module: &Module, func: u32) -> Option<Profile> {
        let counters = self.0.lock().get(&func)?.counters.clone();
        (counters.total() >= FEWEST_BLOCKS).then(|| counters.read(&module.info))
    }
}

/// A made-up profile of a function that has been validated.
pub(crate) fn scrambled(module: &Module, func: u32, seed: u32) -> Profile {
    let (counters, mut bits) = (Counters::new(&module.info, func), plan::hash(seed, func));
    counters.scramble(&module.info, || {
        bits = plan::hash(bits, func);
        bits
    });
    counters.read(&module.info)
}
