//! A list of byte strings in one file, each aligned so that it can be used where it is mapped.
//!
//! ```text
//! magic
//! parts       a large one starts on a page
//! directory   each part's offset and length
//! trailer     the directory's offset and hash, the hash of all before the trailer, and the magic
//! ```
//!
//! Numbers are 64 bits, with the low byte first.

use std::io::{self, Write};
use std::ops::Range;

use breakeven_sys::PAGE;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use super::ArchiveError;

/// Its first byte, like a module's, says that it is not text.
pub const MAGIC: [u8; 8] = *b"\0brkevn1";
const TRAILER_BYTES: usize = 32;
/// A small part starts on a cache line.
const ALIGNMENT: usize = 64;

pub(super) struct Writer<W> {
    out: W,
    len: usize,
    hash: Xxh3Default,
    directory: Vec<u8>,
}

impl<W: Write> Writer<W> {
    pub(super) fn new(out: W) -> io::Result<Self> {
        let mut writer = Self {
            out,
            len: 0,
            hash: Xxh3Default::new(),
            directory: Vec::new(),
        };
        writer.write(&MAGIC).map(|()| writer)
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.hash.update(bytes);
        self.len += bytes.len();
        self.out.write_all(bytes)
    }

    pub(super) fn part(&mut self, bytes: &[u8]) -> io::Result<()> {
        let alignment = if bytes.len() < PAGE { ALIGNMENT } else { PAGE };
        let start = self.len.next_multiple_of(alignment);
        self.write(&vec![0; start - self.len])?;
        self.directory
            .extend(to_bytes([start as u64, bytes.len() as u64]));
        self.write(bytes)
    }

    pub(super) fn finish(mut self) -> io::Result<W> {
        let (directory, offset) = (std::mem::take(&mut self.directory), self.len as u64);
        self.write(&directory)?;
        let trailer = to_bytes([offset, xxh3_64(&directory), self.hash.digest()]);
        self.out
            .write_all(&trailer.chain(MAGIC).collect::<Vec<_>>())?;
        self.out.flush().map(|()| self.out)
    }
}

pub(crate) fn to_bytes(words: impl IntoIterator<Item = u64>) -> impl Iterator<Item = u8> {
    words.into_iter().flat_map(u64::to_le_bytes)
}

/// The first words of some bytes, if they have that many.
pub(crate) fn to_words<const N: usize>(bytes: &[u8]) -> Option<[u64; N]> {
    Some(bytes.as_chunks().0.first_chunk()?.map(u64::from_le_bytes))
}

/// All before the trailer, and the trailer's numbers.
fn split(bytes: &[u8]) -> Option<(&[u8], [u64; 3])> {
    let (body, trailer) = bytes.split_last_chunk::<TRAILER_BYTES>()?;
    Some((
        body,
        to_words(trailer).filter(|_| trailer.ends_with(&MAGIC))?,
    ))
}

/// Where the parts are. This reads only the two ends, so it notices a cut, and not other damage.
pub(super) fn parts(bytes: &[u8]) -> Result<Vec<Range<usize>>, ArchiveError> {
    if !bytes.starts_with(&MAGIC) {
        return Err(ArchiveError::Foreign);
    }
    let read = || {
        let (body, [offset, hash, _]) = split(bytes)?;
        let directory = body
            .get(offset as usize..)
            .filter(|it| xxh3_64(it) == hash)?;
        let part = |row| {
            let [start, len] = to_words(row)?.map(|word| word as usize);
            Some(start..start.checked_add(len).filter(|&end| end <= body.len())?)
        };
        directory.chunks(16).map(part).collect::<Option<_>>()
    };
    read().ok_or(ArchiveError::Damaged)
}

/// Whether every byte is as it was written, barring malice.
pub(super) fn is_intact(bytes: &[u8]) -> bool {
    split(bytes).is_some_and(|(body, [.., hash])| xxh3_64(body) == hash)
}
