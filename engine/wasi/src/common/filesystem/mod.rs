//! `wasi:filesystem`: the folders that a guest is given, and what it opens in them.

mod file;
mod path;
pub(crate) mod types;

use breakeven_component::{Lift, Resource};

use super::link::{Attempt, Definer, Handled, Interface, Params, Value, fallible};
use crate::WasiView;
use crate::host::{self, Errno, FileType};
pub(crate) use path::Entries;
use types::{DescriptorFlags, OpenFlags};

/// Declares `error-code`, with the cases that only one version has where they go.
macro_rules! file_errors {
    ($declare:ident, [$($second:ident = $second_wit:literal)?], [$($last:tt)*]) => {
        file_errors! {
            @all $declare [$($last)*] Acces = "access", $($second = $second_wit,)? Already = "already",
            BadF = "bad-descriptor", Busy = "busy", Deadlk = "deadlock", Dquot = "quota", Exist = "exist",
            FBig = "file-too-large", IlSeq = "illegal-byte-sequence", InProgress = "in-progress",
            Intr = "interrupted", Inval = "invalid", Io = "io", IsDir = "is-directory", Loop = "loop",
            MLink = "too-many-links", MsgSize = "message-size", NameTooLong = "name-too-long", NoDev = "no-device",
            NoEnt = "no-entry", NoLck = "no-lock", NoMem = "insufficient-memory", NoSpc = "insufficient-space",
            NotDir = "not-directory", NotEmpty = "not-empty", NotRecoverable = "not-recoverable",
            NotSup = "unsupported", NoTty = "no-tty", NxIo = "no-such-device", Overflow = "overflow",
            Perm = "not-permitted", Pipe = "pipe", RoFs = "read-only", SPipe = "invalid-seek",
            TxtBsy = "text-file-busy", XDev = "cross-device",
        }
    };
    (@all $declare:ident [$($last:tt)*] $($errno:ident = $wit:literal,)+) => {
        $declare! {
            /// Why an operation on a file failed, under POSIX's name.
            ErrorCode { $($errno = $wit,)+ $($last)* }
        }

        impl From<Errno> for ErrorCode {
            fn from(errno: Errno) -> Self {
                match errno {
                    $(Errno::$errno => Self::$errno,)+
                    Errno::NotCapable => Self::Perm,
                    _ => Self::Io,
                }
            }
        }
    };
}

/// Declares `descriptor-type`, with the case for any other file first or last.
macro_rules! file_types {
    ($declare:ident, [$($first:tt)*], [$($last:tt)*], $unknown:expr) => {
        file_types! {
            @all $declare [$($first)*] [$($last)*] $unknown, BlockDevice = "block-device",
            CharacterDevice = "character-device", Directory = "directory", Fifo = "fifo",
            Symlink = "symbolic-link", RegularFile = "regular-file", Socket = "socket",
        }
    };
    (@all $declare:ident [$($first:tt)*] [$($last:tt)*] $unknown:expr, $($case:ident = $wit:literal,)+) => {
        $declare! {
            /// A kind of file.
            DescriptorType { $($first)* $($case = $wit,)+ $($last)* }
        }

        impl From<FileType> for DescriptorType {
            fn from(filetype: FileType) -> Self {
                match filetype {
                    $(FileType::$case => Self::$case,)+
                    FileType::Unknown => $unknown,
                }
            }
        }
    };
}

/// Where the versions differ.
pub(crate) trait Dialect: 'static {
    type ErrorCode: Value + From<Errno>;
    type DescriptorType: Value + From<FileType>;
    type Seconds: Value + Lift + Copy + Sync + Default + TryFrom<u64> + TryInto<u64>;

    /// Defines a function that may take a while.
    fn define<T: WasiView, P: Params, R: Value>(
        types: &mut Interface<T>,
        name: &str,
        attempt: impl Attempt<P, R>,
    ) -> breakeven::Result<()>;

    /// The flags that a guest is taken to have asked for too, when it opens something.
    fn implied(how: OpenFlags) -> DescriptorFlags;

    /// Whether a writable folder says so, when it was opened with these flags.
    fn shows_mutability(asked: DescriptorFlags) -> bool;
}

/// An open file or folder.
#[derive(Clone, Copy)]
pub struct Descriptor {
    fd: u32,
    flags: DescriptorFlags,
}

impl Handled for Descriptor {
    fn descriptor(&self) -> Option<u32> {
        Some(self.fd)
    }
}

impl Descriptor {
    /// What may be done in a folder goes with its grant, whatever it was opened with.
    fn new<D: Dialect>(fd: u32, asked: DescriptorFlags, resource: &host::Resource) -> Self {
        let flags = match resource {
            host::Resource::Dir(_) if !resource.is_read_only() && D::shows_mutability(asked) => {
                DescriptorFlags::READ | DescriptorFlags::MUTATE_DIRECTORY
            }
            host::Resource::Dir(_) => DescriptorFlags::READ,
            _ => asked,
        };
        Self { fd, flags }
    }
}

pub(crate) type Handle = Resource<Descriptor>;

/// Defines a function whose error is this package's.
fn define_one<D: Dialect, T: WasiView, P: Params, R: Value>(
    types: &mut Interface<T>,
    name: &str,
    attempt: impl Attempt<P, R>,
) -> breakeven::Result<()> {
    D::define(types, name, fallible::<D::ErrorCode, P, R>(attempt))
}

/// Defines all but streams. It gives `filesystem/types`, whose last resource is `descriptor`.
pub(crate) fn define<'a, D: Dialect, T: WasiView>(
    definer: &'a mut Definer<T>,
) -> breakeven::Result<Interface<'a, T>> {
    definer
        .interface("filesystem/preopens")?
        .func("get-directories", |call, &()| {
            let mut directories = Vec::new();
            for fd in 0..call.ctx.given {
                let given = call.ctx.descriptors.get(fd)?;
                if let Some(name) = given.preopen.clone() {
                    let descriptor =
                        Descriptor::new::<D>(fd, DescriptorFlags::all(), &given.resource);
                    directories.push((call.push(descriptor)?, name));
                }
            }
            Ok(directories)
        })?;
    let mut types = definer.interface("filesystem/types")?;
    types.resource::<Descriptor>("descriptor")?;
    file::define::<D, T>(&mut types)?;
    path::define::<D, T>(&mut types)?;
    Ok(types)
}

fn text(bytes: Vec<u8>) -> Result<String, Errno> {
    String::from_utf8(bytes).map_err(|_| Errno::IlSeq)
}
