//! `wasi:sockets`, against sockets that each test opens on loopback.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};

use breakeven_wasi::WasiCtx;

use super::streams::{BLOCKED, BUFFER, guest};
use crate::components::guest::{Answer, Guest};

const ACCESS_DENIED: Option<u8> = Some(0);
const INVALID_ARGUMENT: Option<u8> = Some(2);
const INVALID_STATE: Option<u8> = Some(5);
const ADDRESS_IN_USE: Option<u8> = Some(7);
const DATAGRAM_TOO_LARGE: Option<u8> = Some(13);

fn listener() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

fn create(guest: &mut Guest, protocol: &str) -> u64 {
    guest
        .call(&format!("[static]{protocol}-socket.create"), &[])
        .ok()
}

/// Calls a method with a port on loopback, and gives its error.
fn with_port(guest: &mut Guest, method: &str, socket: u64, port: u16) -> Option<u8> {
    guest
        .call(method, &[socket, 0, port.into(), 127, 0, 0, 1])
        .error(4)
}

/// Sends so many bytes, to a port on loopback or else to the socket's peer, and gives the error.
fn send(guest: &mut Guest, socket: u64, len: u64, port: Option<u16>) -> Option<u8> {
    let (has_port, port) = (port.is_some().into(), port.unwrap_or(0).into());
    guest
        .call(
            "udp-socket.send",
            &[socket, 0, len, has_port, 0, port, 127, 0, 0, 1],
        )
        .error(4)
}

fn local_port(guest: &mut Guest, protocol: &str, socket: u64) -> u16 {
    guest
        .call(&format!("{protocol}-socket.get-local-address"), &[socket])
        .word(8) as u16
}

#[test]
fn a_guest_reaches_only_what_it_is_granted() {
    let ((_granted, port), (_other, elsewhere)) = (listener(), listener());
    let mut guest = guest(
        WasiCtx::builder()
            .allow_host(&format!("127.0.0.1:{port}"))
            .unwrap(),
    );
    let (tcp, udp) = (create(&mut guest, "tcp"), create(&mut guest, "udp"));
    assert_eq!(
        with_port(&mut guest, "tcp-socket.connect", tcp, elsewhere),
        ACCESS_DENIED
    );
    assert_eq!(
        with_port(&mut guest, "tcp-socket.bind", tcp, 0),
        ACCESS_DENIED
    );
    assert_eq!(
        guest.call("tcp-socket.listen", &[tcp]).error(4),
        ACCESS_DENIED
    );
    let stranger = UdpSocket::bind("127.0.0.1:0").unwrap();
    let strangers = stranger.local_addr().unwrap().port();
    assert_eq!(
        with_port(&mut guest, "udp-socket.connect", udp, strangers),
        ACCESS_DENIED
    );
    assert_eq!(send(&mut guest, udp, 1, Some(strangers)), ACCESS_DENIED);
    for (name, is_known) in [("localhost", false), ("127.0.0.1", true)] {
        let name = guest.poke(name);
        assert_eq!(
            guest.call("resolve-addresses", &name).error(4).is_none(),
            is_known
        );
    }
    assert_eq!(with_port(&mut guest, "tcp-socket.connect", tcp, port), None);
    assert_eq!(
        with_port(&mut guest, "tcp-socket.connect", tcp, port),
        INVALID_STATE
    );
}

#[test]
fn a_connection_reads_while_it_writes_and_outlives_its_handle() {
    let ((listener, port), mut guest) = (listener(), guest(WasiCtx::builder().inherit_network()));
    let socket = create(&mut guest, "tcp");
    assert_eq!(
        guest.write_via("tcp-socket.send", &[socket], &[], ""),
        INVALID_STATE
    );
    assert_eq!(
        with_port(&mut guest, "tcp-socket.connect", socket, port),
        None
    );
    let input = guest.call("tcp-socket.receive", &[socket]).word(0);
    assert_eq!(
        guest.handle("[stream-read-0]read-via-stream", &[input, BUFFER, 0]),
        BLOCKED
    );
    let peer = std::thread::spawn(move || {
        let (mut stream, mut bytes) = (listener.accept().unwrap().0, Vec::new());
        let size = stream.read_to_end(&mut bytes).unwrap();
        write!(stream, "{size}").unwrap();
    });
    assert_eq!(
        guest.write_via("tcp-socket.send", &[socket], &[], &"x".repeat(20_000_000)),
        None
    );
    assert_eq!(
        guest.write_via("tcp-socket.send", &[socket], &[], ""),
        INVALID_STATE
    );
    guest.call("[resource-drop]tcp-socket", &[socket]);
    guest.await_end(input);
    assert_eq!(guest.collect(input), "20000000");
    peer.join().unwrap();
}

#[test]
fn a_listener_streams_connections_and_has_its_port_until_the_stream_is_dropped() {
    let mut guest = guest(WasiCtx::builder().inherit_network());
    let (socket, rival) = (create(&mut guest, "tcp"), create(&mut guest, "tcp"));
    assert_eq!(with_port(&mut guest, "tcp-socket.bind", socket, 0), None);
    assert_eq!(
        with_port(&mut guest, "tcp-socket.bind", socket, 0),
        INVALID_STATE
    );
    let (port, arrivals) = (
        local_port(&mut guest, "tcp", socket),
        guest.call("tcp-socket.listen", &[socket]).ok(),
    );
    assert_eq!(
        guest.call("tcp-socket.listen", &[socket]).error(4),
        INVALID_STATE
    );
    guest.call("[resource-drop]tcp-socket", &[socket]);
    assert_eq!(
        guest.handle("[stream-read-0]tcp-socket.listen", &[arrivals, BUFFER, 4]),
        BLOCKED
    );
    let client = TcpStream::connect(("127.0.0.1", port)).unwrap();
    assert_eq!(guest.await_end(arrivals) >> 4, 1);
    let accepted = Answer(guest.peek(BUFFER, 4)).word(0);
    assert_eq!(
        guest.write_via("tcp-socket.send", &[accepted], &[], "hi"),
        None
    );
    assert_eq!(std::io::read_to_string(client).unwrap(), "hi");
    assert_eq!(
        with_port(&mut guest, "tcp-socket.bind", rival, port),
        ADDRESS_IN_USE
    );
    guest.call("[stream-drop-readable-0]tcp-socket.listen", &[arrivals]);
    assert_eq!(with_port(&mut guest, "tcp-socket.bind", rival, port), None);
}

#[test]
fn datagrams_go_to_and_come_from_granted_peers_alone() {
    let [peer, stranger] = [(); 2].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
    let address = peer.local_addr().unwrap();
    let mut guest = guest(WasiCtx::builder().allow_host(&address.to_string()).unwrap());
    let socket = create(&mut guest, "udp");
    assert_eq!(
        guest.call("udp-socket.receive", &[socket]).error(4),
        INVALID_STATE
    );
    assert_eq!(send(&mut guest, socket, 1, None), INVALID_ARGUMENT);
    assert_eq!(send(&mut guest, socket, 3, Some(address.port())), None);
    let (size, from) = peer.recv_from(&mut [0; 9]).unwrap();
    assert_eq!(
        (size, from.port()),
        (3, local_port(&mut guest, "udp", socket))
    );
    stranger.send_to(b"no", from).unwrap();
    peer.send_to(b"yes", from).unwrap();
    let datagram = guest.call("udp-socket.receive", &[socket]);
    assert_eq!(guest.peek(datagram.ok(), datagram.word(8)), b"yes");

    assert_eq!(
        guest.call("udp-socket.disconnect", &[socket]).error(4),
        INVALID_STATE
    );
    assert_eq!(
        with_port(&mut guest, "udp-socket.connect", socket, address.port()),
        None
    );
    assert_eq!(send(&mut guest, socket, 1 << 16, None), DATAGRAM_TOO_LARGE);
    assert_eq!(send(&mut guest, socket, 1, None), None);
    assert_eq!(
        guest.call("udp-socket.disconnect", &[socket]).error(4),
        None
    );
}
