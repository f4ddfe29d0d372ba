//! The WASI that the workloads need: arguments, clocks, randomness and the three standard streams.
//!
//! Each method takes the guest's memory and the call's parameters. One shim for every Rust peer
//! keeps their host's cost equal, and no higher than that of a full implementation.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::time::{Duration, Instant, SystemTime};

/// The import module of WASI preview 1.
pub const MODULE: &str = "wasi_snapshot_preview1";

/// A WASI error number.
#[derive(Clone, Copy)]
pub enum Errno {
    /// Not an open descriptor.
    Badf = 8,
    /// An address outside the memory.
    Fault = 21,
    /// The host's read or write failed.
    Io = 29,
    /// A function that the shim lacks.
    Nosys = 52,
}

impl From<io::Error> for Errno {
    fn from(_: io::Error) -> Self {
        Self::Io
    }
}

/// What a WASI function returns.
pub type Status = Result<(), Errno>;

/// How and when the guest called `proc_exit`.
#[derive(Clone, Copy)]
pub struct Exit {
    /// The exit status.
    pub status: u8,
    /// The moment of the call.
    pub at: Instant,
}

/// One guest's view of the host.
pub struct Wasi {
    /// Each argument with its closing NUL.
    args: Vec<Vec<u8>>,
    streams: [File; 3],
    started: Instant,
    /// Set by `proc_exit`.
    pub exit: Option<Exit>,
}

fn span(memory: &mut [u8], at: u32, len: usize) -> Result<&mut [u8], Errno> {
    memory
        .get_mut(at as usize..at as usize + len)
        .ok_or(Errno::Fault)
}

fn store(memory: &mut [u8], at: u32, bytes: &[u8]) -> Status {
    span(memory, at, bytes.len())?.copy_from_slice(bytes);
    Ok(())
}

fn store_u32(memory: &mut [u8], at: u32, value: usize) -> Status {
    store(memory, at, &(value as u32).to_le_bytes())
}

fn load<const N: usize>(memory: &mut [u8], at: u32) -> Result<[u8; N], Errno> {
    let mut bytes = [0; N];
    bytes.copy_from_slice(span(memory, at, N)?);
    Ok(bytes)
}

/// Moves bytes through each buffer of an iovec list, until a transfer comes up short.
fn transfer(
    memory: &mut [u8],
    iovecs: u32,
    count: u32,
    mut each: impl FnMut(&mut [u8]) -> io::Result<usize>,
) -> Result<usize, Errno> {
    let mut total = 0;
    for iovec in (0..count).map(|index| iovecs.wrapping_add(index.wrapping_mul(8))) {
        let at = u32::from_le_bytes(load(memory, iovec)?);
        let len = u32::from_le_bytes(load(memory, iovec.wrapping_add(4))?) as usize;
        let moved = each(span(memory, at, len)?)?;
        total += moved;
        if moved < len {
            break;
        }
    }
    Ok(total)
}

#[allow(missing_docs, reason = "each method is the WASI function of its name")]
impl Wasi {
    /// A guest with these arguments, no environment and the process's standard streams.
    pub fn new(args: &[String]) -> io::Result<Self> {
        Ok(Self {
            args: args.iter().map(|arg| format!("{arg}\0").into()).collect(),
            streams: [
                io::stdin().as_fd().try_clone_to_owned()?.into(),
                io::stdout().as_fd().try_clone_to_owned()?.into(),
                io::stderr().as_fd().try_clone_to_owned()?.into(),
            ],
            started: Instant::now(),
            exit: None,
        })
    }

    fn stream(&self, fd: u32) -> Result<&File, Errno> {
        self.streams.get(fd as usize).ok_or(Errno::Badf)
    }

    pub fn args_sizes_get(&self, memory: &mut [u8], count: u32, size: u32) -> Status {
        store_u32(memory, count, self.args.len())?;
        store_u32(memory, size, self.args.iter().map(Vec::len).sum())
    }

    pub fn args_get(&self, memory: &mut [u8], mut pointer: u32, mut text: u32) -> Status {
        for arg in &self.args {
            store_u32(memory, pointer, text as usize)?;
            store(memory, text, arg)?;
            pointer += 4;
            text += arg.len() as u32;
        }
        Ok(())
    }

    pub fn environ_sizes_get(&self, memory: &mut [u8], count: u32, size: u32) -> Status {
        store_u32(memory, count, 0)?;
        store_u32(memory, size, 0)
    }

    pub fn environ_get(&self, _: &mut [u8], _pointers: u32, _text: u32) -> Status {
        Ok(())
    }

    pub fn clock_time_get(&self, memory: &mut [u8], clock: u32, _lag: u64, out: u32) -> Status {
        const REALTIME: u32 = 0;
        let time = match clock {
            REALTIME => SystemTime::UNIX_EPOCH.elapsed().map_err(|_| Errno::Io)?,
            _ => self.started.elapsed(),
        };
        store(memory, out, &(time.as_nanos() as u64).to_le_bytes())
    }

    pub fn random_get(&self, memory: &mut [u8], at: u32, len: u32) -> Status {
        Ok(File::open("/dev/urandom")?.read_exact(span(memory, at, len as usize)?)?)
    }

    pub fn sched_yield(&self, _: &mut [u8]) -> Status {
        Ok(())
    }

    pub fn fd_write(&self, memory: &mut [u8], fd: u32, iovecs: u32, n: u32, out: u32) -> Status {
        let mut stream = self.stream(fd)?;
        let written = transfer(memory, iovecs, n, |buffer| stream.write(buffer))?;
        store_u32(memory, out, written)
    }

    pub fn fd_read(&self, memory: &mut [u8], fd: u32, iovecs: u32, n: u32, out: u32) -> Status {
        let mut stream = self.stream(fd)?;
        let read = transfer(memory, iovecs, n, |buffer| stream.read(buffer))?;
        store_u32(memory, out, read)
    }

    /// Every stream is of unknown type, with no flags and no rights listed.
    pub fn fd_fdstat_get(&self, memory: &mut [u8], fd: u32, out: u32) -> Status {
        self.stream(fd)?;
        store(memory, out, &[0; 24])
    }

    /// There are no preopened directories.
    pub fn fd_prestat_get(&self, _: &mut [u8], _fd: u32, _out: u32) -> Status {
        Err(Errno::Badf)
    }

    /// Sleeps for the first subscription, which is how Go's scheduler waits.
    pub fn poll_oneoff(&self, memory: &mut [u8], sub: u32, event: u32, _: u32, out: u32) -> Status {
        const CLOCK: u8 = 0;
        let subscription: [u8; 48] = load(memory, sub)?;
        if subscription[8] != CLOCK {
            return Err(Errno::Nosys);
        }
        let timeout = u64::from_le_bytes(load(memory, sub + 24)?);
        std::thread::sleep(Duration::from_nanos(timeout));
        store(memory, event, &[0; 32])?;
        store(memory, event, &subscription[..8])?;
        store_u32(memory, out, 1)
    }

    pub fn proc_exit(&mut self, status: u32) {
        self.exit = Some(Exit {
            status: status as u8,
            at: Instant::now(),
        });
    }
}
