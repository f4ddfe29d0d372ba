//! Why an operation gave no result.

use std::io;

use breakeven_sys::io::Errno as OsErrno;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Error {
    Errno(Errno),
    /// It has to wait, and may not block. Its [`Waiter`](super::Waiter) says for what.
    Pending,
}

pub(crate) type Result<T = (), E = Error> = std::result::Result<T, E>;

macro_rules! errnos {
    ($($name:ident $(= $os:ident)?,)*) => {
        /// POSIX's error codes, numbered as in preview 1.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        #[repr(u16)]
        pub(crate) enum Errno {
            $($name,)*
        }

        pub(crate) const ERRNOS: &[Errno] = &[$(Errno::$name,)*];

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

impl<E: Into<Errno>> From<E> for Error {
    fn from(error: E) -> Self {
        Error::Errno(error.into())
    }
}
