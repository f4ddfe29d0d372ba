//! The cache: [archives](crate::archive) of the modules that are run again and again.
//!
//! A first run leaves only a marker. The second writes the entry, with code for every function that ran.
//! Later ones map that, and write it anew once they have compiled enough more.
//!
//! | Module | Holds |
//! | --- | --- |
//! | `source` | a binary's key, and comparing it with an entry's copy |
//! | `seal` | why an entry can be trusted without being read |
//! | `folder` | the files |
//! | `visit` | one load: finding the entry, and deciding what to write |
//!
//! Nothing here fails a run. Whatever goes wrong, the module is loaded as if there were no cache.

mod folder;
mod seal;
mod source;
mod visit;

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use breakeven_sys::trust::{self, Stamp};
pub use folder::CacheEntry;
use folder::Folder;
pub use source::Source;
pub use visit::Visit;

/// Where a [`Cache`] is, and how large it may grow. Setters return `&mut Self`, so they chain.
#[derive(Clone, Debug)]
pub struct CacheConfig {
    directory: Option<PathBuf>,
    limit: u64,
    guest_dirs: Vec<PathBuf>,
}

impl Default for CacheConfig {
    fn default() -> Self {
        Self {
            directory: None,
            limit: 1 << 30,
            guest_dirs: Vec::new(),
        }
    }
}

impl CacheConfig {
    /// The user's cache, `$XDG_CACHE_HOME/breakeven` or else `~/.cache/breakeven`, of at most 1 GiB.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets its folder, which is made when it is first written to.
    pub fn with_directory(&mut self, directory: impl Into<PathBuf>) -> &mut Self {
        self.directory = Some(directory.into());
        self
    }

    /// Sets the most bytes that its files take in all.
    pub fn with_files_total_size_soft_limit(&mut self, bytes: u64) -> &mut Self {
        self.limit = bytes;
        self
    }

    /// Names a folder that guests may write to. If it holds the cache, the superuser, whom no file's mode
    /// stops, does without: a guest could change the code that is running.
    pub fn with_guest_directory(&mut self, directory: impl Into<PathBuf>) -> &mut Self {
        self.guest_dirs.push(directory.into());
        self
    }
}

/// A folder in which validated modules and their code are kept from one process to the next.
#[derive(Clone, Debug)]
pub struct Cache {
    folder: Folder,
    limit: u64,
    guest_dirs: Vec<PathBuf>,
}

impl Cache {
    /// A cache with these settings. It touches no file until a module is loaded.
    ///
    /// # Errors
    ///
    /// If no folder was set, and the user has none.
    pub fn new(config: CacheConfig) -> io::Result<Self> {
        let absolute = |name| {
            env::var_os(name)
                .map(PathBuf::from)
                .filter(|it| it.is_absolute())
        };
        let users =
            || absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")));
        let directory = config
            .directory
            .or_else(|| Some(users()?.join("breakeven")));
        let missing = || {
            io::Error::other(
                "there is no cache: neither XDG_CACHE_HOME nor HOME is an absolute path",
            )
        };
        Ok(Self {
            folder: Folder(std::path::absolute(directory.ok_or_else(missing)?)?),
            limit: config.limit,
            guest_dirs: config.guest_dirs,
        })
    }

    /// Its folder.
    pub fn directory(&self) -> &Path {
        &self.folder.0
    }

    /// The most bytes that its files take in all.
    pub fn files_total_size_soft_limit(&self) -> u64 {
        self.limit
    }

    /// What it holds, the most lately used first.
    pub fn entries(&self) -> io::Result<Vec<CacheEntry>> {
        self.folder.entries()
    }

    /// Removes all its files. Processes that are using them carry on.
    pub fn clear(&self) -> io::Result<()> {
        self.folder.trim(0)
    }

    /// Whether a guest could write to its files in spite of their mode.
    fn is_exposed(&self) -> bool {
        if self.guest_dirs.is_empty() || !trust::is_superuser() {
            return false;
        }
        // By device and inode, which a second mount of a folder shares.
        let identity = |path: &Path| {
            let Stamp([device, inode, ..]) = Stamp::of(&fs::metadata(path).ok()?);
            Some((device, inode))
        };
        let granted: Vec<_> = self
            .guest_dirs
            .iter()
            .filter_map(|it| identity(it))
            .collect();
        let nearest = self
            .directory()
            .ancestors()
            .find_map(|it| it.canonicalize().ok());
        let mut above = nearest
            .iter()
            .flat_map(|it| it.ancestors())
            .filter_map(identity);
        above.any(|folder| granted.contains(&folder))
    }
}
