//! `wasi:sockets`: 0.2's errors, its network, and names.

mod tcp;
mod udp;

use breakeven_component::Resource;

use super::io::{Pollable, Subscription, Watch};
use crate::WasiView;
use crate::common::link::{Definer, Handled, Only};
use crate::common::sockets::Socket;
use crate::common::sockets::types::{
    INVALID_STATE, IpAddress, LOOKUP_DENIED, NOT_IN_PROGRESS, SocketAddress,
};
use crate::host::{self, Errno, Waiter};
pub(super) use tcp::watch as watch_tcp;

wit_enum! {
    /// Why an operation on a socket failed.
    ErrorCode {
        Unknown = "unknown", AccessDenied = "access-denied", NotSupported = "not-supported",
        InvalidArgument = "invalid-argument", OutOfMemory = "out-of-memory", Timeout = "timeout",
        ConcurrencyConflict = "concurrency-conflict", NotInProgress = "not-in-progress",
        WouldBlock = "would-block", InvalidState = "invalid-state", NewSocketLimit = "new-socket-limit",
        AddressNotBindable = "address-not-bindable", AddressInUse = "address-in-use",
        RemoteUnreachable = "remote-unreachable", ConnectionRefused = "connection-refused",
        ConnectionReset = "connection-reset", ConnectionAborted = "connection-aborted",
        DatagramTooLarge = "datagram-too-large", NameUnresolvable = "name-unresolvable",
        TemporaryResolverFailure = "temporary-resolver-failure",
        PermanentResolverFailure = "permanent-resolver-failure",
    }
}

socket_errors! {
    Errno::Already => Self::ConcurrencyConflict,
    NOT_IN_PROGRESS => Self::NotInProgress,
    Errno::Again => Self::WouldBlock,
    Errno::MFile | Errno::NFile => Self::NewSocketLimit,
    Errno::NoEnt => Self::NameUnresolvable,
    LOOKUP_DENIED => Self::PermanentResolverFailure,
    _ => Self::Unknown,
}

/// There is one network, and the context says what the guest may do on it.
pub struct Network;

impl Handled for Network {}

/// The addresses of a name.
pub struct ResolveAddressStream(host::Lookup);

impl Handled for ResolveAddressStream {}

impl ResolveAddressStream {
    pub(super) fn watch(&self) -> Watch {
        self.0.awaited().map_or(Watch::Ready, Watch::Readable)
    }
}

/// The parameters of `start-bind` and `start-connect`.
type Addressed<State> = (Resource<Socket<State>>, Resource<Network>, SocketAddress);

pub(super) fn define<T: WasiView>(definer: &mut Definer<T>) -> breakeven::Result<()> {
    definer
        .interface("sockets/network")?
        .resource::<Network>("network")?;
    definer
        .interface("sockets/instance-network")?
        .func("instance-network", |call, &()| call.push(Network))?;

    let names = &mut definer.interface("sockets/ip-name-lookup")?;
    names.fallible::<ErrorCode, _, _>(
        "resolve-addresses",
        |call, (_, name): &(Resource<Network>, String)| {
            call.push(ResolveAddressStream(call.look_up(name)?))
        },
    )?;
    type This = Only<ResolveAddressStream>;
    names.resource::<ResolveAddressStream>("resolve-address-stream")?;
    names.fallible::<ErrorCode, _, _>(
        ".resolve-next-address",
        |call, (this,): &This| match call.get(this)?.0.take(&mut Waiter::new(false)) {
            Err(host::Error::Pending) => Err(Errno::Again.into()),
            next => Ok(next?.map(IpAddress::from)),
        },
    )?;
    names.func(".subscribe", |call, (this,): &This| {
        call.push_child(Pollable(Subscription::Lookup(this.rep())), this)
    })?;

    tcp::define(definer)?;
    udp::define(definer)
}
