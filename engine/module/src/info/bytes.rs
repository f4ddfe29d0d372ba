//! The bytes that a module keeps.
#![allow(unsafe_code)]

use std::borrow::Cow;
use std::fmt;
use std::ops::{Deref, Range};
use std::ptr::NonNull;
use std::sync::Arc;

use super::unread::Unread;

/// A module's bytes, at an address that does not change while any clone lives.
#[derive(Clone)]
pub struct ModuleBytes {
    /// What `_owner` lent, once, so that every reader sees the bytes that were validated.
    slice: NonNull<[u8]>,
    _owner: Arc<dyn Send + Sync>,
    unread: Option<Arc<Unread>>,
}

// SAFETY: `slice` stands for a `&[u8]` borrowed from the owner, which is `Send + Sync`.
unsafe impl Send for ModuleBytes {}
// SAFETY: as for `Send`.
unsafe impl Sync for ModuleBytes {}

impl ModuleBytes {
    /// Takes ownership of anything that lends bytes, such as a file mapping, without copying them.
    pub fn new(owner: impl AsRef<[u8]> + Send + Sync + 'static) -> Self {
        let owner = Arc::new(owner);
        Self {
            slice: NonNull::from((*owner).as_ref()),
            _owner: owner,
            unread: None,
        }
    }

    /// A range of them, none of which were left unread.
    pub fn part(&self, range: Range<usize>) -> Self {
        Self {
            slice: NonNull::from(&self[range]),
            _owner: self._owner.clone(),
            unread: None,
        }
    }

    /// The same bytes, knowing that they have zeros in place of some custom sections' contents.
    pub fn with_unread(self, unread: Unread) -> Self {
        let unread = Some(Arc::new(unread));
        Self { unread, ..self }
    }

    /// The contents of a custom section. They are empty if they were left unread and can no longer be had.
    pub(crate) fn custom_contents(&self, span: Span) -> &[u8] {
        let unread = self.unread.as_ref().and_then(|it| it.contents(span));
        unread.unwrap_or(&self[span.range()])
    }

    /// Whether none were left unread.
    pub fn is_whole(&self) -> bool {
        self.unread.is_none()
    }

    /// All the bytes, with any that were left unread, unless those can no longer be had.
    pub fn whole(&self) -> Option<Cow<'_, [u8]>> {
        match &self.unread {
            None => Some(Cow::Borrowed(self)),
            Some(unread) => unread.fill(self.to_vec()).map(Cow::Owned),
        }
    }
}

impl Deref for ModuleBytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        // SAFETY: the owner lent the slice through a shared reference, and its `Arc` keeps it
        // alive, unmoved and never mutably borrowed.
        unsafe { self.slice.as_ref() }
    }
}

impl From<Vec<u8>> for ModuleBytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self::new(bytes)
    }
}

/// Copies the bytes.
impl From<&[u8]> for ModuleBytes {
    fn from(bytes: &[u8]) -> Self {
        Self::new(bytes.to_vec())
    }
}

impl From<Box<dyn AsRef<[u8]> + Send + Sync>> for ModuleBytes {
    fn from(owner: Box<dyn AsRef<[u8]> + Send + Sync>) -> Self {
        let owner = Arc::new(owner);
        Self {
            slice: NonNull::from((**owner).as_ref()),
            _owner: owner,
            unread: None,
        }
    }
}

impl fmt::Debug for ModuleBytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.len())
    }
}

/// A range of a module's bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    /// The offset of its first byte.
    pub start: u32,
    /// The offset just past its last byte.
    pub end: u32,
}

impl Span {
    /// The range, for indexing the module's bytes.
    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// Its length in bytes.
    #[inline]
    pub fn len(self) -> u32 {
        self.end - self.start
    }

    /// Whether it holds no bytes.
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }
}
