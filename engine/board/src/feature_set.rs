//! Which proposals a folder of scripts takes for granted.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use breakeven::gates::{Proposal, Proposals};
use breakeven::{Config, Engine, Result};

use crate::expect::{Miss, Outcome};

/// The language that a folder's scripts were written against.
///
/// A script may assert that a module is refused only because a proposal is outside its language.
/// So such proposals are off for it, whatever the gates say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FeatureSet {
    /// The proposals in the language.
    pub proposals: Proposals,
    /// The proposal that the folder tests, if it is a fork of the suite.
    pub fork: Option<Proposal>,
}

impl FeatureSet {
    /// The feature set of the script at `path`.
    ///
    /// | The script's folder | Its language |
    /// | --- | --- |
    /// | `proposals/threads` | threads, with one table and one memory |
    /// | `proposals/NAME`, for another gate's name | Wasm 3.0 and that proposal |
    /// | `legacy` | Wasm 3.0 and legacy exceptions |
    /// | one that has a subfolder `proposals`, as the suite's root does | Wasm 3.0 |
    /// | any other | Wasm 3.0 and the proposals in `on`, whose gates are on |
    ///
    /// A module that a script needs, and that uses a proposal outside the set, is gated as well.
    pub fn of_script(path: &Path, on: Proposals) -> Self {
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let folder = path.parent().unwrap_or(Path::new(""));
        let is_fork = |fork: &Proposal| match fork {
            Proposal::LegacyExceptions => folder.ends_with("legacy"),
            _ => folder.ends_with(Path::new("proposals").join(fork.name())),
        };
        let fork = Proposals::ALL.iter().find(is_fork);
        let proposals = match fork {
            Some(Proposal::Threads) => Proposals::NONE.with(Proposal::Threads),
            Some(proposal) => Proposals::WASM3.with(proposal),
            None if folder.join("proposals").is_dir() => Proposals::WASM3,
            None => Proposals::WASM3.union(on),
        };
        Self { proposals, fork }
    }
}

/// The engines that one script runs on.
pub(crate) struct Engines {
    pub(crate) set: FeatureSet,
    /// Has the gates under test, less the proposals outside the set.
    pub(crate) tested: Engine,
    /// Has the whole set on, to read the modules that `tested` gates.
    pub(crate) whole_set: Engine,
    /// The first bug of a compiler's that no command has been failed for.
    bug: Arc<Mutex<Option<String>>>,
}

impl Engines {
    pub(crate) fn new(script: &Path, config: &Config) -> Result<Self> {
        let on = config.get_gates().proposals();
        let set = FeatureSet::of_script(script, on);
        let bug = Arc::<Mutex<Option<String>>>::default();
        let (mut config, noted) = (config.clone(), bug.clone());
        config.on_tier_event(move |event| {
            if event.is_bug {
                let mut noted = noted.lock().unwrap_or_else(PoisonError::into_inner);
                noted.get_or_insert_with(|| event.to_string().trim_start().to_owned());
            }
        });
        let engine = |proposals| {
            let mut gates = config.get_gates().with_proposals(proposals);
            gates.set_single_table(set.fork == Some(Proposal::Threads));
            Engine::new(config.clone().gates(gates))
        };
        Ok(Self {
            set,
            tested: engine(on.without(Proposals::ALL.without(set.proposals)))?,
            whole_set: engine(set.proposals)?,
            bug,
        })
    }

    /// Fails if a compiler has shown a bug since the last call. The answer may still have been right,
    /// from the tier below.
    pub(crate) fn check_compilers(&self) -> Outcome {
        let mut bug = self.bug.lock().unwrap_or_else(PoisonError::into_inner);
        bug.take().map_or(Ok(()), |bug| Err(Miss::fail(bug)))
    }
}
