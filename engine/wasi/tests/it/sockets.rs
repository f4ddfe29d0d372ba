use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};

use breakeven_wasi::WasiCtx;

use crate::guest::{Form, Guest, NONBLOCK, OUT, call, ok};
use crate::poll::{HOUR, clock, poll, readable};

pub const LISTENER: u64 = 3;

#[test]
fn a_guest_serves_a_client_without_blocking() {
    Form::alike().for_each(serve_without_blocking);
}

/// A guest with a listener, and the address at which to reach it.
pub fn server(form: Form) -> (Guest, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    (
        Guest::of(form, WasiCtx::builder().preopened_listener(listener)),
        address,
    )
}

fn serve_without_blocking(form: Form) {
    let (mut guest, address) = server(form);
    ok!(guest, fd_fdstat_set_flags(LISTENER, NONBLOCK));
    assert_eq!(call!(guest, sock_accept(LISTENER, 0, OUT)), "again");

    let mut client = TcpStream::connect(address).unwrap();
    assert_eq!(
        poll(&mut guest, &[readable(1, LISTENER), clock(2, HOUR, false)]),
        [[1, 0, 0]]
    );
    ok!(guest, sock_accept(LISTENER, NONBLOCK, OUT));
    let fd = guest.u32_at(OUT);
    assert_eq!(guest.read(fd).unwrap_err(), "again");
    assert_eq!(
        poll(&mut guest, &[readable(1, fd), clock(2, 1000, false)]),
        [[2, 0, 0]]
    );

    client.write_all(b"ping").unwrap();
    assert_eq!(poll(&mut guest, &[readable(1, fd)]), [[1, 0, 4]]);
    let (buffer, peek) = (guest.reserve(4), 1);
    let iovs = guest.iovecs(&[(buffer, 4)]);
    ok!(guest, sock_recv(fd, iovs, 1, peek, OUT, OUT + 4));
    assert_eq!(guest.read(fd).unwrap(), "ping");

    ok!(guest, sock_send(fd, iovs, 1, 0, OUT));
    ok!(guest, sock_shutdown(fd, 2));
    let mut reply = String::new();
    client.read_to_string(&mut reply).unwrap();
    assert_eq!(reply, "ping");
}

#[test]
fn a_receive_that_waits_for_all_gets_all() {
    for form in Form::alike() {
        let (mut guest, address) = server(form);
        let client = std::thread::spawn(move || {
            let mut client = TcpStream::connect(address).unwrap();
            client.write_all(b"pi").unwrap();
            std::thread::sleep(std::time::Duration::from_millis(20));
            client.write_all(b"ng").unwrap();
        });
        ok!(guest, sock_accept(LISTENER, 0, OUT));
        let (fd, buffer, all) = (guest.u32_at(OUT), guest.reserve(4), 2);
        ok!(
            guest,
            sock_recv(fd, guest.iovecs(&[(buffer, 4)]), 1, all, OUT, OUT + 4)
        );
        assert_eq!(guest.bytes(buffer, 4), b"ping");
        client.join().unwrap();
    }
}

#[test]
fn only_sockets_take_socket_calls() {
    let mut guest = Guest::new(&mut WasiCtx::builder());
    assert_eq!(call!(guest, sock_accept(LISTENER, 0, OUT)), "badf");
    assert_eq!(call!(guest, sock_accept(1, 0, OUT)), "notsock");
    assert_eq!(call!(guest, sock_send(1, 0, 0, 0, OUT)), "notsock");
}
