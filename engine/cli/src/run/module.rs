//! Running a core module.

use std::mem::ManuallyDrop;

use anyhow::Result;
use breakeven::{Linker, Module, Store, Val};

use super::invoke::{self, Entry, INITIALIZE};
use super::measures::Stopwatch;
use super::{Host, Options, link};

/// A module with its preloads, and what is to be called.
pub struct Job<'a> {
    main: Module,
    preloads: Vec<Module>,
    entry: Option<Entry<'a>>,
}

impl<'a> Job<'a> {
    pub fn new(main: Module, preloads: Vec<Module>, options: &'a Options) -> Result<Self> {
        Ok(Self {
            entry: Entry::choose(&main, options)?,
            main,
            preloads,
        })
    }

    /// Instantiates, initialises a reactor, and calls the entry. Gives the lines to print.
    pub fn run(
        &self,
        store: &mut Store<Host>,
        options: &Options,
        stopwatch: &mut Stopwatch,
    ) -> Result<Vec<String>> {
        let mut linker = ManuallyDrop::new(Linker::new(store.engine()));
        let instance = link::instantiate(store, &mut linker, &self.main, &self.preloads, options);
        // Unless the run is repeated, the end of the process frees it sooner.
        if options.repeat > 1 {
            drop(ManuallyDrop::into_inner(linker));
        }
        let instance = instance?;
        stopwatch.instantiated(store.deferred_time());
        if let Some(initialize) = instance.get_func(&mut *store, INITIALIZE)
            && self
                .entry
                .as_ref()
                .is_none_or(|entry| entry.name != INITIALIZE)
        {
            initialize.call(&mut *store, &[], &mut [])?;
        }
        let Some(entry) = &self.entry else {
            return Ok(Vec::new());
        };
        let func = instance
            .get_func(&mut *store, entry.name)
            .expect("the export is a function");
        let mut results = vec![Val::I32(0); entry.result_count];
        for _ in 0..options.calls {
            stopwatch.call(|| func.call(&mut *store, &entry.args, &mut results))?;
        }
        Ok(results.iter().map(invoke::show).collect())
    }
}
