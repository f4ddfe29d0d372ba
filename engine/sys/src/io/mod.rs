//! Where systems differ on files, folders, pipes and sockets. Each function here behaves on all of
//! them as the plain call does on Linux.

mod dir;
mod file;
mod signals;
mod stream;

pub use dir::{DirReader, rename_dir};
pub use file::{OPEN_TO_INSPECT, allocate, sync};
pub use signals::{file_size_is_limited, sigpipe_is_ignored, without_signals};
pub use stream::{
    SOCKET_BUFFER_FACTOR, accept, fifo_met_writer, read_without_waiting, send, socket,
    write_without_waiting,
};
