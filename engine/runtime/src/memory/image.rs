//! A memory's initial contents, kept in a file that instances map copy-on-write.
//!
//! Making an image costs about as much as copying the data segments once, so a module makes one when
//! it is instantiated a second time. `cow-memory=on` makes it the first time.

use std::fs::File;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use breakeven_module::{ConstExpr, DataMode, Gate, ModuleInfo};

use crate::Module;
use crate::os::{self, Mapping, PAGE};
use crate::speculation::within;

/// Less data than this is copied sooner than it is mapped and faulted in.
const LEAST_BYTES: usize = 16 << 10;
/// Reading a gap between segments takes memory for good, so an image may be only so much gap.
const MOST_GAP_BYTES: usize = 16 << 20;

/// The part of a module's first memory that its active data segments write.
#[derive(Debug)]
pub(crate) struct Image {
    /// Tells mappings of this image from all others. It is never 0.
    pub(super) id: u64,
    pub(super) file: File,
    /// Where the file belongs in the memory.
    pub(super) range: Range<usize>,
}

/// A module's image, if it has earned one.
#[derive(Debug, Default)]
pub(crate) struct LazyImage {
    was_wanted: AtomicBool,
    image: OnceLock<Option<Image>>,
}

impl LazyImage {
    /// The image for a new instance. It stands for every active data segment.
    pub(crate) fn get(&self, module: &Module) -> Option<&Image> {
        if let Some(image) = self.image.get() {
            return image.as_ref();
        }
        let engine = &module.engine;
        if !self.was_wanted.swap(true, Relaxed) && !engine.settings.gates.is_on(Gate::CowMemory) {
            return None;
        }
        // A memory that moves has to be one mapping. And if an element segment fails, the functions
        // already put in an imported table must find that no data was written.
        let imported = module.info.imported;
        let suits = imported.memories == 0
            && imported.tables == 0
            && module
                .info
                .memories
                .first()
                .is_some_and(|ty| engine.is_guarded(ty));
        self.image
            .get_or_init(|| {
                if suits {
                    Image::new(&module.info)
                } else {
                    None
                }
            })
            .as_ref()
    }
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

impl Image {
    fn new(info: &ModuleInfo) -> Option<Self> {
        static IDS: AtomicU64 = AtomicU64::new(1);
        let (mut start, mut end, mut bytes) = (usize::MAX, 0, 0);
        for segment in placed(info) {
            let (range, _) = segment?;
            (start, end, bytes) = (
                start.min(range.start),
                end.max(range.end),
                bytes + range.len(),
            );
        }
        if bytes < LEAST_BYTES || end - start > bytes + MOST_GAP_BYTES {
            return None;
        }
        let range = start / PAGE * PAGE..end.next_multiple_of(PAGE);
        let file = os::memory_file(c"breakeven-memory", range.len()).ok()?;
        let contents = Mapping::writable(&file, range.len()).ok()?;
        for (place, bytes) in placed(info).flatten() {
            let place = place.start - range.start..place.end - range.start;
            contents.expect_writes(place.clone());
            // SAFETY: the range covers every segment, and the mapping covers the range.
            unsafe {
                contents
                    .base()
                    .add(place.start)
                    .copy_from_nonoverlapping(bytes.as_ptr(), bytes.len())
            };
        }
        Some(Self {
            id: IDS.fetch_add(1, Relaxed),
            file,
            range,
        })
    }
}
