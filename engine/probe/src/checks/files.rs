//! Opening, reading and writing files, and their attributes.

use super::{
    BADF, Check, DIR, DIRECTORY, EXIST, FILE_RIGHTS, NOENT, NOT_OPEN, REGULAR_FILE, RIGHT_READ,
    RIGHT_WRITE, SYMBOLIC_LINK, check,
};
use crate::guest::{Call, Expr, Guest, UNTOUCHED, u8_at, u16_at, u32_at, u64_at, wasi};

const CREAT: i64 = 1;
const EXCL: i64 = 4;
const TRUNC: i64 = 8;
const APPEND: i64 = 1;
const SET_BOTH_TIMES: i64 = 0b101;
/// Whole seconds, which every file system can store.
const SOME_TIME: i64 = 1_500_000_000 * 1_000_000_000;

pub const PREOPENS: &[Check] = &[
    check("fd_prestat_get", "folder", |g| {
        let out = g.buffer(8);
        g.succeeds(wasi!(fd_prestat_get(DIR, out)));
        g.expect(
            "a folder with a name",
            u8_at(out).is(0) & u32_at(out + 4).within(1, 4096),
        );
        g.refused_with(
            BADF,
            "`badf` past the last folder",
            wasi!(fd_prestat_get(NOT_OPEN, out)),
        );
    }),
    check("fd_prestat_dir_name", "name", |g| {
        let (prestat, name) = (g.buffer(8), g.buffer(4096));
        g.succeeds(wasi!(fd_prestat_get(DIR, prestat)));
        g.succeeds(wasi!(fd_prestat_dir_name(DIR, name, u32_at(prestat + 4))));
        g.expect(
            "the name in the buffer",
            u8_at(name).is_not(i64::from(UNTOUCHED)),
        );
    }),
    check("path_open", "opens", |g| {
        let (first, second) = (g.open("digits"), g.open("letters"));
        g.expect(
            "a new descriptor each time",
            first.within(4, i64::from(i32::MAX)) & second.is_not(&first),
        );
        let out = g.buffer(4);
        let open = |path: &'static str, oflags: i64| {
            wasi!(path_open(DIR, 0, path, oflags, FILE_RIGHTS, 0, 0, out))
        };
        g.refused_with(NOENT, "`noent` for a missing file", open("new", 0));
        g.succeeds(open("new", CREAT));
        g.refused_with(
            EXIST,
            "`exist` for the file just made",
            open("new", CREAT | EXCL),
        );
    }),
];

pub const FILES: &[Check] = &[
    check("fd_read", "contents", |g| {
        let fd = g.open("digits");
        let (buffer, out) = (g.buffer(16), g.buffer(4));
        let iovs = g.iovecs(&[(buffer, 16)]);
        g.succeeds(wasi!(fd_read(&fd, iovs, 1, out)));
        let contents = g.reads(buffer, "0123456789");
        g.expect(
            "the file's bytes and their count",
            contents & u32_at(out).is(10),
        );
        g.succeeds(wasi!(fd_read(&fd, iovs, 1, out)));
        g.expect("a count of 0 at the end", u32_at(out).is(0));
    }),
    check("fd_write", "file", |g| {
        let fd = g.open("digits");
        write(g, &fd, "xy");
        holds(g, "xy23", "the bytes to reach the file");
    }),
    check("fd_close", "closes", |g| {
        let fd = g.open("digits");
        g.succeeds(wasi!(fd_close(&fd)));
        g.refused_with(BADF, "`badf` from a second close", wasi!(fd_close(&fd)));
    }),
    check("fd_seek", "moves", |g| {
        let (fd, out) = (g.open("digits"), g.buffer(8));
        for (offset, whence, position, next) in [(4, 0, 4, "4"), (2, 1, 7, "7"), (-8, 2, 2, "2")] {
            g.succeeds(wasi!(fd_seek(&fd, offset, whence, out)));
            g.expect("the new position", u64_at(out).is(position));
            let moved = g.next_bytes_are(&fd, next);
            g.expect("reading to go on from there", moved);
        }
    }),
    check("fd_tell", "position", |g| {
        let (fd, out) = (g.open("digits"), g.buffer(8));
        g.next_bytes_are(&fd, "012");
        g.succeeds(wasi!(fd_tell(&fd, out)));
        g.expect("the position after a read", u64_at(out).is(3));
        let appending = g.open_with("digits", 0, FILE_RIGHTS, APPEND);
        write(g, &appending, "xy");
        g.succeeds(wasi!(fd_tell(&appending, out)));
        g.expect("the end of the file after an append", u64_at(out).is(12));
    }),
    check("fd_pread", "offset", |g| {
        let (fd, buffer, out) = (g.open("digits"), g.buffer(3), g.buffer(4));
        let iovs = g.iovecs(&[(buffer, 3)]);
        g.succeeds(wasi!(fd_pread(&fd, iovs, 1, 5, out)));
        let contents = g.reads(buffer, "567");
        g.expect("the bytes at the offset", contents & u32_at(out).is(3));
        let unmoved = g.next_bytes_are(&fd, "0");
        g.expect("the position to stay", unmoved);
    }),
    check("fd_pwrite", "offset", |g| {
        let (fd, iovs, out) = (g.open("digits"), g.text("xy"), g.buffer(4));
        g.succeeds(wasi!(fd_pwrite(&fd, iovs, 1, 2, out)));
        let written = g.next_bytes_are(&fd, "01xy4");
        g.expect(
            "the bytes at the offset, and the position to stay",
            written & u32_at(out).is(2),
        );
    }),
    check("fd_renumber", "moves", |g| {
        let (from, to) = (g.open("digits"), g.open("letters"));
        g.succeeds(wasi!(fd_renumber(&from, &to)));
        let moved = g.next_bytes_are(&to, "012");
        g.expect("the new number to read the old file", moved);
        g.refused_with(BADF, "the old number to be closed", wasi!(fd_close(&from)));
    }),
    check("fd_sync", "descriptor", |g| {
        invisible(g, |fd| wasi!(fd_sync(fd)))
    }),
    check("fd_datasync", "descriptor", |g| {
        invisible(g, |fd| wasi!(fd_datasync(fd)))
    }),
    check("fd_advise", "descriptor", |g| {
        invisible(g, |fd| wasi!(fd_advise(fd, 0, 10, 1)))
    }),
    check("poll_oneoff", "file", |g| {
        let fd = g.open("digits");
        let subscription = g.words(&[7.into(), 1.into(), fd, 0.into(), 0.into(), 0.into()]);
        let (event, out) = (g.buffer(32), g.buffer(4));
        g.succeeds(wasi!(poll_oneoff(subscription, event, 1, out)));
        let readable = u64_at(event).is(7) & u16_at(event + 8).is(0) & u8_at(event + 10).is(1);
        g.expect(
            "a file to be ready for reading",
            u32_at(out).is(1) & readable,
        );
    }),
];

pub const ATTRIBUTES: &[Check] = &[
    check("fd_fdstat_get", "describes", |g| {
        let (fd, out) = (g.open_with("digits", 0, FILE_RIGHTS, APPEND), g.buffer(24));
        g.succeeds(wasi!(fd_fdstat_get(DIR, out)));
        g.expect("the type of a folder", u8_at(out).is(DIRECTORY));
        g.succeeds(wasi!(fd_fdstat_get(&fd, out)));
        g.expect("the type of a file", u8_at(out).is(REGULAR_FILE));
        g.expect("the flag `append`", u16_at(out + 2) & APPEND);
        g.expect("the right to read", u64_at(out + 8) & RIGHT_READ);
    }),
    check("fd_fdstat_set_flags", "append", |g| {
        let fd = g.open("digits");
        g.succeeds(wasi!(fd_fdstat_set_flags(&fd, APPEND)));
        write(g, &fd, "xy");
        holds(g, "0123456789xy", "writes to go to the end");
    }),
    check("fd_fdstat_set_rights", "revokes", |g| {
        let (fd, iovs, out) = (g.open("digits"), g.text("xy"), g.buffer(4));
        g.succeeds(wasi!(fd_fdstat_set_rights(&fd, RIGHT_READ, 0)));
        g.refused(
            "a write without the right to be refused",
            wasi!(fd_write(&fd, iovs, 1, out)),
        );
        let regain = wasi!(fd_fdstat_set_rights(&fd, RIGHT_READ | RIGHT_WRITE, 0));
        g.refused("a right once dropped to stay so", regain);
    }),
    check("fd_filestat_get", "describes", |g| {
        let fd = g.open("digits");
        let stat = g.fd_stat(&fd);
        g.expect(
            "the file's type and size",
            stat.filetype().is(REGULAR_FILE) & stat.size().is(10),
        );
    }),
    check("fd_filestat_set_size", "resizes", |g| {
        let fd = g.open("digits");
        for size in [4, 100] {
            g.succeeds(wasi!(fd_filestat_set_size(&fd, size)));
            let stat = g.fd_stat(&fd);
            g.expect("the new size", stat.size().is(size));
        }
    }),
    check("fd_allocate", "extends", |g| {
        let fd = g.open("digits");
        g.succeeds(wasi!(fd_allocate(&fd, 90, 10)));
        let stat = g.fd_stat(&fd);
        g.expect(
            "the file to grow to the end of the range",
            stat.size().is(100),
        );
    }),
    check("fd_filestat_set_times", "sets", |g| {
        let fd = g.open("digits");
        g.succeeds(wasi!(fd_filestat_set_times(
            &fd,
            SOME_TIME,
            SOME_TIME,
            SET_BOTH_TIMES
        )));
        let stat = g.fd_stat(&fd);
        g.expect("the new modification time", stat.modified().is(SOME_TIME));
    }),
    check("path_filestat_get", "describes", |g| {
        let (file, folder) = (g.path_stat("digits"), g.path_stat("empty"));
        g.expect(
            "a file's type and size",
            file.filetype().is(REGULAR_FILE) & file.size().is(10),
        );
        g.expect("the type of a folder", folder.filetype().is(DIRECTORY));
        let link = g.path_stat("link");
        g.expect(
            "the type of a symlink that is not followed",
            link.filetype().is(SYMBOLIC_LINK),
        );
        g.refused_with(
            NOENT,
            "`noent` for a missing file",
            wasi!(path_filestat_get(DIR, 0, "new", file.0)),
        );
    }),
    check("path_filestat_set_times", "sets", |g| {
        g.succeeds(wasi!(path_filestat_set_times(
            DIR,
            1,
            "digits",
            SOME_TIME,
            SOME_TIME,
            SET_BOTH_TIMES
        )));
        let stat = g.path_stat("digits");
        g.expect("the new modification time", stat.modified().is(SOME_TIME));
    }),
    check("path_open", "truncates", |g| {
        g.open_with("digits", TRUNC, FILE_RIGHTS, 0);
        let stat = g.path_stat("digits");
        g.expect("`trunc` to empty the file", stat.size().is(0));
    }),
];

fn write(g: &mut Guest, fd: &Expr, text: &str) {
    let (iovs, out) = (g.text(text), g.buffer(4));
    g.succeeds(wasi!(fd_write(fd, iovs, 1, out)));
}

/// Expects the file `digits`, opened afresh, to start with `text`.
fn holds(g: &mut Guest, text: &str, expected: &'static str) {
    let fd = g.open("digits");
    let found = g.next_bytes_are(&fd, text);
    g.expect(expected, found);
}

/// For a call whose effect no guest can see. A real one at least looks at its descriptor.
fn invisible(g: &mut Guest, call: fn(Expr) -> Call) {
    let fd = g.open("digits");
    g.succeeds(call(fd));
    g.refused_with(
        BADF,
        "`badf` for a closed descriptor",
        call(NOT_OPEN.into()),
    );
}
