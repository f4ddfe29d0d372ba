//! What a script has built so far: modules, instances and registered names.
//!
//! A module that is gated leaves a hole, and whatever uses the hole is gated too. The module might
//! also have written to a table, memory or global that it imports, so a later command that reaches
//! the same state and then fails is gated rather than failed.

use std::collections::{BTreeSet, HashMap};

use breakeven::{Extern, ExternType, Instance, Linker, Module, SharedMemory, Store};
use wast::QuoteWat;
use wast::token::Id;

use crate::expect::{self, Miss, Outcome};
use crate::feature_set::Engines;
use crate::report::Verdict;
use crate::spectest;

/// Numbers of instances whose state something can reach through its imports.
type Reach = BTreeSet<usize>;

/// The number that stands for `spectest` in a [`Reach`].
const SPECTEST: usize = 0;

/// A module of the script, or why there is none.
#[derive(Clone)]
pub(crate) struct Definition {
    pub(crate) module: Outcome<Module>,
    /// For a gated module, the same bytes decoded with the whole feature set, for its imports.
    ungated: Option<Module>,
}

#[derive(Clone)]
enum Exports {
    Instance(Instance),
    /// All that a thread sees of an instance in its parent's store.
    Shared(Vec<(String, SharedMemory)>),
}

#[derive(Clone)]
struct Live {
    exports: Exports,
    reach: Reach,
}

/// Things that a script names, of which the last is the default.
pub(crate) struct Names<'a, T>(HashMap<Option<&'a str>, T>);

impl<T> Default for Names<'_, T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<'a, T: Clone> Names<'a, T> {
    /// Forgets a name, and the default.
    #[cfg(feature = "components")]
    pub(crate) fn remove(&mut self, name: Option<Id<'a>>) {
        self.0.remove(&name.map(|id| id.name()));
        self.0.remove(&None);
    }

    pub(crate) fn insert(&mut self, name: Option<Id<'a>>, item: T) {
        self.0.insert(name.map(|id| id.name()), item.clone());
        self.0.insert(None, item);
    }

    pub(crate) fn get(&self, name: Option<Id<'a>>) -> Outcome<&T> {
        let name = name.map(|id| id.name());
        self.0.get(&name).ok_or_else(|| match name {
            Some(name) => Miss::fail(format!("no module is named ${name}")),
            None => Miss::fail("no module comes before this command"),
        })
    }
}

pub(crate) struct World<'a> {
    pub(crate) engines: &'a Engines,
    pub(crate) store: Store<()>,
    definitions: Names<'a, Definition>,
    instances: Names<'a, Outcome<Live>>,
    registered: HashMap<&'a str, Outcome<Live>>,
    spectest: HashMap<String, Extern>,
    instance_count: usize,
    /// State that a gated module could have changed.
    stale: Reach,
    /// State that the current command has reached.
    reached: Reach,
}

impl<'a> World<'a> {
    pub(crate) fn new(engines: &'a Engines) -> Self {
        let mut store = Store::new(&engines.tested, ());
        // Scripts are not metered, though the engine may be set to meter; without that this fails.
        let _ = store.set_fuel(u64::MAX);
        store.set_epoch_deadline(u64::MAX);
        Self {
            engines,
            store,
            definitions: Names::default(),
            instances: Names::default(),
            registered: HashMap::new(),
            spectest: HashMap::new(),
            instance_count: 0,
            stale: Reach::new(),
            reached: Reach::new(),
        }
    }

    /// A world for another thread, which knows the shared memories of the instance `shared`.
    pub(crate) fn for_thread(&mut self, shared: Option<Id<'a>>) -> Outcome<Self> {
        let mut world = Self::new(self.engines);
        if shared.is_some() {
            let live = self.instances.get(shared)?.clone().map(|live| Live {
                exports: Exports::Shared(match live.exports {
                    Exports::Shared(memories) => memories,
                    Exports::Instance(instance) => instance
                        .exports(&mut self.store)
                        .filter_map(|e| Some((e.name().to_owned(), e.into_shared_memory()?)))
                        .collect(),
                }),
                reach: Reach::new(),
            });
            world.instances.insert(shared, live);
        }
        Ok(world)
    }

    /// Ends a command: its failure becomes `gated` if it reached state that a gated module missed.
    pub(crate) fn excuse(&mut self, outcome: Outcome) -> Outcome {
        let reached = std::mem::take(&mut self.reached);
        match outcome {
            Err(miss) if miss.verdict() == Verdict::Fail && !reached.is_disjoint(&self.stale) => {
                Err(Miss::gated())
            }
            outcome => outcome,
        }
    }

    pub(crate) fn compile(&self, source: QuoteWat<'_>) -> Definition {
        let mut ungated = None;
        let module = expect::encode(source).and_then(|bytes| {
            Module::from_binary(&self.engines.tested, &bytes).map_err(|error| {
                ungated = Module::from_binary(&self.engines.whole_set, &bytes).ok();
                expect::unexpected_refusal(error)
            })
        });
        Definition { module, ungated }
    }

    pub(crate) fn define(&mut self, source: QuoteWat<'a>) -> Definition {
        let name = source.name();
        let definition = self.compile(source);
        self.definitions.insert(name, definition.clone());
        definition
    }

    pub(crate) fn definition(&self, name: Option<Id<'a>>) -> Outcome<Definition> {
        self.definitions.get(name).cloned()
    }

    pub(crate) fn instantiate(&mut self, definition: &Definition) -> Outcome<Instance> {
        let module = definition.module.as_ref().ok();
        let reach = module.or(definition.ungated.as_ref());
        let reach = reach.map(|m| self.reach_of(m)).unwrap_or_default();
        self.reached.extend(&reach);

        let instance = definition.module.clone().and_then(|module| {
            let linker = self.linker_for(&module)?;
            Ok(linker.instantiate(&mut self.store, &module)?)
        });
        if matches!(&instance, Err(miss) if miss.verdict() == Verdict::Gated) {
            self.stale.extend(reach);
        }
        instance
    }

    /// Instantiates `definition`, and makes the instance the default one.
    pub(crate) fn instantiate_as(&mut self, name: Option<Id<'a>>, from: &Definition) -> Outcome {
        let live = self.instantiate(from).map(|instance| {
            self.instance_count += 1;
            let mut reach = self.reached.clone();
            reach.insert(self.instance_count);
            let exports = Exports::Instance(instance);
            Live { exports, reach }
        });
        let for_later = live.clone().map_err(|miss| miss.for_dependents());
        self.instances.insert(name, for_later);
        live.map(drop)
    }

    pub(crate) fn instance(&mut self, name: Option<Id<'a>>) -> Outcome<Instance> {
        let live = self.instances.get(name)?.as_ref().map_err(Miss::clone)?;
        self.reached.extend(&live.reach);
        match live.exports {
            Exports::Instance(instance) => Ok(instance),
            Exports::Shared(_) => Err(Miss::unsupported(
                "a thread can use only the shared memories of another thread's instance",
            )),
        }
    }

    pub(crate) fn register(&mut self, as_name: &'a str, name: Option<Id<'a>>) -> Outcome {
        let live = self.instances.get(name)?.clone();
        self.registered.insert(as_name, live.clone());
        live.map(drop)
    }

    fn reach_of(&self, module: &Module) -> Reach {
        let mut reach = Reach::new();
        for import in module.imports() {
            match (self.registered.get(import.module()), import.ty()) {
                (Some(Ok(live)), _) => reach.extend(&live.reach),
                (None, ExternType::Table(_) | ExternType::Memory(_)) => {
                    reach.insert(SPECTEST);
                }
                _ => {}
            }
        }
        reach
    }

    /// A linker with those imports of `module` that exist, so that the engine judges the rest.
    fn linker_for(&mut self, module: &Module) -> Outcome<Linker<()>> {
        let mut linker = Linker::new(&self.engines.tested);
        linker.allow_shadowing(true);
        for import in module.imports() {
            if let Some(item) = self.resolve(import.module(), import.name())? {
                linker.define(&self.store, import.module(), import.name(), item)?;
            }
        }
        Ok(linker)
    }

    fn resolve(&mut self, module: &str, name: &str) -> Outcome<Option<Extern>> {
        if let Some(live) = self.registered.get(module) {
            return Ok(match &live.as_ref().map_err(Miss::clone)?.exports {
                Exports::Instance(instance) => instance.get_export(&mut self.store, name),
                Exports::Shared(memories) => memories
                    .iter()
                    .find(|(export, _)| export == name)
                    .map(|(_, memory)| memory.clone().into()),
            });
        }
        if module != "spectest" {
            return Ok(None);
        }
        if !self.spectest.contains_key(name)
            && let Some(item) = spectest::create(&mut self.store, name)?
        {
            self.spectest.insert(name.to_owned(), item);
        }
        Ok(self.spectest.get(name).cloned())
    }
}
