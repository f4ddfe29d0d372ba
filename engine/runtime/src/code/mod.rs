//! Compiled functions: where their code lives, and what the runtime knows about it.
//!
//! A compiler hands [`Module::publish`](crate::Module::publish) position-independent bytes and their
//! [`CodeInfo`]. It may embed the addresses of whatever lives as long as the module: its slots and
//! shapes, the engine's epoch, stubs and helpers.

mod arena;
mod info;
mod reciprocal;

use std::collections::BTreeMap;
use std::io;
use std::sync::{PoisonError, RwLock};

pub use info::{CodeInfo, Compiled, Declined, Inlined, NO_LINK, RootLink, Safepoint, Site};
pub use reciprocal::Reciprocal;

use crate::Module;
use arena::Arena;

/// One published function.
pub(crate) struct Function {
    pub(crate) start: usize,
    len: usize,
    pub(crate) module: *const Module,
    pub(crate) info: CodeInfo,
}

// SAFETY: the pointer is to the `Module`, which is `Sync`, and which removes this entry when dropped.
unsafe impl Send for Function {}
// SAFETY: as above.
unsafe impl Sync for Function {}

impl Function {
    /// The last site at or before the address.
    pub(crate) fn site(&self, pc: usize) -> Option<Site> {
        let after = self
            .info
            .sites
            .partition_point(|site| site.code_offset() <= pc - self.start);
        self.info.sites[..after].last().copied()
    }

    /// The safepoint of the call that returns to the address.
    pub(crate) fn safepoint(&self, pc: usize) -> Option<&Safepoint> {
        let safepoints = &self.info.safepoints;
        let index =
            safepoints.binary_search_by_key(&(pc - self.start), |at| at.return_offset as usize);
        index.ok().map(|index| &safepoints[index])
    }
}

/// Every compiled function in the process, by its first address.
static FUNCTIONS: RwLock<BTreeMap<usize, Box<Function>>> = RwLock::new(BTreeMap::new());

/// The compiled function that contains an address.
///
/// The signal handler calls this too. A thread that faults in guest code holds no lock here.
///
/// # Safety
/// If the address is in compiled code, its module lives for `'a`.
pub(crate) unsafe fn find<'a>(pc: usize) -> Option<&'a Function> {
    let functions = FUNCTIONS.read().unwrap_or_else(PoisonError::into_inner);
    let (start, function) = functions.range(..=pc).next_back()?;
    let pointer: *const Function = &raw const **function;
    // SAFETY: the box stays in the map until its module is dropped.
    (pc - start < function.len).then(|| unsafe { &*pointer })
}

/// One module's compiled code.
#[derive(Default)]
pub(crate) struct Code {
    arena: Arena,
    starts: Vec<usize>,
    pub(crate) bytes: usize,
}

impl Code {
    pub(crate) fn add(
        &mut self,
        module: &Module,
        bytes: &[u8],
        info: CodeInfo,
    ) -> io::Result<*const u8> {
        crate::signal::install();
        let entry = self.arena.append(bytes, module.engine.settings.perf_map)?;
        let start = entry.expose_provenance();
        let function = Box::new(Function {
            start,
            len: bytes.len(),
            module,
            info,
        });
        FUNCTIONS
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(start, function);
        self.starts.push(start);
        self.bytes += bytes.len();
        Ok(entry)
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        for start in &self.starts {
            FUNCTIONS
                .write()
                .unwrap_or_else(PoisonError::into_inner)
                .remove(start);
        }
    }
}
