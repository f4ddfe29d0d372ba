//! The files that hold images. All of a process's images share one, so a module costs no descriptor.
//!
//! After a `fork` both processes have the file, and neither knows which images the other still
//! needs. So neither adds to it or clears an image from it again, and new images go in a new one.

use std::io;
use std::ops::Range;
use std::sync::{Arc, Weak};

use breakeven_sys::{MemoryFile, Mutex, fork};

/// Each image has room for the whole of a 32-bit memory. Holes are free, so no place is used twice.
const PLACE_BYTES: u64 = 1 << 32;
const FILE_BYTES: u64 = 1 << 56;
/// A process that forks between each two images gets no more files than this.
const MOST_FILES: usize = 16;

#[derive(Debug)]
struct Shelf {
    file: MemoryFile,
    /// The [generation](fork::Hold::generation) in which it is this process's alone.
    generation: u64,
}

/// The open files, and the offset of the next place in the last of them.
static SHELVES: Mutex<(Vec<Weak<Shelf>>, u64)> = Mutex::new((Vec::new(), 0));

/// A range of a file that starts as zeros, and gives its memory back when dropped.
#[derive(Debug)]
pub(super) struct Place {
    shelf: Arc<Shelf>,
    /// The offset in the file of the memory's first byte.
    pub(super) offset: u64,
}

impl Place {
    pub(super) fn new() -> io::Result<Self> {
        let hold = fork::hold();
        let generation = hold.generation();
        let (shelves, next) = &mut *SHELVES.lock();
        let last = shelves.last().and_then(Weak::upgrade);
        let shelf = match last.filter(|last| last.generation == generation && *next < FILE_BYTES) {
            Some(shelf) => shelf,
            None => {
                shelves.retain(|shelf| shelf.strong_count() > 0);
                if shelves.len() == MOST_FILES {
                    return Err(io::ErrorKind::QuotaExceeded.into());
                }
                let file = MemoryFile::new(c"breakeven-memory", FILE_BYTES)?;
                let shelf = Arc::new(Shelf { file, generation });
                shelves.push(Arc::downgrade(&shelf));
                *next = 0;
                shelf
            }
        };
        let offset = std::mem::replace(next, *next + PLACE_BYTES);
        Ok(Self { shelf, offset })
    }

    pub(super) fn file(&self) -> &MemoryFile {
        &self.shelf.file
    }

    /// Where a range of the memory is in the file.
    pub(super) fn in_file(&self, range: Range<usize>) -> Range<u64> {
        self.offset + range.start as u64..self.offset + range.end as u64
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let hold = fork::hold();
        if self.shelf.generation == hold.generation() {
            // A refusal costs only memory, until the file is closed.
            let _ = self.file().punch(self.offset..self.offset + PLACE_BYTES);
        }
    }
}
