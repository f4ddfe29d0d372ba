//! Every call for virtual memory that the runtime makes to the operating system.

use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::ptr;

/// A multiple of every supported system's page size.
pub const PAGE: usize = 1 << 16;

/// The least that is worth a system call to back ahead of time.
pub const FEW_PAGES: usize = 16 << 10;

/// A range of the address space, released on drop.
#[derive(Debug)]
pub struct Mapping {
    base: *mut u8,
    len: usize,
}

// SAFETY: a mapping is owned address space, tied to no thread.
unsafe impl Send for Mapping {}
// SAFETY: as above; access to the bytes is through raw pointers, whose users synchronise it.
unsafe impl Sync for Mapping {}

const ANONYMOUS: i32 = libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_NORESERVE;
const READ_WRITE: i32 = libc::PROT_READ | libc::PROT_WRITE;

impl Mapping {
    /// Reserves `len` inaccessible bytes.
    pub fn reserve(len: usize) -> io::Result<Self> {
        Self::map(len, libc::PROT_NONE, ANONYMOUS, -1)
    }

    /// Maps `len` zero bytes, which take memory only once touched.
    pub fn zeroed(len: usize) -> io::Result<Self> {
        Self::map(len, READ_WRITE, ANONYMOUS, -1)
    }

    fn map(len: usize, protection: i32, flags: i32, fd: i32) -> io::Result<Self> {
        // SAFETY: without `MAP_FIXED` the kernel picks addresses that nothing uses.
        let base = unsafe { libc::mmap(ptr::null_mut(), len, protection, flags, fd, 0) };
        if base == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Self {
            base: base.cast(),
            len,
        })
    }

    /// Maps a file so that writes reach it.
    pub fn writable(file: &File, len: usize) -> io::Result<Self> {
        Self::map(len, READ_WRITE, libc::MAP_SHARED, file.as_raw_fd())
    }

    /// Maps the same `len` fresh bytes twice: writable, and executable.
    ///
    /// `perf` reads a map of names only for `anonymous` memory. That is not the rule, because valgrind
    /// and qemu cannot make a second view of it.
    pub fn writable_and_executable(len: usize, anonymous: bool) -> io::Result<(Self, Self)> {
        if cfg!(target_os = "linux") && anonymous {
            let flags = libc::MAP_SHARED | libc::MAP_ANON;
            let executable = Self::map(len, libc::PROT_READ | libc::PROT_EXEC, flags, -1)?;
            // SAFETY: nothing moves.
            let base = unsafe { executable.remap(0, len) }?;
            let writable = Self { base, len };
            writable.commit(0..len)?;
            return Ok((writable, executable));
        }
        let file = memory_file(c"breakeven-code", len)?;
        let executable = Self::map(
            len,
            libc::PROT_READ | libc::PROT_EXEC,
            libc::MAP_SHARED,
            file.as_raw_fd(),
        )?;
        Ok((Self::writable(&file, len)?, executable))
    }

    /// Puts a private copy of a file in place of a page-aligned range. [`Self::discard`] restores it.
    pub fn overlay(&mut self, range: Range<usize>, file: &File) -> io::Result<()> {
        let (start, flags) = (self.part(&range), libc::MAP_PRIVATE | libc::MAP_FIXED);
        // SAFETY: the range is ours, and `&mut self` says that nobody relies on its contents.
        let mapped =
            unsafe { libc::mmap(start, range.len(), READ_WRITE, flags, file.as_raw_fd(), 0) };
        if mapped == start {
            Ok(())
        } else {
            Err(io::Error::last_os_error())
        }
    }

    /// The first byte.
    #[inline]
    pub fn base(&self) -> *mut u8 {
        self.base
    }

    /// The size in bytes.
    #[inline]
    pub fn size(&self) -> usize {
        self.len
    }

    fn part(&self, range: &Range<usize>) -> *mut libc::c_void {
        assert!(range.start <= range.end && range.end <= self.len);
        self.base.wrapping_add(range.start).cast()
    }

    /// Makes a page-aligned range readable and writable.
    pub fn commit(&self, range: Range<usize>) -> io::Result<()> {
        if range.is_empty()
        // SAFETY: `part` checks that the range is ours, and no access is taken away.
            || unsafe { libc::mprotect(self.part(&range), range.len(), READ_WRITE) } == 0
        {
            return Ok(());
        }
        Err(io::Error::last_os_error())
    }

    /// Gives back the memory behind a page-aligned, committed range, which then reads as zero.
    pub fn discard(&mut self, range: Range<usize>) -> io::Result<()> {
        let start = self.part(&range);
        // SAFETY: the range is ours, and `&mut self` says that nobody relies on its contents.
        let done = unsafe {
            if cfg!(target_os = "linux") {
                libc::madvise(start, range.len(), libc::MADV_DONTNEED) == 0
            } else {
                libc::mmap(
                    start,
                    range.len(),
                    READ_WRITE,
                    ANONYMOUS | libc::MAP_FIXED,
                    -1,
                    0,
                ) == start
            }
        };
        if done {
            Ok(())
        } else {
            Err(io::Error::last_os_error())
        }
    }

    /// Enlarges a mapping made by [`Self::zeroed`], keeping its contents. It may move.
    pub fn extend(&mut self, len: usize) -> io::Result<()> {
        if cfg!(target_os = "linux") {
            // SAFETY: `&mut self` says that the mapping may move, and it is told where to.
            (self.base, self.len) = (unsafe { self.remap(self.len, len) }?, len);
        } else {
            let larger = Self::zeroed(len)?;
            // SAFETY: both mappings are accessible throughout, and distinct.
            unsafe { ptr::copy_nonoverlapping(self.base, larger.base, self.len.min(len)) };
            *self = larger;
        }
        Ok(())
    }

    /// Linux's `mremap`. With an `old_len` of 0 it makes a second view of a shared mapping.
    ///
    /// # Safety
    /// The first `old_len` bytes are not used at their old address afterwards.
    unsafe fn remap(&self, old_len: usize, len: usize) -> io::Result<*mut u8> {
        #[cfg(target_os = "linux")]
        {
            // SAFETY: the mapping is ours, and the caller expects it to move.
            let base =
                unsafe { libc::mremap(self.base.cast(), old_len, len, libc::MREMAP_MAYMOVE) };
            if base == libc::MAP_FAILED {
                Err(io::Error::last_os_error())
            } else {
                Ok(base.cast())
            }
        }
        #[cfg(not(target_os = "linux"))]
        {
            let _ = (old_len, len);
            Err(io::ErrorKind::Unsupported.into())
        }
    }

    /// Says that a range is about to be filled. Backing several pages in one call costs less than a
    /// fault for each.
    #[inline]
    pub fn expect_writes(&self, range: Range<usize>) {
        if range.len() >= FEW_PAGES {
            #[cfg(target_os = "linux")]
            self.advise(range.start & !4095..range.end, libc::MADV_POPULATE_WRITE);
        }
    }

    /// Asks for huge pages behind a page-aligned range.
    pub fn prefer_huge_pages(&self, range: Range<usize>) {
        #[cfg(target_os = "linux")]
        self.advise(range, libc::MADV_HUGEPAGE);
        #[cfg(not(target_os = "linux"))]
        let _ = range;
    }

    /// Gives advice that changes no contents, so that a refusal costs only speed.
    #[cfg(target_os = "linux")]
    fn advise(&self, range: Range<usize>, advice: i32) {
        // SAFETY: `part` checks that the range is ours, and its contents stay as they are.
        unsafe { libc::madvise(self.part(&range), range.len(), advice) };
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is ours, and its owner is done with it.
        unsafe { libc::munmap(self.base.cast(), self.len) };
    }
}

/// Makes a file of `len` zeros that lives in memory alone.
#[cfg(target_os = "linux")]
pub fn memory_file(name: &CStr, len: usize) -> io::Result<File> {
    // Sizing a file past this limit would kill the process with SIGXFSZ.
    if soft_limit(libc::RLIMIT_FSIZE as _).is_some_and(|limit| limit < len as u64) {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    // SAFETY: the name is a C string.
    let fd = unsafe { libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC) };
    if fd < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor was just opened, and nothing else owns it.
    let file: File = unsafe { std::os::fd::FromRawFd::from_raw_fd(fd) };
    file.set_len(len as u64)?;
    Ok(file)
}

/// Only Linux has files that live in memory alone.
#[cfg(not(target_os = "linux"))]
pub fn memory_file(_name: &CStr, _len: usize) -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Whether the process has a cap on its address space, which guard regions would soon exhaust.
pub fn address_space_is_capped() -> bool {
    soft_limit(libc::RLIMIT_AS as _).is_some()
}

fn soft_limit(resource: i32) -> Option<u64> {
    let mut limit = libc::rlimit {
        rlim_cur: libc::RLIM_INFINITY,
        rlim_max: libc::RLIM_INFINITY,
    };
    // SAFETY: the pointer is to a live `rlimit`.
    unsafe { libc::getrlimit(resource as _, &mut limit) };
    (limit.rlim_cur != libc::RLIM_INFINITY).then_some(limit.rlim_cur)
}

/// Makes code that was just written visible to every thread's instruction fetch.
pub fn synchronise_instructions(code: Range<*const u8>) {
    #[cfg(all(target_arch = "aarch64", target_os = "linux"))]
    {
        unsafe extern "C" {
            fn __clear_cache(start: *const u8, end: *const u8);
        }
        // SAFETY: neither call changes memory. The barrier flushes the other cores' pipelines.
        unsafe {
            __clear_cache(code.start, code.end);
            libc::syscall(
                libc::SYS_membarrier,
                libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE,
                0,
                0,
            );
            libc::syscall(
                libc::SYS_membarrier,
                libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE,
                0,
                0,
            );
        }
    }
    #[cfg(not(all(target_arch = "aarch64", target_os = "linux")))]
    let _ = code;
}
