//! How a call can go wrong: with an errno for the guest, or by ending the guest.

use std::{fmt, io};

use rustix::io::Errno as OsErrno;

/// The guest called `proc_exit`, or raised a signal that ends it. A call into the guest fails with
/// this error; recover it with `downcast_ref`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct I32Exit(pub i32);

impl fmt::Display for I32Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the guest exited with status {}", self.0)
    }
}

impl std::error::Error for I32Exit {}

/// The guest passed a pointer outside its memory, which preview 1 defines as a trap.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct BadPointer {
    /// The address that the guest passed.
    pub address: u32,
    /// How many bytes the call needed there.
    pub len: u64,
}

impl fmt::Display for BadPointer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { address, len } = self;
        write!(
            f,
            "out of bounds memory access: WASI was handed {len} bytes at {address:#x}"
        )
    }
}

impl std::error::Error for BadPointer {}

#[derive(Debug, PartialEq)]
pub(crate) enum Failure {
    Errno(Errno),
    BadPointer(BadPointer),
    Exit(I32Exit),
}

pub(crate) type Result<T = (), E = Failure> = std::result::Result<T, E>;

macro_rules! errnos {
    ($($name:ident $(= $os:ident)?,)*) => {
        /// Preview 1's error codes, in the order that numbers them.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        #[repr(u16)]
        pub(crate) enum Errno {
            $($name,)*
        }

        const ERRNOS: &[Errno] = &[$(Errno::$name,)*];

        impl From<OsErrno> for Errno {
            fn from(error: OsErrno) -> Self {
                match error {
                    $($(OsErrno::$os => Errno::$name,)?)*
                    _ => Errno::Io,
                }
            }
        }
    };
}

errnos! {
    Success, TooBig = TOOBIG, Acces = ACCESS, AddrInUse = ADDRINUSE, AddrNotAvail = ADDRNOTAVAIL,
    AfNoSupport = AFNOSUPPORT, Again = AGAIN, Already = ALREADY, BadF = BADF, BadMsg = BADMSG,
    Busy = BUSY, Canceled = CANCELED, Child = CHILD, ConnAborted = CONNABORTED,
    ConnRefused = CONNREFUSED, ConnReset = CONNRESET, Deadlk = DEADLK, DestAddrReq = DESTADDRREQ,
    Dom = DOM, Dquot = DQUOT, Exist = EXIST, Fault = FAULT, FBig = FBIG, HostUnreach = HOSTUNREACH,
    Idrm = IDRM, IlSeq = ILSEQ, InProgress = INPROGRESS, Intr = INTR, Inval = INVAL, Io = IO,
    IsConn = ISCONN, IsDir = ISDIR, Loop = LOOP, MFile = MFILE, MLink = MLINK, MsgSize = MSGSIZE,
    Multihop = MULTIHOP, NameTooLong = NAMETOOLONG, NetDown = NETDOWN, NetReset = NETRESET,
    NetUnreach = NETUNREACH, NFile = NFILE, NoBufs = NOBUFS, NoDev = NODEV, NoEnt = NOENT,
    NoExec = NOEXEC, NoLck = NOLCK, NoLink = NOLINK, NoMem = NOMEM, NoMsg = NOMSG,
    NoProtoOpt = NOPROTOOPT, NoSpc = NOSPC, NoSys = NOSYS, NotConn = NOTCONN, NotDir = NOTDIR,
    NotEmpty = NOTEMPTY, NotRecoverable, NotSock = NOTSOCK, NotSup = NOTSUP, NoTty = NOTTY,
    NxIo = NXIO, Overflow = OVERFLOW, OwnerDead, Perm = PERM, Pipe = PIPE, Proto = PROTO,
    ProtoNoSupport = PROTONOSUPPORT, Prototype = PROTOTYPE, Range = RANGE, RoFs = ROFS,
    SPipe = SPIPE, Srch = SRCH, Stale = STALE, TimedOut = TIMEDOUT, TxtBsy = TXTBSY, XDev = XDEV,
    NotCapable,
}

/// The name of a preview 1 error code, such as `noent` for 44.
pub fn errno_name(code: u16) -> Option<String> {
    Some(format!("{:?}", ERRNOS.get(usize::from(code))?).to_lowercase())
}

impl From<io::Error> for Errno {
    fn from(error: io::Error) -> Self {
        match (OsErrno::from_io_error(&error), error.kind()) {
            (Some(os), _) => os.into(),
            // How cap-std reports a path that leads out of its folder.
            (None, io::ErrorKind::PermissionDenied) => Errno::Perm,
            (None, io::ErrorKind::InvalidInput) => Errno::Inval,
            (None, io::ErrorKind::NotFound) => Errno::NoEnt,
            (None, io::ErrorKind::WouldBlock) => Errno::Again,
            (None, io::ErrorKind::BrokenPipe) => Errno::Pipe,
            (None, io::ErrorKind::StorageFull) => Errno::NoSpc,
            (None, _) => Errno::Io,
        }
    }
}

impl<E: Into<Errno>> From<E> for Failure {
    fn from(error: E) -> Self {
        Failure::Errno(error.into())
    }
}
