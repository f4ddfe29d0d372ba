//! `tcp-socket`.

use std::net::{IpAddr, SocketAddr};

use breakeven_sys::io as sys;
use breakeven_component::Resource;
use breakeven_sys::io::Errno as OsErrno;
use breakeven_sys::io::net::{Shutdown, SocketType, sockopt};

use super::types::{INVALID_STATE, NOT_IN_PROGRESS};
use super::{
    Addressed, Socket, allow, connection, define_common, define_one, descriptor, options, require,
};
use crate::host::{Direction, Errno};
use crate::p2::WasiView;
use crate::p2::io::{InputStream, OutputStream, Pollable, Position, Watch};
use crate::p2::link::{Call, Definer, Only, Result};

/// Linux's default, which the system brings down to its own limit.
const BACKLOG: i32 = 4096;

pub(in crate::p2) type TcpSocket = Socket<State>;
type Handle = Resource<TcpSocket>;
type Streams = (Resource<InputStream>, Resource<OutputStream>);

#[derive(Clone, Copy)]
pub(in crate::p2) struct State {
    phase: Phase,
    backlog: i32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Unbound,
    Binding,
    Bound,
    StartingToListen,
    Listening,
    Connecting,
    Connected,
    /// It may receive, but has sent its last.
    Finished,
    /// With the error that `finish-connect` has yet to give.
    Closed(Option<Errno>),
}

wit_enum!(ShutdownType { Receive = "receive", Send = "send", Both = "both", });

impl TcpSocket {
    pub fn watch(&self) -> Watch {
        match self.state.phase {
            Phase::Connecting => Watch::Descriptor(self.fd, Direction::Write),
            Phase::Listening => Watch::Descriptor(self.fd, Direction::Read),
            _ => Watch::Ready,
        }
    }
}

impl State {
    fn new(phase: Phase) -> Self {
        Self {
            phase,
            backlog: BACKLOG,
        }
    }
}

pub(super) fn define<T: WasiView>(definer: &mut Definer<T>) -> breakeven::Result<()> {
    define_one(
        &mut definer.interface("sockets/tcp-create-socket")?,
        "create-tcp-socket",
        |call, &(family,)| {
            allow(!call.ctx.network.forbids_tcp)?;
            call.create(family, SocketType::STREAM, State::new(Phase::Unbound))
        },
    )?;

    let tcp = &mut definer.interface("sockets/tcp")?;
    tcp.resource::<TcpSocket>("tcp-socket")?;
    define_common(tcp, |state: State| {
        !matches!(
            state.phase,
            Phase::Unbound | Phase::Binding | Phase::Closed(_)
        )
    })?;
    options::define::<T, State>(tcp, [".hop-limit", ".set-hop-limit"])?;
    options::define_keep_alive::<T, State>(tcp)?;

    define_one(
        tcp,
        ".start-bind",
        |call, (this, _, local): &Addressed<State>| call.start_bind(this, local.to_host()),
    )?;
    define_one(
        tcp,
        ".start-connect",
        |call, (this, _, peer): &Addressed<State>| call.start_connect(this, peer.to_host()),
    )?;
    define_one(tcp, ".finish-connect", |call, (this,): &Only<TcpSocket>| {
        call.finish_connect(this)
    })?;
    define_one(tcp, ".start-listen", |call, (this,): &Only<TcpSocket>| {
        let (socket, fd) = call.socket(this)?;
        require(socket.state.phase == Phase::Bound)?;
        sys::net::listen(fd, socket.state.backlog)?;
        call.enter(this, Phase::StartingToListen)
    })?;
    for (name, from, to) in [
        (".finish-bind", Phase::Binding, Phase::Bound),
        (".finish-listen", Phase::StartingToListen, Phase::Listening),
    ] {
        define_one(tcp, name, move |call, (this,): &Only<TcpSocket>| {
            match call.get(this)?.state.phase == from {
                true => call.enter(this, to),
                false => Err(NOT_IN_PROGRESS.into()),
            }
        })?;
    }
    define_one(tcp, ".accept", |call, (this,): &Only<TcpSocket>| {
        call.accept(this)
    })?;
    define_one(
        tcp,
        ".set-listen-backlog-size",
        |call, (this, size): &(Handle, u64)| {
            let ((socket, fd), backlog) =
                (call.socket(this)?, (*size).try_into().unwrap_or(i32::MAX));
            match socket.state.phase {
                _ if backlog == 0 => return Err(Errno::Inval.into()),
                Phase::Listening => sys::net::listen(fd, backlog)?,
                phase => require(matches!(phase, Phase::Unbound | Phase::Bound))?,
            }
            call.get(this)?.state.backlog = backlog;
            Ok(())
        },
    )?;
    define_one(
        tcp,
        ".shutdown",
        |call, (this, how): &(Handle, ShutdownType)| call.shut_down(this, *how),
    )?;
    tcp.func(".is-listening", |call, (this,): &Only<TcpSocket>| {
        Ok(call.get(this)?.state.phase == Phase::Listening)
    })?;
    tcp.func(".subscribe", |call, (this,): &Only<TcpSocket>| {
        call.push_child(Pollable::Tcp(this.rep()), this)
    })
}

fn check_unicast(address: SocketAddr) -> Result {
    match address.ip() {
        ip if ip.is_multicast() => Err(Errno::Inval.into()),
        IpAddr::V4(ip) if ip.is_broadcast() => Err(Errno::Inval.into()),
        _ => Ok(()),
    }
}

impl Call<'_> {
    fn enter(&mut self, this: &Handle, phase: Phase) -> Result {
        self.get(this)?.state.phase = phase;
        Ok(())
    }

    fn streams(&mut self, fd: u32) -> Result<Streams> {
        Ok((
            self.push(InputStream::new(fd, Position::Next))?,
            self.push(OutputStream::new(fd, Position::Next))?,
        ))
    }

    fn start_bind(&mut self, this: &Handle, local: SocketAddr) -> Result {
        allow(self.ctx.network.binds(local, false))?;
        let (socket, fd) = self.socket(this)?;
        require(socket.state.phase == Phase::Unbound)?;
        socket.family.check_local(local)?;
        check_unicast(local)?;
        // A port that a closed connection still holds is free, as the interface requires.
        sockopt::set_socket_reuseaddr(fd, local.port() != 0)?;
        sys::net::bind(fd, &local)?;
        self.enter(this, Phase::Binding)
    }

    fn start_connect(&mut self, this: &Handle, peer: SocketAddr) -> Result {
        allow(self.ctx.network.reaches(peer))?;
        let (socket, fd) = self.socket(this)?;
        require(matches!(socket.state.phase, Phase::Unbound | Phase::Bound))?;
        socket.family.check_remote(peer)?;
        check_unicast(peer)?;
        let phase = match sys::net::connect(fd, &peer) {
            Ok(()) | Err(OsErrno::INPROGRESS | OsErrno::INTR) => Phase::Connecting,
            Err(error) => Phase::Closed(Some(error.into())),
        };
        self.enter(this, phase)
    }

    fn finish_connect(&mut self, this: &Handle) -> Result<Streams> {
        let (socket, fd) = self.socket(this)?;
        let outcome = match socket.state.phase {
            Phase::Closed(Some(errno)) => Err(errno),
            Phase::Connecting => match sockopt::socket_error(fd)? {
                Ok(()) if sys::net::getpeername(fd).is_err() => return Err(Errno::Again.into()),
                outcome => outcome.map_err(Errno::from),
            },
            _ => return Err(NOT_IN_PROGRESS.into()),
        };
        self.enter(
            this,
            outcome.map_or(Phase::Closed(None), |()| Phase::Connected),
        )?;
        outcome?;
        self.streams(socket.fd)
    }

    fn accept(
        &mut self,
        this: &Handle,
    ) -> Result<(Handle, Resource<InputStream>, Resource<OutputStream>)> {
        let listener = *self.get(this)?;
        require(listener.state.phase == Phase::Listening)?;
        let fd = self
            .ctx
            .descriptors
            .insert_with(|descriptors| -> Result<_> {
                Ok(descriptor(
                    connection(descriptors, listener.fd)?.accept_now()?,
                ))
            })?;
        let socket = self.push(Socket {
            fd,
            family: listener.family,
            state: State::new(Phase::Connected),
        })?;
        let (input, output) = self.streams(fd)?;
        Ok((socket, input, output))
    }

    fn shut_down(&mut self, this: &Handle, how: ShutdownType) -> Result {
        let Socket { fd, state, .. } = *self.get(this)?;
        if !matches!(state.phase, Phase::Connected | Phase::Finished) {
            return Err(INVALID_STATE.into());
        }
        let connection = connection(&mut self.ctx.descriptors, fd)?;
        if how != ShutdownType::Send {
            // It fails if the peer has gone, which has the same effect.
            let _ = connection.shut_down(Shutdown::Read);
        }
        if how != ShutdownType::Receive && state.phase == Phase::Connected {
            let shared = self.ctx.shares.of(fd);
            shared.has_sent_last = true;
            connection.send_last(std::mem::take(&mut shared.unsent))?;
            self.enter(this, Phase::Finished)?;
        }
        Ok(())
    }
}
