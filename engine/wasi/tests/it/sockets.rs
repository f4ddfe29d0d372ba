use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use breakeven_wasi::WasiCtx;

use crate::guest::{Guest, NONBLOCK, OUT, call, ok};
use crate::poll::{HOUR, clock, poll, readable};

const LISTENER: u64 = 3;

#[test]
fn a_guest_serves_a_client_without_blocking() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let mut guest = Guest::new(WasiCtx::builder().preopened_listener(listener));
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
fn only_sockets_take_socket_calls() {
    let mut guest = Guest::new(&mut WasiCtx::builder());
    assert_eq!(call!(guest, sock_accept(LISTENER, 0, OUT)), "badf");
    assert_eq!(call!(guest, sock_accept(1, 0, OUT)), "notsock");
    assert_eq!(call!(guest, sock_send(1, 0, 0, 0, OUT)), "notsock");
}
