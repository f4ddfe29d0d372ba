//! How a call can go wrong: with an errno for the guest, or by ending the guest.

use crate::host::{self, ERRNOS, Errno};
use crate::{BadPointer, I32Exit};

#[derive(Debug, Clone, Copy)]
pub(crate) enum Failure {
    Errno(Errno),
    /// The call is to be made again, after a wait.
    Pending,
    BadPointer(BadPointer),
    Exit(I32Exit),
}

pub(crate) type Result<T = (), E = Failure> = std::result::Result<T, E>;

impl<E: Into<host::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        match error.into() {
            host::Error::Errno(errno) => Self::Errno(errno),
            host::Error::Pending => Self::Pending,
        }
    }
}

/// The name of a preview 1 error code, such as `noent` for 44.
pub fn errno_name(code: u16) -> Option<String> {
    Some(format!("{:?}", ERRNOS.get(usize::from(code))?).to_lowercase())
}
