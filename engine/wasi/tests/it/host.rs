//! What a guest can do to the process that hosts it. Each test changes or measures the whole
//! process, so it runs in one of its own.
#![allow(unsafe_code)]

use std::net::TcpStream;
use std::process::Command;
use std::{env, fs, io, thread};

use breakeven_wasi::WasiCtx;

use crate::guest::{CREAT, DIR, DIRECTORY, Form, Guest, OUT, READ, WRITE, call, given, ok};
use crate::poll::{poll, readable};
use crate::sockets::{LISTENER, server};
use crate::tree::{crowded_folder, make_fifo};

fn in_own_process(test: fn()) {
    if env::var_os("IS_OWN_PROCESS").is_some() {
        return test();
    }
    let mut child = Command::new(env::current_exe().unwrap());
    child.args(["--exact", thread::current().name().unwrap()]);
    let output = child.env("IS_OWN_PROCESS", "").output().unwrap();
    assert!(
        String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed"),
        "{output:?}"
    );
}

fn limit(resource: u32, most: u64) {
    let limit = libc::rlimit {
        rlim_cur: most,
        rlim_max: most,
    };
    // SAFETY: the call only reads `limit`.
    assert_eq!(unsafe { libc::setrlimit(resource as _, &limit) }, 0);
}

#[test]
fn no_write_kills_a_host_that_keeps_the_default_for_sigpipe() {
    in_own_process(|| {
        // SAFETY: no handler is installed.
        unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
        for form in Form::alike() {
            let (mut guest, address) = server(form);
            drop(TcpStream::connect(address).unwrap());
            ok!(guest, sock_accept(LISTENER, 0, OUT));
            let (fd, iovs) = (guest.u32_at(OUT), guest.iovecs(&[(0, 1)]));
            while call!(guest, sock_send(fd, iovs, 1, 0, OUT)) != "pipe" {}
            assert_eq!(guest.write(fd, "x"), "pipe");

            let folder = tempfile::tempdir().unwrap();
            make_fifo(&folder.path().join("fifo"));
            let (_, writer) = io::pipe().unwrap();
            guest.restart(given(folder.path()).stdout(writer));
            let reader = guest.open("fifo", 0, READ | WRITE, 0);
            let fifo = guest.open("fifo", 0, WRITE, 0);
            ok!(guest, fd_close(reader));
            assert_eq!([1, fifo].map(|fd| guest.write(fd, "x")), ["pipe"; 2]);
        }
    });
}

#[test]
fn no_write_kills_a_host_that_limits_the_size_of_files() {
    in_own_process(|| {
        const MOST: u64 = 1 << 30;
        limit(libc::RLIMIT_FSIZE as _, MOST);
        let folder = tempfile::tempdir().unwrap();
        let mut guest = Guest::in_folder(folder.path());
        let (fd, iovs) = (guest.open("file", CREAT, WRITE, 0), guest.iovecs(&[(0, 1)]));
        ok!(guest, fd_seek(fd, MOST, 0, OUT));
        let errnos = [
            guest.write(fd, "x"),
            call!(guest, fd_pwrite(fd, iovs, 1, MOST, OUT)),
            call!(guest, fd_filestat_set_size(fd, MOST + 1)),
            call!(guest, fd_allocate(fd, MOST, 1)),
        ];
        assert_eq!(errnos, ["fbig"; 4]);
    });
}

#[test]
fn a_poll_may_have_more_subscriptions_than_the_process_may_have_descriptors() {
    in_own_process(|| {
        limit(libc::RLIMIT_NOFILE as _, 64);
        let (reader, mut writer) = io::pipe().unwrap();
        io::Write::write_all(&mut writer, b"abc").unwrap();
        let mut guest = Guest::new(WasiCtx::builder().stdin(reader));
        assert_eq!(poll(&mut guest, &[readable(9, 0); 5000]), [[9, 0, 3]; 5000]);
    });
}

#[test]
fn a_guest_that_opens_without_end_leaves_the_host_half_its_descriptors() {
    in_own_process(|| {
        limit(libc::RLIMIT_NOFILE as _, 200);
        let folder = tempfile::tempdir().unwrap();
        let mut guest = Guest::in_folder(folder.path());
        while call!(guest, path_open(DIR, 0, ".", DIRECTORY, READ, 0, 0, OUT)) != "mfile" {}
        assert_eq!(guest.u32_at(OUT), 99);
        let opened: io::Result<Vec<_>> = (0..80).map(|_| fs::File::open(folder.path())).collect();
        opened.unwrap();
    });
}

#[test]
fn many_listings_of_a_large_folder_take_bounded_memory() {
    in_own_process(|| {
        let peak_kib = || -> u64 {
            let status = fs::read_to_string("/proc/self/status").unwrap();
            let peak = status.split("VmHWM:").nth(1).unwrap();
            peak.split_whitespace().next().unwrap().parse().unwrap()
        };
        let folder = crowded_folder(4000);
        let mut guest = Guest::in_folder(folder.path());
        let before = peak_kib();
        // Whole, the listings would take 200 MB.
        for _ in 0..200 {
            ok!(
                guest,
                fd_readdir(guest.open(".", DIRECTORY, READ, 0), 0, 100, 0, 100)
            );
            assert_eq!(guest.u32_at(100), 100);
        }
        assert!(
            peak_kib() - before < 20 << 10,
            "{} KiB",
            peak_kib() - before
        );
    });
}
