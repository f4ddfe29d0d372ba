//! `tcp-socket`.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use breakeven_component::Resource;
use breakeven_sys::io::net::{SocketType, sockopt};
use breakeven_sys::io::{self as sys, Errno as OsErrno};

use super::types::{Family, NOT_IN_PROGRESS};
use super::{Socket, allow, define_addresses, descriptor, options, require};
use crate::WasiView;
use crate::common::link::{Call, ErrorCode, Interface, Only, Result};
use crate::host::{Connection, Errno};

/// Linux's default, which the system brings down to its own limit.
const BACKLOG: i32 = 4096;

/// A TCP socket.
pub type TcpSocket = Socket<State>;
pub(crate) type Handle = Resource<TcpSocket>;

#[derive(Clone, Copy)]
pub struct State {
    pub(crate) phase: Phase,
    backlog: i32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    Unbound,
    /// Only 0.2 takes two calls to bind, and two to listen.
    Binding,
    Bound,
    StartingToListen,
    Listening,
    Connecting,
    /// With the halves whose streams a guest of 0.3 has asked for.
    Connected {
        has_sent: bool,
        has_received: bool,
    },
    /// With the error that finishing the connection has yet to give.
    Closed(Option<Errno>),
}

const CONNECTED: Phase = Phase::Connected {
    has_sent: false,
    has_received: false,
};

impl State {
    fn new(phase: Phase) -> Self {
        Self {
            phase,
            backlog: BACKLOG,
        }
    }
}

/// Defines the resource, and the methods that every version has.
pub(crate) fn define<E: ErrorCode, T: WasiView>(tcp: &mut Interface<T>) -> breakeven::Result<()> {
    tcp.resource::<TcpSocket>("tcp-socket")?;
    define_addresses::<E, T, State>(tcp, |state| {
        !matches!(
            state.phase,
            Phase::Unbound | Phase::Binding | Phase::Closed(_)
        )
    })?;
    options::define::<E, T, State>(tcp, "hop-limit")?;
    options::define_keep_alive::<E, T, State>(tcp)?;
    tcp.fallible::<E, _, _>(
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
    let is_listening = tcp.version.getter(".is-listening");
    tcp.func(&is_listening, |call, (this,): &Only<TcpSocket>| {
        Ok(call.get(this)?.state.phase == Phase::Listening)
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
    pub fn create_tcp(&mut self, family: Family) -> Result<Handle> {
        allow(!self.ctx.network.forbids_tcp)?;
        self.create(family, SocketType::STREAM, State::new(Phase::Unbound))
    }

    pub fn enter(&mut self, this: &Handle, phase: Phase) -> Result {
        self.get(this)?.state.phase = phase;
        Ok(())
    }

    pub fn bind_tcp(&mut self, this: &Handle, local: SocketAddr, then: Phase) -> Result {
        allow(self.ctx.network.binds(local, false))?;
        let (socket, fd) = self.socket(this)?;
        require(socket.state.phase == Phase::Unbound)?;
        socket.family.check_local(local)?;
        check_unicast(local)?;
        // A port that a closed connection still holds is free, as the interface requires. On Linux, the
        // socket that had it must have said so too.
        sockopt::set_socket_reuseaddr(fd, true)?;
        sys::net::bind(fd, &local)?;
        self.enter(this, then)
    }

    /// A socket that is not bound listens on any free port of every address.
    pub fn listen(&mut self, this: &Handle, then: Phase) -> Result {
        allow(
            self.ctx
                .network
                .binds((Ipv4Addr::UNSPECIFIED, 0).into(), false),
        )?;
        let (socket, fd) = self.socket(this)?;
        require(matches!(socket.state.phase, Phase::Unbound | Phase::Bound))?;
        sys::net::listen(fd, socket.state.backlog)?;
        self.enter(this, then)
    }

    pub fn start_connect(&mut self, this: &Handle, peer: SocketAddr) -> Result {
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

    /// It fails with `Again` while the connection is being made.
    pub fn finish_connect(&mut self, this: &Handle) -> Result {
        let (socket, fd) = self.socket(this)?;
        let outcome = match socket.state.phase {
            Phase::Closed(Some(errno)) => Err(errno),
            Phase::Connecting => match sockopt::socket_error(fd)? {
                Ok(()) if sys::net::getpeername(fd).is_err() => return Err(Errno::Again.into()),
                outcome => outcome.map_err(Errno::from),
            },
            _ => return Err(NOT_IN_PROGRESS.into()),
        };
        self.enter(this, outcome.map_or(Phase::Closed(None), |()| CONNECTED))?;
        Ok(outcome?)
    }

    /// Takes a connection that is waiting, or fails with `Again`.
    pub fn accept(&mut self, listener: &mut Connection, family: Family) -> Result<Handle> {
        let descriptors = &mut self.ctx.descriptors;
        let fd = descriptors.insert_with(|_| listener.accept_now().map(descriptor))?;
        self.push(Socket {
            fd,
            family,
            state: State::new(CONNECTED),
        })
    }
}
