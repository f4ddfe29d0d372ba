//! The one table of preview 1's functions. Linking, tracing and the probe's presence tests all
//! derive from it.

/// The module name under which guests import preview 1.
pub const MODULE: &str = "wasi_snapshot_preview1";

/// Hands `$callback` every function of `wasi_snapshot_preview1.witx`, lowered to core types: a
/// string or list is a pointer and a length, and each result but the errno is a trailing pointer.
macro_rules! for_each_function {
    ($callback:ident) => {
        $callback! {
            args_get(argv: u32, argv_buf: u32) -> errno;
            args_sizes_get(count_out: u32, size_out: u32) -> errno;
            environ_get(environ: u32, environ_buf: u32) -> errno;
            environ_sizes_get(count_out: u32, size_out: u32) -> errno;
            clock_res_get(id: u32, out: u32) -> errno;
            clock_time_get(id: u32, precision: u64, out: u32) -> errno;
            fd_advise(fd: u32, offset: u64, len: u64, advice: u32) -> errno;
            fd_allocate(fd: u32, offset: u64, len: u64) -> errno;
            fd_close(fd: u32) -> errno;
            fd_datasync(fd: u32) -> errno;
            fd_fdstat_get(fd: u32, out: u32) -> errno;
            fd_fdstat_set_flags(fd: u32, flags: u32) -> errno;
            fd_fdstat_set_rights(fd: u32, base: u64, inheriting: u64) -> errno;
            fd_filestat_get(fd: u32, out: u32) -> errno;
            fd_filestat_set_size(fd: u32, size: u64) -> errno;
            fd_filestat_set_times(fd: u32, atim: u64, mtim: u64, fst_flags: u32) -> errno;
            fd_pread(fd: u32, iovs: u32, iovs_len: u32, offset: u64, out: u32) -> errno;
            fd_prestat_get(fd: u32, out: u32) -> errno;
            fd_prestat_dir_name(fd: u32, buf: u32, buf_len: u32) -> errno;
            fd_pwrite(fd: u32, ciovs: u32, ciovs_len: u32, offset: u64, out: u32) -> errno;
            fd_read(fd: u32, iovs: u32, iovs_len: u32, out: u32) -> errno;
            fd_readdir(fd: u32, buf: u32, buf_len: u32, cookie: u64, out: u32) -> errno;
            fd_renumber(fd: u32, to: u32) -> errno;
            fd_seek(fd: u32, offset: i64, whence: u32, out: u32) -> errno;
            fd_sync(fd: u32) -> errno;
            fd_tell(fd: u32, out: u32) -> errno;
            fd_write(fd: u32, ciovs: u32, ciovs_len: u32, out: u32) -> errno;
            path_create_directory(fd: u32, path: u32, path_len: u32) -> errno;
            path_filestat_get(fd: u32, flags: u32, path: u32, path_len: u32, out: u32) -> errno;
            path_filestat_set_times(
                fd: u32, flags: u32, path: u32, path_len: u32, atim: u64, mtim: u64, fst_flags: u32
            ) -> errno;
            path_link(
                old_fd: u32, old_flags: u32, old_path: u32, old_path_len: u32,
                new_fd: u32, new_path: u32, new_path_len: u32
            ) -> errno;
            path_open(
                fd: u32, dirflags: u32, path: u32, path_len: u32, oflags: u32,
                base: u64, inheriting: u64, fdflags: u32, out: u32
            ) -> errno;
            path_readlink(
                fd: u32, path: u32, path_len: u32, buf: u32, buf_len: u32, out: u32
            ) -> errno;
            path_remove_directory(fd: u32, path: u32, path_len: u32) -> errno;
            path_rename(
                fd: u32, old_path: u32, old_path_len: u32,
                new_fd: u32, new_path: u32, new_path_len: u32
            ) -> errno;
            path_symlink(
                old_path: u32, old_path_len: u32, fd: u32, new_path: u32, new_path_len: u32
            ) -> errno;
            path_unlink_file(fd: u32, path: u32, path_len: u32) -> errno;
            poll_oneoff(subscriptions: u32, events: u32, count: u32, out: u32) -> errno;
            proc_exit(status: u32) -> noreturn;
            proc_raise(signal: u32) -> errno;
            sched_yield() -> errno;
            random_get(buf: u32, buf_len: u32) -> errno;
            sock_accept(fd: u32, flags: u32, out: u32) -> errno;
            sock_recv(
                fd: u32, iovs: u32, iovs_len: u32, flags: u32, size_out: u32, flags_out: u32
            ) -> errno;
            sock_send(fd: u32, ciovs: u32, ciovs_len: u32, flags: u32, out: u32) -> errno;
            sock_shutdown(fd: u32, how: u32) -> errno;
        }
    };
}
pub(crate) use for_each_function;

/// The core signature of one WASI function.
#[derive(Debug)]
pub struct Signature {
    /// The import's name.
    pub name: &'static str,
    /// Its parameters, in order.
    pub params: &'static [Param],
    /// Whether it returns an `i32` errno. Only `proc_exit` does not.
    pub returns_errno: bool,
}

/// One parameter of a WASI function.
#[derive(Debug)]
pub struct Param {
    /// Its name in traces.
    pub name: &'static str,
    /// Whether it is an `i64` rather than an `i32`.
    pub wide: bool,
}

impl Signature {
    /// The function of that name.
    pub fn named(name: &str) -> Option<&'static Signature> {
        FUNCTIONS.iter().find(|function| function.name == name)
    }
}

macro_rules! returns_errno {
    (errno) => {
        true
    };
    (noreturn) => {
        false
    };
}

macro_rules! define_signatures {
    ($($name:ident($($param:ident: $ty:ty),*) -> $result:ident;)*) => {
        /// Every function of preview 1, in the order of its witx.
        pub static FUNCTIONS: [Signature; 46] = [$(Signature {
            name: stringify!($name),
            params: &[$(Param { name: stringify!($param), wide: size_of::<$ty>() == 8 }),*],
            returns_errno: returns_errno!($result),
        }),*];
    };
}
for_each_function!(define_signatures);
