//! The methods of `descriptor` that work in a folder, and its listing.

use super::types::{
    DescriptorFlags, DirectoryEntry, MetadataHash, NewTimestamp, OpenFlags, PathFlags, stat,
};
use super::{Descriptor, Dialect, Handle, define_one, text};
use crate::common::link::{Call, Interface, Result};
use crate::host::{Dir, Errno, OpenOptions, Resource, Table, Waiter};
use crate::{WasiView, p1};

/// A place in a folder that was opened again, so that each listing has its own.
#[derive(Clone, Copy)]
pub(crate) struct Entries {
    next: u64,
}

impl Entries {
    /// Takes the next entry of `folder`.
    pub fn take<D: Dialect>(
        &mut self,
        folder: &mut Resource,
        waiter: &mut Waiter,
    ) -> Result<Option<DirectoryEntry<D::DescriptorType>>> {
        let Resource::Dir(dir) = folder else {
            return Err(Errno::NotDir.into());
        };
        let mut found = None;
        dir.list(self.next, waiter, |_, entry| {
            found = Some((entry.filetype.into(), entry.name.to_vec()));
            false
        })?;
        let Some((filetype, name)) = found else {
            return Ok(None);
        };
        self.next += 1;
        Ok(Some(DirectoryEntry {
            filetype,
            name: text(name)?,
        }))
    }
}

type Named = (Handle, PathFlags, String);
type Timed<Seconds> = (
    Handle,
    PathFlags,
    String,
    NewTimestamp<Seconds>,
    NewTimestamp<Seconds>,
);

pub(super) fn define<D: Dialect, T: WasiView>(types: &mut Interface<T>) -> breakeven::Result<()> {
    define_one::<D, _, _, _>(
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
            flags |= D::implied(*how);
            let fd = call.open(this, path, options(*lookup, *how, flags))?;
            call.push(Descriptor::new::<D>(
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
        (".remove-directory-at", remove_dir),
        (".unlink-file-at", Dir::remove_file),
    ] {
        define_one::<D, _, _, _>(types, name, move |call, (this, path): &(Handle, String)| {
            Ok(change(call.dir(this)?, path.as_bytes())?)
        })?;
    }
    define_one::<D, _, _, _>(types, ".stat-at", |call, (this, lookup, path): &Named| {
        Ok(stat::<D>(
            call.dir(this)?
                .metadata(path.as_bytes(), lookup.follows())?,
        ))
    })?;
    define_one::<D, _, _, _>(
        types,
        ".metadata-hash-at",
        |call, (this, lookup, path): &Named| {
            Ok(MetadataHash::from(
                call.dir(this)?
                    .metadata(path.as_bytes(), lookup.follows())?,
            ))
        },
    )?;
    define_one::<D, _, _, _>(
        types,
        ".set-times-at",
        |call, (this, lookup, path, accessed, modified): &Timed<D::Seconds>| {
            let times = [accessed.new_time()?, modified.new_time()?];
            Ok(call
                .dir(this)?
                .set_times(path.as_bytes(), lookup.follows(), times)?)
        },
    )?;
    define_one::<D, _, _, _>(
        types,
        ".readlink-at",
        |call, (this, path): &(Handle, String)| {
            Ok(text(call.dir(this)?.read_link(path.as_bytes())?)?)
        },
    )?;
    define_one::<D, _, _, _>(
        types,
        ".symlink-at",
        |call, (this, target, path): &(Handle, String, String)| {
            Ok(call
                .dir(this)?
                .symlink(target.as_bytes(), path.as_bytes())?)
        },
    )?;
    define_one::<D, _, _, _>(
        types,
        ".link-at",
        |call, (this, lookup, from, other, to): &(Handle, PathFlags, String, Handle, String)| {
            let [this, other] = call.dirs([this, other])?;
            Ok(this.link(from.as_bytes(), lookup.follows(), other, to.as_bytes())?)
        },
    )?;
    define_one::<D, _, _, _>(
        types,
        ".rename-at",
        |call, (this, from, other, to): &(Handle, String, Handle, String)| {
            let [this, other] = call.dirs([this, other])?;
            Ok(this.rename(from.as_bytes(), other, to.as_bytes())?)
        },
    )?;
    Ok(())
}

/// A final slash counts as following a symlink, which is refused as such if it leads out.
fn remove_dir(dir: &Dir, path: &[u8]) -> std::result::Result<(), Errno> {
    let leads_out = || path.ends_with(b"/") && dir.metadata(path, true).err() == Some(Errno::Perm);
    match dir.remove_dir(path) {
        Err(Errno::NotDir) if leads_out() => Err(Errno::Perm),
        outcome => outcome,
    }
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

    /// Opens a folder again, to list it.
    pub fn start_listing(&mut self, this: &Handle) -> Result<(u32, Entries)> {
        let how = options(
            PathFlags::empty(),
            OpenFlags::DIRECTORY,
            DescriptorFlags::READ,
        );
        // `.` and `..` are left out.
        Ok((self.open(this, ".", how)?, Entries { next: 2 }))
    }
}
