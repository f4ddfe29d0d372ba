//! Capturing a guest's output.

use std::io;
use std::sync::{Arc, Mutex};

use crate::host::lock;

/// Collects output in memory. Give the guest a clone, and read [`contents`](Self::contents) later.
#[derive(Debug, Clone)]
pub struct MemoryOutputPipe {
    bytes: Arc<Mutex<Vec<u8>>>,
    capacity: usize,
}

impl MemoryOutputPipe {
    /// A pipe that holds up to `capacity` bytes. Past that, the guest's writes fail with `nospc`.
    pub fn new(capacity: usize) -> Self {
        Self {
            bytes: Arc::default(),
            capacity,
        }
    }

    /// Everything written so far.
    pub fn contents(&self) -> Vec<u8> {
        lock(&self.bytes).clone()
    }
}

impl io::Write for MemoryOutputPipe {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        let mut bytes = lock(&self.bytes);
        let len = buffer.len().min(self.capacity - bytes.len());
        if len == 0 && !buffer.is_empty() {
            return Err(io::ErrorKind::StorageFull.into());
        }
        bytes.extend_from_slice(&buffer[..len]);
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
