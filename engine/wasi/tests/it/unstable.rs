//! The four functions that differ in `wasi_unstable`.

use std::fs;

use crate::guest::{DIR, Form, Guest, OUT, READ, call, given, ok};
use crate::poll::HOUR;

fn guest_with_a_file() -> (Guest, u64, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("file"), "0123456789").unwrap();
    fs::hard_link(folder.path().join("file"), folder.path().join("twin")).unwrap();
    let mut guest = Guest::of(Form::Unstable, &mut given(folder.path()));
    let fd = guest.open("file", 0, READ, 0);
    (guest, fd, folder)
}

#[test]
fn whence_counts_current_end_start() {
    let (mut guest, fd, _folder) = guest_with_a_file();
    for (offset, whence, position) in [(2, 2, 2), (3, 0, 5), (-1_i64 as u64, 1, 9)] {
        ok!(guest, fd_seek(fd, offset, whence, OUT));
        ok!(guest, fd_tell(fd, OUT + 8));
        assert_eq!([guest.u64_at(OUT), guest.u64_at(OUT + 8)], [position; 2]);
    }
    assert_eq!(call!(guest, fd_seek(fd, 0, 3, OUT)), "inval");
}

#[test]
fn a_filestat_has_56_bytes_and_a_narrow_count_of_links() {
    let (mut guest, fd, _folder) = guest_with_a_file();
    ok!(
        guest,
        fd_filestat_set_times(fd, 5_000_000_000, 6_000_000_000, 0b101)
    );
    let [by_fd, by_path] = [(); 2].map(|()| guest.put(&[0xff; 64]));
    ok!(guest, fd_filestat_get(fd, by_fd));
    ok!(guest, path_filestat_get(DIR, 0, "twin", by_path));
    for record in [by_fd, by_path] {
        assert_eq!([16, 20].map(|field| guest.u32_at(record + field)), [4, 2]);
        let words = [24, 32, 40, 56].map(|field| guest.u64_at(record + field));
        assert_eq!(words, [10, 5_000_000_000, 6_000_000_000, !0]);
    }
}

#[test]
fn a_subscription_has_56_bytes_and_an_identifier_before_its_clock() {
    let (mut guest, fd, _folder) = guest_with_a_file();
    let clock = |userdata, time| [userdata, 0, 99, 1, time, 0, 0];
    for (last, expected) in [
        (clock(2, 1000), [2, 0, 0]),
        ([3, 1, fd, 0, 0, 0, 0], [3, 1 << 16, 10]),
    ] {
        let subscriptions = guest.put_words([clock(1, HOUR), last].as_flattened());
        ok!(guest, poll_oneoff(subscriptions, 64, 2, OUT));
        assert_eq!(guest.u32_at(OUT), 1);
        assert_eq!([64, 72, 80].map(|field| guest.u64_at(field)), expected);
    }
}
