//! A few mappings of dropped memories, since clearing one costs less than unmapping and mapping.

use std::sync::Mutex;

use crate::lock;
use crate::os::Mapping;

const CAPACITY: usize = 8;
/// Up to this size, writing zeros is quicker than giving the pages back and faulting them in again.
const CLEARED_IN_PLACE: usize = 128 << 10;
/// A larger memory has probably grown, so no new one will want its size.
const LARGEST: usize = 64 << 20;

/// Mappings, each with the number of bytes that are accessible in it, all zero.
#[derive(Debug, Default)]
pub(crate) struct Pool(Mutex<Vec<(Mapping, usize)>>);

impl Pool {
    pub(super) fn take(&self, reserved: usize, accessible: usize) -> Option<Mapping> {
        let mut spare = lock(&self.0);
        let position = spare
            .iter()
            .rposition(|(mapping, len)| (mapping.size(), *len) == (reserved, accessible))?;
        Some(spare.remove(position).0)
    }

    pub(super) fn give(&self, mut mapping: Mapping, accessible: usize) {
        if accessible <= CLEARED_IN_PLACE {
            // SAFETY: that many bytes of the mapping are accessible, and it is ours.
            unsafe { mapping.base().write_bytes(0, accessible) };
        } else if accessible > LARGEST || mapping.discard(0..accessible).is_err() {
            return;
        }
        let mut spare = lock(&self.0);
        let _oldest = (spare.len() == CAPACITY).then(|| spare.remove(0));
        spare.push((mapping, accessible));
    }
}
