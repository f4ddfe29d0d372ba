//! Compiled functions: where their code lives, and what the runtime knows about it.
//!
//! A compiler hands [`Module::publish`](crate::Module::publish) position-independent bytes, their
//! [`Fixup`]s and their [`CodeInfo`]. None of the three depends on the process that made them.

mod arena;
mod branch;
mod free_list;
mod index;
mod info;
mod link;
mod reciprocal;
mod symbol;

use std::{io, ptr};

pub use branch::{aim, can_repoint};
pub(crate) use index::find;
pub use info::{CodeInfo, Compiled, Declined, Inlined, NO_LINK, RootLink, Safepoint, Site};
pub use reciprocal::Reciprocal;
pub use symbol::{Fixup, Symbol};

use crate::{Module, Trap};
use arena::Arena;
use link::Linker;

/// One published function.
pub(crate) struct PublishedFunc {
    pub(crate) start: usize,
    len: usize,
    pub(crate) module: *const Module,
    pub(crate) info: CodeInfo,
    /// The function that its module published before it, or null.
    previous: *mut Self,
}

impl PublishedFunc {
    /// The last site at or before the address.
    pub(crate) fn site(&self, pc: usize) -> Option<Site> {
        let after = self
            .info
            .sites
            .partition_point(|site| site.code_offset() <= pc - self.start);
        self.info.sites[..after].last().copied()
    }

    /// What a fault means at an address, if the instruction that starts there was expected to fault.
    pub(crate) fn trap_at(&self, pc: usize) -> Option<Trap> {
        let site = self.site(pc)?;
        site.trap()
            .filter(|_| self.start + site.code_offset() == pc)
    }

    /// The safepoint of the call that returns to the address.
    pub(crate) fn safepoint(&self, pc: usize) -> Option<&Safepoint> {
        let safepoints = &self.info.safepoints;
        let index =
            safepoints.binary_search_by_key(&(pc - self.start), |at| at.return_offset as usize);
        index.ok().map(|index| &safepoints[index])
    }
}

/// One module's compiled code.
#[derive(Default)]
pub(crate) struct Code {
    arena: Arena,
    linker: Linker,
    /// After the arena, which takes them out of the index when it is dropped.
    functions: Functions,
    pub(crate) bytes: usize,
}

impl Code {
    pub(crate) fn add(
        &mut self,
        module: &Module,
        bytes: &[u8],
        fixups: &[Fixup],
        info: CodeInfo,
    ) -> io::Result<*const u8> {
        crate::signal::install();
        let link = |room: &mut [u8], start| self.linker.link(module, bytes, fixups, room, start);
        let addresses = self.arena.append(Linker::bound(bytes, fixups), link)?;
        let start = addresses.start;
        self.functions.latest = Box::into_raw(Box::new(PublishedFunc {
            start,
            len: bytes.len(),
            module,
            info,
            previous: self.functions.latest,
        }));
        self.bytes += addresses.len();
        index::insert(addresses, self.functions.latest);
        Ok(ptr::with_exposed_provenance(start))
    }

    /// Sends the direct calls of a function to its new entry.
    ///
    /// # Safety
    /// `entry` is in this module's code, and runs that function.
    pub(crate) unsafe fn repoint(&self, func: u32, entry: *const u8) {
        // SAFETY: the linker lists only calls of the function in this arena, which either target serves.
        unsafe { self.arena.patch(self.linker.repointed(func, entry.addr())) };
    }
}

/// Owns a list of functions, which stay where they are.
#[derive(Default)]
struct Functions {
    latest: *mut PublishedFunc,
}

// SAFETY: the functions never change, and point only to each other and to their `Module`, which is `Sync`.
unsafe impl Send for Functions {}

impl Drop for Functions {
    fn drop(&mut self) {
        while !self.latest.is_null() {
            // SAFETY: each was boxed by `Code::add`, and its module is gone, so nothing runs it.
            self.latest = unsafe { Box::from_raw(self.latest) }.previous;
        }
    }
}
