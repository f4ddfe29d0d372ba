//! `wasi:filesystem`: 0.2's types, and its ways to read, write and list.

use std::io::{IoSlice, IoSliceMut};

use super::io::{InputStream, IoError, OutputStream};
use crate::WasiView;
use crate::common::Position;
use crate::common::filesystem::types::{DescriptorFlags, OpenFlags};
use crate::common::filesystem::{self, Descriptor, Dialect, Entries, Handle};
use crate::common::link::{
    Attempt, Call, Definer, Failure, Handled, Interface, Only, Params, Value,
};
use crate::host::{Errno, FileType};

/// The most that one `read` gives.
const MOST_BYTES: u64 = 1 << 20;

file_errors!(wit_enum, [Again = "would-block"], []);
file_types!(wit_enum, [Unknown = "unknown",], [], Self::Unknown);

struct P2;

impl Dialect for P2 {
    type ErrorCode = ErrorCode;
    type DescriptorType = DescriptorType;
    type Seconds = u64;

    fn define<T: WasiView, P: Params, R: Value>(
        types: &mut Interface<T>,
        name: &str,
        attempt: impl Attempt<P, R>,
    ) -> breakeven::Result<()> {
        types.func(name, attempt)
    }

    fn implied(_: OpenFlags) -> DescriptorFlags {
        DescriptorFlags::empty()
    }

    fn shows_mutability(_: DescriptorFlags) -> bool {
        true
    }
}

/// A folder's listing.
pub struct DirectoryEntryStream {
    fd: u32,
    entries: Entries,
}

impl Handled for DirectoryEntryStream {
    fn descriptor(&self) -> Option<u32> {
        Some(self.fd)
    }
}

pub(super) fn define<T: WasiView>(definer: &mut Definer<T>) -> breakeven::Result<()> {
    let types = &mut filesystem::define::<P2, T>(definer)?;
    types.fallible::<ErrorCode, _, _>(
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
    types.fallible::<ErrorCode, _, _>(
        ".write-via-stream",
        move |call, (this, offset): &(Handle, u64)| writer(call, this, Position::At(*offset)),
    )?;
    types.fallible::<ErrorCode, _, _>(
        ".append-via-stream",
        move |call, (this,): &Only<Descriptor>| writer(call, this, Position::End),
    )?;
    types.fallible::<ErrorCode, _, _>(
        ".read",
        |call, (this, len, offset): &(Handle, u64, u64)| {
            let mut bytes = vec![0; MOST_BYTES.min(*len) as usize];
            let file = call.file(this, DescriptorFlags::READ)?;
            let size = file.read_at(&mut [IoSliceMut::new(&mut bytes)], *offset)?;
            bytes.truncate(size);
            Ok((bytes, size == 0 && *len > 0))
        },
    )?;
    types.fallible::<ErrorCode, _, _>(
        ".write",
        |call, (this, bytes, offset): &(Handle, Vec<u8>, u64)| {
            Ok(call
                .file(this, DescriptorFlags::WRITE)?
                .write_at(&[IoSlice::new(bytes)], *offset)? as u64)
        },
    )?;
    types.fallible::<ErrorCode, _, _>(".read-directory", |call, (this,): &Only<Descriptor>| {
        let (fd, entries) = call.start_listing(this)?;
        call.push(DirectoryEntryStream { fd, entries })
    })?;
    types.func("filesystem-error-code", |call, (error,): &Only<IoError>| {
        Ok(Some(ErrorCode::from(call.get(error)?.0)))
    })?;

    types.resource::<DirectoryEntryStream>("directory-entry-stream")?;
    types.fallible::<ErrorCode, _, _>(
        ".read-directory-entry",
        |call, (this,): &Only<DirectoryEntryStream>| {
            let stream = call.table.get_mut(this).map_err(Failure::table)?;
            let folder = &mut call.ctx.descriptors.get_mut(stream.fd)?.resource;
            stream.entries.take::<P2>(folder, call.waiter)
        },
    )
}
