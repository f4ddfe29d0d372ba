//! Listing and changing folders, and links.

use super::{Check, DIR, DIRECTORY, SYMBOLIC_LINK, check};
use crate::guest::{u32_at, u64_at, wasi};

const OPEN_DIRECTORY: i64 = 2;
const RIGHT_READDIR: i64 = 1 << 14;
const NOTEMPTY: i64 = 55;

pub const FOLDERS: &[Check] = &[
    check("fd_readdir", "lists", |g| {
        let fd = g.open_with("full", OPEN_DIRECTORY, RIGHT_READDIR, 0);
        let (buffer, rest, out) = (g.buffer(512), g.buffer(512), g.buffer(12));
        g.succeeds(wasi!(fd_readdir(&fd, buffer, 512, 0, out)));
        let used = u32_at(out);
        g.expect("a count of bytes short of the buffer", used.within(1, 511));
        let listed =
            g.contains(buffer, &used, "first-entry") & g.contains(buffer, &used, "second-entry");
        g.expect("both entries' names", listed);
        g.succeeds(wasi!(fd_readdir(&fd, rest, 512, u64_at(buffer), out + 4)));
        let first_entry = u32_at(buffer + 16) + 24;
        g.expect(
            "a cookie to resume after its entry",
            (u32_at(out + 4) + first_entry).is(used),
        );
        g.succeeds(wasi!(fd_readdir(&fd, rest, 40, 0, out + 8)));
        g.expect(
            "a small buffer to be filled, as a sign of more",
            u32_at(out + 8).is(40),
        );
    }),
    check("path_create_directory", "creates", |g| {
        g.succeeds(wasi!(path_create_directory(DIR, "new")));
        let stat = g.appeared("new");
        g.expect("a folder", stat.filetype().is(DIRECTORY));
    }),
    check("path_remove_directory", "removes", |g| {
        g.succeeds(wasi!(path_remove_directory(DIR, "empty")));
        g.vanished("empty");
        g.refused_with(
            NOTEMPTY,
            "`notempty` for a full folder",
            wasi!(path_remove_directory(DIR, "full")),
        );
    }),
    check("path_unlink_file", "removes", |g| {
        g.succeeds(wasi!(path_unlink_file(DIR, "digits")));
        g.vanished("digits");
    }),
    check("path_rename", "moves", |g| {
        g.succeeds(wasi!(path_rename(DIR, "digits", DIR, "empty/new")));
        let stat = g.appeared("empty/new");
        g.expect("the same file", stat.size().is(10));
        g.vanished("digits");
    }),
];

pub const LINKS: &[Check] = &[
    check("path_readlink", "target", |g| {
        let (buffer, out) = (g.buffer(64), g.buffer(4));
        g.succeeds(wasi!(path_readlink(DIR, "link", buffer, 64, out)));
        let target = g.reads(buffer, "digits");
        g.expect("the link's target", target);
        g.expect(
            "the target's length, with no NUL counted",
            u32_at(out).is(6),
        );
    }),
    check("path_symlink", "creates", |g| {
        g.succeeds(wasi!(path_symlink("letters", DIR, "new")));
        let stat = g.appeared("new");
        g.expect("a symlink", stat.filetype().is(SYMBOLIC_LINK));
        g.succeeds(wasi!(path_filestat_get(DIR, 1, "new", stat.0)));
        g.expect("the link to lead to its target", stat.size().is(3));
    }),
    check("path_link", "creates", |g| {
        g.succeeds(wasi!(path_link(DIR, 0, "digits", DIR, "new")));
        let (new, old) = (g.appeared("new"), g.path_stat("digits"));
        g.expect("both names to be one file", new.inode().is(old.inode()));
    }),
];
