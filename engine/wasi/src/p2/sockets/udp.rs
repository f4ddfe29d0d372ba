//! `udp-socket` and its streams of datagrams.

use std::net::SocketAddr;

use breakeven_component::{ComponentType, Lift, Lower, Resource};

use super::{Addressed, ErrorCode};
use crate::WasiView;
use crate::common::link::{Definer, Failure, Interface, Only};
use crate::common::sockets::types::{NOT_IN_PROGRESS, SocketAddress};
use crate::common::sockets::udp::{self, Handle, Phase, UdpSocket};
use crate::common::sockets::{Socket, require};
use crate::host::Direction;
use crate::p2::io::{Pollable, Subscription};

/// The most datagrams that one call sends, or looks at.
const BATCH: u64 = 16;

#[derive(Clone, Copy)]
struct Incoming;

/// With the only peer, if the socket has one.
#[derive(Clone, Copy)]
struct Outgoing(Option<SocketAddr>);

#[derive(ComponentType, Lower)]
#[component(record)]
struct IncomingDatagram {
    data: Vec<u8>,
    #[component(name = "remote-address")]
    peer: SocketAddress,
}

#[derive(ComponentType, Lift)]
#[component(record)]
struct OutgoingDatagram {
    data: Vec<u8>,
    #[component(name = "remote-address")]
    peer: Option<SocketAddress>,
}

pub(super) fn define<T: WasiView>(definer: &mut Definer<T>) -> breakeven::Result<()> {
    definer
        .interface("sockets/udp-create-socket")?
        .fallible::<ErrorCode, _, _>("create-udp-socket", |call, &(family,)| {
            call.create_udp(family)
        })?;

    let udp = &mut definer.interface("sockets/udp")?;
    udp::define::<ErrorCode, T>(udp)?;
    udp.fallible::<ErrorCode, _, _>(
        ".start-bind",
        |call, (this, _, local): &Addressed<Phase>| {
            call.bind_udp(this, local.to_host(), Phase::Binding)
        },
    )?;
    udp.fallible::<ErrorCode, _, _>(".finish-bind", |call, (this,): &Only<UdpSocket>| {
        let phase = &mut call.get(this)?.state;
        *phase = (*phase == Phase::Binding)
            .then_some(Phase::Bound)
            .ok_or(NOT_IN_PROGRESS)?;
        Ok(())
    })?;
    udp.fallible::<ErrorCode, _, _>(
        ".stream",
        |call, (this, peer): &(Handle, Option<SocketAddress>)| {
            let (Socket { fd, family, state }, peer) =
                (*call.get(this)?, peer.map(SocketAddress::to_host));
            require(state.is_bound())?;
            call.associate(this, peer)?;
            Ok((
                call.push(Socket {
                    fd,
                    family,
                    state: Incoming,
                })?,
                call.push(Socket {
                    fd,
                    family,
                    state: Outgoing(peer),
                })?,
            ))
        },
    )?;
    udp.func(".subscribe", |call, (this,): &Only<UdpSocket>| {
        call.push_child(Pollable(Subscription::Always), this)
    })?;

    define_stream::<T, Incoming>(udp, "incoming-datagram-stream", Direction::Read)?;
    udp.fallible::<ErrorCode, _, _>(
        ".receive",
        |call, (this, most): &(Resource<Socket<Incoming>>, u64)| {
            let (mut datagrams, mut buffer) = (Vec::new(), Vec::new());
            for _ in 0..BATCH.min(*most) {
                match call.receive_from(this, &mut buffer) {
                    Ok(Some((data, peer))) => datagrams.push(IncomingDatagram {
                        data,
                        peer: peer.into(),
                    }),
                    Ok(None) => {}
                    Err(failure) if datagrams.is_empty() && !failure.would_block() => {
                        return Err(failure);
                    }
                    Err(_) => break,
                }
            }
            Ok(datagrams)
        },
    )?;

    define_stream::<T, Outgoing>(udp, "outgoing-datagram-stream", Direction::Write)?;
    // `send` says how many went, so this need not ask the system.
    udp.fallible::<ErrorCode, _, _>(".check-send", |_, _: &Only<Socket<Outgoing>>| Ok(BATCH))?;
    type Batch = (Resource<Socket<Outgoing>>, Vec<OutgoingDatagram>);
    udp.fallible::<ErrorCode, _, _>(".send", |call, (this, datagrams): &Batch| {
        if datagrams.len() as u64 > BATCH {
            return Err(Failure::trap(
                "the guest sent more datagrams than `check-send` permits",
            ));
        }
        let Outgoing(only) = call.get(this)?.state;
        for (sent, OutgoingDatagram { data, peer }) in (0..).zip(datagrams) {
            match call.send_to(this, data, peer.map(SocketAddress::to_host), only) {
                Ok(()) => {}
                Err(failure) if sent == 0 && !failure.would_block() => return Err(failure),
                Err(_) => return Ok(sent),
            }
        }
        Ok(datagrams.len() as u64)
    })
}

fn define_stream<T: WasiView, State: Send + 'static>(
    udp: &mut Interface<T>,
    name: &'static str,
    direction: Direction,
) -> breakeven::Result<()> {
    udp.resource::<Socket<State>>(name)?;
    udp.func(".subscribe", move |call, (this,): &Only<Socket<State>>| {
        let fd = call.get(this)?.fd;
        call.push_child(Pollable(Subscription::Descriptor(fd, direction)), this)
    })
}
