//! The cache's files: their names, writing them whole or not at all, and bounding their size.
//!
//! | Name | Holds |
//! | --- | --- |
//! | `KEY.entry` | an archive |
//! | `KEY.seal` | its [seal](super::seal) |
//! | `KEY.entry-draft`, `KEY.seal-draft` | one of those while it is written |
//! | `XXX.seen` | the last key with those first digits that has run once |

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use breakeven_sys::trust::{self, Stamp};

use super::seal::{MODE, Seal};

const DRAFT: &str = "-draft";

/// A hash of the signature, and of a binary's size and some of its bytes. Binaries may share one, and
/// then take turns at its entry.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key(pub(super) u128);

/// One module or component that a cache holds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CacheEntry {
    /// Its file's name when it was stored. It is empty if there was none.
    pub name: String,
    /// The bytes that it takes.
    pub bytes: u64,
    /// When it was last stored or loaded.
    pub used: SystemTime,
    /// Its files.
    paths: Vec<PathBuf>,
}

#[derive(Clone, Debug)]
pub(super) struct Folder(pub(super) PathBuf);

impl Folder {
    pub(super) fn entry(&self, key: Key) -> PathBuf {
        self.0.join(format!("{:032x}.entry", key.0))
    }

    pub(super) fn seal(&self, key: Key) -> PathBuf {
        self.0.join(format!("{:032x}.seal", key.0))
    }

    fn marker(&self, key: Key) -> PathBuf {
        self.0.join(format!("{:03x}.seen", key.0 >> 116))
    }

    /// Whether it is this user's alone, or `None` if it is not there.
    pub(super) fn is_private(&self) -> Option<bool> {
        Some(trust::is_private(&fs::metadata(&self.0).ok()?))
    }

    /// Makes it if need be, and fails unless it is private.
    pub(super) fn create(&self) -> io::Result<()> {
        (DirBuilder::new().recursive(true).mode(0o700)).create(&self.0)?;
        match self.is_private() {
            Some(true) => Ok(()),
            _ => Err(io::ErrorKind::PermissionDenied.into()),
        }
    }

    pub(super) fn has_seen(&self, key: Key) -> bool {
        let mut seen = [0; 16];
        let read = trust::open_plain(&self.marker(key)).and_then(|mut it| it.read_exact(&mut seen));
        read.is_ok() && seen == key.0.to_le_bytes()
    }

    pub(super) fn mark_seen(&self, key: Key) -> io::Result<()> {
        self.create()?;
        let (path, bytes) = (self.marker(key), key.0.to_le_bytes());
        check_room(bytes.len() as u64, u64::MAX)?;
        let _ = fs::remove_file(&path);
        create(&path, 0o600)?.write_all(&bytes)
    }

    /// Whoever has the entry mapped keeps it.
    pub(super) fn discard(&self, key: Key) {
        let _ = [self.seal(key), self.entry(key)].map(fs::remove_file);
    }

    /// The files that have names like ours, by the part before the dot. No other is ever touched.
    fn groups(&self) -> io::Result<BTreeMap<String, CacheEntry>> {
        let mut groups = BTreeMap::new();
        let files = match fs::read_dir(&self.0) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(groups),
            files => files?,
        };
        for file in files {
            let file = file?;
            let name = file.file_name().into_string().unwrap_or_default();
            let (stem, kind) = name.split_once('.').unwrap_or_default();
            let is_ours = matches!(
                (stem.len(), kind.trim_end_matches(DRAFT)),
                (32, "entry" | "seal") | (3, "seen")
            );
            let is_hex = stem.bytes().all(|digit| digit.is_ascii_hexdigit());
            // It may have gone since it was listed.
            let (true, Ok(metadata)) = (is_ours && is_hex, file.metadata()) else {
                continue;
            };
            let group = groups.entry(stem.into()).or_insert(CacheEntry {
                name: String::new(),
                bytes: 0,
                used: UNIX_EPOCH,
                paths: Vec::new(),
            });
            group.bytes += metadata.len();
            group.used = group.used.max(metadata.modified()?);
            group.paths.push(file.path());
        }
        Ok(groups)
    }

    /// The entries that have a seal, the most lately used first.
    pub(super) fn entries(&self) -> io::Result<Vec<CacheEntry>> {
        let named = self.groups()?.into_iter().filter_map(|(stem, group)| {
            let name = Seal::read(&self.0.join(stem + ".seal"), false)?.name;
            Some(CacheEntry { name, ..group })
        });
        let mut entries: Vec<_> = named.collect();
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.used));
        Ok(entries)
    }

    /// Removes what was used longest ago, until the rest takes at most `limit` bytes.
    pub(super) fn trim(&self, limit: u64) -> io::Result<()> {
        let mut groups: Vec<_> = self.groups()?.into_values().collect();
        groups.sort_by_key(|group| std::cmp::Reverse(group.used));
        let mut total = 0;
        for group in groups {
            total += group.bytes.max(1);
            for path in group.paths.iter().filter(|_| total > limit) {
                match fs::remove_file(path) {
                    Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                    _ => {}
                }
            }
        }
        Ok(())
    }
}

fn create(path: &Path, mode: u32) -> io::Result<File> {
    (File::options().write(true).create_new(true).mode(mode)).open(path)
}

/// Passing the process's limit on a file's size would end it with a signal.
fn check_room(len: u64, most: u64) -> io::Result<()> {
    match len <= most.min(breakeven_sys::limits::file_size()) {
        true => Ok(()),
        false => Err(io::ErrorKind::FileTooLarge.into()),
    }
}

/// A file that takes its name once it is whole. There is one at a time for a name, by a lock that ends
/// with its process.
pub(super) struct Draft {
    file: File,
    len: u64,
    most: u64,
    /// `None` once it has its final name.
    path: Option<PathBuf>,
    destination: PathBuf,
}

impl Draft {
    /// One for at most `most` bytes. It fails if another is being written.
    pub(super) fn new(destination: &Path, most: u64) -> io::Result<Self> {
        let mut path = destination.as_os_str().to_owned();
        path.push(DRAFT);
        let path = PathBuf::from(path);
        if let Ok(other) = trust::open_plain(&path) {
            other.try_lock()?;
            fs::remove_file(&path)?;
        }
        let draft = Self {
            // With its last mode from the start, so that no guest can open it for writing.
            file: create(&path, MODE)?,
            len: 0,
            most,
            path: Some(path),
            destination: destination.into(),
        };
        draft.file.try_lock()?;
        Ok(draft)
    }

    pub(super) fn file(&self) -> &File {
        &self.file
    }

    /// Gives it its time of modification and its name, and returns its stamp.
    pub(super) fn commit(mut self, modified: SystemTime) -> io::Result<Stamp> {
        self.file.set_modified(modified)?;
        fs::rename(
            self.path.as_ref().expect("it is committed once"),
            &self.destination,
        )?;
        self.path = None;
        Ok(Stamp::of(&self.file.metadata()?))
    }
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        check_room(self.len + bytes.len() as u64, self.most)?;
        (self.file.write(bytes)).inspect(|&written| self.len += written as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = self.path.as_ref().map(fs::remove_file);
    }
}
