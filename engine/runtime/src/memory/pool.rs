//! A few mappings of dropped memories, since clearing one costs less than unmapping and mapping.

use breakeven_sys::{Mapping, Mutex};

const CAPACITY: usize = 8;
/// Up to this size, writing zeros is quicker than giving the pages back and faulting them in again.
const CLEARED_IN_PLACE: usize = 128 << 10;
/// A larger memory has probably grown, so no new one will want its size.
const LARGEST: usize = 64 << 20;

/// What a mapping holds before it is written to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Form {
    /// How many bytes are accessible.
    pub(super) accessible: usize,
    /// The id of the image in them, or 0 if they are all zero.
    pub(super) image: u64,
    /// Whether it is accessible throughout and may be extended, rather than a reservation.
    pub(super) can_move: bool,
}

/// Mappings that are as they were before they were written to.
#[derive(Debug, Default)]
pub(crate) struct Pool(Mutex<Vec<(Mapping, Form)>>);

impl Pool {
    pub(super) fn take(&self, reserved: usize, form: Form) -> Option<Mapping> {
        let mut spare = self.0.lock();
        let position = spare
            .iter()
            .rposition(|(mapping, held)| (mapping.size(), *held) == (reserved, form))?;
        Some(spare.remove(position).0)
    }

    pub(super) fn give(&self, mut mapping: Mapping, form: Form) {
        if form.accessible <= CLEARED_IN_PLACE && form.image == 0 {
            // SAFETY: that many bytes of the mapping are accessible, and it is ours.
            unsafe { mapping.base().write_bytes(0, form.accessible) };
        } else if form.accessible > LARGEST || mapping.discard(0..form.accessible).is_err() {
            return;
        }
        let mut spare = self.0.lock();
        let _oldest = (spare.len() == CAPACITY).then(|| spare.remove(0));
        spare.push((mapping, form));
    }
}
