//! Sockets.

use breakeven_sys::io::net::{RecvFlags as HostRecvFlags, Shutdown};

use super::abi::{self, FdFlags, RecvFlags, Rights};
use super::error::Result;
use super::{Call, Descriptor};
use crate::host::{Errno, Resource};

impl Call<'_> {
    pub fn sock_accept(&mut self, fd: u32, flags: u32, out: u32) -> Result {
        let accepted = self
            .ctx
            .descriptors
            .insert_with(|descriptors| -> Result<_> {
                let descriptor = descriptors.allowed_mut(fd, Rights::SOCK_ACCEPT)?;
                let flags: FdFlags = abi::flags(flags)?;
                let connection = match &mut descriptor.resource {
                    Resource::Listener(listener) if FdFlags::NONBLOCK.contains(flags) => {
                        listener.accept(flags.contains(FdFlags::NONBLOCK), self.waiter)?
                    }
                    Resource::Listener(_) | Resource::Connection(_) => {
                        return Err(Errno::Inval.into());
                    }
                    _ => return Err(Errno::NotSock.into()),
                };
                let revoked = descriptor.revoked_inheriting;
                Ok(Descriptor::new(
                    Resource::Connection(connection),
                    flags,
                    revoked,
                ))
            })?;
        self.memory.write(out, &accepted.to_le_bytes())
    }

    pub fn sock_recv(
        &mut self,
        fd: u32,
        iovs: u32,
        iovs_len: u32,
        flags: u32,
        size_out: u32,
        flags_out: u32,
    ) -> Result {
        let connection = self.ctx.descriptors.connection(fd, Rights::FD_READ)?;
        let flags: RecvFlags = abi::flags(flags)?;
        let mut how = HostRecvFlags::empty();
        how.set(HostRecvFlags::PEEK, flags.contains(RecvFlags::PEEK));
        how.set(HostRecvFlags::WAITALL, flags.contains(RecvFlags::WAITALL));
        let buffers = self.memory.iovecs(iovs, iovs_len)?;
        let size =
            self.waiter
                .transfer(buffers.len(), connection.finish(how), |waiter, part| {
                    self.memory
                        .scatter(&buffers, part, |into| connection.receive(into, how, waiter))
                })?;
        self.memory.write_size(size_out, size)?;
        // The only flag says that a datagram was cut short, and these are streams.
        self.memory.write(flags_out, &[0, 0])
    }

    pub fn sock_send(
        &mut self,
        fd: u32,
        ciovs: u32,
        ciovs_len: u32,
        flags: u32,
        out: u32,
    ) -> Result {
        self.ctx.descriptors.connection(fd, Rights::FD_WRITE)?;
        if flags != 0 {
            return Err(Errno::Inval.into());
        }
        self.fd_write(fd, ciovs, ciovs_len, out)
    }

    pub fn sock_shutdown(&mut self, fd: u32, how: u32) -> Result {
        let connection = self.ctx.descriptors.connection(fd, Rights::SOCK_SHUTDOWN)?;
        let how = match how {
            1 => Shutdown::Read,
            2 => Shutdown::Write,
            3 => Shutdown::Both,
            _ => return Err(Errno::Inval.into()),
        };
        Ok(connection.shut_down(how)?)
    }
}
