//! A memory's initial contents, kept in a file that instances map copy-on-write.
//!
//! Making an image costs about as much as copying the data segments once, so a module makes one when
//! it is instantiated a second time. `cow-memory=on` makes it the first time, and a precompiled module
//! brings its own.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use breakeven_module::{ConstExpr, DataMode, Gate, ModuleInfo};
use breakeven_sys::{Mapping, PAGE, fork, limits};

use super::shelf::Place;
use crate::Module;
use crate::speculation::within;

/// Less data than this is copied sooner than it is mapped and faulted in.
const LEAST_BYTES: usize = 16 << 10;
/// Reading a gap between segments takes memory for good, so an image may be only so much gap.
const MOST_GAP_BYTES: usize = 16 << 20;
/// The mappings that 32,000 memories need, at two each, and some for the rest of the process.
const CROWD_MAPPINGS: usize = 65_000;

/// The part of a module's first memory that its active data segments write.
#[derive(Debug)]
pub(crate) struct Image {
    /// Tells mappings of this image from all others. It is never 0.
    pub(super) id: u64,
    backing: Backing,
    /// The pages of the memory that hold the data.
    range: Range<usize>,
    /// Whether any memory maps the file beyond those.
    is_mapped_whole: AtomicBool,
}

#[derive(Debug)]
enum Backing {
    Shelf(Place),
    /// Just the range, where the system has no memory files and copies pages lazily instead.
    Pages(Mapping),
    /// A file that has just the range, at this offset.
    Stored(Arc<File>, u64),
}

/// A module's image, if it has earned one.
#[derive(Debug, Default)]
pub(crate) struct LazyImage {
    was_wanted: AtomicBool,
    image: OnceLock<Option<Arc<Image>>>,
}

impl LazyImage {
    /// The image for a new instance. It stands for every active data segment.
    pub(crate) fn get(&self, module: &Module) -> Option<&Arc<Image>> {
        if let Some(image) = self.image.get() {
            return image.as_ref();
        }
        let engine = &module.engine;
        if !self.was_wanted.swap(true, Relaxed) && !engine.settings.gates.is_on(Gate::CowMemory) {
            return None;
        }
        fork::get_or_init(&self.image, || Image::new(module).map(Arc::new)).as_ref()
    }
}

impl Module {
    /// The address and the bytes of the pages that its data segments write, if they suit an image.
    pub fn initial_memory(&self) -> Option<(u64, Vec<u8>)> {
        let range = extent(self)?;
        let mut contents = vec![0; range.len()];
        for (place, bytes) in placed(&self.info).flatten() {
            contents[place.start - range.start..][..bytes.len()].copy_from_slice(bytes);
        }
        Some((range.start as u64, contents))
    }

    /// Has its instances map what [`initial_memory`](Self::initial_memory) gave, from an offset in a file.
    pub fn use_memory_file(&self, file: &Arc<File>, offset: u64, range: Range<usize>) {
        let image = || Image::with(Backing::Stored(file.clone(), offset), range.clone());
        let image = (!range.is_empty()).then(image).map(Arc::new);
        fork::get_or_init(&self.image.image, || image);
    }
}

/// The pages that an image of a module would have, if it can have one that is worth mapping.
fn extent(module: &Module) -> Option<Range<usize>> {
    let info = &module.info;
    // A memory that moves has to be one mapping. And if an element segment fails, the functions
    // already put in an imported table must find that no data was written.
    let imports = info.imported.memories + info.imported.tables;
    if imports > 0 || !module.engine.is_guarded(info.memories.first()?) {
        return None;
    }
    let (mut start, mut end, mut bytes) = (usize::MAX, 0, 0);
    for segment in placed(info) {
        let (range, _) = segment?;
        (start, end, bytes) = (
            start.min(range.start),
            end.max(range.end),
            bytes + range.len(),
        );
    }
    let is_worthwhile = bytes >= LEAST_BYTES && end - start <= bytes + MOST_GAP_BYTES;
    is_worthwhile.then(|| start / PAGE * PAGE..end.next_multiple_of(PAGE))
}

/// Each active segment's place and bytes, or `None` for one that instantiation itself must deal with.
fn placed(info: &ModuleInfo) -> impl Iterator<Item = Option<(Range<usize>, &[u8])>> {
    let size = (info.memories[0].min * info.memories[0].page_size()) as usize;
    info.data_segments()
        .filter_map(move |segment| match segment.mode {
            DataMode::Passive => None,
            DataMode::Active {
                memory: 0,
                offset: ConstExpr::I32(start),
            } => {
                let range = within((start as u32).into(), segment.bytes.len() as u64, size);
                Some(range.map(|range| (range, segment.bytes)))
            }
            DataMode::Active { .. } => Some(None),
        })
}

/// Visits the stretches of the first memory that active segments fill at least half of, as far as
/// their places are constants.
pub(crate) fn dense_runs(info: &ModuleInfo, mut visit: impl FnMut(Range<usize>)) {
    let (mut run, mut bytes) = (0..0, 0);
    for (range, _) in placed(info).map_while(|segment| segment) {
        bytes += range.len();
        if range.start < run.end || range.end - run.start > 2 * bytes {
            bytes = range.len();
            visit(std::mem::replace(&mut run, range));
        } else {
            run.end = range.end;
        }
    }
    visit(run);
}

/// Writes the active segments to a new, writable mapping of the memory from `start` on.
fn fill(contents: &Mapping, info: &ModuleInfo, start: usize) {
    for (place, bytes) in placed(info).flatten() {
        let place = place.start - start..place.end - start;
        contents.expect_writes(place.clone());
        // SAFETY: `expect_writes` has checked that the mapping covers the place.
        unsafe {
            (contents.base().add(place.start)).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len())
        };
    }
}

impl Image {
    fn with(backing: Backing, range: Range<usize>) -> Self {
        static IDS: AtomicU64 = AtomicU64::new(1);
        Self {
            id: IDS.fetch_add(1, Relaxed),
            backing,
            range,
            is_mapped_whole: AtomicBool::new(false),
        }
    }

    fn new(module: &Module) -> Option<Self> {
        let (info, range) = (&module.info, extent(module)?);
        if Mapping::COPIES_LAZILY {
            let contents = Mapping::zeroed(range.len()).ok()?;
            fill(&contents, info, range.start);
            return Some(Self::with(Backing::Pages(contents), range));
        }
        let place = Place::new().ok()?;
        let in_file = place.in_file(range.clone());
        if place.file().has_quota() {
            place.file().allocate(in_file.clone()).ok()?;
        }
        fill(
            &Mapping::writable(place.file(), in_file).ok()?,
            info,
            range.start,
        );
        Some(Self::with(Backing::Shelf(place), range))
    }

    /// Reserves a memory whose first `accessible` bytes start as this image.
    ///
    /// Laying the data over anonymous memory makes up to four mappings. Where those are scarce, the
    /// whole memory maps the file, which makes two. A first write to any page then copies one.
    pub(super) fn map(&self, reserved: usize, accessible: usize) -> io::Result<Mapping> {
        if let Backing::Shelf(place) = &self.backing
            && !place.file().has_quota()
            && limits::mappings_are_scarce(CROWD_MAPPINGS)
        {
            self.is_mapped_whole.store(true, Relaxed);
            let mapping = Mapping::reserve_copy(place.file(), place.offset, reserved)?;
            return mapping.commit(0..accessible).map(|()| mapping);
        }
        let mut mapping = Mapping::reserve(reserved)?;
        mapping.commit(0..accessible)?;
        let range = self.range.clone();
        match &self.backing {
            Backing::Shelf(place) => {
                mapping.overlay(range.clone(), place.file(), place.in_file(range).start)
            }
            Backing::Pages(contents) => mapping.overlay_copy(range.start, contents),
            Backing::Stored(file, offset) => mapping.overlay(range, file, *offset),
        }?;
        Ok(mapping)
    }

    /// Frees the pages of zeros that a memory of `len` bytes may have left in the file, if they are many.
    pub(super) fn trim(&self, len: usize) {
        if let Backing::Shelf(place) = &self.backing
            && self.is_mapped_whole.load(Relaxed)
            && len > self.range.end + MOST_GAP_BYTES
        {
            let zeros = place.in_file(self.range.end..len);
            // They read the same afterwards, also in a forked process. A refusal costs only memory.
            let _ = place.file().punch(zeros);
        }
    }
}
