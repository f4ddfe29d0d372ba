//! What it takes to try out another program: its ending, its folder and its port.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

use rustix::net::{self, AddressFamily, SocketType};

/// The number of the signal that ended a process, if one did.
pub fn ending_signal(status: ExitStatus) -> Option<i32> {
    status.signal()
}

/// Makes a symbolic link to `target`.
pub fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

/// A loopback address at which another process can listen.
///
/// The socket that finds the port never listens. So it cannot keep that process from the port, even
/// if one that another thread is starting holds a copy for a moment.
pub fn free_address() -> io::Result<SocketAddr> {
    let socket = crate::io::socket(AddressFamily::INET, SocketType::STREAM)?;
    net::sockopt::set_socket_reuseaddr(&socket, true)?;
    net::bind(&socket, &SocketAddr::from((Ipv4Addr::LOCALHOST, 0)))?;
    Ok(net::getsockname(&socket)?.try_into()?)
}
