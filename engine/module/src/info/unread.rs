//! Custom sections that stay in a module's file until they are wanted.
//!
//! Names and debugging information can be most of a file, and only a trap or a profile reads them.

use once_cell::race::OnceBox;

use super::Span;
use crate::decode::Cursor;

/// A smaller section is read sooner than it is skipped.
const LEAST_BYTES: u32 = 256 << 10;
/// How many sections are looked at, since each takes a read of its own.
const MOST_SECTIONS: usize = 64;
/// Room for a section's id, its size and any usual name.
const HEAD_BYTES: usize = 64;

/// Fills a buffer from an offset in the file, and says whether it could.
type ReadAt = dyn Fn(&mut [u8], u32) -> bool + Send + Sync;

/// The contents of a file's large custom sections.
pub struct Unread {
    sections: Vec<(Span, OnceBox<Vec<u8>>)>,
    read_at: Box<ReadAt>,
}

impl Unread {
    /// Finds them in a file of `len` bytes, if that is a core module. `read_at` must fail once the file
    /// has changed.
    pub fn find(
        len: u32,
        read_at: impl Fn(&mut [u8], u32) -> bool + Send + Sync + 'static,
    ) -> Option<Self> {
        let mut head = [0; HEAD_BYTES];
        if !read_at(&mut head, 0) || !head.starts_with(b"\0asm\x01\0\0\0") {
            return None;
        }
        let mut start = 8;
        let next = || {
            read_at(&mut head, start).then_some(())?;
            let mut cursor = Cursor::new(&head, 0);
            let (id, size) = (cursor.byte().ok()?, cursor.u32().ok()?);
            let end = (start + cursor.position as u32).checked_add(size)?;
            let name = (id == 0).then(|| cursor.blob().ok()).flatten();
            let contents = name
                .map(|name| start + name.end)
                .map(|start| Span { start, end });
            start = end;
            (end <= len).then_some(contents)
        };
        let sections: Vec<_> = std::iter::from_fn(next)
            .take(MOST_SECTIONS)
            .flatten()
            .filter(|span| span.end.saturating_sub(span.start) >= LEAST_BYTES)
            .map(|span| (span, OnceBox::new()))
            .collect();
        let read_at = Box::new(read_at);
        (!sections.is_empty()).then_some(Self { sections, read_at })
    }

    /// Where they are, in order.
    pub fn spans(&self) -> impl Iterator<Item = Span> {
        self.sections.iter().map(|(span, _)| *span)
    }

    /// The contents at `span`, if that is one of them.
    pub(super) fn contents(&self, span: Span) -> Option<&[u8]> {
        let (_, contents) = self.sections.iter().find(|(it, _)| *it == span)?;
        Some(contents.get_or_init(|| {
            let mut bytes = vec![0; span.len() as usize];
            let is_read = (self.read_at)(&mut bytes, span.start);
            Box::new(if is_read { bytes } else { Vec::new() })
        }))
    }

    /// Puts them all in a copy of the module's bytes.
    pub(super) fn fill(&self, mut bytes: Vec<u8>) -> Option<Vec<u8>> {
        let fill = |span: Span| (self.read_at)(&mut bytes[span.range()], span.start);
        self.spans().all(fill).then_some(bytes)
    }
}
