//! A binary that is looked for in the cache.

use std::fs::File;
use std::os::unix::fs::FileExt;

use breakeven_sys::trust::Stamp;
use xxhash_rust::xxh3::Xxh3Default;

use super::folder::Key;

/// A key covers this many bytes from each of the binary's start, middle and end.
const SAMPLE_BYTES: usize = 4 << 10;
/// How much of a file is compared at a time, which stays in the processor's cache.
const CHUNK_BYTES: usize = 128 << 10;

/// Where a module or a component is.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    /// In a file, which is read only as far as need be.
    File(&'a File),
    /// In memory.
    Bytes(&'a [u8]),
}

impl Source<'_> {
    /// Its size, and its stamp if it has one. `None` if it is a pipe or the like.
    pub(super) fn measure(self) -> Option<(usize, Option<Stamp>)> {
        match self {
            Self::Bytes(bytes) => Some((bytes.len(), None)),
            Self::File(file) => {
                let metadata = file.metadata().ok().filter(|it| it.is_file())?;
                Some((metadata.len() as usize, Some(Stamp::of(&metadata))))
            }
        }
    }

    /// A stamp that stands for whatever is read from it after this.
    pub(super) fn settled(self) -> Option<Stamp> {
        match self {
            Self::File(file) => Stamp::settled(file),
            Self::Bytes(_) => None,
        }
    }

    /// As many bytes as the buffer holds, from `offset` on.
    fn read<'a>(&'a self, buffer: &'a mut [u8], offset: usize) -> Option<&'a [u8]> {
        match self {
            Self::File(file) => (file.read_exact_at(buffer, offset as u64).ok()).map(|()| &*buffer),
            Self::Bytes(bytes) => bytes.get(offset..offset + buffer.len()),
        }
    }

    /// Its key, given its size and all else that an entry depends on. `None` if it is not a binary.
    pub(super) fn key(self, len: usize, context: &[&[u8]]) -> Option<Key> {
        let (mut hash, mut buffer) = (Xxh3Default::new(), [0; SAMPLE_BYTES]);
        context.iter().for_each(|bytes| hash.update(bytes));
        hash.update(&len.to_le_bytes());
        let last = len.checked_sub(SAMPLE_BYTES)?;
        for offset in [0, last / 2, last] {
            let sample = self.read(&mut buffer, offset)?;
            if offset == 0 && !sample.starts_with(b"\0asm") {
                return None;
            }
            hash.update(sample);
        }
        Some(Key(hash.digest128()))
    }

    /// Whether it starts with all of `binary`.
    pub(super) fn starts_with(self, binary: &[u8]) -> bool {
        let mut buffer = vec![0; CHUNK_BYTES];
        let mut chunks = binary.chunks(CHUNK_BYTES).zip((0..).step_by(CHUNK_BYTES));
        chunks.all(|(chunk, offset)| self.read(&mut buffer[..chunk.len()], offset) == Some(chunk))
    }
}
