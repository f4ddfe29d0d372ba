//! The host's async functions, as a guest calls them.

use std::sync::Arc;
use std::task::{self, ready};

use breakeven::{Result, StoreContextMut};

use super::{Accessor, accessor, job, spawn};
use crate::abi::{Context, Options, Place, Side};
use crate::concurrent::subtask::{self, Progress, Worker};
use crate::runtime::State;
use crate::types::{ComponentFunc, Type};

/// Calls the host as a subtask. `start` lifts the arguments and makes the future, whose output `lower`
/// writes. The core result, if there is one, replaces the first value.
pub(crate) fn call_import<T, F: Future<Output = Result<R>> + Send + 'static, R: Send + 'static>(
    store: &mut StoreContextMut<'_, T>,
    (ty, options): (&ComponentFunc, &Arc<Options>),
    values: &mut [u64],
    start: impl FnOnce(&mut Context<'_, T>, Place, Accessor<T>) -> Result<F>,
    lower: fn(&R, &mut Context<'_, T>, &Type, Place) -> Result<()>,
) -> Result<()> {
    let mut side = Side::with_values(values);
    let cx = &mut Context::new(store, options, &mut side);
    let (arguments, accessor) = (cx.arguments(&ty.params)?, Accessor::new(cx.state()));
    let mut future = Box::pin(start(cx, arguments, accessor)?);
    // A memory never shrinks, so this place stays in bounds.
    let (place, results) = (
        cx.room_for_results(&ty.params, &ty.results)?,
        ty.results.clone(),
    );
    let id = State::of(store).new_subtask(options, side, Progress::Started);
    let work = move |store: &mut StoreContextMut<'_, T>, cx: &mut task::Context<'_>| {
        let output = ready!(accessor::lend(store, || future.as_mut().poll(cx)))?;
        subtask::with_side(store, id, |store, options, side| {
            lower(
                &output,
                &mut Context::new(store, options, side),
                &results,
                place,
            )
        })?;
        State::of(store).advance(id, Progress::Returned);
        Ok(()).into()
    };
    let job = job::start(store, Some(options.instance), work)?;
    State::of(store).scheduler[id].subtask().worker = job.map(Worker::Job);
    subtask::answer_caller(store, id, options, values)
}

/// Starts an async destructor. What it does not do at once goes on in the background.
pub(crate) fn start_destructor<T, F: Future<Output = Result<()>> + Send + 'static>(
    store: &mut StoreContextMut<'_, T>,
    start: impl FnOnce(Accessor<T>) -> F,
) -> Result<()> {
    let future = start(Accessor::new(State::of(store)));
    job::start(store, None, spawn::polling(future)).map(drop)
}
