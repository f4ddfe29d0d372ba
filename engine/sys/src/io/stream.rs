//! Pipes, terminals and sockets.

use std::io::{IoSlice, IoSliceMut};
use std::os::fd::{BorrowedFd, OwnedFd};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::{Errno, Result};
use rustix::net::{SendAncillaryBuffer, SendFlags};

/// Reads what there is, or fails with `AGAIN`, without setting a flag that other processes see.
pub fn read_without_waiting(fd: BorrowedFd, into: &mut [IoSliceMut]) -> Result<usize> {
    #[cfg(target_os = "linux")]
    if let Some(result) = unless_unsupported(rustix::io::preadv2(fd, into, HERE, NOWAIT)) {
        return result;
    }
    require_ready(fd, PollFlags::IN)?;
    rustix::io::readv(fd, into)
}

/// Writes what there is room for, or fails with `AGAIN`, without setting a flag that other
/// processes see.
pub fn write_without_waiting(fd: BorrowedFd, from: &[IoSlice]) -> Result<usize> {
    #[cfg(target_os = "linux")]
    if let Some(result) = unless_unsupported(rustix::io::pwritev2(fd, from, HERE, NOWAIT)) {
        return result;
    }
    require_ready(fd, PollFlags::OUT)?;
    // A pipe that is ready has room for this much.
    let bytes = from.iter().flat_map(|buffer| buffer.iter().copied());
    rustix::io::write(fd, &bytes.take(libc::PIPE_BUF).collect::<Vec<_>>())
}

/// The offset that stands for the descriptor's own position.
#[cfg(target_os = "linux")]
const HERE: u64 = u64::MAX;
#[cfg(target_os = "linux")]
const NOWAIT: rustix::io::ReadWriteFlags = rustix::io::ReadWriteFlags::NOWAIT;

/// Terminals and named pipes lack `RWF_NOWAIT`, as do all pipes before Linux 6.4, and a seccomp
/// filter may refuse the call.
#[cfg(target_os = "linux")]
fn unless_unsupported(result: Result<usize>) -> Option<Result<usize>> {
    let is_unsupported = matches!(result, Err(Errno::OPNOTSUPP | Errno::NOSYS | Errno::PERM));
    (!is_unsupported).then_some(result)
}

fn require_ready(fd: BorrowedFd, events: PollFlags) -> Result<()> {
    match rustix::event::poll(&mut [PollFd::new(&fd, events)], Some(&Timespec::default()))? {
        0 => Err(Errno::AGAIN),
        _ => Ok(()),
    }
}

/// Whether a FIFO that was opened for reading, without blocking, has had a writer since. Only Linux
/// can tell of one that has yet to write.
pub fn fifo_met_writer(fifo: BorrowedFd) -> bool {
    #[cfg(target_os = "linux")]
    if let Ok((_reader, writer)) = std::io::pipe() {
        use std::os::fd::AsRawFd;
        let (from, to) = (fifo.as_raw_fd(), writer.as_raw_fd());
        // `tee` consumes nothing. It gives 0 only for an empty FIFO with no writer.
        // SAFETY: both descriptors are open.
        if unsafe { libc::tee(from, to, 1, libc::SPLICE_F_NONBLOCK) } != 0 {
            return true;
        }
    }
    require_ready(fifo, PollFlags::IN).is_ok()
}

/// Accepts a connection that is closed on `exec`, and on which [`send`] raises no signal.
pub fn accept(listener: BorrowedFd) -> Result<OwnedFd> {
    #[cfg(not(target_vendor = "apple"))]
    let connection = rustix::net::accept_with(listener, rustix::net::SocketFlags::CLOEXEC)?;
    #[cfg(target_vendor = "apple")]
    let connection = with_flags(rustix::net::accept(listener)?)?;
    Ok(connection)
}

/// Writes to a connection from [`accept`].
pub fn send(connection: BorrowedFd, from: &[IoSlice]) -> Result<usize> {
    #[cfg(not(target_vendor = "apple"))]
    let flags = SendFlags::NOSIGNAL;
    #[cfg(target_vendor = "apple")]
    let flags = SendFlags::empty();
    match from {
        [] => rustix::net::send(connection, &[], flags),
        [one] => rustix::net::send(connection, one, flags),
        _ => rustix::net::sendmsg(connection, from, &mut SendAncillaryBuffer::default(), flags),
    }
}

/// A new socket, with the same flags as a connection from [`accept`].
pub fn socket(family: rustix::net::AddressFamily, ty: rustix::net::SocketType) -> Result<OwnedFd> {
    #[cfg(not(target_vendor = "apple"))]
    let socket = rustix::net::socket_with(family, ty, rustix::net::SocketFlags::CLOEXEC, None)?;
    #[cfg(target_vendor = "apple")]
    let socket = with_flags(rustix::net::socket(family, ty, None)?)?;
    Ok(socket)
}

/// Sets what XNU cannot be asked for as it makes a socket.
#[cfg(target_vendor = "apple")]
fn with_flags(socket: OwnedFd) -> Result<OwnedFd> {
    rustix::io::fcntl_setfd(&socket, rustix::io::FdFlags::CLOEXEC)?;
    rustix::net::sockopt::set_socket_nosigpipe(&socket, true)?;
    Ok(socket)
}

/// How many times the size that was set a socket's buffer is reported to be. Linux adds room for its
/// own records.
pub const SOCKET_BUFFER_FACTOR: usize = if cfg!(target_os = "linux") { 2 } else { 1 };
