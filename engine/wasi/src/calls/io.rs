//! Reading, writing and seeking. Each transfer is one system call on the guest's own buffers, and
//! for a single buffer the plain call, which costs the kernel less than the vectored one.

use std::io::{IoSlice, Write};
use std::os::fd::BorrowedFd;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::SeekFrom;
use rustix::io::{Errno as OsErrno, preadv, pwritev, read, readv, retry_on_intr, write, writev};

use super::Call;
use crate::abi::{FdFlags, Rights};
use crate::descriptor::Resource;
use crate::error::{Errno, Result};

impl Call<'_> {
    pub fn fd_read(&mut self, fd: u32, iovs: u32, iovs_len: u32, out: u32) -> Result {
        let descriptor = self.ctx.descriptors.get_mut(fd, Rights::FD_READ)?;
        let flags = descriptor.flags;
        let mut buffers = self.memory.scatter(iovs, iovs_len)?;
        let size = match &mut descriptor.resource {
            Resource::Reader(reader) => reader.read_vectored(&mut buffers)?,
            // The host's stream keeps its own flags, so non-blocking reads are emulated.
            Resource::Stdio(fd)
                if flags.contains(FdFlags::NONBLOCK)
                    && !ready(*fd, PollFlags::IN, Some(&Timespec::default()))? =>
            {
                return Err(Errno::Again.into());
            }
            resource => transfer(
                resource,
                flags,
                PollFlags::IN,
                |fd| match &mut buffers[..] {
                    [one] => read(fd, &mut **one),
                    several => readv(fd, several),
                },
            )?,
        };
        drop(buffers);
        self.memory.write_size(out, size)
    }

    pub fn fd_write(&mut self, fd: u32, ciovs: u32, ciovs_len: u32, out: u32) -> Result {
        let descriptor = self.ctx.descriptors.get_mut(fd, Rights::FD_WRITE)?;
        let flags = descriptor.flags;
        let buffers = self.memory.gather(ciovs, ciovs_len)?;
        let size = match &mut descriptor.resource {
            Resource::Writer(writer) => write_each(writer, &buffers)?,
            resource => transfer(resource, flags, PollFlags::OUT, |fd| match &buffers[..] {
                [one] => write(fd, one),
                several => writev(fd, several),
            })?,
        };
        drop(buffers);
        self.memory.write_size(out, size)
    }

    pub fn fd_pread(&mut self, fd: u32, iovs: u32, iovs_len: u32, offset: u64, out: u32) -> Result {
        let file = self
            .ctx
            .descriptors
            .file(fd, Rights::FD_READ | Rights::FD_SEEK)?;
        let size = preadv(file, &mut self.memory.scatter(iovs, iovs_len)?, offset)?;
        self.memory.write_size(out, size)
    }

    pub fn fd_pwrite(
        &mut self,
        fd: u32,
        ciovs: u32,
        ciovs_len: u32,
        offset: u64,
        out: u32,
    ) -> Result {
        let file = self
            .ctx
            .descriptors
            .file(fd, Rights::FD_WRITE | Rights::FD_SEEK)?;
        let size = pwritev(file, &self.memory.gather(ciovs, ciovs_len)?, offset)?;
        self.memory.write_size(out, size)
    }

    pub fn fd_seek(&mut self, fd: u32, offset: i64, whence: u32, out: u32) -> Result {
        let (target, right) = match (whence, offset) {
            (0, 0..) => (SeekFrom::Start(offset as u64), Rights::FD_SEEK),
            (1, 0) => (SeekFrom::Current(0), Rights::FD_TELL),
            (1, _) => (SeekFrom::Current(offset), Rights::FD_SEEK),
            (2, _) => (SeekFrom::End(offset), Rights::FD_SEEK),
            _ => return Err(Errno::Inval.into()),
        };
        let position = rustix::fs::seek(self.ctx.descriptors.file(fd, right)?, target)?;
        self.memory.write_words(out, &[position])
    }

    pub fn fd_tell(&mut self, fd: u32, out: u32) -> Result {
        self.fd_seek(fd, 0, 1, out)
    }
}

/// Makes a read or write. If the host's descriptor is non-blocking and the guest's is not, as when
/// a parent process left a pipe that way, it waits as the guest expects.
fn transfer(
    resource: &Resource,
    flags: FdFlags,
    direction: PollFlags,
    mut attempt: impl FnMut(BorrowedFd) -> Result<usize, OsErrno>,
) -> Result<usize, Errno> {
    let fd = resource.host_fd().ok_or(Errno::BadF)?;
    loop {
        match retry_on_intr(|| attempt(fd)) {
            Err(OsErrno::AGAIN) if !flags.contains(FdFlags::NONBLOCK) => {
                ready(fd, direction, None)?
            }
            result => return Ok(result?),
        };
    }
}

fn ready(
    fd: BorrowedFd,
    direction: PollFlags,
    timeout: Option<&Timespec>,
) -> Result<bool, OsErrno> {
    Ok(retry_on_intr(|| poll(&mut [PollFd::new(&fd, direction)], timeout))? > 0)
}

/// Most writers' `write_vectored` takes only the first buffer, and guests that ignore a short count
/// are common, so this offers them all.
fn write_each(writer: &mut dyn Write, buffers: &[IoSlice]) -> std::io::Result<usize> {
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
