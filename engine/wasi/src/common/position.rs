//! Reading and writing where a stream has got to.

use std::io::{IoSlice, IoSliceMut};

use crate::host::{Resource, Result, Waiter};

/// Where in a descriptor a stream's next bytes are.
#[derive(Clone, Copy)]
pub(crate) enum Position {
    /// Wherever the system is, as in a pipe.
    Next,
    At(u64),
    End,
}

impl Position {
    pub fn plus(self, bytes: usize) -> Self {
        match self {
            Self::At(offset) => Self::At(offset.saturating_add(bytes as u64)),
            _ => self,
        }
    }

    pub fn read(self, from: &mut Resource, into: &mut [u8], waiter: &mut Waiter) -> Result<usize> {
        let into = &mut [IoSliceMut::new(into)];
        match (from, self) {
            (Resource::File(file), Self::At(offset)) => file.read_at(into, offset),
            (resource, _) => resource.read(into, waiter),
        }
    }

    pub fn write(self, to: &mut Resource, from: &[u8], waiter: &mut Waiter) -> Result<usize> {
        let from = &[IoSlice::new(from)];
        match (to, self) {
            (Resource::File(file), Self::At(offset)) => file.write_at(from, offset),
            (resource, Self::End) => {
                resource.set_append(true)?;
                let written = resource.write(from, waiter);
                resource.set_append(false).and(written)
            }
            (resource, _) => resource.write(from, waiter),
        }
    }
}
