//! Files, folders, pipes, sockets and clocks. Each function here behaves on every system as the plain
//! call does on Linux.

mod dir;
mod file;
mod posix;
mod signals;
mod stream;

pub use dir::{DirReader, rename_dir};
pub use file::{OPEN_TO_INSPECT, allocate, sync};
pub use posix::*;
pub use signals::{file_size_is_limited, sigpipe_is_ignored, without_signals};
pub use stream::{
    SOCKET_BUFFER_FACTOR, accept, fifo_met_writer, read_without_waiting, send, socket,
    write_without_waiting,
};
