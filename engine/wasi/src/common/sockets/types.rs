//! Addresses, and the errors that have no name in POSIX.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6};

use breakeven_component::{ComponentType, Lift, Lower};

use crate::host::Errno;

// Three codes have no POSIX name, and borrow one that no call on a socket gives.
pub(crate) const INVALID_STATE: Errno = Errno::IsConn;
pub(crate) const NOT_IN_PROGRESS: Errno = Errno::Srch;
pub(crate) const LOOKUP_DENIED: Errno = Errno::NotCapable;

wit_enum! {
    /// A version of IP.
    Family { V4 = "ipv4", V6 = "ipv6", }
}

impl Family {
    /// Fails unless a socket of this family can have the address as its own.
    pub(crate) fn check_local(self, address: SocketAddr) -> Result<(), Errno> {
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

    pub(crate) fn check_remote(self, address: SocketAddr) -> Result<(), Errno> {
        if address.ip().is_unspecified() || address.port() == 0 {
            return Err(Errno::Inval);
        }
        self.check_local(address)
    }
}

type V4 = (u8, u8, u8, u8);
type V6 = (u16, u16, u16, u16, u16, u16, u16, u16);

wit_variant! {
    /// An address, as its octets or segments.
    IpAddress { V4(V4) = "ipv4", V6(V6) = "ipv6", }
}

impl From<IpAddr> for IpAddress {
    fn from(ip: IpAddr) -> Self {
        match ip {
            IpAddr::V4(ip) => Self::V4(ip.octets().into()),
            IpAddr::V6(ip) => Self::V6(ip.segments().into()),
        }
    }
}

wit_cases! {
    [Copy] variant
    /// An address and a port.
    SocketAddress { V4(SocketAddressV4) = "ipv4", V6(SocketAddressV6) = "ipv6", }
}

/// An IPv4 address and a port.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ComponentType, Lift, Lower)]
#[component(record)]
pub struct SocketAddressV4 {
    port: u16,
    address: V4,
}

/// An IPv6 address and a port.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ComponentType, Lift, Lower)]
#[component(record)]
pub struct SocketAddressV6 {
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
    /// The same, as the standard library has it.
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
