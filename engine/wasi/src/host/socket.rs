//! Sockets. A guest cannot make one: it can only accept on a listener that it was given.

use std::io::{IoSlice, IoSliceMut};
use std::net::TcpListener;

use breakeven_sys::io as sys;
use rustix::fs::OFlags;
use rustix::net::{RecvAncillaryBuffer, RecvFlags, Shutdown};

use super::{Channel, Direction, FileType, Finish, Result, Waiter};

pub(crate) struct Listener(pub(super) Channel);

pub(crate) struct Connection(pub(super) Channel);

impl Listener {
    /// To the guest it is non-blocking if the embedder made it so.
    pub fn new(listener: TcpListener) -> Self {
        let flags = rustix::fs::fcntl_getfl(&listener);
        let nonblocking = flags.is_ok_and(|flags| flags.contains(OFlags::NONBLOCK));
        Self(Channel::private(
            listener.into(),
            FileType::Socket,
            nonblocking,
        ))
    }

    pub fn is_nonblocking(&self) -> bool {
        !self.0.waits(Direction::Read)
    }

    pub fn accept(&mut self, nonblocking: bool, waiter: &mut Waiter) -> Result<Connection> {
        let fd = self
            .0
            .when_ready(Direction::Read, waiter, |fd, _| sys::accept(fd))?;
        Ok(Connection(Channel::private(
            fd,
            FileType::Socket,
            nonblocking,
        )))
    }
}

impl Connection {
    /// When a receive is over that asks to wait for all its bytes, or does not.
    pub fn finish(&self, flags: RecvFlags) -> Finish {
        if flags == RecvFlags::WAITALL && self.0.waits(Direction::Read) {
            Finish::WhenComplete
        } else {
            Finish::AfterOneStep
        }
    }

    pub fn receive(
        &mut self,
        into: &mut [IoSliceMut],
        flags: RecvFlags,
        waiter: &mut Waiter,
    ) -> Result<usize> {
        if into.is_empty() {
            return Ok(0);
        }
        self.0.when_ready(Direction::Read, waiter, |fd, _| {
            Ok(rustix::net::recvmsg(fd, into, &mut RecvAncillaryBuffer::default(), flags)?.bytes)
        })
    }

    pub(super) fn send(&mut self, from: &[IoSlice], waiter: &mut Waiter) -> Result<usize> {
        self.0
            .when_ready(Direction::Write, waiter, |fd, _| sys::send(fd, from))
    }

    pub fn shut_down(&self, how: Shutdown) -> Result {
        Ok(rustix::net::shutdown(&self.0, how)?)
    }
}
