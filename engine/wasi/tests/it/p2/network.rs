//! `wasi:sockets`, against sockets that each test opens on loopback.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream, UdpSocket};

use breakeven_wasi::WasiCtx;

use crate::components::guest::{Answer, Guest};

const ACCESS_DENIED: Option<u8> = Some(1);

fn listener() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

/// Calls `start-bind` or `start-connect` with a port on loopback.
fn start(guest: &mut Guest, method: &str, socket: u64, port: u16) -> Answer {
    let network = guest.handle("instance-network", &[]);
    guest.call(method, &[socket, network, 0, port.into(), 127, 0, 0, 1])
}

/// The socket and its two streams.
fn connect(guest: &mut Guest, port: u16) -> [u64; 3] {
    let socket = guest.call("create-tcp-socket", &[]).ok();
    start(guest, "tcp-socket.start-connect", socket, port).ok();
    guest.wait("tcp-socket", socket);
    let streams = guest.call("tcp-socket.finish-connect", &[socket]);
    [socket, streams.ok(), streams.word(8)]
}

#[test]
fn by_default_there_is_no_network() {
    let ((_listener, address), mut guest) = (listener(), Guest::new(&mut WasiCtx::builder()));
    let (tcp, udp) = (
        guest.call("create-tcp-socket", &[]).ok(),
        guest.call("create-udp-socket", &[]).ok(),
    );
    for (method, socket, port) in [
        ("tcp-socket.start-connect", tcp, address.port()),
        ("tcp-socket.start-bind", tcp, 0),
        ("udp-socket.start-bind", udp, 0),
    ] {
        assert_eq!(
            start(&mut guest, method, socket, port).error(1),
            ACCESS_DENIED,
            "{method}"
        );
    }
    let (network, [at, len]) = (
        guest.handle("instance-network", &[]),
        guest.poke("localhost"),
    );
    assert!(
        guest
            .call("resolve-addresses", &[network, at, len])
            .error(4)
            .is_some()
    );
}

#[test]
fn a_granted_host_is_reached_at_its_port_alone() {
    let ((granted, address), (_other, elsewhere)) = (listener(), listener());
    let mut guest = Guest::new(
        WasiCtx::builder()
            .allow_host(&format!("localhost:{}", address.port()))
            .unwrap(),
    );
    let (network, [at, len]) = (
        guest.handle("instance-network", &[]),
        guest.poke("localhost"),
    );
    let lookup = guest.call("resolve-addresses", &[network, at, len]).ok();
    assert_eq!(
        guest
            .call("resolve-address-stream.resolve-next-address", &[lookup])
            .word(0)
            & 0xff_00ff,
        0x01_0000
    );

    let socket = guest.call("create-tcp-socket", &[]).ok();
    assert_eq!(
        start(
            &mut guest,
            "tcp-socket.start-connect",
            socket,
            elsewhere.port()
        )
        .error(1),
        ACCESS_DENIED
    );
    assert_eq!(
        start(&mut guest, "tcp-socket.start-bind", socket, address.port()).error(1),
        ACCESS_DENIED
    );
    let [_, input, _] = connect(&mut guest, address.port());
    granted.accept().unwrap().0.write_all(b"hello").unwrap();
    assert_eq!(guest.read_to_end(input), "hello");
}

#[test]
fn what_a_full_connection_holds_back_is_sent_after_a_shutdown() {
    let ((listener, address), mut guest) =
        (listener(), Guest::new(WasiCtx::builder().inherit_network()));
    let [socket, _, output] = connect(&mut guest, address.port());
    let ([at, len], mut written) = (guest.poke(vec![7; 1 << 16]), 0);
    while guest.call("output-stream.check-write", &[output]).word(8) > 0 {
        guest.call("output-stream.write", &[output, at, len]).ok();
        written += len;
    }
    guest.call("tcp-socket.shutdown", &[socket, 1]).ok();
    assert_eq!(guest.write(output, "more").error(4), Some(1));
    let read = listener
        .accept()
        .unwrap()
        .0
        .read_to_end(&mut Vec::new())
        .unwrap();
    assert_eq!(read as u64, written);
}

#[test]
fn a_guest_with_the_network_accepts_connections() {
    let mut guest = Guest::new(WasiCtx::builder().inherit_network());
    let socket = guest.call("create-tcp-socket", &[]).ok();
    start(&mut guest, "tcp-socket.start-bind", socket, 0).ok();
    for step in ["finish-bind", "start-listen", "finish-listen"] {
        guest.call(&format!("tcp-socket.{step}"), &[socket]).ok();
    }
    let port = guest.call("tcp-socket.local-address", &[socket]).word(8) as u16;
    TcpStream::connect(("127.0.0.1", port))
        .unwrap()
        .write_all(b"knock")
        .unwrap();
    guest.wait("tcp-socket", socket);
    let input = guest.call("tcp-socket.accept", &[socket]).word(8);
    assert_eq!(guest.read_to_end(input), "knock");
}

#[test]
fn datagrams_go_to_and_come_from_granted_hosts_alone() {
    let [granted, stranger] = [(); 2].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
    let mut guest = Guest::new(
        WasiCtx::builder()
            .allow_host(&granted.local_addr().unwrap().to_string())
            .unwrap(),
    );
    let (socket, network) = (
        guest.call("create-udp-socket", &[]).ok(),
        guest.handle("instance-network", &[]),
    );
    guest.call("udp-socket.start-bind", &[socket, network]).ok();
    guest.call("udp-socket.finish-bind", &[socket]).ok();
    let streams = guest.call("udp-socket.stream", &[socket]);
    let (incoming, outgoing) = (streams.ok(), streams.word(8));

    let mut send = |to: &UdpSocket| {
        let ([at, len], port) = (
            guest.poke("ping"),
            u32::from(to.local_addr().unwrap().port()),
        );
        let datagram = [
            at as u32,
            len as u32,
            1,
            0,
            port | 127 << 16,
            1 << 8,
            0,
            0,
            0,
            0,
            0,
        ];
        let [at, _] = guest.poke(datagram.map(u32::to_le_bytes).concat());
        guest
            .call("outgoing-datagram-stream.send", &[outgoing, at, 1])
            .error(8)
    };
    assert_eq!((send(&stranger), send(&granted)), (ACCESS_DENIED, None));
    let (_, from) = granted.recv_from(&mut [0; 4]).unwrap();
    stranger.send_to(b"no", from).unwrap();
    granted.send_to(b"pong", from).unwrap();
    let list = loop {
        guest.wait("incoming-datagram-stream", incoming);
        let list = guest.call("incoming-datagram-stream.receive", &[incoming, 9]);
        if list.word(8) > 0 {
            break list;
        }
    };
    assert_eq!((list.word(8), guest.peek(list.ok() + 4, 1)), (1, vec![4]));
}
