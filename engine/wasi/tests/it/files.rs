use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;

use crate::guest::{
    APPEND, CREAT, DIR, DIRECTORY, FOLLOW, Form, Guest, OUT, READ, WRITE, call, given, ok,
};
use crate::tree::make_fifo;

fn guest_with(contents: &str) -> (Guest, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("file"), contents).unwrap();
    (Guest::in_folder(folder.path()), folder)
}

/// Lists the given folder through a buffer of `size` bytes, as a libc does.
pub fn list(guest: &mut Guest, size: u64, mut each: impl FnMut(&mut Guest, &str)) {
    let (buffer, mut cookie) = (guest.reserve(size), 0);
    loop {
        ok!(guest, fd_readdir(DIR, buffer, size, cookie, OUT));
        let (mut at, end) = (buffer, buffer + guest.u32_at(OUT));
        while at + 24 <= end && at + 24 + guest.u32_at(at + 16) <= end {
            let len = guest.u32_at(at + 16);
            let name = String::from_utf8(guest.bytes(at + 24, len)).unwrap();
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

#[test]
fn a_listing_past_the_budget_is_still_whole_and_can_be_read_again_from_any_cookie() {
    let folder = crate::tree::crowded_folder(4000);
    let mut guest = Guest::of(Form::Timed, &mut given(folder.path()));
    // Others use the budget up.
    for _ in 0..10 {
        ok!(
            guest,
            fd_readdir(guest.open(".", DIRECTORY, READ, 0), 0, 32, 0, 100)
        );
    }
    let mut names = Vec::new();
    list(&mut guest, 1000, |_, name| names.push(name.to_owned()));
    assert_eq!(
        (BTreeSet::from_iter(&names).len(), names.len()),
        (4002, 4002)
    );
    for cookie in [3000, 7, 4001] {
        ok!(guest, fd_readdir(DIR, 1000, 300, cookie, OUT));
        let len = guest.u32_at(1016);
        assert_eq!(guest.bytes(1024, len), names[cookie as usize].as_bytes());
    }
    list(&mut guest, 300, |guest, name| {
        if !name.starts_with('.') {
            ok!(guest, path_unlink_file(DIR, name));
        }
    });
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn a_slash_after_a_files_name_never_lets_it_be_replaced() {
    let (mut guest, folder) = guest_with("kept");
    fs::write(folder.path().join("other"), "").unwrap();
    for (from, to) in [("other", "file/"), ("other/", "file"), ("other", "new/")] {
        assert_eq!(call!(guest, path_rename(DIR, from, DIR, to)), "notdir");
    }
    assert_eq!(fs::read(folder.path().join("file")).unwrap(), b"kept");
}

#[test]
fn setting_a_fifos_times_does_not_wait_and_now_is_the_file_systems_own() {
    let (mut guest, folder) = guest_with("");
    let path = folder.path().join("fifo");
    make_fifo(&path);
    ok!(
        guest,
        path_filestat_set_times(DIR, FOLLOW, "fifo", 0, 5_000_000_000, 0b0100)
    );
    assert_eq!(fs::metadata(&path).unwrap().mtime(), 5);
    ok!(
        guest,
        path_filestat_set_times(DIR, FOLLOW, "fifo", 0, 0, 0b1010)
    );
    let now = fs::metadata(&path).unwrap();
    assert_eq!(
        (now.mtime(), now.mtime_nsec()),
        (now.ctime(), now.ctime_nsec())
    );
}

#[test]
fn allocating_never_shortens_a_file_and_empty_transfers_and_syncs_succeed() {
    for form in Form::alike() {
        let (_, folder) = guest_with("0123456789");
        let mut guest = Guest::of(form, &mut given(folder.path()));
        let fd = guest.open("file", 0, READ | WRITE, 0);
        for (offset, len, size) in [(1, 2, 10), (8, 4, 12), (1, 17 << 20, (17 << 20) + 1)] {
            ok!(guest, fd_allocate(fd, offset, len));
            assert_eq!(
                fs::metadata(folder.path().join("file")).unwrap().len(),
                size
            );
        }
        assert_eq!(guest.write(fd, ""), "success");
        ok!(guest, fd_pwrite(fd, 0, 0, 0, OUT));
        ok!(guest, fd_pread(fd, 0, 0, 0, OUT));
        ok!(guest, fd_read(fd, 0, 0, OUT));
        ok!(guest, fd_sync(fd));
        ok!(guest, fd_datasync(DIR));
        assert_eq!(call!(guest, fd_sync(1)), "inval");
    }
}

#[test]
fn a_transfer_of_many_steps_is_whole_and_in_order() {
    let data: Vec<u8> = (0..2_500_000_u32).map(|at| (at % 251) as u8).collect();
    let (size, cut) = (data.len() as u64, 1_200_001);
    for form in Form::alike() {
        let (_, folder) = guest_with("");
        let mut guest = Guest::of(form, &mut given(folder.path()));
        let fd = guest.open("file", 0, READ | WRITE, 0);
        let (from, into) = (guest.put(&data), guest.reserve(size + 9));
        let halves = guest.iovecs(&[(from, cut), (from + cut, size - cut)]);
        ok!(guest, fd_write(fd, halves, 2, OUT));
        ok!(guest, fd_pwrite(fd, halves, 2, size, OUT + 4));
        assert_eq!([guest.u32_at(OUT), guest.u32_at(OUT + 4)], [size; 2]);
        assert!(fs::read(folder.path().join("file")).unwrap() == data.repeat(2));

        let halves = guest.iovecs(&[(into, cut), (into + cut, size + 9 - cut)]);
        ok!(guest, fd_pread(fd, halves, 2, size, OUT));
        assert!(guest.u32_at(OUT) == size && guest.bytes(into, size) == data);
        ok!(guest, random_get(into, size));
        assert_ne!(guest.bytes(into + size - 16, 16), data[data.len() - 16..]);
        ok!(guest, fd_read(fd, halves, 2, OUT));
        assert!(guest.u32_at(OUT) == size && guest.bytes(into, size) == data);
    }
}

#[test]
fn past_its_limit_of_descriptors_a_guest_opens_and_creates_nothing() {
    let (_, folder) = guest_with("");
    let mut guest = Guest::new(given(folder.path()).max_descriptors(5));
    let fd = guest.open("file", 0, READ, 0);
    assert_eq!(
        call!(guest, path_open(DIR, 0, "new", CREAT, WRITE, 0, 0, OUT)),
        "mfile"
    );
    assert!(!folder.path().join("new").exists());
    ok!(guest, fd_close(fd));
    assert_eq!(guest.open("new", CREAT, WRITE, 0), fd);
}
