//! WASI 0.3's types, in the modules where `bindgen!` looks for them. It is used as [0.2's](crate::p2::bindings) is.

pub use super::Command;

packages! {
    cli {
        environment {} exit {} stdin {} stdout {} stderr {} terminal_stdin {} terminal_stdout {} terminal_stderr {}
        terminal_input { pub use crate::common::cli::TerminalInput; }
        terminal_output { pub use crate::common::cli::TerminalOutput; }
        types { pub use crate::p3::cli::ErrorCode; }
    }
    clocks {
        monotonic_clock { pub use {u64 as Duration, u64 as Mark}; }
        system_clock { pub use {crate::p3::clocks::Instant, u64 as Duration}; }
        types { pub use u64 as Duration; }
    }
    filesystem {
        preopens {}
        types {
            pub use crate::common::filesystem::Descriptor;
            pub use crate::p3::filesystem::{DescriptorType, ErrorCode};
            pub use {u64 as Filesize, u64 as LinkCount};
        }
    }
    random { random {} insecure {} insecure_seed {} }
    sockets {
        ip_name_lookup { pub use crate::p3::sockets::LookupError as ErrorCode; }
        types {
            pub use crate::common::sockets::{tcp::TcpSocket, udp::UdpSocket};
            pub use crate::p2::bindings::sockets::network::{
                IpAddress, IpAddressFamily, IpSocketAddress, Ipv4SocketAddress, Ipv6SocketAddress,
            };
            pub use crate::p3::sockets::ErrorCode;
        }
    }
}

#[cfg(feature = "http")]
packages! {
    http {
        client {}
        types {
            pub use crate::p2::bindings::http::types::{
                ErrorCode, Fields, Headers, Method, RequestOptions, Scheme, StatusCode, Trailers,
            };
            pub use crate::p3::http::{HeaderError, Request, RequestOptionsError, Response};
        }
    }
}
