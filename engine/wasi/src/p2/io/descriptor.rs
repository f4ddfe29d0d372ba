//! The streams of a descriptor.
//!
//! A write to a file or a standard stream is whole by the time that it returns, so a guest that exits
//! without flushing loses nothing. A write to a connection never waits: what the system does not take is
//! kept, and there is no permit for more until it has gone.

use super::input::{Input, MOST_FROM_A_PIPE};
use super::output::{Output, PERMIT, check_permit};
use super::{CLOSED, Io, Watch};
use crate::common::Position;
use crate::common::link::Result;
use crate::host::{self, Direction, Errno, Error, Finish, Resource, Waiter};

const MOST_FROM_A_FILE: u64 = 1 << 20;

pub(super) struct Reading {
    fd: u32,
    position: Position,
    is_closed: bool,
}

impl Reading {
    pub fn new(fd: u32, position: Position) -> Self {
        Self {
            fd,
            position,
            is_closed: false,
        }
    }
}

impl Input for Reading {
    fn descriptor(&self) -> Option<u32> {
        Some(self.fd)
    }

    fn watch(&mut self, _: &mut Io) -> Watch {
        match self.is_closed {
            true => Watch::Ready,
            false => Watch::Descriptor(self.fd, Direction::Read),
        }
    }

    fn read(&mut self, io: &mut Io, len: u64, waits: bool) -> Result<Vec<u8>> {
        let most = match self.position {
            _ if self.is_closed => return Err(CLOSED.into()),
            _ if len == 0 => return Ok(Vec::new()),
            Position::At(_) => MOST_FROM_A_FILE,
            _ => MOST_FROM_A_PIPE,
        };
        let (mut bytes, hasty) = (vec![0; len.min(most) as usize], &mut Waiter::new(false));
        let resource = &mut io.ctx.descriptors.get_mut(self.fd)?.resource;
        let waiter = if waits { &mut *io.waiter } else { hasty };
        let errno = match self.position.read(resource, &mut bytes, waiter) {
            Err(Error::Pending) if waits => return Err(Error::Pending.into()),
            Err(Error::Pending) => return Ok(Vec::new()),
            Err(Error::Errno(errno)) => errno,
            Ok(0) => CLOSED,
            Ok(size) => {
                self.position = self.position.plus(size);
                bytes.truncate(size);
                return Ok(bytes);
            }
        };
        self.is_closed = true;
        Err(errno.into())
    }
}

pub(super) struct Writing {
    fd: u32,
    position: Position,
    /// What the guest is to be told next: once of a failure, and then that the stream is closed.
    failure: Option<Errno>,
}

impl Writing {
    pub fn new(fd: u32, position: Position) -> Self {
        Self {
            fd,
            position,
            failure: None,
        }
    }

    /// Offers the system what is unsent, and says whether that is over, for good or ill.
    fn send_unsent(&mut self, io: &mut Io, waits: bool) -> Result<bool> {
        let (unsent, hasty) = (
            &mut io.ctx.shares.of(self.fd).unsent,
            &mut Waiter::new(false),
        );
        let waiter = if waits { &mut *io.waiter } else { hasty };
        while !unsent.is_empty() {
            let resource = &mut io.ctx.descriptors.get_mut(self.fd)?.resource;
            self.failure = Some(match Position::Next.write(resource, unsent, waiter) {
                // An embedder's writer may say so that it takes no more.
                Ok(0) => Errno::Io,
                Ok(size) => {
                    unsent.drain(..size);
                    continue;
                }
                Err(Error::Pending) if waits => return Err(Error::Pending.into()),
                Err(Error::Pending) => return Ok(false),
                Err(Error::Errno(errno)) => errno,
            });
            unsent.clear();
        }
        Ok(true)
    }
}

impl Output for Writing {
    fn descriptor(&self) -> Option<u32> {
        Some(self.fd)
    }

    fn watch(&mut self, io: &mut Io) -> Result<Watch> {
        Ok(match self.send_unsent(io, false)? {
            true => Watch::Ready,
            false => Watch::Descriptor(self.fd, Direction::Write),
        })
    }

    fn flush(&mut self, io: &mut Io, waits: bool) -> Result<u64> {
        let is_flushed = self.send_unsent(io, waits)?;
        let errno = match self.failure {
            _ if io.ctx.shares.of(self.fd).has_sent_last => CLOSED,
            Some(errno) => errno,
            None => return Ok(if is_flushed { PERMIT } else { 0 }),
        };
        self.failure = Some(CLOSED);
        if errno == CLOSED {
            io.ctx.note_broken_pipe(self.fd)?;
        }
        Err(errno.into())
    }

    fn write(&mut self, io: &mut Io, bytes: &[u8], waits: bool) -> Result {
        let shared = io.ctx.shares.of(self.fd);
        match &mut io.ctx.descriptors.get_mut(self.fd)?.resource {
            _ if self.failure.is_some() || shared.has_sent_last => {}
            // An earlier attempt has kept the bytes.
            Resource::Connection(_) if io.waiter.is_resumed() => {}
            Resource::Connection(_) => {
                if !waits {
                    check_permit((shared.unsent.len() + bytes.len()) as u64)?;
                }
                shared.unsent.extend(bytes);
            }
            resource => match write_all(resource, self.position, bytes, io.waiter) {
                Ok(()) => self.position = self.position.plus(bytes.len()),
                Err(Error::Errno(errno)) => self.failure = Some(errno),
                Err(pending) => return Err(pending.into()),
            },
        }
        self.flush(io, waits).map(drop)
    }

    fn hold(&mut self, io: &mut Io, bytes: Vec<u8>) -> Result {
        match self.position {
            Position::Next => io.ctx.shares.of(self.fd).unsent = bytes,
            _ => self.write(io, &bytes, false)?,
        }
        Ok(())
    }

    fn settle(&mut self, io: &mut Io, waits: bool) -> Result {
        let resource = &io.ctx.descriptors.get(self.fd)?.resource;
        let waits = waits || !matches!(resource, Resource::Connection(_));
        self.flush(io, waits).map(drop)
    }
}

fn write_all(
    resource: &mut Resource,
    position: Position,
    bytes: &[u8],
    waiter: &mut Waiter,
) -> host::Result {
    // A transfer that fails midway only comes up short, so the cause is noted here.
    let mut cause = Errno::Io;
    let written = waiter.transfer(bytes.len(), Finish::WhenComplete, |waiter, part| {
        let outcome = position
            .plus(part.start)
            .write(resource, &bytes[part], waiter);
        if let Err(Error::Errno(errno)) = outcome {
            cause = errno;
        }
        outcome
    });
    if written? < bytes.len() {
        return Err(cause.into());
    }
    Ok(())
}
