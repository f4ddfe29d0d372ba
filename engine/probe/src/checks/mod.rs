//! The behavioural checks, in sections from base to high level.
//!
//! A check depends on the other functions that it calls, and each of those has a check before it.

mod files;
mod folders;
mod process;
mod sockets;

use std::fs;
use std::io;
use std::path::Path;

use crate::guest::{Expr, Guest, u32_at, u64_at, wasi};

pub use process::GREETING;
pub use sockets::REQUEST;

pub struct Section {
    pub name: &'static str,
    pub checks: &'static [Check],
}

pub const SECTIONS: &[Section] = &[
    Section {
        name: "base",
        checks: process::BASE,
    },
    Section {
        name: "process",
        checks: process::PROCESS,
    },
    Section {
        name: "time",
        checks: process::TIME,
    },
    Section {
        name: "preopens",
        checks: files::PREOPENS,
    },
    Section {
        name: "files",
        checks: files::FILES,
    },
    Section {
        name: "attributes",
        checks: files::ATTRIBUTES,
    },
    Section {
        name: "folders",
        checks: folders::FOLDERS,
    },
    Section {
        name: "links",
        checks: folders::LINKS,
    },
    Section {
        name: "sockets",
        checks: sockets::SOCKETS,
    },
];

pub struct Check {
    /// The function that it is about.
    pub function: &'static str,
    /// Tells it from the function's other checks.
    pub name: &'static str,
    pub kind: Kind,
    pub build: fn(&mut Guest),
}

/// What a check needs besides the guest's own steps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Plain,
    /// [`GREETING`] must reach standard output.
    Prints,
    /// The exit status must be the verdict.
    Exits,
    /// The host must end as if by `SIGTERM`.
    Terminates,
    /// A client connects and sends [`REQUEST`].
    Serves,
}

const fn check(function: &'static str, name: &'static str, build: fn(&mut Guest)) -> Check {
    Check {
        function,
        name,
        kind: Kind::Plain,
        build,
    }
}

impl Check {
    const fn that(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }
}

/// Fills the folder that a check is given.
pub fn furnish(dir: &Path) -> io::Result<()> {
    fs::write(dir.join("digits"), "0123456789")?;
    fs::write(dir.join("letters"), "abc")?;
    fs::create_dir(dir.join("empty"))?;
    fs::create_dir(dir.join("full"))?;
    fs::write(dir.join("full/first-entry"), "")?;
    fs::write(dir.join("full/second-entry"), "")?;
    breakeven_sys::process::symlink("digits".as_ref(), &dir.join("link"))
}

/// The folder that the host was given.
const DIR: i64 = 3;
const NOT_OPEN: i64 = 9999;

const BADF: i64 = 8;
const EXIST: i64 = 20;
const NOENT: i64 = 44;

const DIRECTORY: i64 = 3;
const REGULAR_FILE: i64 = 4;
const SYMBOLIC_LINK: i64 = 7;

const RIGHT_READ: i64 = 1 << 1;
const RIGHT_WRITE: i64 = 1 << 6;
/// Every right that applies to a file: `fd_datasync` to `fd_allocate`, `fd_filestat_*` and polling.
const FILE_RIGHTS: i64 = 0x1ff | 0b111 << 21 | 1 << 27;

/// A `filestat` record in the guest's memory.
#[derive(Clone, Copy)]
struct Filestat(i64);

impl Filestat {
    fn inode(self) -> Expr {
        u64_at(self.0 + 8)
    }

    fn filetype(self) -> Expr {
        crate::guest::u8_at(self.0 + 16)
    }

    fn size(self) -> Expr {
        u64_at(self.0 + 32)
    }

    fn modified(self) -> Expr {
        u64_at(self.0 + 48)
    }
}

/// Steps that many checks share.
impl Guest {
    fn open_with(&mut self, path: &'static str, oflags: i64, rights: i64, fdflags: i64) -> Expr {
        let out = self.buffer(4);
        self.succeeds(wasi!(path_open(
            DIR, 0, path, oflags, rights, 0, fdflags, out
        )));
        u32_at(out)
    }

    fn open(&mut self, path: &'static str) -> Expr {
        self.open_with(path, 0, FILE_RIGHTS, 0)
    }

    /// An `iovec` array with `text` as its one buffer.
    fn text(&mut self, text: &str) -> i64 {
        let address = self.bytes(text);
        self.iovecs(&[(address, text.len() as i64)])
    }

    /// Whether the next bytes read from `fd` are `text`.
    fn next_bytes_are(&mut self, fd: &Expr, text: &str) -> Expr {
        let len = text.len() as i64;
        let (buffer, out) = (self.buffer(len), self.buffer(4));
        let iovs = self.iovecs(&[(buffer, len)]);
        self.succeeds(wasi!(fd_read(fd, iovs, 1, out)));
        self.reads(buffer, text)
    }

    fn fd_stat(&mut self, fd: &Expr) -> Filestat {
        let out = self.buffer(64);
        self.succeeds(wasi!(fd_filestat_get(fd, out)));
        Filestat(out)
    }

    /// The attributes of `path` itself, even if it is a symlink.
    fn path_stat(&mut self, path: &'static str) -> Filestat {
        let out = self.buffer(64);
        self.succeeds(wasi!(path_filestat_get(DIR, 0, path, out)));
        Filestat(out)
    }

    /// Expects `path` to exist, and gives its attributes.
    fn appeared(&mut self, path: &'static str) -> Filestat {
        let out = self.buffer(64);
        let errno = self.attempt(wasi!(path_filestat_get(DIR, 0, path, out)));
        self.expect("the new name to exist", errno.is(0));
        Filestat(out)
    }

    fn vanished(&mut self, path: &'static str) {
        let out = self.buffer(64);
        let errno = self.attempt(wasi!(path_filestat_get(DIR, 0, path, out)));
        self.expect("the old name to be gone", errno.is(NOENT));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_function_is_checked_before_another_check_leans_on_it() {
        let mut checked = std::collections::BTreeSet::new();
        for check in SECTIONS.iter().flat_map(|section| section.checks) {
            let mut guest = Guest::default();
            (check.build)(&mut guest);
            checked.insert(check.function);
            assert!(
                guest.imports.contains(check.function),
                "{} is never called",
                check.function
            );
            assert!(
                guest.imports.is_subset(&checked),
                "{}.{}",
                check.function,
                check.name
            );
        }
        assert_eq!(checked.len(), breakeven_wasi::FUNCTIONS.len());
    }
}
