//! Waiting for what wakes a [`Waker`], where the rest have descriptors.

use std::io::{PipeWriter, Write};
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};

use breakeven_sys::io as sys;

use super::{Errno, Handle, lock};

/// The waker of all of one guest's events. It becomes a descriptor only if a thread has to block for it.
#[derive(Default)]
pub(crate) struct Bell(Mutex<State>);

#[derive(Default)]
struct State {
    has_rung: bool,
    /// It holds one byte if the bell has rung, and otherwise none.
    pipe: Option<(Handle, PipeWriter)>,
    task: Option<Waker>,
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        let state = &mut *lock(&self.0);
        if !std::mem::replace(&mut state.has_rung, true)
            && let Some((_, writer)) = &mut state.pipe
        {
            state.has_rung = writer.write_all(&[0]).is_ok();
        }
        state.task.take().into_iter().for_each(Waker::wake);
    }
}

impl Bell {
    /// Forgets that it has rung. This comes before the events are looked at.
    pub fn reset(&self) {
        let state = &mut *lock(&self.0);
        if std::mem::take(&mut state.has_rung)
            && let Some((reader, _)) = &state.pipe
        {
            state.has_rung = sys::read(reader, &mut [0]).is_err();
        }
    }

    /// What is readable once it has rung.
    pub fn handle(&self) -> Result<Handle, Errno> {
        let state = &mut *lock(&self.0);
        let (reader, _) = match &mut state.pipe {
            Some(pipe) => pipe,
            none => {
                let (reader, mut writer) = std::io::pipe()?;
                if state.has_rung {
                    writer.write_all(&[0])?;
                }
                none.insert((OwnedFd::from(reader).into(), writer))
            }
        };
        Ok(reader.clone())
    }

    #[cfg_attr(not(feature = "tokio"), allow(dead_code))]
    pub fn poll_rung(&self, cx: &mut Context) -> Poll<()> {
        let state = &mut *lock(&self.0);
        if state.has_rung {
            return Poll::Ready(());
        }
        state.task = Some(cx.waker().clone());
        Poll::Pending
    }
}
