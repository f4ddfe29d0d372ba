//! Canonical definitions: lifts, lowers and built-ins.

use std::sync::Arc;

use breakeven::{Result, bail};
use wasmparser::{CanonicalFunction, CanonicalOption, ComponentValType, ExternalKind};

use super::convert::primitive;
use super::flatten::IndexSpaces;
use super::{Action, Canon, CoreRef, Encoding, FuncRef, Lift, Options};
use crate::types::Type;

/// One end of a stream or a future.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum End {
    Readable,
    Writable,
}

/// A canonical built-in. A resource type is an index in the plan, and a `Type` here a stream or a future.
pub(crate) enum Builtin {
    ResourceNew(u32),
    ResourceRep(u32),
    ResourceDrop(u32),
    ContextGet(usize),
    ContextSet(usize),
    /// Adds this much to the instance's backpressure.
    Backpressure(i16),
    /// With a tuple of the result.
    TaskReturn(Type),
    TaskCancel,
    SubtaskDrop,
    SubtaskCancel,
    WaitableSetNew,
    WaitableSetWait {
        is_cancellable: bool,
        blocks: bool,
    },
    WaitableSetDrop,
    WaitableJoin,
    ChannelNew(Type),
    ChannelCopy(Type, End),
    ChannelCancel(Type, End),
    ChannelDrop(Type, End),
    ErrorContextNew,
    ErrorContextDebugMessage,
    ErrorContextDrop,
    ThreadIndex,
    ThreadNew,
    ThreadResumeLater,
    /// Stops running the current thread, which stays ready if it `yields`.
    ThreadPause {
        is_cancellable: bool,
        yields: bool,
        next: Next,
    },
}

/// Which thread runs when one pauses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Next {
    Any,
    /// The operand, which must be suspended.
    Resume,
    /// The operand, if it is ready.
    Promote,
}

impl IndexSpaces<'_, '_> {
    pub(super) fn canon(&mut self, canon: &CanonicalFunction) -> Result<()> {
        use CanonicalFunction as C;
        let mut options = match canon {
            C::Lift { options, .. }
            | C::Lower { options, .. }
            | C::TaskReturn { options, .. }
            | C::StreamRead { options, .. }
            | C::StreamWrite { options, .. }
            | C::FutureRead { options, .. }
            | C::FutureWrite { options, .. }
            | C::ErrorContextNew { options }
            | C::ErrorContextDebugMessage { options } => self.options(options),
            C::WaitableSetWait { memory, .. } | C::WaitableSetPoll { memory, .. } => {
                self.options(&[CanonicalOption::Memory(*memory)])
            }
            _ => Options::default(),
        };
        if let C::SubtaskCancel { async_ }
        | C::StreamCancelRead { async_, .. }
        | C::StreamCancelWrite { async_, .. }
        | C::FutureCancelRead { async_, .. }
        | C::FutureCancelWrite { async_, .. } = *canon
        {
            options.is_async = async_;
        }
        let types = self.converter.types;
        let function = match *canon {
            C::Lift {
                core_func_index, ..
            } => {
                let lift = Lift {
                    instance: self.instance,
                    core: self.core(ExternalKind::Func, core_func_index),
                    ty: self
                        .converter
                        .func(types.component_function_at(self.funcs.len() as u32))?,
                    options,
                };
                self.funcs
                    .push(FuncRef::Lift(self.builder.plan.lifts.len() as u32));
                self.builder.plan.lifts.push(lift);
                return Ok(());
            }
            C::Lower { func_index, .. } => {
                let ty = self
                    .converter
                    .func(types.component_function_at(func_index))?;
                Canon::Lower(self.funcs[func_index as usize], ty)
            }
            C::ThreadNewIndirect { table_index, .. } => {
                let table = self.core(ExternalKind::Table, table_index);
                Canon::Builtin(Arc::new(Builtin::ThreadNew), Some(table))
            }
            _ => Canon::Builtin(Arc::new(self.builtin(canon)?), None),
        };
        let index = self.core_space(ExternalKind::Func).len() as u32;
        let ty = self.converter.core_func(self.builder.engine, index);
        let made = CoreRef::Canon(self.builder.canons);
        self.builder.canons += 1;
        self.core_space(ExternalKind::Func).push(made);
        self.step(Action::Canon(ty, options, function));
        Ok(())
    }

    fn options(&mut self, list: &[CanonicalOption]) -> Options {
        let mut options = Options::default();
        for &option in list {
            match option {
                CanonicalOption::UTF16 => options.encoding = Encoding::Utf16,
                CanonicalOption::CompactUTF16 => options.encoding = Encoding::Compact,
                CanonicalOption::Async => options.is_async = true,
                CanonicalOption::Memory(index) => {
                    options.memory = Some(self.core(ExternalKind::Memory, index))
                }
                CanonicalOption::Realloc(index) => {
                    options.realloc = Some(self.core(ExternalKind::Func, index))
                }
                CanonicalOption::PostReturn(index) => {
                    options.post_return = Some(self.core(ExternalKind::Func, index))
                }
                CanonicalOption::Callback(index) => {
                    options.callback = Some(self.core(ExternalKind::Func, index))
                }
                // Validation refuses the last two.
                CanonicalOption::UTF8 | CanonicalOption::CoreType(_) | CanonicalOption::Gc => {}
            }
        }
        options
    }

    fn builtin(&mut self, canon: &CanonicalFunction) -> Result<Builtin> {
        use Builtin as B;
        use CanonicalFunction as C;
        use End::*;
        let types = &mut self.converter;
        let resource =
            |index| Ok::<_, breakeven::Error>(types.resource_at(index)?.expect("it is valid"));
        let wait = |is_cancellable, blocks| B::WaitableSetWait {
            is_cancellable,
            blocks,
        };
        let pause = |is_cancellable, yields, next| B::ThreadPause {
            is_cancellable,
            yields,
            next,
        };
        Ok(match *canon {
            C::ResourceNew { resource: index } => B::ResourceNew(resource(index)?),
            C::ResourceRep { resource: index } => B::ResourceRep(resource(index)?),
            C::ResourceDrop { resource: index } => B::ResourceDrop(resource(index)?),
            C::ContextGet { slot, .. } => B::ContextGet(slot as usize),
            C::ContextSet { slot, .. } => B::ContextSet(slot as usize),
            C::BackpressureInc => B::Backpressure(1),
            C::BackpressureDec => B::Backpressure(-1),
            C::TaskReturn { result, .. } => {
                let ty = result.map(|ty| match ty {
                    ComponentValType::Primitive(ty) => Ok(primitive(ty)),
                    ComponentValType::Type(index) => types.value_at(index),
                });
                B::TaskReturn(super::results(ty.transpose()?)?)
            }
            C::TaskCancel => B::TaskCancel,
            C::SubtaskDrop => B::SubtaskDrop,
            C::SubtaskCancel { .. } => B::SubtaskCancel,
            C::WaitableSetNew => B::WaitableSetNew,
            C::WaitableSetWait { cancellable, .. } => wait(cancellable, true),
            C::WaitableSetPoll { cancellable, .. } => wait(cancellable, false),
            C::WaitableSetDrop => B::WaitableSetDrop,
            C::WaitableJoin => B::WaitableJoin,
            C::StreamNew { ty } | C::FutureNew { ty } => B::ChannelNew(types.value_at(ty)?),
            C::StreamRead { ty, .. } | C::FutureRead { ty, .. } => {
                B::ChannelCopy(types.value_at(ty)?, Readable)
            }
            C::StreamWrite { ty, .. } | C::FutureWrite { ty, .. } => {
                B::ChannelCopy(types.value_at(ty)?, Writable)
            }
            C::StreamCancelRead { ty, .. } | C::FutureCancelRead { ty, .. } => {
                B::ChannelCancel(types.value_at(ty)?, Readable)
            }
            C::StreamCancelWrite { ty, .. } | C::FutureCancelWrite { ty, .. } => {
                B::ChannelCancel(types.value_at(ty)?, Writable)
            }
            C::StreamDropReadable { ty } | C::FutureDropReadable { ty } => {
                B::ChannelDrop(types.value_at(ty)?, Readable)
            }
            C::StreamDropWritable { ty } | C::FutureDropWritable { ty } => {
                B::ChannelDrop(types.value_at(ty)?, Writable)
            }
            C::ErrorContextNew { .. } => B::ErrorContextNew,
            C::ErrorContextDebugMessage { .. } => B::ErrorContextDebugMessage,
            C::ErrorContextDrop => B::ErrorContextDrop,
            C::ThreadIndex => B::ThreadIndex,
            C::ThreadResumeLater => B::ThreadResumeLater,
            C::ThreadYield { cancellable } => pause(cancellable, true, Next::Any),
            C::ThreadSuspend { cancellable } => pause(cancellable, false, Next::Any),
            C::ThreadYieldThenResume { cancellable } => pause(cancellable, true, Next::Resume),
            C::ThreadSuspendThenResume { cancellable } => pause(cancellable, false, Next::Resume),
            C::ThreadYieldThenPromote { cancellable } => pause(cancellable, true, Next::Promote),
            C::ThreadSuspendThenPromote { cancellable } => pause(cancellable, false, Next::Promote),
            _ => bail!("the built-in {canon:?} is not supported"),
        })
    }
}
