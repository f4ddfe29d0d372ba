//! Sockets. A guest cannot make one, so the checks that serve a client run only where the host can
//! be handed a listener.

use super::{BADF, Check, DIR, Kind, NOT_OPEN, check};
use crate::guest::{Call, Expr, Guest, u8_at, u32_at, wasi};

/// What the client sends first. After that it echoes what it receives.
pub const REQUEST: &str = "ping";

const SOCKET_STREAM: i64 = 6;
const WAITALL: i64 = 2;
const SHUT_WRITE: i64 = 2;

pub const SOCKETS: &[Check] = &[
    check("sock_accept", "descriptor", |g| {
        let out = g.buffer(4);
        needs_socket(g, wasi!(sock_accept(NOT_OPEN, 0, out)));
    }),
    check("sock_recv", "descriptor", |g| {
        let (iovs, out) = (g.text("room"), g.buffer(8));
        needs_socket(g, wasi!(sock_recv(NOT_OPEN, iovs, 1, 0, out, out + 4)));
    }),
    check("sock_send", "descriptor", |g| {
        let (iovs, out) = (g.text("pong"), g.buffer(4));
        needs_socket(g, wasi!(sock_send(NOT_OPEN, iovs, 1, 0, out)));
    }),
    check("sock_shutdown", "descriptor", |g| {
        needs_socket(g, wasi!(sock_shutdown(NOT_OPEN, SHUT_WRITE)))
    }),
    check("sock_accept", "client", |g| {
        let (fd, out) = (accept(g), g.buffer(24));
        let errno = g.attempt(wasi!(fd_fdstat_get(fd, out)));
        g.expect(
            "a stream socket",
            errno.is(0) & u8_at(out).is(SOCKET_STREAM),
        );
    })
    .that(Kind::Serves),
    check("sock_recv", "client", |g| {
        let fd = accept(g);
        receive(g, &fd, REQUEST, "what the client sent");
    })
    .that(Kind::Serves),
    check("sock_send", "client", |g| {
        let (fd, iovs, out) = (accept(g), g.text("pong"), g.buffer(4));
        g.succeeds(wasi!(sock_send(&fd, iovs, 1, 0, out)));
        g.expect("the count of bytes sent", u32_at(out).is(4));
        receive(
            g,
            &fd,
            &format!("{REQUEST}pong"),
            "the client to echo what was sent",
        );
    })
    .that(Kind::Serves),
    check("sock_shutdown", "client", |g| {
        let (fd, iovs, out) = (accept(g), g.text("pong"), g.buffer(4));
        g.succeeds(wasi!(sock_shutdown(&fd, SHUT_WRITE)));
        g.refused(
            "sending to be refused afterwards",
            wasi!(sock_send(&fd, iovs, 1, 0, out)),
        );
    })
    .that(Kind::Serves),
];

fn needs_socket(g: &mut Guest, call: Call) {
    g.refused_with(BADF, "`badf` for a closed descriptor", call);
}

/// Accepts on the listener, which is descriptor 3, or 4 if the folder comes first.
fn accept(g: &mut Guest) -> Expr {
    let (fdstat, out) = (g.buffer(24), g.buffer(4));
    g.succeeds(wasi!(fd_fdstat_get(DIR, fdstat)));
    let listener = u8_at(fdstat).is_not(SOCKET_STREAM) + DIR;
    g.succeeds(wasi!(sock_accept(listener, 0, out)));
    u32_at(out)
}

fn receive(g: &mut Guest, fd: &Expr, text: &str, expected: &'static str) {
    let len = text.len() as i64;
    let (buffer, out) = (g.buffer(len), g.buffer(8));
    let iovs = g.iovecs(&[(buffer, len)]);
    g.succeeds(wasi!(sock_recv(fd, iovs, 1, WAITALL, out, out + 4)));
    let received = g.reads(buffer, text);
    g.expect(expected, received & u32_at(out).is(len));
}
