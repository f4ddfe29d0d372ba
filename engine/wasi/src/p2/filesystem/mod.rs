//! `wasi:filesystem`: the folders that a guest is given, and what it opens in them.

mod file;
mod path;
mod types;

use breakeven_component::Resource;

use super::WasiView;
use super::io::IoError;
use super::link::{Call, Definer, Handled, Interface, Only, Params, Result};
use crate::host::{self, Errno};
use types::{DescriptorFlags, ErrorCode};

#[derive(Clone, Copy)]
struct Descriptor {
    fd: u32,
    flags: DescriptorFlags,
}

impl Handled for Descriptor {
    fn descriptor(&self) -> Option<u32> {
        Some(self.fd)
    }
}

impl Descriptor {
    /// A folder's flags say what may be done in it, whatever it was opened with.
    fn new(fd: u32, mut flags: DescriptorFlags, resource: &host::Resource) -> Self {
        if let host::Resource::Dir(_) = resource {
            flags = DescriptorFlags::READ;
            if !resource.is_read_only() {
                flags |= DescriptorFlags::MUTATE_DIRECTORY;
            }
        }
        Self { fd, flags }
    }
}

type Handle = Resource<Descriptor>;

/// Defines a function whose error is this package's.
fn define_one<T: WasiView, P: Params, R: breakeven_component::Lower + Send + 'static>(
    types: &mut Interface<T>,
    name: &'static str,
    attempt: impl Fn(&mut Call, &P) -> Result<R> + Send + Sync + 'static,
) -> breakeven::Result<()> {
    types.fallible::<ErrorCode, P, R>(name, attempt)
}

pub(super) fn define<T: WasiView>(definer: &mut Definer<T>) -> breakeven::Result<()> {
    let types = &mut definer.interface("filesystem/types")?;
    types.resource::<Descriptor>("descriptor")?;
    file::define(types)?;
    path::define(types)?;
    types.func("filesystem-error-code", |call, (error,): &Only<IoError>| {
        Ok(Some(ErrorCode::from(call.get(error)?.0)))
    })?;
    definer
        .interface("filesystem/preopens")?
        .func("get-directories", |call, &()| {
            let mut directories = Vec::new();
            for fd in 0..call.ctx.given {
                let given = call.ctx.descriptors.get(fd)?;
                if let Some(name) = given.preopen.clone() {
                    let descriptor = Descriptor::new(fd, DescriptorFlags::empty(), &given.resource);
                    directories.push((call.push(descriptor)?, name));
                }
            }
            Ok(directories)
        })
}

fn text(bytes: Vec<u8>) -> std::result::Result<String, Errno> {
    String::from_utf8(bytes).map_err(|_| Errno::IlSeq)
}
