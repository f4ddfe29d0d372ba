//! WASI as a guest sees it.

mod files;
mod guest;
mod poll;
mod process;
mod sandbox;
mod sockets;
