//! The readable end of a stream or a future, while the host has it.

use breakeven::{AsContextMut, Context as _, Result, ensure};

use super::ChannelId;
use crate::abi::{Carried, Context, Place};
use crate::runtime::{self, State};
use crate::types::Type;
use crate::{ComponentType, Lift, Lower, ResourceType};

/// A stream or a future of any type, which the host can pass on or close, once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReadableEnd {
    channel: ChannelId,
    /// Tells it from every other that the process makes.
    serial: u64,
}

impl ReadableEnd {
    /// Drops it, which its writer then hears of.
    pub fn close(self, mut store: impl AsContextMut) -> Result<()> {
        let store = &mut store.as_context_mut();
        let state = State::of(store);
        self.take(state)?;
        state.close(self.channel);
        Ok(())
    }

    /// Gives its type.
    fn take<T>(self, state: &mut State<T>) -> Result<Type> {
        let channel = state.scheduler.channels.get_mut(self.channel.0 as usize);
        let held =
            channel.and_then(|channel| channel.held.take_if(|(serial, _)| *serial == self.serial));
        let (_, ty) = held.context(
            "the stream or future has been passed on or closed, or belongs to another store",
        )?;
        state.handle_count -= 1;
        Ok(ty)
    }
}

impl ComponentType for ReadableEnd {
    fn matches(ty: &Type, _: &[ResourceType]) -> bool {
        matches!(ty, Type::Stream(_) | Type::Future(_))
    }
}

impl Lift for ReadableEnd {
    fn lift<T>(cx: &mut Context<'_, T>, ty: &Type, place: Place) -> Result<Self> {
        let Carried::Index(index) = cx.read_handle(ty, place)? else {
            unreachable!("it is a channel")
        };
        let (channel, serial, ty) = (
            ChannelId(index),
            runtime::unique(),
            ty.resolved(&cx.options.resources),
        );
        cx.state().count_handle()?;
        cx.state().scheduler[channel].held = Some((serial, ty));
        Ok(Self { channel, serial })
    }
}

// SAFETY: it holds only its arguments and plain data.
#[allow(unsafe_code)]
unsafe impl Lower for ReadableEnd {
    fn lower<T>(&self, cx: &mut Context<'_, T>, ty: &Type, place: Place) -> Result<()> {
        let own = self.take(cx.state())?;
        ensure!(
            own == ty.resolved(&cx.options.resources),
            "type mismatch: expected {ty}, found {own}"
        );
        cx.write_handle(ty, place, Carried::Index(self.channel.0))
    }
}
