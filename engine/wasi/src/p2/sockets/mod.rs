//! `wasi:sockets`: what TCP and UDP have in common, and names.

mod options;
mod tcp;
mod types;
mod udp;

use std::net::SocketAddr;
use std::os::fd::BorrowedFd;

use breakeven_sys::io as sys;
use breakeven_component::{Lower, Resource};
use breakeven_sys::io::net::{AddressFamily, SocketType};

use super::WasiView;
use super::io::{Pollable, Watch};
use super::link::{Call, Definer, Handled, Interface, Only, Params, Result};
use crate::host::{self, Connection, Errno};
use crate::p1;
pub(super) use tcp::TcpSocket;
use types::{ErrorCode, Family, INVALID_STATE, IpAddress, LOOKUP_DENIED, SocketAddress};

/// There is one network, and the context says what the guest may do on it.
struct Network;

impl Handled for Network {}

pub(super) struct Lookup(host::Lookup);

impl Handled for Lookup {}

impl Lookup {
    pub fn watch(&self) -> Watch {
        self.0.awaited().map_or(Watch::Ready, Watch::Readable)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Socket<State> {
    fd: u32,
    family: Family,
    state: State,
}

impl<State: Send + 'static> Handled for Socket<State> {
    fn descriptor(&self) -> Option<u32> {
        Some(self.fd)
    }
}

/// The parameters of `start-bind` and `start-connect`.
type Addressed<State> = (Resource<Socket<State>>, Resource<Network>, SocketAddress);

/// Defines a function whose error is this package's.
fn define_one<T: WasiView, P: Params, R: Lower + Send + 'static>(
    interface: &mut Interface<T>,
    name: &'static str,
    attempt: impl Fn(&mut Call, &P) -> Result<R> + Send + Sync + 'static,
) -> breakeven::Result<()> {
    interface.fallible::<ErrorCode, P, R>(name, attempt)
}

pub(super) fn define<T: WasiView>(definer: &mut Definer<T>) -> breakeven::Result<()> {
    definer
        .interface("sockets/network")?
        .resource::<Network>("network")?;
    definer
        .interface("sockets/instance-network")?
        .func("instance-network", |call, &()| call.push(Network))?;

    let names = &mut definer.interface("sockets/ip-name-lookup")?;
    define_one(
        names,
        "resolve-addresses",
        |call, (_, name): &(Resource<Network>, String)| {
            let lookup = call.ctx.network.look_up(name)?.ok_or(LOOKUP_DENIED)?;
            call.push(Lookup(lookup))
        },
    )?;
    names.resource::<Lookup>("resolve-address-stream")?;
    define_one(
        names,
        ".resolve-next-address",
        |call, (this,): &Only<Lookup>| match call.get(this)?.0.take() {
            Err(host::Error::Pending) => Err(Errno::Again.into()),
            next => Ok(next?.map(IpAddress::from)),
        },
    )?;
    names.func(".subscribe", |call, (this,): &Only<Lookup>| {
        call.push_child(Pollable::Lookup(this.rep()), this)
    })?;

    tcp::define(definer)?;
    udp::define(definer)
}

/// Defines the methods that both kinds of socket have. `is_bound` says if one has an address.
fn define_common<T: WasiView, State: Copy + Send + 'static>(
    interface: &mut Interface<T>,
    is_bound: fn(State) -> bool,
) -> breakeven::Result<()> {
    interface.func(".address-family", |call, (this,): &Only<Socket<State>>| {
        Ok(call.get(this)?.family)
    })?;
    define_one(
        interface,
        ".local-address",
        move |call, (this,): &Only<Socket<State>>| {
            let (socket, fd) = call.socket(this)?;
            require(is_bound(socket.state))?;
            to_guest(sys::net::getsockname(fd)?)
        },
    )?;
    define_one(
        interface,
        ".remote-address",
        |call, (this,): &Only<Socket<State>>| {
            to_guest(sys::net::getpeername(call.socket(this)?.1)?.ok_or(INVALID_STATE)?)
        },
    )
}

fn require(is_in_state: bool) -> Result {
    Ok(is_in_state.then_some(()).ok_or(INVALID_STATE)?)
}

fn allow(is_granted: bool) -> Result {
    Ok(is_granted.then_some(()).ok_or(Errno::Acces)?)
}

fn to_guest(address: sys::net::SocketAddrAny) -> Result<SocketAddress> {
    Ok(SocketAddr::try_from(address)?.into())
}

impl Call<'_> {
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

fn connection(descriptors: &mut host::Table<p1::Descriptor>, fd: u32) -> Result<&mut Connection> {
    match &mut descriptors.get_mut(fd)?.resource {
        host::Resource::Connection(connection) => Ok(connection),
        _ => Err(Errno::NotSock.into()),
    }
}
