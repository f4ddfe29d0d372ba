//! `wasi:filesystem`.

use std::fs;

use breakeven_wasi::{Access, WasiCtx};
use tempfile::TempDir;

use super::streams::{BUFFER, guest};
use crate::components::guest::{Answer, Guest};

const READ: u64 = 1;
const WRITE: u64 = 2;
const BAD_DESCRIPTOR: Option<u8> = Some(2);

/// A guest with room for one more descriptor, and its handle to a folder that holds the file `f`.
fn scene() -> (TempDir, Guest, u64) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("f"), "012345").unwrap();
    let mut given = WasiCtx::builder();
    given
        .max_descriptors(5)
        .preopened_dir(&folder, "/", Access::ReadWrite)
        .unwrap();
    let mut guest = guest(&mut given);
    let list = guest.call("get-directories", &[]).word(0);
    let dir = guest.peek(list, 1)[0].into();
    (folder, guest, dir)
}

fn open(guest: &mut Guest, dir: u64, flags: u64) -> Answer {
    let [at, len] = guest.poke("f");
    guest.call("descriptor.open-at", &[dir, 1, at, len, 0, flags])
}

#[test]
fn streams_write_where_they_are_told_if_the_file_is_open_for_it() {
    let (folder, mut guest, dir) = scene();
    let file = open(&mut guest, dir, WRITE).ok();
    assert_eq!(
        guest.write_via("descriptor.append-via-stream", &[file], &[], "z"),
        None
    );
    assert_eq!(
        guest.write_via("descriptor.write-via-stream", &[file], &[1], "ab"),
        None
    );
    guest.call("[resource-drop]descriptor", &[file]);
    let file = open(&mut guest, dir, READ).ok();
    assert_eq!(
        guest.write_via("descriptor.write-via-stream", &[file], &[0], "no"),
        BAD_DESCRIPTOR
    );
    assert_eq!(fs::read(folder.path().join("f")).unwrap(), b"0ab345z");
}

#[test]
fn a_stream_outlives_its_file_and_counts_as_a_descriptor_until_it_ends() {
    let (_folder, mut guest, dir) = scene();
    let file = open(&mut guest, dir, READ).ok();
    let stream = guest.call("descriptor.read-via-stream", &[file, 2]).word(0);
    guest.call("[resource-drop]descriptor", &[file]);
    assert!(open(&mut guest, dir, READ).error(4).is_some());
    assert_eq!(guest.collect(stream), "2345");
    open(&mut guest, dir, READ).ok();
}

#[test]
fn a_listing_is_a_stream_of_entries() {
    let (_folder, mut guest, dir) = scene();
    let listing = guest.call("descriptor.read-directory", &[dir]);
    let read = |guest: &mut Guest| {
        guest.transfer(
            "[stream-read-0]descriptor.read-directory",
            &[listing.word(0), BUFFER, 1],
        )
    };
    assert_eq!(read(&mut guest), (1, false));
    let entry = Answer(guest.peek(BUFFER, 24));
    assert_eq!(guest.peek(entry.word(16), entry.word(20)), b"f");
    assert_eq!(read(&mut guest), (0, true));
    assert_eq!(
        guest.failure("descriptor.read-directory", listing.word(4), 4),
        None
    );
}
