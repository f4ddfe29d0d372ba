//! The values of `wasi:sockets/network`.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6};

use breakeven_component::{ComponentType, Lift, Lower};

use crate::host::Errno;
use crate::p2::link::{self, Call};

wit_enum! {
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

// Three codes have no POSIX name, and borrow one that no call on a socket gives.
pub(super) const INVALID_STATE: Errno = Errno::IsConn;
pub(super) const NOT_IN_PROGRESS: Errno = Errno::Srch;
pub(super) const LOOKUP_DENIED: Errno = Errno::NotCapable;

impl link::ErrorCode for ErrorCode {
    fn new(errno: Errno, _: &mut Call) -> link::Result<Self> {
        Ok(match errno {
            Errno::Acces | Errno::Perm => Self::AccessDenied,
            Errno::NotSup | Errno::AfNoSupport | Errno::ProtoNoSupport | Errno::NoProtoOpt => {
                Self::NotSupported
            }
            Errno::Inval | Errno::DestAddrReq => Self::InvalidArgument,
            Errno::NoMem | Errno::NoBufs => Self::OutOfMemory,
            Errno::TimedOut => Self::Timeout,
            Errno::Already => Self::ConcurrencyConflict,
            NOT_IN_PROGRESS => Self::NotInProgress,
            Errno::Again => Self::WouldBlock,
            INVALID_STATE | Errno::NotConn => Self::InvalidState,
            Errno::MFile | Errno::NFile => Self::NewSocketLimit,
            Errno::AddrNotAvail => Self::AddressNotBindable,
            Errno::AddrInUse => Self::AddressInUse,
            Errno::HostUnreach | Errno::NetUnreach | Errno::NetDown => Self::RemoteUnreachable,
            Errno::ConnRefused => Self::ConnectionRefused,
            Errno::ConnReset => Self::ConnectionReset,
            Errno::ConnAborted => Self::ConnectionAborted,
            Errno::MsgSize => Self::DatagramTooLarge,
            Errno::NoEnt => Self::NameUnresolvable,
            LOOKUP_DENIED => Self::PermanentResolverFailure,
            _ => Self::Unknown,
        })
    }
}

wit_enum!(Family { V4 = "ipv4", V6 = "ipv6", });

impl Family {
    /// Fails unless a socket of this family can have the address as its own.
    pub(super) fn check_local(self, address: SocketAddr) -> Result<(), Errno> {
        let is_valid = match address.ip() {
            IpAddr::V4(_) => self == Self::V4,
            // One that holds an IPv4 address would be a second way to name it.
            IpAddr::V6(ip) => {
                self == Self::V6
                    && (ip.to_ipv4().is_none() || ip.is_loopback() || ip.is_unspecified())
            }
        };
        is_valid.then_some(()).ok_or(Errno::Inval)
    }

    pub(super) fn check_remote(self, address: SocketAddr) -> Result<(), Errno> {
        if address.ip().is_unspecified() || address.port() == 0 {
            return Err(Errno::Inval);
        }
        self.check_local(address)
    }
}

type V4 = (u8, u8, u8, u8);
type V6 = (u16, u16, u16, u16, u16, u16, u16, u16);

#[derive(ComponentType, Lower)]
#[component(variant)]
pub(super) enum IpAddress {
    #[component(name = "ipv4")]
    V4(V4),
    #[component(name = "ipv6")]
    V6(V6),
}

impl From<IpAddr> for IpAddress {
    fn from(ip: IpAddr) -> Self {
        match ip {
            IpAddr::V4(ip) => Self::V4(ip.octets().into()),
            IpAddr::V6(ip) => Self::V6(ip.segments().into()),
        }
    }
}

#[derive(Clone, Copy, ComponentType, Lift, Lower)]
#[component(variant)]
pub(super) enum SocketAddress {
    #[component(name = "ipv4")]
    V4(SocketAddressV4),
    #[component(name = "ipv6")]
    V6(SocketAddressV6),
}

#[derive(Clone, Copy, ComponentType, Lift, Lower)]
#[component(record)]
pub(super) struct SocketAddressV4 {
    port: u16,
    address: V4,
}

#[derive(Clone, Copy, ComponentType, Lift, Lower)]
#[component(record)]
pub(super) struct SocketAddressV6 {
    port: u16,
    #[component(name = "flow-info")]
    flow_info: u32,
    address: V6,
    #[component(name = "scope-id")]
    scope_id: u32,
}

impl From<SocketAddr> for SocketAddress {
    fn from(address: SocketAddr) -> Self {
        let port = address.port();
        match address {
            SocketAddr::V4(v4) => Self::V4(SocketAddressV4 {
                port,
                address: v4.ip().octets().into(),
            }),
            SocketAddr::V6(v6) => Self::V6(SocketAddressV6 {
                port,
                flow_info: v6.flowinfo(),
                address: v6.ip().segments().into(),
                scope_id: v6.scope_id(),
            }),
        }
    }
}

impl SocketAddress {
    pub fn to_host(self) -> SocketAddr {
        match self {
            Self::V4(v4) => (Ipv4Addr::from(<[u8; 4]>::from(v4.address)), v4.port).into(),
            Self::V6(v6) => {
                let ip = Ipv6Addr::from(<[u16; 8]>::from(v6.address));
                SocketAddrV6::new(ip, v6.port, v6.flow_info, v6.scope_id).into()
            }
        }
    }
}
