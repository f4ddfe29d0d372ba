//! WASI 0.2 as a component sees it. Every test links the whole world, which checks each signature.

mod files;
#[cfg(feature = "http")]
mod http;
mod network;
mod streams;

use std::io::Write;

use breakeven::{Config, Trap};
use breakeven_wasi::{I32Exit, MemoryOutputPipe, WasiCtx};

use crate::components::guest::Guest;

#[test]
fn standard_streams_carry_bytes_and_splice() {
    let stdout = MemoryOutputPipe::new(100);
    let mut guest = Guest::new(
        WasiCtx::builder()
            .stdin(&b"abcdefgh"[..])
            .stdout(stdout.clone()),
    );
    let (input, output) = (
        guest.handle("get-stdin", &[]),
        guest.handle("get-stdout", &[]),
    );
    guest.write(output, "1:").ok();
    assert_eq!(
        guest
            .call("output-stream.splice", &[output, input, 2])
            .word(8),
        2
    );
    assert_eq!(guest.call("input-stream.skip", &[input, 1]).word(8), 1);
    assert_eq!(guest.read_to_end(input), "defgh");
    guest.call("[resource-drop]output-stream", &[output]);
    let output = guest.handle("get-stdout", &[]);
    guest.call("output-stream.write-zeroes", &[output, 1]).ok();
    assert_eq!(stdout.contents(), b"1:ab\0");
}

#[test]
fn a_failed_write_is_told_once_and_then_the_stream_is_closed() {
    let mut guest = Guest::new(WasiCtx::builder().stdout(MemoryOutputPipe::new(2)));
    let output = guest.handle("get-stdout", &[]);
    assert_eq!(guest.write(output, "abc").error(4), Some(0));
    assert_eq!(guest.write(output, "d").error(4), Some(1));
}

#[test]
fn poll_names_what_is_ready() {
    let (reader, mut writer) = std::io::pipe().unwrap();
    let mut guest = Guest::new(WasiCtx::builder().stdin(reader));
    let input = guest.handle("get-stdin", &[]);
    let pollables = [
        guest.handle("subscribe-duration", &[u64::MAX]),
        guest.handle("input-stream.subscribe", &[input]),
    ];
    assert_eq!(guest.handle("pollable.ready", &pollables[1..]), 0);
    assert_eq!(guest.call("input-stream.read", &[input, 9]).word(8), 0);
    writer.write_all(b"x").unwrap();
    let [at, _] = guest.poke(
        pollables
            .map(|handle| (handle as u32).to_le_bytes())
            .concat(),
    );
    let ready = guest.call("poll", &[at, 2]);
    assert_eq!(guest.peek(ready.word(0), 4 * ready.word(4)), [1, 0, 0, 0]);
}

#[test]
fn a_deadline_ends_a_sleep() {
    let mut guest = Guest::with_config(
        Config::new().epoch_interruption(true),
        &mut WasiCtx::builder(),
    );
    let forever = guest.handle("subscribe-duration", &[u64::MAX]);
    // The guest's own polls are let through. It makes only a few before it sleeps.
    let mut polls = 0;
    guest.store.epoch_deadline_callback(move |_| {
        polls += 1;
        Ok(if polls < 20 {
            breakeven::UpdateDeadline::Continue(0)
        } else {
            breakeven::UpdateDeadline::Interrupt
        })
    });
    guest.store.set_epoch_deadline(0);
    let error = guest.try_call("pollable.block", &[forever]).unwrap_err();
    assert_eq!(error.downcast_ref(), Some(&Trap::Interrupt));
}

#[test]
fn exits_carry_their_status() {
    for (name, argument, status) in [("exit", 0, 0), ("exit", 1, 1), ("exit-with-code", 7, 7)] {
        let ending = Guest::new(&mut WasiCtx::builder())
            .try_call(name, &[argument])
            .unwrap_err();
        assert_eq!(ending.downcast_ref(), Some(&I32Exit(status)));
    }
}

#[test]
fn a_request_that_would_cost_the_host_too_much_is_a_trap() {
    for (name, cause) in [
        ("get-random-bytes", "one call gives at most"),
        (
            "output-stream.write-zeroes",
            "more than `check-write` permits",
        ),
    ] {
        let mut guest = Guest::new(&mut WasiCtx::builder());
        let output = guest.handle("get-stdout", &[]);
        let args = if name.starts_with("get") {
            [u64::MAX, 0]
        } else {
            [output, u64::MAX]
        };
        let error = format!("{:#}", guest.try_call(name, &args).unwrap_err());
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_splice_into_a_writer_that_takes_no_more_fails() {
    let one_byte = std::io::Cursor::new([0; 1]);
    let mut guest = Guest::new(WasiCtx::builder().stdin(&b"abc"[..]).stdout(one_byte));
    let (input, output) = (
        guest.handle("get-stdin", &[]),
        guest.handle("get-stdout", &[]),
    );
    let answer = guest.call("output-stream.splice", &[output, input, 3]);
    assert_eq!(answer.error(8), Some(0));
}
