//! Sockets. A guest cannot make one: it can only accept on a listener that it was given.

use std::net::Shutdown;

use rustix::io::retry_on_intr;
use rustix::net::{RecvAncillaryBuffer, RecvFlags as HostRecvFlags};

use super::Call;
use crate::abi::{self, FdFlags, RecvFlags, Rights};
use crate::descriptor::{Descriptor, Resource};
use crate::error::{Errno, Result};

impl Call<'_> {
    pub fn sock_accept(&mut self, fd: u32, flags: u32, out: u32) -> Result {
        let descriptor = self.ctx.descriptors.get(fd, Rights::SOCK_ACCEPT)?;
        let flags: FdFlags = abi::flags(flags)?;
        let (stream, _) = match &descriptor.resource {
            Resource::Listener(listener) if FdFlags::NONBLOCK.contains(flags) => {
                listener.accept()?
            }
            Resource::Listener(_) | Resource::Connection(_) => return Err(Errno::Inval.into()),
            _ => return Err(Errno::NotSock.into()),
        };
        stream.set_nonblocking(flags.contains(FdFlags::NONBLOCK))?;
        let revoked = descriptor.revoked_inheriting;
        let connection = Descriptor::new(Resource::Connection(stream), Rights::empty(), revoked);
        let accepted = self.ctx.descriptors.insert(Descriptor {
            flags,
            ..connection
        });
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
        let stream = self.ctx.descriptors.connection(fd, Rights::FD_READ)?;
        let flags: RecvFlags = abi::flags(flags)?;
        let mut host_flags = HostRecvFlags::empty();
        host_flags.set(HostRecvFlags::PEEK, flags.contains(RecvFlags::PEEK));
        host_flags.set(HostRecvFlags::WAITALL, flags.contains(RecvFlags::WAITALL));
        let mut buffers = self.memory.scatter(iovs, iovs_len)?;
        let received = retry_on_intr(|| {
            rustix::net::recvmsg(
                stream,
                &mut buffers,
                &mut RecvAncillaryBuffer::default(),
                host_flags,
            )
        })?;
        drop(buffers);
        self.memory.write_size(size_out, received.bytes)?;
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
        let stream = self.ctx.descriptors.connection(fd, Rights::SOCK_SHUTDOWN)?;
        let how = match how {
            1 => Shutdown::Read,
            2 => Shutdown::Write,
            3 => Shutdown::Both,
            _ => return Err(Errno::Inval.into()),
        };
        Ok(stream.shutdown(how)?)
    }
}
