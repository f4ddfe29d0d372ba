//! Descriptors that several handles use, such as a file and its streams.

use crate::WasiCtx;
use crate::host::Resource;

/// For each descriptor, what its handles have in common.
#[derive(Default)]
pub(crate) struct Shares(Vec<Shared>);

#[derive(Default)]
pub(super) struct Shared {
    handles: u32,
    /// What a connection's guest has written, and the system has not yet taken.
    pub unsent: Vec<u8>,
    /// Whether a connection has been shut down for sending, though its last bytes may still be on their way.
    pub has_sent_last: bool,
}

impl Shares {
    pub(super) fn of(&mut self, fd: u32) -> &mut Shared {
        if self.0.len() <= fd as usize {
            self.0.resize_with(fd as usize + 1, Shared::default);
        }
        &mut self.0[fd as usize]
    }

    pub(super) fn add(&mut self, fd: Option<u32>) {
        fd.into_iter().for_each(|fd| self.of(fd).handles += 1);
    }
}

impl WasiCtx {
    /// Closes a descriptor with its last handle. Those that the guest was given stay open, since it
    /// may ask for them again.
    pub(super) fn release(&mut self, fd: u32) {
        let shared = self.shares.of(fd);
        shared.handles -= 1;
        if shared.handles > 0 || fd < self.given {
            return;
        }
        let Shared { unsent, .. } = std::mem::take(shared);
        if let Ok(descriptor) = self.descriptors.remove(fd)
            && let Resource::Connection(connection) = descriptor.resource
            && !unsent.is_empty()
        {
            // Nobody is left to tell.
            let _ = connection.send_last(unsent);
        }
    }
}
