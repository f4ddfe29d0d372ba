//! The methods of `descriptor` that name no path.

use super::types::{Advice, DescriptorFlags, MetadataHash, NewTimestamp, stat};
use super::{Descriptor, Dialect, Handle, define_one};
use crate::WasiView;
use crate::common::Position;
use crate::common::link::{Call, Interface, Only, Result};
use crate::host::{Errno, File, FileType, Metadata, Resource};

pub(super) fn define<D: Dialect, T: WasiView>(types: &mut Interface<T>) -> breakeven::Result<()> {
    define_one::<D, _, _, _>(types, ".set-size", |call, (this, size): &(Handle, u64)| {
        Ok(call.file(this, DescriptorFlags::WRITE)?.set_size(*size)?)
    })?;
    // Advice may be ignored.
    define_one::<D, _, _, _>(
        types,
        ".advise",
        |call, (this, ..): &(Handle, u64, u64, Advice)| {
            call.file(this, DescriptorFlags::empty()).map(drop)
        },
    )?;
    for (name, data_only) in [(".sync", false), (".sync-data", true)] {
        define_one::<D, _, _, _>(types, name, move |call, (this,): &Only<Descriptor>| {
            let fd = call.get(this)?.fd;
            Ok(call
                .ctx
                .descriptors
                .get(fd)?
                .resource
                .sync(data_only, call.waiter)?)
        })?;
    }
    define_one::<D, _, _, _>(types, ".get-flags", |call, (this,): &Only<Descriptor>| {
        Ok(call.get(this)?.flags)
    })?;
    define_one::<D, _, _, _>(types, ".get-type", |call, (this,): &Only<Descriptor>| {
        Ok(D::DescriptorType::from(call.opened(this)?.filetype()))
    })?;
    define_one::<D, _, _, _>(types, ".stat", |call, (this,): &Only<Descriptor>| {
        Ok(stat::<D>(call.opened(this)?.metadata()?))
    })?;
    define_one::<D, _, _, _>(
        types,
        ".metadata-hash",
        |call, (this,): &Only<Descriptor>| Ok(MetadataHash::from(call.opened(this)?.metadata()?)),
    )?;
    define_one::<D, _, _, _>(
        types,
        ".set-times",
        |call,
         (this, accessed, modified): &(
            Handle,
            NewTimestamp<D::Seconds>,
            NewTimestamp<D::Seconds>,
        )| {
            Ok(call
                .opened(this)?
                .set_times([accessed.new_time()?, modified.new_time()?])?)
        },
    )?;
    D::define(
        types,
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

    pub fn file(&mut self, this: &Handle, needed: DescriptorFlags) -> Result<&File> {
        let is_allowed = self.get(this)?.flags.contains(needed);
        match self.opened(this)? {
            Resource::File(file) if is_allowed => Ok(file),
            _ => Err(Errno::BadF.into()),
        }
    }

    /// Where a new stream starts. A pipe or a device has no positions.
    pub fn stream(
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
