//! Seals: the small file beside an entry that says it can be trusted without being read.
//!
//! A seal holds the entry's stamp, which any write to the entry changes, and which the entry cannot hold
//! itself. It in turn is trusted for what WASI cannot give a file. That is a mode which lets it be
//! executed and not written to, and for the superuser, whom no mode stops, a copy of its contents in an
//! extended attribute.

use std::fs::{File, Metadata};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use breakeven_sys::trust::{self, Stamp};
use xxhash_rust::xxh3::xxh3_64;

use super::folder::{Draft, Key};
use crate::archive::{to_bytes, to_words};

/// The mode of seals and entries.
pub(super) const MODE: u32 = 0o500;
const WORDS: usize = 17;
const LONGEST_NAME: usize = 255;
/// A use this soon after the last is not recorded, which saves a write to the disk.
const SAME_USE: Duration = Duration::from_millis(10);

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Seal {
    pub(super) key: Key,
    pub(super) entry: Stamp,
    /// A file whose contents were the entry's binary, and are for as long as it has this stamp.
    pub(super) source: Option<Stamp>,
    /// [`this_boot`] when the entry was last known to be intact.
    pub(super) boot: Option<u64>,
    /// What people call the module.
    pub(super) name: String,
}

pub(super) fn this_boot() -> Option<u64> {
    trust::boot_id().map(|id| xxh3_64(&id) | 1)
}

/// Opens a file of the cache, if only this program, for this user, could have made it.
pub(super) fn open_own(path: &Path) -> Option<(File, Metadata)> {
    let file = trust::open_plain(path).ok()?;
    let metadata = file.metadata().ok()?;
    let is_own =
        metadata.is_file() && trust::is_private(&metadata) && metadata.mode() & 0o7777 == MODE;
    is_own.then_some((file, metadata))
}

impl Seal {
    /// Reads one, if it is genuine. With `is_use`, its time of modification becomes now.
    pub(super) fn read(path: &Path, is_use: bool) -> Option<Self> {
        let (mut file, metadata) = open_own(path)?;
        let mut buffer = [0; 8 * WORDS + LONGEST_NAME];
        let len = file.read(&mut buffer).ok()?;
        let bytes = &buffer[..len];
        if trust::is_superuser() && !trust::has_attribute(&file, bytes) {
            return None;
        }
        let now = SystemTime::now();
        let age = now.duration_since(metadata.modified().ok()?);
        if is_use && !age.is_ok_and(|age| age < SAME_USE) {
            // A disk that is read-only still serves.
            let _ = file.set_modified(now);
        }
        let [low, high, boot, stamps @ ..] = to_words::<WORDS>(bytes)?;
        let [entry, source] = [0, 1].map(|index| Stamp(stamps.as_chunks().0[index]));
        Some(Self {
            key: Key(u128::from(high) << 64 | u128::from(low)),
            entry,
            source: Some(source).filter(|&stamp| stamp != Stamp::default()),
            boot: Some(boot).filter(|&boot| boot != 0),
            name: String::from_utf8_lossy(&bytes[8 * WORDS..]).into_owned(),
        })
    }

    pub(super) fn write(&self, path: &Path) -> io::Result<()> {
        let head = [
            self.key.0 as u64,
            (self.key.0 >> 64) as u64,
            self.boot.unwrap_or(0),
        ];
        let words = (head.into_iter())
            .chain(self.entry.0)
            .chain(self.source.unwrap_or_default().0);
        let name = self.name.bytes().take(LONGEST_NAME);
        let bytes: Vec<u8> = to_bytes(words).chain(name).collect();
        let mut draft = Draft::new(path, bytes.len() as u64)?;
        draft.write_all(&bytes)?;
        if trust::is_superuser() {
            trust::set_attribute(draft.file(), &bytes)?;
        }
        draft.commit(SystemTime::now()).map(drop)
    }
}
