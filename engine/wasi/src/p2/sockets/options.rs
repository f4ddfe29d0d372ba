//! Socket options. Zero is refused, and any other value is brought within what systems take.

use std::os::fd::BorrowedFd;
use std::time::Duration;

use breakeven_sys::io as sys;
use breakeven_component::{Lift, Lower, Resource};
use breakeven_sys::io::net::sockopt;

use super::types::Family;
use super::{Socket, define_one};
use crate::host::Errno;
use crate::p2::WasiView;
use crate::p2::link::{Interface, Only};

type Get<V> = fn(BorrowedFd, Family) -> sys::Result<V>;
type Set<V> = fn(BorrowedFd, Family, V) -> sys::Result<()>;

fn option<T: WasiView, State: Copy + Send + 'static, V>(
    interface: &mut Interface<T>,
    (getter, get): (&'static str, Get<V>),
    (setter, set): (&'static str, Set<V>),
) -> breakeven::Result<()>
where
    V: Lift + Lower + Copy + Into<u64> + Send + Sync + 'static,
{
    define_one(
        interface,
        getter,
        move |call, (this,): &Only<Socket<State>>| {
            let (socket, fd) = call.socket(this)?;
            Ok(get(fd, socket.family)?)
        },
    )?;
    define_one(
        interface,
        setter,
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

/// Defines the options of both kinds of socket, which differ in the names of one.
pub(super) fn define<T: WasiView, State: Copy + Send + 'static>(
    interface: &mut Interface<T>,
    [hop_limit, set_hop_limit]: [&'static str; 2],
) -> breakeven::Result<()> {
    option::<T, State, u8>(
        interface,
        (hop_limit, |fd, family| match family {
            Family::V4 => sockopt::ip_ttl(fd).map(|hops| hops as u8),
            Family::V6 => sockopt::ipv6_unicast_hops(fd),
        }),
        (set_hop_limit, |fd, family, hops| match family {
            Family::V4 => sockopt::set_ip_ttl(fd, hops.into()),
            Family::V6 => sockopt::set_ipv6_unicast_hops(fd, Some(hops)),
        }),
    )?;
    option::<T, State, u64>(
        interface,
        (".receive-buffer-size", |fd, _| {
            sockopt::socket_recv_buffer_size(fd).map(reported)
        }),
        (".set-receive-buffer-size", |fd, _, size| {
            sockopt::set_socket_recv_buffer_size(fd, buffer(size))
        }),
    )?;
    option::<T, State, u64>(
        interface,
        (".send-buffer-size", |fd, _| {
            sockopt::socket_send_buffer_size(fd).map(reported)
        }),
        (".set-send-buffer-size", |fd, _, size| {
            sockopt::set_socket_send_buffer_size(fd, buffer(size))
        }),
    )
}

pub(super) fn define_keep_alive<T: WasiView, State: Copy + Send + 'static>(
    tcp: &mut Interface<T>,
) -> breakeven::Result<()> {
    define_one(
        tcp,
        ".keep-alive-enabled",
        |call, (this,): &Only<Socket<State>>| Ok(sockopt::socket_keepalive(call.socket(this)?.1)?),
    )?;
    define_one(
        tcp,
        ".set-keep-alive-enabled",
        |call, (this, on): &(Resource<Socket<State>>, bool)| {
            Ok(sockopt::set_socket_keepalive(call.socket(this)?.1, *on)?)
        },
    )?;
    option::<T, State, u64>(
        tcp,
        (".keep-alive-idle-time", |fd, _| {
            sockopt::tcp_keepidle(fd).map(|time| time.as_nanos() as u64)
        }),
        (".set-keep-alive-idle-time", |fd, _, time| {
            sockopt::set_tcp_keepidle(fd, seconds(time))
        }),
    )?;
    option::<T, State, u64>(
        tcp,
        (".keep-alive-interval", |fd, _| {
            sockopt::tcp_keepintvl(fd).map(|time| time.as_nanos() as u64)
        }),
        (".set-keep-alive-interval", |fd, _, time| {
            sockopt::set_tcp_keepintvl(fd, seconds(time))
        }),
    )?;
    option::<T, State, u32>(
        tcp,
        (".keep-alive-count", |fd, _| sockopt::tcp_keepcnt(fd)),
        (".set-keep-alive-count", |fd, _, count| {
            sockopt::set_tcp_keepcnt(fd, count.min(i8::MAX as u32))
        }),
    )
}
