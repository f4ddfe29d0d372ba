//! Keeping a write from ending the process: with `SIGPIPE` if nothing reads it, or with `SIGXFSZ`
//! if it passes the limit on a file's size. The write fails with an error instead.

use std::mem::MaybeUninit;
use std::os::fd::BorrowedFd;
use std::ptr;
use std::sync::OnceLock;

/// Whether the process ignores `SIGPIPE`, as a Rust program does unless it chooses otherwise.
pub fn sigpipe_is_ignored() -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: this only fills `action`, for which zeros are valid too.
    let action = unsafe {
        libc::sigaction(libc::SIGPIPE, ptr::null(), action.as_mut_ptr());
        action.assume_init()
    };
    action.sa_sigaction == libc::SIG_IGN
}

/// Whether the process had a limit on the size of files when this was first asked.
#[inline]
pub fn file_size_is_limited() -> bool {
    static IS_LIMITED: OnceLock<bool> = OnceLock::new();
    let ask = || crate::limits::file_size() != u64::MAX;
    *IS_LIMITED
        .get()
        .unwrap_or_else(|| crate::fork::get_or_init(&IS_LIMITED, ask))
}

/// Runs `write`, which writes to `fd`. If it `may_signal`, it is kept from that, for three more
/// system calls.
#[inline]
pub fn without_signals<T>(may_signal: bool, fd: BorrowedFd, write: impl FnOnce() -> T) -> T {
    let _shield = may_signal.then(|| Shield::raise(fd));
    write()
}

/// Blocks the two signals, which go to the thread that writes, and at its end discards them.
#[cfg(not(target_vendor = "apple"))]
struct Shield {
    /// Those that the thread had not blocked itself.
    blocked: libc::sigset_t,
}

#[cfg(not(target_vendor = "apple"))]
impl Shield {
    fn raise(_fd: BorrowedFd) -> Self {
        const SIGNALS: [i32; 2] = [libc::SIGPIPE, libc::SIGXFSZ];
        // SAFETY: zeros are a valid set, and the calls touch only these two and the thread's mask.
        unsafe {
            let [mut blocked, mut before] = std::mem::zeroed::<[libc::sigset_t; 2]>();
            libc::sigemptyset(&mut blocked);
            for signal in SIGNALS {
                libc::sigaddset(&mut blocked, signal);
            }
            libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut before);
            for signal in SIGNALS {
                if libc::sigismember(&before, signal) == 1 {
                    libc::sigdelset(&mut blocked, signal);
                }
            }
            Self { blocked }
        }
    }
}

#[cfg(not(target_vendor = "apple"))]
impl Drop for Shield {
    fn drop(&mut self) {
        // SAFETY: zeros are a timeout of nothing, and the set is initialised.
        unsafe {
            libc::sigtimedwait(&self.blocked, ptr::null_mut(), &std::mem::zeroed());
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &self.blocked, ptr::null_mut());
        }
    }
}

/// XNU sends the signals to any thread, so blocking them is no use. It has a flag on the descriptor
/// against `SIGPIPE`, and nothing against `SIGXFSZ`.
#[cfg(target_vendor = "apple")]
struct Shield<'a> {
    fd: BorrowedFd<'a>,
    before: i32,
}

#[cfg(target_vendor = "apple")]
impl<'a> Shield<'a> {
    const F_SETNOSIGPIPE: i32 = 73;
    const F_GETNOSIGPIPE: i32 = 74;

    fn raise(fd: BorrowedFd<'a>) -> Self {
        let before = Self::fcntl(fd, Self::F_GETNOSIGPIPE, 0).max(0);
        Self::fcntl(fd, Self::F_SETNOSIGPIPE, 1);
        Self { fd, before }
    }

    fn fcntl(fd: BorrowedFd, command: i32, value: i32) -> i32 {
        // SAFETY: the descriptor is open, and both commands take an integer.
        unsafe { libc::fcntl(std::os::fd::AsRawFd::as_raw_fd(&fd), command, value) }
    }
}

#[cfg(target_vendor = "apple")]
impl Drop for Shield<'_> {
    fn drop(&mut self) {
        Self::fcntl(self.fd, Self::F_SETNOSIGPIPE, self.before);
    }
}
