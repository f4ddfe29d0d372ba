use std::collections::BTreeSet;
use std::fs;

use crate::guest::{APPEND, CREAT, DIR, Guest, OUT, READ, WRITE, call, ok};

fn guest_with(contents: &str) -> (Guest, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("file"), contents).unwrap();
    (Guest::in_folder(folder.path()), folder)
}

/// Lists the given folder through a buffer of `size` bytes, as a libc does.
fn list(guest: &mut Guest, size: u64, mut each: impl FnMut(&mut Guest, &str)) {
    let (buffer, mut cookie) = (guest.reserve(size), 0);
    loop {
        ok!(guest, fd_readdir(DIR, buffer, size, cookie, OUT));
        let (mut at, end) = (buffer, buffer + guest.u32_at(OUT));
        while at + 24 <= end && at + 24 + guest.u32_at(at + 16) <= end {
            let len = guest.u32_at(at + 16);
            let name = String::from_utf8(guest.bytes(at + 24, len).to_vec()).unwrap();
            each(guest, &name);
            (cookie, at) = (guest.u64_at(at), at + 24 + len);
        }
        if end < buffer + size {
            return;
        }
    }
}

#[test]
fn ten_thousand_entries_come_once_each_through_a_small_buffer_even_as_they_are_removed() {
    let (mut guest, folder) = guest_with("");
    let mut expected = BTreeSet::from([".", "..", "file"].map(String::from));
    for number in 0..10_000 {
        expected.insert(format!("entry-{number}"));
        fs::hard_link(
            folder.path().join("file"),
            folder.path().join(format!("entry-{number}")),
        )
        .unwrap();
    }
    list(&mut guest, 50, |guest, name| {
        assert!(expected.remove(name), "{name} came twice");
        if name.starts_with("entry") {
            ok!(guest, path_unlink_file(DIR, name));
        }
    });
    assert_eq!(expected, BTreeSet::new());
    let mut afresh = Vec::new();
    list(&mut guest, 4096, |_, name| afresh.push(name.to_owned()));
    assert_eq!(afresh, [".", "..", "file"]);
}

#[test]
fn the_position_after_an_append_is_the_end_of_the_file() {
    let (mut guest, folder) = guest_with("12345");
    let fd = guest.open("file", 0, WRITE, APPEND);
    ok!(guest, fd_seek(fd, 1, 0, OUT));
    assert_eq!(guest.write(fd, "678"), "success");
    ok!(guest, fd_tell(fd, OUT));
    assert_eq!(guest.u64_at(OUT), 8);
    assert_eq!(fs::read(folder.path().join("file")).unwrap(), b"12345678");
}

#[test]
fn a_read_fills_its_buffers_in_their_order_wherever_they_lie() {
    let (mut guest, _folder) = guest_with("abcdefgh");
    let (fd, buffer) = (guest.open("file", 0, READ, 0), guest.reserve(6));
    let iovs = guest.iovecs(&[(buffer + 4, 2), (buffer, 0), (buffer, 2), (buffer + 2, 2)]);
    ok!(guest, fd_read(fd, iovs, 4, OUT));
    assert_eq!(guest.u32_at(OUT), 6);
    assert_eq!(guest.bytes(buffer, 6), b"cdefab");
}

#[test]
fn overlapping_buffers_make_a_short_read_that_loses_nothing() {
    let (mut guest, _folder) = guest_with("abcdefgh");
    let (fd, buffer) = (guest.open("file", 0, READ, 0), guest.reserve(6));
    ok!(
        guest,
        fd_read(fd, guest.iovecs(&[(buffer + 2, 3), (buffer, 4)]), 2, OUT)
    );
    assert_eq!(guest.u32_at(OUT), 3);
    assert_eq!(guest.bytes(buffer + 2, 3), b"abc");
    assert_eq!(guest.read(fd).unwrap(), "defgh");
}

#[test]
fn a_file_allows_only_what_it_was_opened_for() {
    let (mut guest, _folder) = guest_with("text");
    let (reading, writing) = (
        guest.open("file", CREAT, READ, 0),
        guest.open("file", 0, WRITE, 0),
    );
    assert_eq!(guest.write(reading, "x"), "badf");
    assert_eq!(call!(guest, fd_filestat_set_size(reading, 0)), "badf");
    assert_eq!(guest.read(writing).unwrap_err(), "badf");
    assert_eq!(
        call!(guest, fd_seek(reading, -1_i64 as u64, 1, OUT)),
        "inval"
    );
}

#[test]
fn a_closed_number_is_used_again_lowest_first() {
    let (mut guest, _folder) = guest_with("");
    assert_eq!([(); 3].map(|()| guest.open("file", 0, READ, 0)), [4, 5, 6]);
    ok!(guest, fd_close(5));
    ok!(guest, fd_renumber(4, 6));
    assert_eq!([(); 3].map(|()| guest.open("file", 0, READ, 0)), [4, 5, 7]);
}

#[test]
fn names_with_spaces_and_accents_are_kept_and_a_folder_may_end_in_a_slash() {
    let (mut guest, folder) = guest_with("");
    ok!(guest, path_create_directory(DIR, "mes données/"));
    guest.open("mes données/été 1.txt", CREAT, WRITE, 0);
    assert!(folder.path().join("mes données/été 1.txt").is_file());
    ok!(guest, path_unlink_file(DIR, "mes données/été 1.txt"));
    ok!(guest, path_remove_directory(DIR, "mes données/"));
}
