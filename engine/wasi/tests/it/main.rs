//! WASI as a guest sees it.

#[cfg(feature = "tokio")]
mod asynchronous;
#[cfg(feature = "p2")]
mod components;
mod deadline;
mod files;
mod fuzz;
mod guest;
#[cfg(target_os = "linux")]
mod host;
#[cfg(target_os = "linux")]
mod linux;
mod memories;
#[cfg(feature = "p2")]
mod p2;
#[cfg(feature = "p3")]
mod p3;
mod poll;
mod process;
mod sandbox;
mod sockets;
mod tree;
mod unstable;
