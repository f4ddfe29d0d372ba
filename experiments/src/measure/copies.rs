//! Copies of a program's folders, so that each sample starts from the same files and the user's
//! own are never written.

use std::fs::{self, File, Metadata};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::task::Dir;
use crate::record::json;

const MOST_BYTES: u64 = 4 << 30;
const MOST_ENTRIES: u64 = 100_000;

/// The copies of some folders. One that lies inside another shares that one's copy.
pub struct Copies<'a> {
    pub dirs: &'a [Dir],
    /// The lab's own temporary folder, which holds them.
    pub scratch: &'a Path,
}

impl Copies<'_> {
    /// Where a path's copy is; or the path itself, if no folder has it.
    pub fn place(&self, path: &Path) -> PathBuf {
        let holders =
            (self.dirs.iter()).filter_map(|dir| Some((dir, path.strip_prefix(&dir.host).ok()?)));
        match holders.min_by_key(|(dir, _)| dir.host.components().count()) {
            Some((dir, rest)) => {
                let name = json::hash(dir.host.as_os_str().as_encoded_bytes());
                self.scratch.join(&name[..16]).join(rest)
            }
            None => path.to_owned(),
        }
    }

    /// Makes each copy the same as its original, writing only what differs.
    pub fn restore(&self) -> Result<()> {
        for dir in self.dirs {
            let mut mirror = Mirror {
                skipped: self.scratch.canonicalize()?,
                bytes: 0,
                entries: 0,
            };
            (mirror.folder(&dir.host, &self.place(&dir.host))).with_context(|| {
                format!("cannot give each run a copy of {}", dir.host.display())
            })?;
        }
        Ok(())
    }
}

/// One pass over a folder, and how much it has met.
struct Mirror {
    skipped: PathBuf,
    bytes: u64,
    entries: u64,
}

impl Mirror {
    fn folder(&mut self, original: &Path, copy: &Path) -> Result<()> {
        fs::create_dir_all(copy)?;
        for entry in fs::read_dir(copy)? {
            let entry = entry?;
            let (path, found) = (entry.path(), entry.metadata()?);
            if is_kept(&original.join(entry.file_name()), &path, &found) {
                continue;
            }
            if found.is_dir() {
                fs::remove_dir_all(path)?;
            } else {
                fs::remove_file(path)?;
            }
        }
        for entry in fs::read_dir(original)? {
            let entry = entry?;
            let (from, to) = (entry.path(), copy.join(entry.file_name()));
            let metadata = entry.metadata()?;
            (self.entries, self.bytes) = (self.entries + 1, self.bytes + metadata.len());
            ensure!(
                self.entries <= MOST_ENTRIES && self.bytes <= MOST_BYTES,
                "it holds over 100,000 files or 4 GiB; give the program only the folder that it needs"
            );
            if metadata.is_dir() && from != self.skipped {
                self.folder(&from, &to)?;
            } else if to.symlink_metadata().is_err() {
                add(&from, &to, &metadata).with_context(|| from.display().to_string())?;
            }
        }
        Ok(File::open(copy)?.set_modified(original.metadata()?.modified()?)?)
    }
}

/// Whether a copy still matches its original. A copy has the original's time of modification, so
/// any write shows, however soon it comes.
fn is_kept(original: &Path, copy: &Path, found: &Metadata) -> bool {
    let facts = |file: &Metadata| (file.mode(), file.len(), file.modified().ok());
    original.symlink_metadata().is_ok_and(|wanted| {
        if wanted.is_symlink() {
            fs::read_link(original).ok() == fs::read_link(copy).ok()
        } else if wanted.is_dir() {
            found.is_dir()
        } else {
            facts(&wanted) == facts(found) && found.nlink() == 1
        }
    })
}

/// Copies a file or a link. A socket, a pipe or a device is left out.
fn add(from: &Path, to: &Path, metadata: &Metadata) -> std::io::Result<()> {
    if metadata.is_symlink() {
        symlink(fs::read_link(from)?, to)?;
    } else if metadata.is_file() {
        fs::copy(from, to)?;
        File::open(to)?.set_modified(metadata.modified()?)?;
    }
    Ok(())
}
