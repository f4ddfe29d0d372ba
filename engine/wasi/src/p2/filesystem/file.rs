//! The methods of `descriptor` that name no path.

use std::io::{IoSlice, IoSliceMut};

use super::types::{
    Advice, DescriptorFlags, DescriptorStat, DescriptorType, MetadataHash, NewTimestamp,
};
use super::{Descriptor, Handle, define_one};
use crate::host::{Errno, File, FileType, Metadata, Resource};
use crate::p2::WasiView;
use crate::p2::io::{InputStream, OutputStream, Position};
use crate::p2::link::{Call, Interface, Only, Result};

/// The most that one `read` gives.
const MOST_BYTES: u64 = 1 << 20;

pub(super) fn define<T: WasiView>(types: &mut Interface<T>) -> breakeven::Result<()> {
    define_one(
        types,
        ".read-via-stream",
        |call, (this, offset): &(Handle, u64)| {
            let (fd, position) = call.stream(this, DescriptorFlags::READ, Position::At(*offset))?;
            call.push(InputStream::new(fd, position))
        },
    )?;
    let writer = |call: &mut Call, this: &Handle, position| {
        let (fd, position) = call.stream(this, DescriptorFlags::WRITE, position)?;
        call.push(OutputStream::new(fd, position))
    };
    define_one(
        types,
        ".write-via-stream",
        move |call, (this, offset): &(Handle, u64)| writer(call, this, Position::At(*offset)),
    )?;
    define_one(
        types,
        ".append-via-stream",
        move |call, (this,): &Only<Descriptor>| writer(call, this, Position::End),
    )?;
    define_one(
        types,
        ".read",
        |call, (this, len, offset): &(Handle, u64, u64)| {
            let mut bytes = vec![0; MOST_BYTES.min(*len) as usize];
            let file = call.file(this, DescriptorFlags::READ)?;
            let size = file.read_at(&mut [IoSliceMut::new(&mut bytes)], *offset)?;
            bytes.truncate(size);
            Ok((bytes, size == 0 && *len > 0))
        },
    )?;
    define_one(
        types,
        ".write",
        |call, (this, bytes, offset): &(Handle, Vec<u8>, u64)| {
            Ok(call
                .file(this, DescriptorFlags::WRITE)?
                .write_at(&[IoSlice::new(bytes)], *offset)? as u64)
        },
    )?;
    define_one(types, ".set-size", |call, (this, size): &(Handle, u64)| {
        Ok(call.file(this, DescriptorFlags::WRITE)?.set_size(*size)?)
    })?;
    // Advice may be ignored.
    define_one(
        types,
        ".advise",
        |call, (this, ..): &(Handle, u64, u64, Advice)| {
            call.file(this, DescriptorFlags::empty()).map(drop)
        },
    )?;
    for (name, data_only) in [(".sync", false), (".sync-data", true)] {
        define_one(types, name, move |call, (this,): &Only<Descriptor>| {
            let fd = call.get(this)?.fd;
            Ok(call
                .ctx
                .descriptors
                .get(fd)?
                .resource
                .sync(data_only, call.waiter)?)
        })?;
    }
    define_one(types, ".get-flags", |call, (this,): &Only<Descriptor>| {
        Ok(call.get(this)?.flags)
    })?;
    define_one(types, ".get-type", |call, (this,): &Only<Descriptor>| {
        Ok(DescriptorType::from(call.opened(this)?.filetype()))
    })?;
    define_one(types, ".stat", |call, (this,): &Only<Descriptor>| {
        Ok(DescriptorStat::from(call.opened(this)?.metadata()?))
    })?;
    define_one(
        types,
        ".metadata-hash",
        |call, (this,): &Only<Descriptor>| Ok(MetadataHash::from(call.opened(this)?.metadata()?)),
    )?;
    define_one(
        types,
        ".set-times",
        |call, (this, accessed, modified): &(Handle, NewTimestamp, NewTimestamp)| {
            Ok(call
                .opened(this)?
                .set_times([accessed.to_host()?, modified.to_host()?])?)
        },
    )?;
    types.func(
        ".is-same-object",
        |call, (this, other): &(Handle, Handle)| {
            let identity = |Metadata { device, inode, .. }| (device, inode);
            Ok(identity(call.opened(this)?.metadata()?)
                == identity(call.opened(other)?.metadata()?))
        },
    )
}

impl Call<'_> {
    fn opened(&mut self, this: &Handle) -> Result<&Resource> {
        let fd = self.get(this)?.fd;
        Ok(&self.ctx.descriptors.get(fd)?.resource)
    }

    fn file(&mut self, this: &Handle, needed: DescriptorFlags) -> Result<&File> {
        let is_allowed = self.get(this)?.flags.contains(needed);
        match self.opened(this)? {
            Resource::File(file) if is_allowed => Ok(file),
            _ => Err(Errno::BadF.into()),
        }
    }

    /// Where a new stream starts. A pipe or a device has no positions.
    fn stream(
        &mut self,
        this: &Handle,
        needed: DescriptorFlags,
        position: Position,
    ) -> Result<(u32, Position)> {
        self.file(this, needed)?;
        let position = match self.opened(this)?.filetype() {
            FileType::RegularFile | FileType::BlockDevice => position,
            _ => Position::Next,
        };
        Ok((self.get(this)?.fd, position))
    }
}
