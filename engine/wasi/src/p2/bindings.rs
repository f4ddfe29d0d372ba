//! WASI 0.2's types, in the modules where `bindgen!` looks for them. A world that imports WASI names this
//! module in `with`, and its host calls [`add_to_linker_sync`](super::add_to_linker_sync) beside its own
//! `add_to_linker`.
//!
//! ```
//! breakeven_component::bindgen!({
//!     inline: "package example:host;
//!         package wasi:io@0.2.0 { interface streams { resource input-stream; } }
//!         world plugin {
//!             use wasi:io/streams@0.2.0.{input-stream};
//!             export count: func(text: input-stream) -> u64;
//!         }",
//!     with: { "wasi": breakeven_wasi::p2::bindings },
//! });
//! # fn main() {}
//! ```

pub use super::Command;

/// The same, under the name that wasmtime has for synchronous calls.
pub mod sync {
    #[cfg(feature = "http")]
    pub use super::http;
    pub use super::{Command, cli, clocks, filesystem, io, random, sockets};
}

packages! {
    cli {
        environment {} exit {} stdin {} stdout {} stderr {} terminal_stdin {} terminal_stdout {} terminal_stderr {}
        terminal_input { pub use crate::common::cli::TerminalInput; }
        terminal_output { pub use crate::common::cli::TerminalOutput; }
    }
    clocks {
        monotonic_clock { pub use {u64 as Duration, u64 as Instant}; }
        wall_clock { pub use crate::p2::clocks::Datetime; }
    }
    filesystem {
        preopens {}
        types {
            pub use crate::common::filesystem::Descriptor;
            pub use crate::p2::filesystem::{DescriptorType, DirectoryEntryStream, ErrorCode};
            pub use {u64 as Filesize, u64 as LinkCount};
        }
    }
    io {
        error { pub use crate::p2::io::IoError as Error; }
        poll { pub use crate::p2::io::Pollable; }
        streams { pub use crate::p2::io::{InputStream, IoError as Error, OutputStream, Pollable, StreamError}; }
    }
    random { random {} insecure {} insecure_seed {} }
    sockets {
        instance_network {} tcp_create_socket {} udp_create_socket {}
        ip_name_lookup { pub use crate::p2::sockets::ResolveAddressStream; }
        network {
            pub use crate::common::sockets::types::{
                Family as IpAddressFamily, IpAddress, SocketAddress as IpSocketAddress,
                SocketAddressV4 as Ipv4SocketAddress, SocketAddressV6 as Ipv6SocketAddress,
            };
            pub use crate::p2::sockets::{ErrorCode, Network};
        }
        tcp { pub use crate::common::sockets::tcp::TcpSocket; }
        udp { pub use crate::common::sockets::udp::UdpSocket; }
    }
}

#[cfg(feature = "http")]
packages! {
    http {
        outgoing_handler {}
        types {
            pub use crate::common::http::client::RequestOptions;
            pub use crate::common::http::fields::{Fields, Fields as Headers, Fields as Trailers};
            pub use crate::common::http::types::{ErrorCode, HeaderError, Method, Scheme};
            pub use crate::p2::http::incoming_body::{FutureTrailers, IncomingBody};
            pub use crate::p2::http::outgoing_body::OutgoingBody;
            pub use crate::p2::http::outgoing_handler::FutureResponse as FutureIncomingResponse;
            pub use crate::p2::http::request::{IncomingRequest, OutgoingRequest};
            pub use crate::p2::http::response::{IncomingResponse, OutgoingResponse, ResponseOutparam};
            pub use u16 as StatusCode;
        }
    }
}
