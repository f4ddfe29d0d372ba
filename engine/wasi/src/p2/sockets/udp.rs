//! `udp-socket` and its streams of datagrams.

use std::net::SocketAddr;

use breakeven_sys::io as sys;
use breakeven_component::{ComponentType, Lift, Lower, Resource};
use breakeven_sys::io::Errno as OsErrno;
use breakeven_sys::io::net::{RecvFlags, SendFlags, SocketType};

use super::types::{NOT_IN_PROGRESS, SocketAddress};
use super::{Addressed, Socket, allow, define_common, define_one, options, require};
use crate::host::{Direction, Errno};
use crate::p2::WasiView;
use crate::p2::io::Pollable;
use crate::p2::link::{Call, Definer, Failure, Interface, Only, Result};

/// The most datagrams that one call sends, or looks at.
const BATCH: u64 = 16;
const LARGEST: usize = u16::MAX as usize;

type UdpSocket = Socket<Phase>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Unbound,
    Binding,
    Bound,
    Connected,
}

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
    define_one(
        &mut definer.interface("sockets/udp-create-socket")?,
        "create-udp-socket",
        |call, &(family,)| {
            allow(!call.ctx.network.forbids_udp)?;
            call.create(family, SocketType::DGRAM, Phase::Unbound)
        },
    )?;

    let udp = &mut definer.interface("sockets/udp")?;
    udp.resource::<UdpSocket>("udp-socket")?;
    define_common(udp, |phase| {
        matches!(phase, Phase::Bound | Phase::Connected)
    })?;
    options::define::<T, Phase>(udp, [".unicast-hop-limit", ".set-unicast-hop-limit"])?;
    define_one(
        udp,
        ".start-bind",
        |call, (this, _, local): &Addressed<Phase>| {
            let local = local.to_host();
            allow(call.ctx.network.binds(local, true))?;
            let (socket, fd) = call.socket(this)?;
            require(socket.state == Phase::Unbound)?;
            socket.family.check_local(local)?;
            sys::net::bind(fd, &local)?;
            call.get(this)?.state = Phase::Binding;
            Ok(())
        },
    )?;
    define_one(udp, ".finish-bind", |call, (this,): &Only<UdpSocket>| {
        let phase = &mut call.get(this)?.state;
        *phase = (*phase == Phase::Binding)
            .then_some(Phase::Bound)
            .ok_or(NOT_IN_PROGRESS)?;
        Ok(())
    })?;
    define_one(
        udp,
        ".stream",
        |call, (this, peer): &(Resource<UdpSocket>, Option<SocketAddress>)| {
            let peer = peer.map(SocketAddress::to_host);
            let Socket { fd, family, .. } = call.associate(this, peer)?;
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
        call.push_child(Pollable::Always, this)
    })?;

    define_stream::<T, Incoming>(udp, "incoming-datagram-stream", Direction::Read)?;
    define_one(
        udp,
        ".receive",
        |call, (this, most): &(Resource<Socket<Incoming>>, u64)| call.receive(this, *most),
    )?;

    define_stream::<T, Outgoing>(udp, "outgoing-datagram-stream", Direction::Write)?;
    // `send` says how many went, so this need not ask the system.
    define_one(udp, ".check-send", |_, _: &Only<Socket<Outgoing>>| {
        Ok(BATCH)
    })?;
    define_one(
        udp,
        ".send",
        |call, (this, datagrams): &(Resource<Socket<Outgoing>>, Vec<OutgoingDatagram>)| {
            if datagrams.len() as u64 > BATCH {
                return Err(Failure::trap(
                    "the guest sent more datagrams than `check-send` permits",
                ));
            }
            for (sent, datagram) in (0..).zip(datagrams) {
                match call.send(this, datagram) {
                    Ok(true) => {}
                    Err(failure) if sent == 0 => return Err(failure),
                    _ => return Ok(sent),
                }
            }
            Ok(datagrams.len() as u64)
        },
    )
}

fn define_stream<T: WasiView, State: Send + 'static>(
    udp: &mut Interface<T>,
    name: &'static str,
    direction: Direction,
) -> breakeven::Result<()> {
    udp.resource::<Socket<State>>(name)?;
    udp.func(".subscribe", move |call, (this,): &Only<Socket<State>>| {
        let fd = call.get(this)?.fd;
        call.push_child(Pollable::Descriptor(fd, direction), this)
    })
}

impl Call<'_> {
    /// Gives a socket one peer, or takes it away.
    fn associate(
        &mut self,
        this: &Resource<UdpSocket>,
        peer: Option<SocketAddr>,
    ) -> Result<UdpSocket> {
        allow(peer.is_none_or(|peer| self.ctx.network.reaches(peer)))?;
        let (socket, fd) = self.socket(this)?;
        require(matches!(socket.state, Phase::Bound | Phase::Connected))?;
        peer.map_or(Ok(()), |peer| socket.family.check_remote(peer))?;
        if socket.state == Phase::Connected {
            // BSDs report an error, having done it.
            let _ = sys::net::connect_unspec(fd);
        }
        let connected = peer.map(|peer| sys::net::connect(fd, &peer));
        self.get(this)?.state = if connected == Some(Ok(())) {
            Phase::Connected
        } else {
            Phase::Bound
        };
        connected.transpose()?;
        Ok(socket)
    }

    fn receive(
        &mut self,
        this: &Resource<Socket<Incoming>>,
        most: u64,
    ) -> Result<Vec<IncomingDatagram>> {
        let (mut datagrams, mut buffer) = (Vec::new(), vec![0; LARGEST]);
        for _ in 0..most.min(BATCH) {
            match sys::net::recvfrom(self.socket(this)?.1, &mut buffer[..], RecvFlags::empty()) {
                Ok((size, _, peer)) => {
                    let peer = SocketAddr::try_from(peer.ok_or(Errno::Io)?)?;
                    if self.ctx.network.reaches(peer) {
                        datagrams.push(IncomingDatagram {
                            data: buffer[..size].to_vec(),
                            peer: peer.into(),
                        });
                    }
                }
                Err(error) if error != OsErrno::AGAIN && datagrams.is_empty() => {
                    return Err(error.into());
                }
                Err(_) => break,
            }
        }
        Ok(datagrams)
    }

    /// Whether the system had room for the datagram.
    fn send(
        &mut self,
        this: &Resource<Socket<Outgoing>>,
        datagram: &OutgoingDatagram,
    ) -> Result<bool> {
        let Socket {
            family,
            state: Outgoing(only),
            ..
        } = *self.get(this)?;
        let peer = datagram
            .peer
            .map(SocketAddress::to_host)
            .or(only)
            .ok_or(Errno::Inval)?;
        if only.is_some_and(|only| only != peer) {
            return Err(Errno::Inval.into());
        }
        family.check_remote(peer)?;
        allow(self.ctx.network.reaches(peer))?;
        let fd = self.socket(this)?.1;
        let sent = match only {
            Some(_) => sys::net::send(fd, &datagram.data, SendFlags::empty()),
            None => sys::net::sendto(fd, &datagram.data, SendFlags::empty(), &peer),
        };
        match sent {
            Err(OsErrno::AGAIN) => Ok(false),
            sent => Ok(sent.map(|_| true)?),
        }
    }
}
