//! A deadline ends every wait and every long call, and changes nothing about those that beat it.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Write};
use std::net::TcpStream;
use std::thread;
use std::time::Duration;

use breakeven::Trap;
use breakeven_wasi::{Rng, WasiCtx};

use crate::guest::{Arg, DIR, Form, Guest, MEMORY_SIZE, OUT, READ, WRITE, given, ok};
use crate::poll::{HOUR, clock, poll, readable};
use crate::sockets::{LISTENER, server};
use crate::tree::make_fifo;

#[track_caller]
fn assert_interrupted<'a>(
    guest: &mut Guest,
    function: &str,
    args: impl IntoIterator<Item: Into<Arg<'a>>>,
) {
    let args: Vec<_> = args.into_iter().map(Into::into).collect();
    let ending = guest.within(Duration::from_millis(20), |guest| {
        guest.try_call(function, &args)
    });
    assert_eq!(ending.unwrap_err().downcast_ref(), Some(&Trap::Interrupt));
}

/// Arguments for a read or write of far more than a pipe or socket holds.
fn transfer(guest: &mut Guest, fd: u64) -> [u64; 4] {
    [
        fd,
        guest.iovecs(&[(MEMORY_SIZE / 2, MEMORY_SIZE / 2); 16]),
        16,
        OUT,
    ]
}

#[test]
fn a_sleep_is_ended() {
    for &form in Form::TIMED {
        let mut guest = Guest::of(form, &mut WasiCtx::builder());
        let sleep = guest.put_words(&clock(1, HOUR, false));
        assert_interrupted(&mut guest, "poll_oneoff", [sleep, 0, 1, 100]);
        let sleeps = [clock(1, HOUR, false), clock(2, 30_000_000, false)];
        assert_eq!(poll(&mut guest, &sleeps), [[2, 0, 0]]);
    }
}

#[test]
fn a_wait_on_a_pipe_or_any_reader_is_ended_and_loses_nothing() {
    for (&form, wrapped) in Form::TIMED
        .iter()
        .flat_map(|form| [(form, false), (form, true)])
    {
        let ((input, mut typing), (_unread, output)) = (io::pipe().unwrap(), io::pipe().unwrap());
        let mut wasi = WasiCtx::builder();
        if wrapped {
            wasi.stdin(BufReader::new(input))
        } else {
            wasi.stdin(input)
        };
        let mut guest = Guest::of(form, wasi.stdout(output));
        for (function, fd) in [("fd_read", 0), ("fd_write", 1)] {
            let args = transfer(&mut guest, fd);
            assert_interrupted(&mut guest, function, args);
        }
        if !wrapped {
            let subscription = guest.put_words(&readable(1, 0));
            assert_interrupted(&mut guest, "poll_oneoff", [subscription, 0, 1, 100]);
        }
        typing.write_all(b"late").unwrap();
        drop(typing);
        assert_eq!(guest.read(0).unwrap(), "late");
        assert_eq!(guest.read(0).unwrap(), "");
    }
}

#[test]
fn a_write_that_has_to_wait_is_whole() {
    for form in Form::alike() {
        let (mut reader, writer) = io::pipe().unwrap();
        let mut guest = Guest::of(form, WasiCtx::builder().stdout(writer));
        let text: String = (0..50_000).map(|number| format!("{number} ")).collect();
        let reading = thread::spawn(move || io::read_to_string(&mut reader).unwrap());
        assert_eq!(guest.write(1, &text), "success");
        ok!(guest, fd_close(1));
        assert!(reading.join().unwrap() == text);
    }
}

#[test]
fn a_wait_on_a_socket_is_ended() {
    for &form in Form::TIMED {
        let (mut guest, address) = server(form);
        assert_interrupted(&mut guest, "sock_accept", [LISTENER, 0, OUT]);
        let _client = TcpStream::connect(address).unwrap();
        ok!(guest, sock_accept(LISTENER, 0, OUT));
        let fd = guest.u32_at(OUT);
        let [_, iovs, count, _] = transfer(&mut guest, fd);
        assert_interrupted(&mut guest, "sock_recv", [fd, iovs, count, 0, OUT, OUT + 4]);
        assert_interrupted(&mut guest, "sock_send", [fd, iovs, count, 0, OUT]);
    }
}

#[test]
fn opening_a_fifo_waits_for_the_other_end_and_no_longer_than_the_deadline() {
    for &form in Form::TIMED {
        let folder = tempfile::tempdir().unwrap();
        let [requests, replies] = ["requests", "replies"].map(|name| folder.path().join(name));
        make_fifo(&requests);
        make_fifo(&replies);
        let mut guest = Guest::of(form, &mut given(folder.path()));
        let name = guest.put(b"requests");
        for rights in [READ, WRITE] {
            assert_interrupted(
                &mut guest,
                "path_open",
                [DIR, 0, name, 8, 0, rights, 0, 0, OUT],
            );
        }
        if !cfg!(target_os = "linux") {
            continue;
        }
        // The peer opens both before it writes, and writes only when it has been written to.
        let peer = thread::spawn(move || {
            let mut requests = File::options().write(true).open(requests).unwrap();
            let mut greeting = [0; 2];
            File::open(replies)
                .unwrap()
                .read_exact(&mut greeting)
                .unwrap();
            requests.write_all(&greeting).unwrap();
        });
        let (input, output) = (
            guest.open("requests", 0, READ, 0),
            guest.open("replies", 0, WRITE, 0),
        );
        let args = transfer(&mut guest, input);
        assert_interrupted(&mut guest, "fd_read", args);
        assert_eq!(guest.write(output, "hi"), "success");
        assert_eq!(guest.read(input).unwrap(), "hi");
        peer.join().unwrap();
    }
}

/// Takes long over any number of bytes, and longer over more.
struct Slow;

impl rand_core::TryRng for Slow {
    type Error = std::convert::Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Self::Error> {
        Ok(self.next_u64() as u32)
    }

    fn try_next_u64(&mut self) -> Result<u64, Self::Error> {
        Ok(0)
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Self::Error> {
        thread::sleep(Duration::from_nanos(200 * bytes.len() as u64));
        Ok(())
    }
}

#[test]
fn a_long_call_is_ended_part_way() {
    for &form in Form::TIMED {
        let folder = tempfile::tempdir().unwrap();
        let mut guest = Guest::of(form, given(folder.path()).secure_random(Slow));
        assert_interrupted(&mut guest, "random_get", [0, MEMORY_SIZE]);

        let fd = guest.open("file", crate::guest::CREAT, WRITE, 0);
        let everything = guest.iovecs(&[(0, MEMORY_SIZE); 250]);
        assert_interrupted(&mut guest, "fd_write", [fd, everything, 250, OUT]);
        assert!(fs::metadata(folder.path().join("file")).unwrap().len() < 250 * MEMORY_SIZE);
    }
}
