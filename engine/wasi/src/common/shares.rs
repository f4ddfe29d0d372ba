//! Descriptors that several handles use, such as a file and its streams.

use std::sync::Arc;

use super::link::{Failure, Result};
use crate::WasiCtx;
use crate::host::Resource;

/// For each descriptor, what its handles have in common.
#[derive(Default)]
pub(crate) struct Shares(Vec<Shared>);

#[derive(Default)]
pub(crate) struct Shared {
    handles: u32,
    /// Held by each stream of 0.3 that has its own copy of the descriptor.
    lease: Option<Arc<()>>,
    /// What a connection's guest has written, and the system has not yet taken.
    pub unsent: Vec<u8>,
    /// Whether a connection has been shut down for sending, though its last bytes may still be on their way.
    pub has_sent_last: bool,
}

impl Shares {
    pub(crate) fn of(&mut self, fd: u32) -> &mut Shared {
        if self.0.len() <= fd as usize {
            self.0.resize_with(fd as usize + 1, Shared::default);
        }
        &mut self.0[fd as usize]
    }

    /// What keeps a descriptor counted against the guest's limit after it is closed.
    #[cfg(feature = "p3")]
    pub(crate) fn lease(&mut self, fd: u32) -> Arc<()> {
        Arc::clone(self.of(fd).lease.get_or_insert_default())
    }

    pub(crate) fn add(&mut self, fd: Option<u32>) {
        fd.into_iter().for_each(|fd| self.of(fd).handles += 1);
    }
}

impl WasiCtx {
    /// Closes a descriptor with its last handle. Those that the guest was given stay open, since it
    /// may ask for them again.
    pub(crate) fn release(&mut self, fd: u32) {
        let shared = self.shares.of(fd);
        shared.handles -= 1;
        if shared.handles > 0 || fd < self.given {
            return;
        }
        let unsent = std::mem::take(&mut shared.unsent);
        if let Some(Resource::Connection(connection)) = self.withdraw(fd)
            && !unsent.is_empty()
        {
            // Nobody is left to tell.
            let _ = connection.send_last(unsent);
        }
    }

    /// Takes a descriptor that has no handles out of the guest's table.
    pub(crate) fn withdraw(&mut self, fd: u32) -> Option<Resource> {
        if let Some(lease) = std::mem::take(self.shares.of(fd)).lease {
            self.descriptors.keep_counting(Arc::downgrade(&lease));
        }
        Some(self.descriptors.remove(fd).ok()?.resource)
    }

    /// Notes that a stream found nothing reading, which may end a guest that was given it.
    pub(crate) fn note_broken_pipe(&mut self, fd: u32) -> Result {
        let exits = self.exit_on_broken_pipe && fd < self.given;
        let noted = self.descriptors.get_mut(fd)?.note_broken_pipe(exits);
        noted.map_err(|exit| Failure::Trap(exit.into()))
    }
}
