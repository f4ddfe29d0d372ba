//! `wasi:filesystem`: 0.3's types, and its streams of bytes and of entries.

use std::pin::Pin;
use std::task::{Context, Poll};

use breakeven::StoreContextMut;
use breakeven_component::{Destination, StreamProducer, StreamResult};

use super::streams::{self, End, Endpoint};
use crate::WasiView;
use crate::common::Position;
use crate::common::filesystem::types::{DescriptorFlags, DirectoryEntry, OpenFlags};
use crate::common::filesystem::{self, Dialect, Entries, Handle};
use crate::common::link::{Attempt, Call, Definer, Interface, Params, Result, Value};
use crate::host::{Errno, FileType};

file_errors!(wit_variant, [], [Other(Option<String>) = "other",]);
file_types!(wit_variant, [], [Other(Option<String>) = "other",], Self::Other(None));

struct P3;

impl Dialect for P3 {
    type ErrorCode = ErrorCode;
    type DescriptorType = DescriptorType;
    type Seconds = i64;

    fn define<T: WasiView, P: Params, R: Value>(
        types: &mut Interface<T>,
        name: &str,
        attempt: impl Attempt<P, R>,
    ) -> breakeven::Result<()> {
        types.async_func(name, attempt)
    }

    fn implied(how: OpenFlags) -> DescriptorFlags {
        match how.intersects(OpenFlags::CREATE | OpenFlags::TRUNCATE) {
            true => DescriptorFlags::WRITE,
            false => DescriptorFlags::empty(),
        }
    }

    fn shows_mutability(asked: DescriptorFlags) -> bool {
        asked.contains(DescriptorFlags::MUTATE_DIRECTORY)
    }
}

pub(super) fn define<T: WasiView>(definer: &mut Definer<T>) -> breakeven::Result<()> {
    let types = &mut filesystem::define::<P3, T>(definer)?;
    types.with_store(".read-via-stream", |store, (this, offset)| {
        streams::read::<T, ErrorCode>(store, |call| {
            open(call, &this, DescriptorFlags::READ, Position::At(offset))
        })
    })?;
    types.with_store(".write-via-stream", |store, (this, data, offset)| {
        streams::write::<T, ErrorCode>(store, data, |call| {
            open(call, &this, DescriptorFlags::WRITE, Position::At(offset))
        })
    })?;
    types.with_store(".append-via-stream", |store, (this, data)| {
        streams::write::<T, ErrorCode>(store, data, |call| {
            open(call, &this, DescriptorFlags::WRITE, Position::End)
        })
    })?;
    types.with_store(".read-directory", |store, (this,)| {
        let open = |call: &mut Call| {
            let (fd, entries) = call.start_listing(&this)?;
            Ok((Endpoint::taking(call, fd)?, entries))
        };
        streams::produce::<T, ErrorCode, _, _>(store, open, Listing)
    })
}

fn open(
    call: &mut Call,
    this: &Handle,
    needed: DescriptorFlags,
    position: Position,
) -> Result<(Endpoint, Position)> {
    let (fd, position) = call.stream(this, needed, position)?;
    Ok((Endpoint::sharing(call, fd)?, position))
}

struct Listing(End, Entries);

impl<T: WasiView> StreamProducer<T> for Listing {
    type Item = DirectoryEntry<DescriptorType>;
    type Buffer = Option<Self::Item>;

    fn poll_produce<'a>(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        store: StoreContextMut<'a, T>,
        mut destination: Destination<'a, Self::Item, Self::Buffer>,
        finish: bool,
    ) -> Poll<breakeven::Result<StreamResult>> {
        let Self(end, entries) = self.get_mut();
        end.poll(cx, store, finish, |_, folder, waiter| {
            let Some(entry) = entries.take::<P3>(folder, waiter)? else {
                return Ok(StreamResult::Dropped);
            };
            destination.set_buffer(Some(entry));
            Ok(StreamResult::Completed)
        })
    }
}
