//! A few mappings of dropped memories, since clearing one costs less than unmapping and mapping.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use breakeven_sys::{Mapping, Mutex};

use super::Image;

const CAPACITY: usize = 8;
/// Up to this size, writing zeros is quicker than giving the pages back and faulting them in again.
const CLEARED_IN_PLACE: usize = 128 << 10;
/// A larger memory is unmapped, and its page tables with it.
const LARGEST: usize = 64 << 20;
/// The most written bytes that are restored in place, and so stay resident.
const MOST_RESTORED: usize = 4 << 20;
/// Looking through a memory for its written pages repays itself if one byte in this many is in one.
const SPARSEST: usize = 256;
/// How many memories are not looked through, after one where that did not pay.
const RESPITE: u32 = 32;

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
pub(crate) struct Pool {
    spare: Mutex<Vec<(Mapping, Form)>>,
    /// For each of a few images, by its id, a mapping that is never written to.
    originals: Mutex<Vec<(u64, Arc<Mapping>)>>,
    respite: AtomicU32,
}

/// Adds to a list, and gives its oldest entry if it was full, to be dropped once the lock is not held.
fn add<T>(list: &Mutex<Vec<T>>, entry: T) -> Option<T> {
    let mut list = list.lock();
    let oldest = (list.len() == CAPACITY).then(|| list.remove(0));
    list.push(entry);
    oldest
}

impl Pool {
    pub(super) fn take(&self, reserved: usize, form: Form) -> Option<Mapping> {
        let mut spare = self.spare.lock();
        let position = spare
            .iter()
            .rposition(|(mapping, held)| (mapping.size(), *held) == (reserved, form))?;
        Some(spare.remove(position).0)
    }

    /// Takes a mapping that began in `form`, as `image`, and of which `len` bytes are now accessible.
    pub(super) fn give(&self, mut mapping: Mapping, form: Form, len: usize, image: Option<&Image>) {
        if len <= CLEARED_IN_PLACE && image.is_none() {
            // SAFETY: that many bytes of the mapping are accessible, and it is ours.
            unsafe { mapping.base().write_bytes(0, len) };
        } else if len > LARGEST
            || image.is_some() && !Mapping::DISCARD_KEEPS_FILES
            || self.restore(&mut mapping, form, len, image).is_none()
                && mapping.discard(0..len).is_err()
        {
            return;
        }
        if mapping.decommit(form.accessible..len).is_ok() {
            add(&self.spare, (mapping, form));
        }
    }

    /// Rewrites the pages that were written, if it can. The next instance will probably write the same ones,
    /// and a fault costs ten times a copy, or more while other threads have the mapping in their TLBs.
    fn restore(
        &self,
        mapping: &mut Mapping,
        form: Form,
        len: usize,
        image: Option<&Image>,
    ) -> Option<()> {
        if self
            .respite
            .fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1))
            .is_ok()
        {
            return None;
        }
        let runs = mapping.written(len)?;
        if !(len / SPARSEST..=MOST_RESTORED).contains(&runs.iter().map(|run| run.len()).sum()) {
            self.respite.store(RESPITE, Relaxed);
            return None;
        }
        let original = match image {
            Some(image) => Some(self.original(image, form.accessible)?),
            None => None,
        };
        for run in runs {
            let mut zeros = run.clone();
            if let Some(original) = original
                .as_ref()
                .filter(|original| run.start < original.size())
            {
                zeros.start = run.end.min(original.size());
                // SAFETY: these bytes are accessible in both mappings, which are distinct. This one is ours,
                // and nothing writes to the other.
                unsafe {
                    let from = original.base().add(run.start);
                    mapping
                        .base()
                        .add(run.start)
                        .copy_from_nonoverlapping(from, zeros.start - run.start);
                }
            }
            // SAFETY: the run is within the accessible bytes.
            unsafe { mapping.base().add(zeros.start).write_bytes(0, zeros.len()) };
        }
        Some(())
    }

    /// The contents that a memory of `len` bytes starts with.
    fn original(&self, image: &Image, len: usize) -> Option<Arc<Mapping>> {
        if let Some((_, original)) = self.originals.lock().iter().find(|(id, _)| *id == image.id) {
            return Some(Arc::clone(original));
        }
        let original = Arc::new(image.map(len, len).ok()?);
        add(&self.originals, (image.id, Arc::clone(&original)));
        Some(original)
    }
}
