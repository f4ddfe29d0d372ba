//! Every function, with seeded arguments that are mostly plausible and sometimes wild.

use std::collections::BTreeSet;
use std::fs;
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use breakeven::Trap;
use breakeven_wasi::{Access, BadPointer, FUNCTIONS, I32Exit, MemoryOutputPipe, Signature};
use fastrand::Rng;

use crate::guest::{Arg, Form, Guest, MEMORY_SIZE, NONBLOCK, READ, WRITE, call, given};
use crate::tree::{path, plant, seeds, snapshot};

const CASES: u64 = 60;
const CALLS_PER_CASE: usize = 200;
const EDGES: [u64; 10] = [
    0,
    1,
    255,
    MEMORY_SIZE - 1,
    MEMORY_SIZE,
    (1 << 31) - 1,
    1 << 31,
    u32::MAX as u64,
    1 << 63,
    !0,
];
/// After the folders.
const LISTENER: u64 = 5;

fn wild(rng: &mut Rng) -> u64 {
    if rng.bool() {
        EDGES[rng.usize(..EDGES.len())]
    } else {
        rng.u64(..) >> rng.u8(..64)
    }
}

fn arguments(function: &Signature, guest: &mut Guest, rng: &mut Rng, outside: &str) -> Vec<u64> {
    let mut len = 0;
    let each = function.params.iter().map(|param| {
        let plausible = match param.name {
            "fd" | "old_fd" | "new_fd" if function.name.starts_with("path") && rng.u8(..4) > 0 => {
                rng.u64(3..5)
            }
            "fd" | "old_fd" | "new_fd" | "to" => rng.u64(..11),
            "path" | "old_path" | "new_path" => {
                let prefix = [
                    "",
                    "",
                    "",
                    "",
                    "../../outside/",
                    "out/../outside/",
                    "/",
                    outside,
                ][rng.usize(..8)];
                let path = format!("{prefix}{}", path(rng));
                len = path.len() as u64;
                guest.put(path.as_bytes())
            }
            "iovs" | "ciovs" => {
                len = rng.u64(..4);
                let mut buffer = || (rng.u64(..300), rng.u64(..100));
                guest.iovecs(&[buffer(), buffer(), buffer()])
            }
            "subscriptions" => {
                let words: Vec<_> = (0..21)
                    .map(|_| {
                        if rng.u8(..8) == 0 {
                            wild(rng)
                        } else {
                            rng.u64(..3)
                        }
                    })
                    .collect();
                guest.put_words(&words)
            }
            "path_len" | "old_path_len" | "new_path_len" | "iovs_len" | "ciovs_len" => len,
            "base" | "inheriting" => [READ, WRITE, READ | WRITE, rng.u64(..)][rng.usize(..4)],
            "oflags" | "fdflags" | "fst_flags" => rng.u64(..16) & rng.u64(..16),
            "flags" | "dirflags" | "old_flags" => rng.u64(..2),
            "id" | "whence" | "how" | "count" | "cookie" | "advice" => rng.u64(..4),
            _ => rng.u64(..200),
        };
        match (function.name, param.name) {
            // A length that a disk could grant would fill it.
            ("fd_allocate", "len") => [plausible, 1 << 63][rng.usize(..2)],
            _ if rng.u8(..25) == 0 => wild(rng),
            _ => plausible,
        }
    });
    each.collect()
}

/// Keeps a call from waiting, for a guest that has no deadline to end it.
fn without_waits(function: &Signature, args: &mut [u64]) {
    for (param, arg) in function.params.iter().zip(args) {
        match (function.name, param.name) {
            ("path_open", "fdflags") | ("sock_accept" | "fd_fdstat_set_flags", "flags") => {
                *arg |= NONBLOCK
            }
            _ => {}
        }
    }
}

#[test]
fn no_calls_panic_or_change_anything_outside_the_writable_folder() {
    let forms = Form::alike().chain([Form::Unstable]);
    let mut guests: Vec<_> = forms
        .map(|form| Guest::of(form, &mut Default::default()))
        .collect();
    let (mut worked, [mut succeeded, mut failed, mut ended]) = (BTreeSet::new(), [0; 3]);
    for seed in seeds(CASES) {
        let (mut rng, scene) = (Rng::with_seed(seed), tempfile::tempdir().unwrap());
        let [writable, outside] = ["granted/root", "outside"].map(|name| scene.path().join(name));
        plant(&writable);
        plant(&outside);
        plant(&outside.join("read-only"));
        let before = snapshot(&outside);
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let _clients =
            [(); 2].map(|()| TcpStream::connect(listener.local_addr().unwrap()).unwrap());

        let guest = rng.choice(&mut guests).unwrap();
        let is_timed = Form::TIMED.contains(&guest.form);
        let mut wasi = given(&writable);
        wasi.preopened_dir(outside.join("read-only"), "/ro", Access::ReadOnly)
            .unwrap();
        wasi.arg("fuzz")
            .env("A", "1")
            .stdin(&b"typed"[..])
            .stdout(MemoryOutputPipe::new(500));
        guest.restart(wasi.preopened_listener(listener));
        call!(guest, fd_fdstat_set_flags(LISTENER, NONBLOCK));
        guest.open("file", 0, READ | WRITE, 0);

        for _ in 0..CALLS_PER_CASE {
            let function = rng.choice(&FUNCTIONS).unwrap();
            match function.name {
                "sock_accept" if guest.form == Form::Unstable => continue,
                "poll_oneoff" if !is_timed => continue,
                _ => {}
            }
            let mut args = arguments(
                function,
                guest,
                &mut rng,
                &format!("{}/", outside.display()),
            );
            if !is_timed {
                without_waits(function, &mut args);
            }
            let args: Vec<Arg> = args.into_iter().map(Into::into).collect();
            let make = |guest: &mut Guest| guest.try_call(function.name, &args);
            let result = if is_timed {
                guest.within(Duration::from_millis(10), make)
            } else {
                make(guest)
            };
            match result {
                Ok(errno) if errno == "success" => {
                    worked.insert(function.name);
                    succeeded += 1;
                }
                Ok(_) => failed += 1,
                Err(error) => {
                    let is_late = error.downcast_ref() == Some(&Trap::Interrupt);
                    assert!(
                        is_late || error.is::<BadPointer>() || error.is::<I32Exit>(),
                        "seed {seed}: {error:?}"
                    );
                    ended += 1;
                }
            }
        }
        assert_eq!(snapshot(&outside), before, "seed {seed}");
        let count = |folder| fs::read_dir(folder).unwrap().count();
        assert_eq!(
            [scene.path(), writable.parent().unwrap()].map(count),
            [2, 1],
            "seed {seed}"
        );
    }
    println!(
        "{succeeded} calls succeeded, {failed} gave an errno and {ended} ended the guest; {} functions succeeded",
        worked.len()
    );
    if seeds(CASES).count() >= CASES as usize {
        assert!(worked.len() >= 40, "only these ever succeeded: {worked:?}");
    }
}
