//! The canonical built-ins that need no tasks.

use std::sync::Arc;

use breakeven::{Result, StoreContextMut, Table};

use super::{Handle, ResourceHandle, State, destroy};
use crate::abi::{Context, Options, Place, Side};
use crate::plan::Builtin;
use crate::{concurrent, fiber};

/// The most bytes of an error context's message that are kept.
const MAX_MESSAGE_BYTES: usize = 1024;

/// Runs a built-in on its core arguments, and gives its result, or 0 if it has none.
pub(super) fn run<T>(
    store: &mut StoreContextMut<'_, T>,
    (builtin, options, table): &(Arc<Builtin>, Arc<Options>, Option<Table>),
    arguments: &[u64],
) -> Result<u64> {
    let (state, instance) = (State::of(store), options.instance);
    if !matches!(
        **builtin,
        Builtin::ResourceRep(_)
            | Builtin::ContextGet(_)
            | Builtin::ContextSet(_)
            | Builtin::Backpressure(_)
    ) {
        state.check_may_leave()?;
    }
    let first = arguments.first().map_or(0, |&first| first as u32);
    let resource = |index: u32| options.resources[index as usize];
    match **builtin {
        Builtin::ResourceNew(ty) => {
            let handle = Handle::Resource(ResourceHandle::own(resource(ty), first));
            return Ok(state.add_handle(instance, handle)?.into());
        }
        Builtin::ResourceRep(ty) => {
            return Ok(state.resource(instance, first, resource(ty))?.rep.into());
        }
        Builtin::ResourceDrop(ty) => {
            state.resource(instance, first, resource(ty))?;
            if let Some(rep) = state.remove_resource(instance, first)? {
                destroy(store, instance, ty as usize, rep, true)?;
            }
        }
        Builtin::ContextGet(slot) => return Ok(state.current.context[slot]),
        Builtin::ContextSet(slot) => state.current.context[slot] = arguments[0],
        Builtin::ErrorContextNew => {
            let mut side = Side::with_values(arguments);
            let message = Context::new(store, options, &mut side).read_string(Place::FLAT)?;
            let kept = &message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)];
            return Ok(State::of(store)
                .add_handle(instance, Handle::ErrorContext(kept.into()))?
                .into());
        }
        Builtin::ErrorContextDebugMessage => {
            let (message, mut side) = (state.error_context(instance, first)?, Side::default());
            let mut cx = Context::new(store, options, &mut side);
            let place = cx.checked(arguments[1], 8, 4, "result")?;
            cx.suspendable(|cx| cx.write_string(place, &message))?;
        }
        Builtin::ErrorContextDrop => {
            state.error_context(instance, first)?;
            state.remove_handle(instance, first);
        }
        _ => {
            return fiber::suspendable(store, |store| {
                concurrent::run_builtin(store, builtin, options, *table, arguments)
            });
        }
    }
    Ok(0)
}
