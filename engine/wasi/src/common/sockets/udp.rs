//! `udp-socket`.

use std::net::SocketAddr;

use breakeven_component::Resource;
use breakeven_sys::io as sys;
use breakeven_sys::io::net::{RecvFlags, SendFlags, SocketType};

use super::types::Family;
use super::{Socket, allow, define_addresses, options, require};
use crate::WasiView;
use crate::common::link::{Call, ErrorCode, Interface, Result};
use crate::host::Errno;

/// The most bytes in a datagram.
const LARGEST: usize = u16::MAX as usize;

/// A UDP socket.
pub type UdpSocket = Socket<Phase>;
pub(crate) type Handle = Resource<UdpSocket>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Unbound,
    /// Only 0.2 takes two calls to bind.
    Binding,
    Bound,
    Connected(SocketAddr),
}

impl Phase {
    pub(crate) fn is_bound(self) -> bool {
        matches!(self, Self::Bound | Self::Connected(_))
    }

    pub(crate) fn peer(self) -> Option<SocketAddr> {
        match self {
            Self::Connected(peer) => Some(peer),
            _ => None,
        }
    }
}

/// Defines the resource, and the methods that every version has.
pub(crate) fn define<E: ErrorCode, T: WasiView>(udp: &mut Interface<T>) -> breakeven::Result<()> {
    udp.resource::<UdpSocket>("udp-socket")?;
    define_addresses::<E, T, Phase>(udp, Phase::is_bound)?;
    options::define::<E, T, Phase>(udp, "unicast-hop-limit")
}

impl Call<'_> {
    pub fn create_udp(&mut self, family: Family) -> Result<Handle> {
        allow(!self.ctx.network.forbids_udp)?;
        self.create(family, SocketType::DGRAM, Phase::Unbound)
    }

    pub fn bind_udp(&mut self, this: &Handle, local: SocketAddr, then: Phase) -> Result {
        allow(self.ctx.network.binds(local, true))?;
        let (socket, fd) = self.socket(this)?;
        require(socket.state == Phase::Unbound)?;
        socket.family.check_local(local)?;
        sys::net::bind(fd, &local)?;
        self.get(this)?.state = then;
        Ok(())
    }

    /// Gives a socket one peer, or takes it away.
    pub fn associate(&mut self, this: &Handle, peer: Option<SocketAddr>) -> Result {
        allow(peer.is_none_or(|peer| self.ctx.network.reaches(peer)))?;
        let (socket, fd) = self.socket(this)?;
        peer.map_or(Ok(()), |peer| socket.family.check_remote(peer))?;
        let mut state = socket.state;
        if state.peer().is_some() {
            // BSDs report an error, having done it.
            let _ = sys::net::connect_unspec(fd);
            state = Phase::Bound;
        }
        let connected =
            peer.map(|peer| sys::net::connect(fd, &peer).map(|()| state = Phase::Connected(peer)));
        self.get(this)?.state = state;
        Ok(connected.unwrap_or(Ok(()))?)
    }

    /// Takes a datagram, or fails with `Again`. One from a peer that is not granted is discarded.
    pub fn receive_from<State: Copy + 'static>(
        &mut self,
        this: &Resource<Socket<State>>,
        buffer: &mut Vec<u8>,
    ) -> Result<Option<(Vec<u8>, SocketAddr)>> {
        buffer.resize(LARGEST, 0);
        let (size, _, peer) =
            sys::net::recvfrom(self.socket(this)?.1, &mut buffer[..], RecvFlags::empty())?;
        let peer = SocketAddr::try_from(peer.ok_or(Errno::Io)?)?;
        let is_granted = self.ctx.network.reaches(peer);
        Ok(is_granted.then(|| (buffer[..size].to_vec(), peer)))
    }

    /// Sends a datagram from a socket that may have `only` one peer, or fails with `Again`.
    pub fn send_to<State: Copy + 'static>(
        &mut self,
        this: &Resource<Socket<State>>,
        data: &[u8],
        peer: Option<SocketAddr>,
        only: Option<SocketAddr>,
    ) -> Result {
        let peer = peer.or(only).ok_or(Errno::Inval)?;
        if only.is_some_and(|only| only != peer) {
            return Err(Errno::Inval.into());
        }
        self.get(this)?.family.check_remote(peer)?;
        allow(self.ctx.network.reaches(peer))?;
        let fd = self.socket(this)?.1;
        match only {
            Some(_) => sys::net::send(fd, data, SendFlags::empty())?,
            None => sys::net::sendto(fd, data, SendFlags::empty(), &peer)?,
        };
        Ok(())
    }
}
