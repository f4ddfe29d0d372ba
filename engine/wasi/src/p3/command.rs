//! The exports of the world `wasi:cli/command`.

use breakeven::{AsContextMut, Result};
use breakeven_component::{Accessor, Component, Instance, Linker, TypedFunc};

use crate::common::cli::find_run;

/// An instance that exports `wasi:cli/run` 0.3.
#[derive(Clone, Copy)]
pub struct Command(Run);

/// Its interface `wasi:cli/run`.
#[derive(Clone, Copy)]
pub struct Run(TypedFunc<(), (Result<(), ()>,)>);

impl Command {
    /// Finds the export in an instance.
    ///
    /// # Errors
    ///
    /// If it is missing, or has another type.
    pub fn new(store: impl AsContextMut, instance: &Instance) -> Result<Self> {
        find_run(store, instance, "0.3").map(|run| Self(Run(run)))
    }

    /// Instantiates a component, and finds the export.
    ///
    /// # Errors
    ///
    /// As for [`Linker::instantiate_async`] and [`new`](Self::new).
    pub async fn instantiate_async<T: Send>(
        mut store: impl AsContextMut<Data = T>,
        component: &Component,
        linker: &Linker<T>,
    ) -> Result<Self> {
        let instance = linker.instantiate_async(&mut store, component).await?;
        Self::new(store, &instance)
    }

    /// The interface.
    pub fn wasi_cli_run(&self) -> &Run {
        &self.0
    }
}

impl Run {
    /// Runs the program, and says whether it succeeded.
    ///
    /// # Errors
    ///
    /// A trap, or an [`I32Exit`](crate::I32Exit). Either may instead end the `run_concurrent` around this.
    pub async fn call_run<T: Send>(&self, accessor: &Accessor<T>) -> Result<Result<(), ()>> {
        Ok(self.0.call_concurrent(accessor, ()).await?.0)
    }

    /// Like [`call_run`](Self::call_run), for a store that has nothing else to do.
    ///
    /// # Errors
    ///
    /// A trap, or an [`I32Exit`](crate::I32Exit).
    pub async fn call_run_async(
        &self,
        store: impl AsContextMut<Data: Send>,
    ) -> Result<Result<(), ()>> {
        Ok(self.0.call_async(store, ()).await?.0)
    }
}
