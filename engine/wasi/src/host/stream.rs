//! The standard streams, which the embedder supplies.

use std::any::Any;
use std::collections::VecDeque;
use std::io::{self, Cursor, IoSlice, IoSliceMut, IsTerminal, Read, Write};
use std::net::TcpStream;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{ChildStderr, ChildStdin, ChildStdout};
use std::sync::{Arc, Mutex};

use super::job::Job;
use super::{Channel, Errno, Handle, Result, Waiter, lock};

/// What a [`Feed`] asks its reader for at a time.
const READ_AHEAD: usize = 1 << 16;

/// A stream of bytes. The guest can neither seek in it, truncate it nor change its flags on the
/// host.
pub(crate) enum Stream {
    Channel(Channel),
    /// A reader that is known never to block.
    Bytes(Box<dyn Read + Send>),
    Feed(Box<Feed>),
    Writer(Box<dyn Write + Send>),
}

impl Stream {
    pub fn stdio(fd: BorrowedFd<'static>) -> Self {
        Self::Channel(Channel::shared(Handle::Stdio(fd)))
    }

    pub fn reader(reader: impl Read + Send + 'static) -> Self {
        Self::descriptor_in(reader).unwrap_or_else(|reader| {
            if is_in_memory(&reader) {
                return Self::Bytes(Box::new(reader));
            }
            Self::Feed(Box::new(Feed {
                reader: Arc::new(Mutex::new(reader)),
                ahead: VecDeque::new(),
                job: None,
            }))
        })
    }

    pub fn writer(writer: impl Write + Send + 'static) -> Self {
        Self::descriptor_in(writer).unwrap_or_else(|writer| Self::Writer(Box::new(writer)))
    }

    /// Takes the descriptor out of those of the standard library's types that are nothing more, so
    /// that it can be polled.
    fn descriptor_in<T: 'static>(value: T) -> Result<Self, T> {
        fn take<Known: Into<OwnedFd> + 'static>(slot: &mut dyn Any) -> Option<OwnedFd> {
            slot.downcast_mut::<Option<Known>>()?.take().map(Into::into)
        }
        let mut slot = Some(value);
        let known = [
            take::<std::fs::File>,
            take::<io::PipeReader>,
            take::<io::PipeWriter>,
            take::<TcpStream>,
            take::<UnixStream>,
            take::<ChildStdin>,
            take::<ChildStdout>,
            take::<ChildStderr>,
        ];
        match known.iter().find_map(|take| take(&mut slot)) {
            Some(fd) => Ok(Self::Channel(Channel::shared(fd.into()))),
            None => Err(slot.expect("nothing took it")),
        }
    }

    pub fn is_terminal(&self) -> bool {
        matches!(self, Self::Channel(channel) if channel.as_fd().is_terminal())
    }

    #[inline]
    pub(super) fn read(&mut self, into: &mut [IoSliceMut], waiter: &mut Waiter) -> Result<usize> {
        match self {
            Self::Channel(channel) => channel.read(into, waiter),
            Self::Bytes(reader) => Ok(reader.read_vectored(into)?),
            Self::Feed(feed) => feed.read(into, waiter),
            Self::Writer(_) => Err(Errno::BadF.into()),
        }
    }

    #[inline]
    pub(super) fn write(&mut self, from: &[IoSlice], waiter: &mut Waiter) -> Result<usize> {
        match self {
            Self::Channel(channel) => channel.write(from, waiter),
            Self::Writer(writer) => Ok(write_each(writer, from)?),
            Self::Bytes(_) | Self::Feed(_) => Err(Errno::BadF.into()),
        }
    }
}

fn is_in_memory(reader: &dyn Any) -> bool {
    reader.is::<io::Empty>()
        || reader.is::<&[u8]>()
        || reader.is::<Cursor<Vec<u8>>>()
        || reader.is::<Cursor<String>>()
        || reader.is::<Cursor<&[u8]>>()
        || reader.is::<Cursor<&str>>()
}

/// A reader of the embedder's that may block. For a caller that may not, a job reads it.
pub(crate) struct Feed {
    reader: Arc<Mutex<dyn Read + Send>>,
    ahead: VecDeque<u8>,
    /// It outlives a call that is interrupted, so that the next gets what it read.
    job: Option<Job<io::Result<Vec<u8>>>>,
}

impl Feed {
    fn read(&mut self, into: &mut [IoSliceMut], waiter: &mut Waiter) -> Result<usize> {
        if self.ahead.is_empty() && self.job.is_none() && !into.is_empty() {
            if waiter.may_block() {
                return Ok(lock(&self.reader).read_vectored(into)?);
            }
            let reader = Arc::clone(&self.reader);
            self.job = Some(Job::start(move || {
                let mut bytes = vec![0; READ_AHEAD];
                let size = lock(&reader).read(&mut bytes)?;
                bytes.truncate(size);
                Ok(bytes)
            })?);
        }
        if let Some(job) = &mut self.job {
            let bytes = job.finish(waiter)?;
            self.job = None;
            self.ahead = bytes?.into();
        }
        Ok(self.ahead.read_vectored(into)?)
    }
}

/// Most writers' `write_vectored` takes only the first buffer, and guests that ignore a short count
/// are common, so this offers them all.
fn write_each(writer: &mut dyn Write, buffers: &[IoSlice]) -> io::Result<usize> {
    let mut total = 0;
    for buffer in buffers {
        let size = match writer.write(buffer) {
            Ok(size) => size,
            Err(_) if total > 0 => 0,
            Err(error) => return Err(error),
        };
        total += size;
        if size < buffer.len() {
            break;
        }
    }
    writer.flush()?;
    Ok(total)
}
