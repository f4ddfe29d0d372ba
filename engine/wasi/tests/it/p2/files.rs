//! `wasi:filesystem`.

use std::fs;

use breakeven_wasi::{Access, WasiCtx};
use tempfile::TempDir;

use crate::components::guest::{Answer, Guest};

const CREATE: u64 = 1;
const READ: u64 = 1;
const WRITE: u64 = 2;
const BAD_DESCRIPTOR: Option<u8> = Some(3);
const NOT_PERMITTED: Option<u8> = Some(31);

/// A guest with room for two more descriptors, and its handle to a folder that holds the file `f`.
fn scene(access: Access) -> (TempDir, Guest, u64) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("f"), "012345").unwrap();
    let mut guest = Guest::new(
        WasiCtx::builder()
            .max_descriptors(6)
            .preopened_dir(&folder, "/", access)
            .unwrap(),
    );
    let list = guest.call("get-directories", &[]);
    assert_eq!(list.word(4), 1);
    let dir = guest.peek(list.word(0), 1)[0].into();
    (folder, guest, dir)
}

fn open(guest: &mut Guest, dir: u64, path: &str, how: u64, flags: u64) -> Answer {
    let [at, len] = guest.poke(path);
    guest.call("descriptor.open-at", &[dir, 1, at, len, how, flags])
}

#[test]
fn streams_keep_their_own_places_and_outlive_their_file() {
    let (folder, mut guest, dir) = scene(Access::ReadWrite);
    let file = open(&mut guest, dir, "f", 0, READ | WRITE).ok();
    let reader = guest.call("descriptor.read-via-stream", &[file, 1]).ok();
    let writer = guest.call("descriptor.write-via-stream", &[file, 2]).ok();
    let appender = guest.call("descriptor.append-via-stream", &[file]).ok();
    guest.call("[resource-drop]descriptor", &[file]);
    for (stream, text) in [(writer, "a"), (appender, "z"), (writer, "b")] {
        guest.write(stream, text).ok();
    }
    assert_eq!(guest.read_to_end(reader), "1ab45z");
    assert_eq!(fs::read(folder.path().join("f")).unwrap(), b"01ab45z");
}

#[test]
fn a_descriptor_counts_until_its_last_handle_is_dropped() {
    let (_folder, mut guest, dir) = scene(Access::ReadOnly);
    let [file, _] = [(); 2].map(|()| open(&mut guest, dir, "f", 0, READ).ok());
    let stream = guest.call("descriptor.read-via-stream", &[file]).ok();
    guest.call("[resource-drop]descriptor", &[file]);
    assert!(open(&mut guest, dir, "f", 0, READ).error(4).is_some());
    guest.call("[resource-drop]input-stream", &[stream]);
    open(&mut guest, dir, "f", 0, READ).ok();
}

#[test]
fn a_guest_stays_within_what_it_is_given() {
    let (folder, mut guest, dir) = scene(Access::ReadOnly);
    for (path, how, flags) in [("..", 0, READ), ("f", 0, WRITE), ("new", CREATE, READ)] {
        assert_eq!(
            open(&mut guest, dir, path, how, flags).error(4),
            NOT_PERMITTED,
            "{path}"
        );
    }
    let file = open(&mut guest, dir, "f", 0, READ).ok();
    assert_eq!(
        guest.call("descriptor.write-via-stream", &[file]).error(4),
        BAD_DESCRIPTOR
    );
    let [at, len] = guest.poke("f");
    assert_eq!(
        guest
            .call("descriptor.unlink-file-at", &[dir, at, len])
            .error(1),
        NOT_PERMITTED
    );
    assert!(folder.path().join("f").exists());
}

#[test]
fn a_listing_has_each_name_once_and_no_dots() {
    let (folder, mut guest, dir) = scene(Access::ReadOnly);
    fs::create_dir(folder.path().join("d")).unwrap();
    let (listing, mut names) = (
        guest.call("descriptor.read-directory", &[dir]).ok(),
        Vec::new(),
    );
    loop {
        let entry = guest.call("directory-entry-stream.read-directory-entry", &[listing]);
        if entry.ok() as u8 == 0 {
            break;
        }
        names.push(guest.peek(entry.word(12), entry.word(16)));
    }
    names.sort();
    assert_eq!(names, [b"d", b"f"]);
}
