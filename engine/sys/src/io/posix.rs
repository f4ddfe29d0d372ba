//! The calls that need no help to behave alike on every system, under rustix's names.

pub use rustix::io::{
    Errno, Result, ioctl_fionbio, ioctl_fionread, pread, preadv, pwrite, pwritev, read, readv,
    retry_on_intr, write, writev,
};
pub use rustix::stdio::{stderr, stdin, stdout};

/// Waiting for descriptors.
pub mod event {
    pub use rustix::event::{PollFd, PollFlags, Timespec, poll};
}

/// Files and folders.
pub mod fs {
    pub use rustix::fs::{
        AtFlags, FileType, Mode, OFlags, SeekFrom, Stat, Timespec, Timestamps, UTIME_NOW,
        UTIME_OMIT, fcntl_getfl, fcntl_setfl, fstat, ftruncate, futimens, linkat, mkdirat, open,
        readlinkat, renameat, seek, statat, symlinkat, tell, unlinkat, utimensat,
    };
}

/// Sockets.
pub mod net {
    pub use rustix::net::{
        AddressFamily, RecvAncillaryBuffer, RecvFlags, SendFlags, Shutdown, SocketAddrAny,
        SocketType, bind, connect, connect_unspec, getpeername, getsockname, listen, recvfrom,
        recvmsg, send, sendto, shutdown, sockopt,
    };
}

/// Clocks.
pub mod time {
    pub use rustix::time::{ClockId, Timespec, clock_getres, clock_gettime};
}
