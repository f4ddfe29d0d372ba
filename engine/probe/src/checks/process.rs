//! What needs no files: exit, output, arguments, randomness and time.

use super::{BADF, Check, Kind, NOT_OPEN, check};
use crate::guest::{Call, Expr, Guest, PASS, UNTOUCHED, u8_at, u16_at, u32_at, u64_at, wasi};

pub const GREETING: &str = "hello, host\n";

/// Zeroed room for the host's arguments or environment: the pointers, then their text.
const POINTERS: i64 = 1 << 16;
const STRINGS: i64 = 1 << 20;

const REALTIME: i64 = 0;
const MONOTONIC: i64 = 1;
const SECOND: i64 = 1_000_000_000;
const YEAR: i64 = 31_556_952 * SECOND;

pub const BASE: &[Check] = &[
    check("proc_exit", "status", |g| {
        g.attempt(wasi!(proc_exit(i64::from(PASS))));
        g.expect("the call never to return", 0.into());
    })
    .that(Kind::Exits),
    check("fd_write", "stdout", |g| {
        let (text, len, out) = (g.bytes(GREETING), GREETING.len() as i64, g.buffer(4));
        let iovs = g.iovecs(&[(text, len)]);
        g.succeeds(wasi!(fd_write(1, iovs, 1, out)));
        g.expect("the count of bytes written", u32_at(out).is(len));
        g.refused_with(
            BADF,
            "`badf` for a closed descriptor",
            wasi!(fd_write(NOT_OPEN, iovs, 1, out)),
        );
    })
    .that(Kind::Prints),
];

pub const PROCESS: &[Check] = &[
    check("args_sizes_get", "sizes", |g| {
        drop(sizes(g, "args_sizes_get"))
    }),
    check("args_get", "strings", |g| {
        strings(g, "args_sizes_get", "args_get")
    }),
    check("environ_sizes_get", "sizes", |g| {
        drop(sizes(g, "environ_sizes_get"))
    }),
    check("environ_get", "strings", |g| {
        strings(g, "environ_sizes_get", "environ_get")
    }),
    check("random_get", "fills", |g| {
        let (first, second) = (g.buffer(24), g.buffer(16));
        g.succeeds(wasi!(random_get(first, 16)));
        g.succeeds(wasi!(random_get(second, 16)));
        let differ = |offset| u64_at(first + offset).is_not(u64_at(second + offset));
        g.expect("two calls to give different bytes", differ(0) & differ(8));
        g.expect(
            "nothing past the buffer to change",
            u8_at(first + 16).is(i64::from(UNTOUCHED)),
        );
    }),
    check("sched_yield", "returns", |g| {
        g.succeeds(wasi!(sched_yield()))
    }),
    check("proc_raise", "term", |g| {
        g.succeeds(wasi!(proc_raise(15)));
        g.expect("the signal `term` to end the guest", 0.into());
    })
    .that(Kind::Terminates),
];

pub const TIME: &[Check] = &[
    check("clock_res_get", "plausible", |g| {
        for clock in [REALTIME, MONOTONIC] {
            let out = g.buffer(8);
            g.succeeds(wasi!(clock_res_get(clock, out)));
            g.expect(
                "a resolution from 1 ns to 1 s",
                u64_at(out).within(1, SECOND),
            );
        }
    }),
    check("clock_time_get", "plausible", |g| {
        let today = now(g, REALTIME);
        g.expect(
            "a date from 2020 to 2200",
            today.within(50 * YEAR, 230 * YEAR),
        );
        let (before, after) = (now(g, MONOTONIC), now(g, MONOTONIC));
        let written = before.within(0, i64::MAX);
        g.expect(
            "monotonic time not to go back",
            written & after.within(before, i64::MAX),
        );
    }),
    check("poll_oneoff", "sleeps", |g| {
        let (userdata, nap) = (0x1234_5678, SECOND / 50);
        let subscription = g.words(&[userdata, 0, MONOTONIC, nap, 0, 0].map(Expr::from));
        let (event, out) = (g.buffer(32), g.buffer(4));
        let before = now(g, MONOTONIC);
        g.succeeds(wasi!(poll_oneoff(subscription, event, 1, out)));
        let is_ours = u64_at(event).is(userdata) & u16_at(event + 8).is(0);
        g.expect(
            "one event, with the subscription's userdata",
            u32_at(out).is(1) & is_ours,
        );
        let after = now(g, MONOTONIC);
        // Hosts that count in milliseconds wake up to one early.
        g.expect(
            "a wait of 20 ms",
            after.within(before + nap * 9 / 10, i64::MAX),
        );
    }),
];

fn now(g: &mut Guest, clock: i64) -> Expr {
    let out = g.buffer(8);
    g.succeeds(wasi!(clock_time_get(clock, 1, out)));
    u64_at(out)
}

/// The count of strings and their total size.
fn sizes(g: &mut Guest, function: &'static str) -> (Expr, Expr) {
    let out = g.buffer(8);
    g.succeeds(Call {
        function,
        args: vec![out.into(), (out + 4).into()],
    });
    let (count, size) = (u32_at(out), u32_at(out + 4));
    g.expect(
        "a count, and a size with room for as many strings",
        size.within(&count, 2 * STRINGS),
    );
    (count, size)
}

fn strings(g: &mut Guest, sizes_function: &'static str, function: &'static str) {
    let (count, size) = sizes(g, sizes_function);
    g.succeeds(Call {
        function,
        args: vec![POINTERS.into(), STRINGS.into()],
    });
    let end = size + STRINGS;
    let first = u32_at(POINTERS);
    let filled = first.within(STRINGS, &end) & u8_at(first).is_not(0) & u8_at(end + -1).is(0);
    g.expect(
        "strings in the buffer, and pointers to them",
        count.is(0) + filled,
    );
}
