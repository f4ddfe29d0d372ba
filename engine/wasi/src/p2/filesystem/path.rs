//! The methods of `descriptor` that work in a folder, and its listing.

use super::types::{
    DescriptorFlags, DescriptorStat, DirectoryEntry, MetadataHash, NewTimestamp, OpenFlags,
    PathFlags,
};
use super::{Descriptor, Handle, define_one, text};
use crate::host::{Dir, Errno, OpenOptions, Resource, Table};
use crate::p1;
use crate::p2::WasiView;
use crate::p2::link::{Call, Handled, Interface, Only, Result};

/// A folder that was opened again, so that each listing has its own place.
struct Entries {
    fd: u32,
    next: u64,
}

impl Handled for Entries {
    fn descriptor(&self) -> Option<u32> {
        Some(self.fd)
    }
}

type Named = (Handle, PathFlags, String);

pub(super) fn define<T: WasiView>(types: &mut Interface<T>) -> breakeven::Result<()> {
    define_one(
        types,
        ".open-at",
        |call,
         (this, lookup, path, how, flags): &(
            Handle,
            PathFlags,
            String,
            OpenFlags,
            DescriptorFlags,
        )| {
            let mut flags = *flags;
            if !flags.contains(DescriptorFlags::WRITE) {
                flags |= DescriptorFlags::READ;
            }
            let fd = call.open(this, path, options(*lookup, *how, flags))?;
            call.push(Descriptor::new(
                fd,
                flags,
                &call.ctx.descriptors.get(fd)?.resource,
            ))
        },
    )?;
    for (name, change) in [
        (
            ".create-directory-at",
            Dir::create_dir as fn(&Dir, &[u8]) -> _,
        ),
        (".remove-directory-at", Dir::remove_dir),
        (".unlink-file-at", Dir::remove_file),
    ] {
        define_one(types, name, move |call, (this, path): &(Handle, String)| {
            Ok(change(call.dir(this)?, path.as_bytes())?)
        })?;
    }
    define_one(types, ".stat-at", |call, (this, lookup, path): &Named| {
        Ok(DescriptorStat::from(
            call.dir(this)?
                .metadata(path.as_bytes(), lookup.follows())?,
        ))
    })?;
    define_one(
        types,
        ".metadata-hash-at",
        |call, (this, lookup, path): &Named| {
            Ok(MetadataHash::from(
                call.dir(this)?
                    .metadata(path.as_bytes(), lookup.follows())?,
            ))
        },
    )?;
    define_one(
        types,
        ".set-times-at",
        |call,
         (this, lookup, path, accessed, modified): &(
            Handle,
            PathFlags,
            String,
            NewTimestamp,
            NewTimestamp,
        )| {
            let times = [accessed.to_host()?, modified.to_host()?];
            Ok(call
                .dir(this)?
                .set_times(path.as_bytes(), lookup.follows(), times)?)
        },
    )?;
    define_one(
        types,
        ".readlink-at",
        |call, (this, path): &(Handle, String)| {
            Ok(text(call.dir(this)?.read_link(path.as_bytes())?)?)
        },
    )?;
    define_one(
        types,
        ".symlink-at",
        |call, (this, target, path): &(Handle, String, String)| {
            Ok(call
                .dir(this)?
                .symlink(target.as_bytes(), path.as_bytes())?)
        },
    )?;
    define_one(
        types,
        ".link-at",
        |call, (this, lookup, from, other, to): &(Handle, PathFlags, String, Handle, String)| {
            let [this, other] = call.dirs([this, other])?;
            Ok(this.link(from.as_bytes(), lookup.follows(), other, to.as_bytes())?)
        },
    )?;
    define_one(
        types,
        ".rename-at",
        |call, (this, from, other, to): &(Handle, String, Handle, String)| {
            let [this, other] = call.dirs([this, other])?;
            Ok(this.rename(from.as_bytes(), other, to.as_bytes())?)
        },
    )?;
    define_one(
        types,
        ".read-directory",
        |call, (this,): &Only<Descriptor>| {
            let fd = call.open(
                this,
                ".",
                options(
                    PathFlags::empty(),
                    OpenFlags::DIRECTORY,
                    DescriptorFlags::READ,
                ),
            )?;
            // `.` and `..` are left out.
            call.push(Entries { fd, next: 2 })
        },
    )?;

    types.resource::<Entries>("directory-entry-stream")?;
    define_one(
        types,
        ".read-directory-entry",
        |call, (this,): &Only<Entries>| call.next_entry(this),
    )
}

fn options(lookup: PathFlags, how: OpenFlags, flags: DescriptorFlags) -> OpenOptions {
    let syncs = DescriptorFlags::FILE_INTEGRITY_SYNC
        | DescriptorFlags::DATA_INTEGRITY_SYNC
        | DescriptorFlags::REQUESTED_WRITE_SYNC;
    OpenOptions {
        read: flags.contains(DescriptorFlags::READ),
        write: flags.contains(DescriptorFlags::WRITE),
        follow: lookup.follows(),
        create: how.contains(OpenFlags::CREATE),
        exclusive: how.contains(OpenFlags::EXCLUSIVE),
        truncate: how.contains(OpenFlags::TRUNCATE),
        directory: how.contains(OpenFlags::DIRECTORY),
        append: false,
        nonblocking: false,
        sync: flags.intersects(syncs),
    }
}

fn dir(descriptors: &Table<p1::Descriptor>, fd: u32) -> Result<&Dir> {
    match &descriptors.get(fd)?.resource {
        Resource::Dir(dir) => Ok(dir),
        _ => Err(Errno::NotDir.into()),
    }
}

impl Call<'_> {
    fn dir(&mut self, this: &Handle) -> Result<&Dir> {
        let fd = self.get(this)?.fd;
        dir(&self.ctx.descriptors, fd)
    }

    fn dirs(&mut self, [first, second]: [&Handle; 2]) -> Result<[&Dir; 2]> {
        let (first, second) = (self.get(first)?.fd, self.get(second)?.fd);
        Ok([
            dir(&self.ctx.descriptors, first)?,
            dir(&self.ctx.descriptors, second)?,
        ])
    }

    fn open(&mut self, this: &Handle, path: &str, how: OpenOptions) -> Result<u32> {
        let fd = self.get(this)?.fd;
        self.ctx.descriptors.insert_with(|descriptors| {
            let opened = dir(descriptors, fd)?.open(path.as_bytes(), how, self.waiter)?;
            Ok(p1::Descriptor::given(opened))
        })
    }

    fn next_entry(
        &mut self,
        this: &breakeven_component::Resource<Entries>,
    ) -> Result<Option<DirectoryEntry>> {
        let Entries { fd, next } = *self.get(this)?;
        let Resource::Dir(dir) = &mut self.ctx.descriptors.get_mut(fd)?.resource else {
            return Err(Errno::NotDir.into());
        };
        let mut found = None;
        dir.list(next, self.waiter, |_, entry| {
            found = Some((entry.filetype.into(), entry.name.to_vec()));
            false
        })?;
        let Some((filetype, name)) = found else {
            return Ok(None);
        };
        self.get(this)?.next += 1;
        Ok(Some(DirectoryEntry {
            filetype,
            name: text(name)?,
        }))
    }
}
