//! `wasi:sockets`: the states of sockets, and what the guest's grants let them do.

mod options;
pub(crate) mod tcp;
pub(crate) mod types;
pub(crate) mod udp;

use std::net::SocketAddr;
use std::os::fd::BorrowedFd;

use breakeven_component::Resource;
use breakeven_sys::io as sys;
use breakeven_sys::io::net::{AddressFamily, SocketType};

use super::link::{Call, ErrorCode, Handled, Interface, Only, Result};
use crate::host::{self, Connection, Errno};
use crate::{WasiView, p1};
use types::{Family, INVALID_STATE, LOOKUP_DENIED, SocketAddress};

/// Converts an `Errno` to a version's `ErrorCode`, by the cases that every version has and then by its own.
macro_rules! socket_errors {
    ($($arms:tt)+) => {
        impl From<Errno> for ErrorCode {
            fn from(errno: Errno) -> Self {
                match errno {
                    Errno::Acces | Errno::Perm => Self::AccessDenied,
                    Errno::NotSup | Errno::AfNoSupport | Errno::ProtoNoSupport | Errno::NoProtoOpt => Self::NotSupported,
                    Errno::Inval | Errno::DestAddrReq => Self::InvalidArgument,
                    Errno::NoMem | Errno::NoBufs => Self::OutOfMemory,
                    Errno::TimedOut => Self::Timeout,
                    INVALID_STATE | Errno::NotConn => Self::InvalidState,
                    Errno::AddrNotAvail => Self::AddressNotBindable,
                    Errno::AddrInUse => Self::AddressInUse,
                    Errno::HostUnreach | Errno::NetUnreach | Errno::NetDown => Self::RemoteUnreachable,
                    Errno::ConnRefused => Self::ConnectionRefused,
                    Errno::ConnReset => Self::ConnectionReset,
                    Errno::ConnAborted => Self::ConnectionAborted,
                    Errno::MsgSize => Self::DatagramTooLarge,
                    $($arms)+
                }
            }
        }
    };
}

/// A handle to a socket.
#[derive(Clone, Copy)]
pub struct Socket<State> {
    pub(crate) fd: u32,
    pub(crate) family: Family,
    pub(crate) state: State,
}

impl<State: Send + 'static> Handled for Socket<State> {
    fn descriptor(&self) -> Option<u32> {
        Some(self.fd)
    }
}

/// Defines the methods that both kinds of socket have. `is_bound` says if one has an address.
fn define_addresses<E: ErrorCode, T: WasiView, State: Copy + Send + 'static>(
    interface: &mut Interface<T>,
    is_bound: fn(State) -> bool,
) -> breakeven::Result<()> {
    let [family, local, remote] = [".address-family", ".local-address", ".remote-address"]
        .map(|name| interface.version.getter(name));
    interface.func(&family, |call, (this,): &Only<Socket<State>>| {
        Ok(call.get(this)?.family)
    })?;
    interface.fallible::<E, _, _>(&local, move |call, (this,): &Only<Socket<State>>| {
        let (socket, fd) = call.socket(this)?;
        require(is_bound(socket.state))?;
        to_guest(sys::net::getsockname(fd)?)
    })?;
    interface.fallible::<E, _, _>(&remote, |call, (this,): &Only<Socket<State>>| {
        to_guest(sys::net::getpeername(call.socket(this)?.1)?.ok_or(INVALID_STATE)?)
    })
}

pub(crate) fn require(is_in_state: bool) -> Result {
    Ok(is_in_state.then_some(()).ok_or(INVALID_STATE)?)
}

fn allow(is_granted: bool) -> Result {
    Ok(is_granted.then_some(()).ok_or(Errno::Acces)?)
}

fn to_guest(address: sys::net::SocketAddrAny) -> Result<SocketAddress> {
    Ok(SocketAddr::try_from(address)?.into())
}

impl Call<'_> {
    pub fn look_up(&self, name: &str) -> host::Result<host::Lookup> {
        Ok(self.ctx.network.look_up(name)?.ok_or(LOOKUP_DENIED)?)
    }

    fn create<State: Send + 'static>(
        &mut self,
        family: Family,
        ty: SocketType,
        state: State,
    ) -> Result<Resource<Socket<State>>> {
        let domain = match family {
            Family::V4 => AddressFamily::INET,
            Family::V6 => AddressFamily::INET6,
        };
        let fd = self
            .ctx
            .descriptors
            .insert_with(|_| Connection::unconnected(domain, ty).map(descriptor))?;
        self.push(Socket { fd, family, state })
    }

    /// A socket, and the system's descriptor for it, which does not block.
    fn socket<State: Copy + 'static>(
        &mut self,
        this: &Resource<Socket<State>>,
    ) -> Result<(Socket<State>, BorrowedFd<'_>)> {
        let socket = *self.get(this)?;
        Ok((
            socket,
            connection(&mut self.ctx.descriptors, socket.fd)?.nonblocking_fd()?,
        ))
    }
}

fn descriptor(connection: Connection) -> p1::Descriptor {
    p1::Descriptor::given(host::Resource::Connection(connection))
}

pub(crate) fn connection(
    descriptors: &mut host::Table<p1::Descriptor>,
    fd: u32,
) -> Result<&mut Connection> {
    match &mut descriptors.get_mut(fd)?.resource {
        host::Resource::Connection(connection) => Ok(connection),
        _ => Err(Errno::NotSock.into()),
    }
}
