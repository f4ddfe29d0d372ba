use std::time::{Duration, Instant};

use breakeven_wasi::WasiCtx;

use crate::guest::{Guest, OUT, READ, call, ok};

const MILLISECOND: u64 = 1_000_000;
pub const HOUR: u64 = 3_600_000 * MILLISECOND;

pub fn clock(userdata: u64, time: u64, absolute: bool) -> [u64; 6] {
    [userdata, 0, 1, time, 0, absolute.into()]
}

pub fn readable(userdata: u64, fd: u64) -> [u64; 6] {
    [userdata, 1, fd, 0, 0, 0]
}

/// Each event's userdata, errno and count of bytes.
pub fn poll(guest: &mut Guest, subscriptions: &[[u64; 6]]) -> Vec<[u64; 3]> {
    let count = subscriptions.len() as u64;
    let events = guest.reserve(32 * count);
    ok!(
        guest,
        poll_oneoff(
            guest.put_words(subscriptions.as_flattened()),
            events,
            count,
            OUT
        )
    );
    let events = (0..guest.u32_at(OUT)).map(|index| events + 32 * index);
    events
        .map(|at| {
            [
                guest.u64_at(at),
                guest.u64_at(at + 8) & 0xffff,
                guest.u64_at(at + 16),
            ]
        })
        .collect()
}

#[test]
fn the_earliest_clock_ends_the_wait_and_not_before_its_time() {
    let mut guest = Guest::new(&mut WasiCtx::builder());
    let start = Instant::now();
    let subscriptions = [
        clock(1, u64::MAX, false),
        clock(2, 20 * MILLISECOND, false),
        clock(3, HOUR, false),
    ];
    assert_eq!(poll(&mut guest, &subscriptions), [[2, 0, 0]]);
    assert!(start.elapsed() >= Duration::from_millis(20));
}

#[test]
fn an_absolute_time_is_on_the_guests_clock() {
    let mut guest = Guest::new(&mut WasiCtx::builder());
    ok!(guest, clock_time_get(1, 0, OUT));
    let deadline = guest.u64_at(OUT) + 10 * MILLISECOND;
    assert_eq!(
        poll(
            &mut guest,
            &[clock(1, deadline, true), clock(2, deadline + HOUR, true)]
        ),
        [[1, 0, 0]]
    );
    ok!(guest, clock_time_get(1, 0, OUT));
    assert!(guest.u64_at(OUT) >= deadline);
}

#[test]
fn a_file_is_ready_at_once_with_its_unread_bytes_and_a_closed_descriptor_is_an_event() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("file"), "0123456789").unwrap();
    let mut guest = Guest::in_folder(folder.path());
    let fd = guest.open("file", 0, READ, 0);
    ok!(guest, fd_seek(fd, 3, 0, OUT));
    let events = poll(
        &mut guest,
        &[clock(1, HOUR, false), readable(2, fd), readable(3, 99)],
    );
    assert_eq!(events, [[2, 0, 7], [3, 8, 0]]);
}

#[test]
fn waiting_for_nothing_is_refused() {
    assert_eq!(
        call!(
            Guest::new(&mut WasiCtx::builder()),
            poll_oneoff(0, 0, 0, OUT)
        ),
        "inval"
    );
}
