//! Reading, writing and seeking.

use breakeven_sys::io::fs::SeekFrom;

use super::Call;
use super::abi::Rights;
use super::error::{Failure, Result};
use crate::host::{Direction, Errno, Error, Finish};

impl Call<'_> {
    pub fn fd_read(&mut self, fd: u32, iovs: u32, iovs_len: u32, out: u32) -> Result {
        let resource = &mut self
            .ctx
            .descriptors
            .allowed_mut(fd, Rights::FD_READ)?
            .resource;
        let buffers = self.memory.iovecs(iovs, iovs_len)?;
        let finish = resource.finish(Direction::Read);
        let size = self
            .waiter
            .transfer(buffers.len(), finish, |waiter, part| {
                self.memory
                    .scatter(&buffers, part, |into| resource.read(into, waiter))
            })?;
        self.memory.write_size(out, size)
    }

    pub fn fd_write(&mut self, fd: u32, ciovs: u32, ciovs_len: u32, out: u32) -> Result {
        let descriptor = self.ctx.descriptors.allowed_mut(fd, Rights::FD_WRITE)?;
        let resource = &mut descriptor.resource;
        let buffers = self.memory.iovecs(ciovs, ciovs_len)?;
        let finish = resource.finish(Direction::Write);
        let written = self.waiter.transfer(buffers.len(), finish, |waiter, part| {
            self.memory
                .gather(&buffers, part, |from| resource.write(from, waiter))
        });
        if written == Err(Error::Errno(Errno::Pipe)) {
            let noted = descriptor.note_broken_pipe(self.ctx.exit_on_broken_pipe);
            noted.map_err(Failure::Exit)?;
        }
        self.memory.write_size(out, written?)
    }

    pub fn fd_pread(&mut self, fd: u32, iovs: u32, iovs_len: u32, offset: u64, out: u32) -> Result {
        let file = self
            .ctx
            .descriptors
            .file(fd, Rights::FD_READ | Rights::FD_SEEK)?;
        let buffers = self.memory.iovecs(iovs, iovs_len)?;
        let size = self
            .waiter
            .transfer(buffers.len(), Finish::AtShortStep, |_, part| {
                let offset = offset.saturating_add(part.start as u64);
                self.memory
                    .scatter(&buffers, part, |into| file.read_at(into, offset))
            })?;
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
        let buffers = self.memory.iovecs(ciovs, ciovs_len)?;
        let size = self
            .waiter
            .transfer(buffers.len(), Finish::AtShortStep, |_, part| {
                let offset = offset.saturating_add(part.start as u64);
                self.memory
                    .gather(&buffers, part, |from| file.write_at(from, offset))
            })?;
        self.memory.write_size(out, size)
    }

    pub fn fd_seek(&mut self, fd: u32, offset: i64, whence: u32, out: u32) -> Result {
        self.seek(fd, self.snapshot.seek_from(whence, offset)?, out)
    }

    pub fn fd_tell(&mut self, fd: u32, out: u32) -> Result {
        self.seek(fd, SeekFrom::Current(0), out)
    }

    fn seek(&mut self, fd: u32, target: SeekFrom, out: u32) -> Result {
        let right = match target {
            SeekFrom::Current(0) => Rights::FD_TELL,
            _ => Rights::FD_SEEK,
        };
        let position = self.ctx.descriptors.file(fd, right)?.seek(target)?;
        self.memory.write(out, &position.to_le_bytes())
    }
}
