//! Socket options. Zero is refused, and any other value is brought within what systems take.

use std::os::fd::BorrowedFd;
use std::time::Duration;

use breakeven_component::{Lift, Resource};
use breakeven_sys::io as sys;
use breakeven_sys::io::net::sockopt;

use super::Socket;
use super::types::Family;
use crate::WasiView;
use crate::common::link::{ErrorCode, Interface, Only, Value};
use crate::host::Errno;

fn option<E: ErrorCode, T: WasiView, State: Copy + Send + 'static, V>(
    interface: &mut Interface<T>,
    name: &str,
    get: fn(BorrowedFd, Family) -> sys::Result<V>,
    set: fn(BorrowedFd, Family, V) -> sys::Result<()>,
) -> breakeven::Result<()>
where
    V: Lift + Value + Copy + Into<u64> + Sync,
{
    let getter = interface.version.getter(&format!(".{name}"));
    interface.fallible::<E, _, _>(&getter, move |call, (this,): &Only<Socket<State>>| {
        let (socket, fd) = call.socket(this)?;
        Ok(get(fd, socket.family)?)
    })?;
    interface.fallible::<E, _, _>(
        &format!(".set-{name}"),
        move |call, (this, value): &(Resource<Socket<State>>, V)| {
            if (*value).into() == 0 {
                return Err(Errno::Inval.into());
            }
            let (socket, fd) = call.socket(this)?;
            Ok(set(fd, socket.family, *value)?)
        },
    )
}

fn reported(size: usize) -> u64 {
    (size / sys::SOCKET_BUFFER_FACTOR) as u64
}

fn buffer(size: u64) -> usize {
    size.min(i32::MAX as u64) as usize
}

fn seconds(nanoseconds: u64) -> Duration {
    Duration::from_secs(nanoseconds.div_ceil(1_000_000_000).min(i16::MAX as u64))
}

/// Defines the options of both kinds of socket, which differ in the name of one.
pub(super) fn define<E: ErrorCode, T: WasiView, State: Copy + Send + 'static>(
    interface: &mut Interface<T>,
    hop_limit: &str,
) -> breakeven::Result<()> {
    option::<E, T, State, u8>(
        interface,
        hop_limit,
        |fd, family| match family {
            Family::V4 => sockopt::ip_ttl(fd).map(|hops| hops as u8),
            Family::V6 => sockopt::ipv6_unicast_hops(fd),
        },
        |fd, family, hops| match family {
            Family::V4 => sockopt::set_ip_ttl(fd, hops.into()),
            Family::V6 => sockopt::set_ipv6_unicast_hops(fd, Some(hops)),
        },
    )?;
    option::<E, T, State, u64>(
        interface,
        "receive-buffer-size",
        |fd, _| sockopt::socket_recv_buffer_size(fd).map(reported),
        |fd, _, size| sockopt::set_socket_recv_buffer_size(fd, buffer(size)),
    )?;
    option::<E, T, State, u64>(
        interface,
        "send-buffer-size",
        |fd, _| sockopt::socket_send_buffer_size(fd).map(reported),
        |fd, _, size| sockopt::set_socket_send_buffer_size(fd, buffer(size)),
    )
}

pub(super) fn define_keep_alive<E: ErrorCode, T: WasiView, State: Copy + Send + 'static>(
    tcp: &mut Interface<T>,
) -> breakeven::Result<()> {
    let getter = tcp.version.getter(".keep-alive-enabled");
    tcp.fallible::<E, _, _>(&getter, |call, (this,): &Only<Socket<State>>| {
        Ok(sockopt::socket_keepalive(call.socket(this)?.1)?)
    })?;
    tcp.fallible::<E, _, _>(
        ".set-keep-alive-enabled",
        |call, (this, on): &(Resource<Socket<State>>, bool)| {
            Ok(sockopt::set_socket_keepalive(call.socket(this)?.1, *on)?)
        },
    )?;
    option::<E, T, State, u64>(
        tcp,
        "keep-alive-idle-time",
        |fd, _| sockopt::tcp_keepidle(fd).map(|time| time.as_nanos() as u64),
        |fd, _, time| sockopt::set_tcp_keepidle(fd, seconds(time)),
    )?;
    option::<E, T, State, u64>(
        tcp,
        "keep-alive-interval",
        |fd, _| sockopt::tcp_keepintvl(fd).map(|time| time.as_nanos() as u64),
        |fd, _, time| sockopt::set_tcp_keepintvl(fd, seconds(time)),
    )?;
    option::<E, T, State, u32>(
        tcp,
        "keep-alive-count",
        |fd, _| sockopt::tcp_keepcnt(fd),
        |fd, _, count| sockopt::set_tcp_keepcnt(fd, count.min(i8::MAX as u32)),
    )
}
