//! The exports of the world `wasi:cli/command`.

use breakeven::{AsContextMut, Result};
use breakeven_component::{Component, Instance, Linker, TypedFunc};

use crate::common::cli::find_run;

/// An instance that exports `wasi:cli/run`.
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
        find_run(store, instance, "0.2").map(|run| Self(Run(run)))
    }

    /// Instantiates a component, and finds the export.
    ///
    /// # Errors
    ///
    /// As for [`Linker::instantiate`] and [`new`](Self::new).
    pub fn instantiate<T>(
        mut store: impl AsContextMut<Data = T>,
        component: &Component,
        linker: &Linker<T>,
    ) -> Result<Self> {
        let instance = linker.instantiate(&mut store, component)?;
        Self::new(store, &instance)
    }

    /// Like [`instantiate`](Self::instantiate), but start functions may be suspended.
    ///
    /// # Errors
    ///
    /// The same.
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
    /// A trap, or an [`I32Exit`](crate::I32Exit).
    pub fn call_run(&self, store: impl AsContextMut) -> Result<Result<(), ()>> {
        Ok(self.0.call(store, ())?.0)
    }

    /// Like [`call_run`](Self::call_run), but the guest is suspended while it waits.
    ///
    /// # Errors
    ///
    /// The same.
    pub async fn call_run_async(
        &self,
        store: impl AsContextMut<Data: Send>,
    ) -> Result<Result<(), ()>> {
        Ok(self.0.call_async(store, ()).await?.0)
    }
}
