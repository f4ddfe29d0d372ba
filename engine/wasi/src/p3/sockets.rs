//! `wasi:sockets`.

use std::pin::Pin;
use std::task::{Context, Poll};

use breakeven::StoreContextMut;
use breakeven_component::{Destination, StreamProducer, StreamReader, StreamResult};

use super::link::at_once;
use super::streams::{self, End, Endpoint, await_readiness};
use crate::WasiView;
use crate::common::Position;
use crate::common::link::{Call, Definer, Failure, Interface, Only, Result, fallible};
use crate::common::sockets::types::{
    Family, INVALID_STATE, IpAddress, LOOKUP_DENIED, SocketAddress,
};
use crate::common::sockets::{require, tcp, udp};
use crate::host::{Direction, Errno, Error, RETRY, Resource};

wit_variant! {
    /// Why an operation on a socket failed.
    ErrorCode {
        AccessDenied = "access-denied", NotSupported = "not-supported", InvalidArgument = "invalid-argument",
        OutOfMemory = "out-of-memory", Timeout = "timeout", InvalidState = "invalid-state",
        AddressNotBindable = "address-not-bindable", AddressInUse = "address-in-use",
        RemoteUnreachable = "remote-unreachable", ConnectionRefused = "connection-refused",
        ConnectionBroken = "connection-broken", ConnectionReset = "connection-reset",
        ConnectionAborted = "connection-aborted", DatagramTooLarge = "datagram-too-large",
        Other(Option<String>) = "other",
    }
}

socket_errors! {
    Errno::Pipe => Self::ConnectionBroken,
    Errno::MFile | Errno::NFile => Self::Other(Some("too many sockets and files are open".into())),
    _ => Self::Other(None),
}

wit_variant! {
    /// Why a name gave no addresses.
    LookupError {
        AccessDenied = "access-denied", InvalidArgument = "invalid-argument", NameUnresolvable = "name-unresolvable",
        TemporaryResolverFailure = "temporary-resolver-failure",
        PermanentResolverFailure = "permanent-resolver-failure", Other(Option<String>) = "other",
    }
}

impl From<Errno> for LookupError {
    fn from(errno: Errno) -> Self {
        match errno {
            Errno::Inval => Self::InvalidArgument,
            Errno::NoEnt => Self::NameUnresolvable,
            LOOKUP_DENIED => Self::PermanentResolverFailure,
            _ => Self::TemporaryResolverFailure,
        }
    }
}

pub(super) fn define<T: WasiView>(definer: &mut Definer<T>) -> breakeven::Result<()> {
    let resolve = fallible::<LookupError, _, _>(|call, (name,): &(String,)| {
        let mut lookup = match call.waiter.take_state() {
            Some(lookup) => lookup,
            None => call.look_up(name)?,
        };
        let addresses = std::iter::from_fn(|| lookup.take(call.waiter).transpose());
        let addresses = addresses
            .map(|found| found.map(IpAddress::from))
            .collect::<std::result::Result<Vec<_>, _>>();
        if addresses == Err(Error::Pending) {
            call.waiter.keep_state(lookup);
        }
        Ok(addresses?)
    });
    definer
        .interface("sockets/ip-name-lookup")?
        .async_func("resolve-addresses", resolve)?;
    let types = &mut definer.interface("sockets/types")?;
    define_tcp(types)?;
    define_udp(types)
}

fn define_tcp<T: WasiView>(types: &mut Interface<T>) -> breakeven::Result<()> {
    use tcp::{Handle, Phase};
    tcp::define::<ErrorCode, T>(types)?;
    types.fallible::<ErrorCode, _, _>("[static]tcp-socket.create", |call, &(family,)| {
        call.create_tcp(family)
    })?;
    types.fallible::<ErrorCode, _, _>(
        ".bind",
        |call, (this, local): &(Handle, SocketAddress)| {
            call.bind_tcp(this, local.to_host(), Phase::Bound)
        },
    )?;
    let connect = fallible::<ErrorCode, _, _>(|call, (this, peer): &(Handle, SocketAddress)| {
        if !call.waiter.is_resumed() {
            call.start_connect(this, peer.to_host())?;
        }
        let fd = call.get(this)?.fd;
        call.when_ready(fd, Direction::Write, |call| call.finish_connect(this))
    });
    types.async_func(".connect", connect)?;
    let listen = fallible::<ErrorCode, _, _>(|call, this: &Handle| {
        call.listen(this, Phase::Listening)?;
        let socket = *call.get(this)?;
        Ok(Arrivals(
            End::new(Endpoint::sharing(call, socket.fd)?),
            socket.family,
        ))
    });
    types.with_store(".listen", move |store, (this,)| {
        match at_once(store.data_mut(), |call| listen(call, &this))? {
            Ok(arrivals) => StreamReader::new(store, arrivals)
                .map(Ok)
                .map_err(Failure::Trap),
            Err(code) => Ok(Err(code)),
        }
    })?;
    types.with_store(".send", |store, (this, data)| {
        streams::write::<T, ErrorCode>(store, data, |call| call.take_half(&this, Direction::Write))
    })?;
    types.with_store(".receive", |store, (this,)| {
        streams::read::<T, ErrorCode>(store, |call| call.take_half(&this, Direction::Read))
    })
}

fn define_udp<T: WasiView>(types: &mut Interface<T>) -> breakeven::Result<()> {
    use udp::{Handle, Phase, UdpSocket};
    udp::define::<ErrorCode, T>(types)?;
    types.fallible::<ErrorCode, _, _>("[static]udp-socket.create", |call, &(family,)| {
        call.create_udp(family)
    })?;
    types.fallible::<ErrorCode, _, _>(
        ".bind",
        |call, (this, local): &(Handle, SocketAddress)| {
            call.bind_udp(this, local.to_host(), Phase::Bound)
        },
    )?;
    types.fallible::<ErrorCode, _, _>(
        ".connect",
        |call, (this, peer): &(Handle, SocketAddress)| call.associate(this, Some(peer.to_host())),
    )?;
    types.fallible::<ErrorCode, _, _>(".disconnect", |call, (this,): &Only<UdpSocket>| {
        require(call.get(this)?.state.peer().is_some())?;
        call.associate(this, None)
    })?;
    let send = fallible::<ErrorCode, _, _>(
        |call, (this, data, peer): &(Handle, Vec<u8>, Option<SocketAddress>)| {
            let (UdpSocket { fd, state, .. }, peer) =
                (*call.get(this)?, peer.map(SocketAddress::to_host));
            call.when_ready(fd, Direction::Write, |call| {
                call.send_to(this, data, peer, state.peer())
            })?;
            // The system has bound it.
            if !state.is_bound() {
                call.get(this)?.state = Phase::Bound;
            }
            Ok(())
        },
    );
    types.async_func(".send", send)?;
    let receive = fallible::<ErrorCode, _, _>(|call, (this,): &Only<UdpSocket>| {
        let UdpSocket { fd, state, .. } = *call.get(this)?;
        require(state.is_bound())?;
        loop {
            match call.when_ready(fd, Direction::Read, |call| {
                call.receive_from(this, &mut Vec::new())
            })? {
                Some((data, peer)) => return Ok((data, SocketAddress::from(peer))),
                None => call.waiter.pause()?,
            }
        }
    });
    types.async_func(".receive", receive)
}

impl Call<'_> {
    /// Repeats an operation on a socket for as long as it would block.
    fn when_ready<R>(
        &mut self,
        fd: u32,
        direction: Direction,
        operation: impl Fn(&mut Self) -> Result<R>,
    ) -> Result<R> {
        loop {
            match operation(self) {
                Err(failure) if failure.would_block() => {
                    await_readiness(
                        &self.ctx.descriptors.get(fd)?.resource,
                        direction,
                        self.waiter,
                    )?;
                }
                outcome => return outcome,
            }
        }
    }

    /// One direction of a connection, which a guest has once.
    fn take_half(
        &mut self,
        this: &tcp::Handle,
        direction: Direction,
    ) -> Result<(Endpoint, Position)> {
        let socket = self.get(this)?;
        let is_taken = match (&mut socket.state.phase, direction) {
            (tcp::Phase::Connected { has_sent, .. }, Direction::Write) => has_sent,
            (tcp::Phase::Connected { has_received, .. }, Direction::Read) => has_received,
            _ => return Err(INVALID_STATE.into()),
        };
        require(!std::mem::replace(is_taken, true))?;
        let fd = socket.fd;
        Ok((Endpoint::sharing(self, fd)?, Position::Next))
    }
}

/// A listener's connections. Each is accepted only when the guest asks for it.
struct Arrivals(End, Family);

impl<T: WasiView> StreamProducer<T> for Arrivals {
    type Item = tcp::Handle;
    type Buffer = Option<tcp::Handle>;

    fn poll_produce<'a>(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        store: StoreContextMut<'a, T>,
        mut destination: Destination<'a, Self::Item, Self::Buffer>,
        finish: bool,
    ) -> Poll<breakeven::Result<StreamResult>> {
        let Self(end, family) = self.get_mut();
        end.poll(cx, store, finish, |store, resource, waiter| {
            loop {
                let ready = await_readiness(resource, Direction::Read, waiter)?;
                let (Resource::Connection(listener), None | Some(1..)) =
                    (&mut *resource, destination.remaining(&mut *store))
                else {
                    return Ok(ready);
                };
                match at_once(store.data_mut(), |call| call.accept(listener, *family)) {
                    // The stream outlasts a connection that has failed, and a shortage of descriptors.
                    Err(Failure::Host(_)) => waiter.sleep(RETRY)?,
                    accepted => {
                        destination.set_buffer(Some(accepted?));
                        return Ok(ready);
                    }
                }
            }
        })
    }
}
