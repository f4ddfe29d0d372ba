//! Pages for machine code, mapped twice so that none is ever reprotected, or both writable and
//! executable.
//!
//! Two views need shared memory, which a `fork` leaves shared between the processes. So each side
//! copies a piece before it first writes there, and puts the copy at the same addresses. Nobody
//! writes to the original again, and threads that are running it notice nothing.

use std::fs::File;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::{io, slice};

use crate::fork::{self, Hold};
use crate::mapping::READ_WRITE;
use crate::{Mapping, MemoryFile};

/// How much is backed at a time. One fault in the executable view then maps all of it.
const STRIDE: usize = 64 << 10;
const STRIDES: usize = CodePages::PIECE / STRIDE;
const READ_EXECUTE: i32 = libc::PROT_READ | libc::PROT_EXEC;

#[derive(Clone, Copy, Debug)]
struct Piece {
    /// The [generation](Hold::generation) in which it may be written in place.
    generation: Option<u64>,
    /// The strides that may hold code.
    backed: [bool; STRIDES],
}

#[derive(Debug)]
struct Views {
    writable: Mapping,
    executable: Mapping,
    /// What they are views of, unless that is anonymous.
    file: Option<MemoryFile>,
}

impl Views {
    /// Anonymous memory comes first: it needs no descriptor, a sandbox is less likely to forbid it,
    /// and `perf` reads a map of names for nothing else. Emulators cannot make a second view of it.
    fn new(len: usize) -> io::Result<Self> {
        Self::anonymous(len).or_else(|error| Self::of_file(len).map_err(|_| error))
    }

    fn anonymous(len: usize) -> io::Result<Self> {
        let flags = libc::MAP_SHARED | libc::MAP_ANON | libc::MAP_NORESERVE;
        let executable = Mapping::map(len, READ_EXECUTE, flags, -1, 0)?;
        let writable = executable.second_view()?;
        writable.commit(0..len)?;
        Ok(Self {
            writable,
            executable,
            file: None,
        })
    }

    fn of_file(len: usize) -> io::Result<Self> {
        let file = MemoryFile::new(c"breakeven-code", len as u64)?;
        if file.has_quota() {
            return Err(io::ErrorKind::Unsupported.into());
        }
        let view = |access| Mapping::map(len, access, libc::MAP_SHARED, file.as_raw_fd(), 0);
        Ok(Self {
            writable: view(READ_WRITE)?,
            executable: view(READ_EXECUTE)?,
            file: Some(file),
        })
    }
}

/// Executable address space, which takes memory only where it is written.
#[derive(Debug)]
pub struct CodePages {
    views: Views,
    pieces: Box<[Piece]>,
    /// Whether the views are of a file, as they are under valgrind and qemu.
    is_file: bool,
}

impl CodePages {
    /// How much is copied at a time after a fork.
    pub const PIECE: usize = 256 << 10;

    /// At least `len` bytes.
    pub fn new(len: usize) -> io::Result<Self> {
        let (hold, pieces) = (fork::hold(), len.div_ceil(Self::PIECE));
        let piece = Piece {
            generation: Some(hold.generation()),
            backed: [false; STRIDES],
        };
        let mut views = Views::new(pieces * Self::PIECE)?;
        Ok(Self {
            is_file: views.file.take().is_some(),
            views,
            pieces: vec![piece; pieces].into(),
        })
    }

    /// The addresses to execute.
    pub fn addresses(&self) -> Range<usize> {
        let start = self.views.executable.base().expose_provenance();
        start..start + self.views.executable.size()
    }

    /// Lets `fill` write a range of offsets, and makes that visible to every thread's instruction fetch.
    ///
    /// # Safety
    /// No thread can execute or read those bytes.
    pub unsafe fn write<T>(
        &mut self,
        range: Range<usize>,
        fill: impl FnOnce(&mut [u8]) -> T,
    ) -> io::Result<T> {
        let result = self.change(range.clone(), |start| {
            // SAFETY: the range is in the writable view, and nothing else refers to it.
            fill(unsafe { slice::from_raw_parts_mut(start, range.len()) })
        })?;
        flush_pipelines().map(|()| result)
    }

    /// Replaces four bytes in one store, which do not cross a multiple of eight.
    ///
    /// # Safety
    /// The code is right with either value, since other threads may be running it, and may see the
    /// old one for a while yet.
    pub unsafe fn patch(&mut self, offset: usize, word: u32) -> io::Result<()> {
        // SAFETY: the bytes are in the writable view, and `&mut self` excludes other writers.
        self.change(offset..offset + 4, |at| unsafe {
            crate::word::store(at, word)
        })
    }

    fn change<T>(
        &mut self,
        range: Range<usize>,
        write: impl FnOnce(*mut u8) -> T,
    ) -> io::Result<T> {
        assert!(range.start <= range.end && range.end <= self.views.writable.size());
        let hold = fork::hold();
        for stride in range.start / STRIDE..range.end.div_ceil(STRIDE) {
            self.unshare(stride / STRIDES, &hold)?;
            let is_backed = &mut self.pieces[stride / STRIDES].backed[stride % STRIDES];
            if !std::mem::replace(is_backed, true) {
                self.views.writable.expect_writes(bytes_of(stride));
            }
        }
        let result = write(self.views.writable.base().wrapping_add(range.start));
        let code = self.views.executable.base().wrapping_add(range.start);
        clean_caches(code, range.len());
        Ok(result)
    }

    /// Says that the code in `dead` will not run again, and that nothing in `unused`, a range around
    /// it, is needed. Whole strides of that give their memory back.
    pub fn release(&mut self, dead: Range<usize>, unused: Range<usize>) {
        let hold = fork::hold();
        for stride in dead.start / STRIDE..dead.end.div_ceil(STRIDE) {
            let (piece, bytes) = (&mut self.pieces[stride / STRIDES], bytes_of(stride));
            if unused.start <= bytes.start && bytes.end <= unused.end {
                piece.backed[stride % STRIDES] = false;
                if piece.generation == Some(hold.generation()) {
                    self.views.writable.remove_shared(bytes);
                }
            }
            if self.is_file {
                // An emulator misses writes through the other view, and would run its translation of
                // the dead code. It does notice a new mapping.
                piece.generation = None;
            }
        }
    }

    /// Maps `len` bytes of a file, from `offset` on, at the start of a piece. Both are multiples of
    /// [`PAGE`](crate::PAGE). A piece is copied when it is first written to.
    ///
    /// # Safety
    /// No thread uses those pieces, and nothing changes the file until they are
    /// [forgotten](Self::forget_pieces).
    pub unsafe fn map_file(
        &mut self,
        start: usize,
        len: usize,
        file: &File,
        offset: u64,
    ) -> io::Result<()> {
        let end = start + len;
        let (fd, flags) = (file.as_raw_fd(), libc::MAP_PRIVATE);
        // It is mapped elsewhere first, so that a refusal leaves no hole.
        let mapping = Mapping::map(len, READ_EXECUTE, flags, fd, offset)?;
        // SAFETY: as required of the caller.
        unsafe { mapping.move_into(&self.views.executable, start) }?;
        self.reset(start..end);
        for stride in start / STRIDE..end / STRIDE {
            self.pieces[stride / STRIDES].backed[stride % STRIDES] = true;
        }
        Ok(())
    }

    /// Lets go of whatever whole pieces hold, be that a file.
    ///
    /// # Safety
    /// No thread uses them.
    pub unsafe fn forget_pieces(&mut self, range: Range<usize>) {
        self.reset(range.clone());
        for view in [&self.views.executable, &self.views.writable] {
            // SAFETY: as required of the caller. A refusal only keeps what is there for longer.
            let _ = Mapping::reserve(range.len())
                .map(|none| unsafe { none.move_into(view, range.start) });
        }
    }

    /// Has the pieces that a range touches replaced by empty ones before they are next written to.
    fn reset(&mut self, range: Range<usize>) {
        self.pieces[range.start / Self::PIECE..range.end.div_ceil(Self::PIECE)].fill(Piece {
            generation: None,
            backed: [false; STRIDES],
        });
    }

    /// Makes a piece this process's alone.
    fn unshare(&mut self, index: usize, hold: &Hold) -> io::Result<()> {
        let piece = &mut self.pieces[index];
        if piece.generation == Some(hold.generation()) {
            return Ok(());
        }
        let (copy, start) = (Views::new(Self::PIECE)?, index * Self::PIECE);
        for stride in (0..STRIDES).filter(|&stride| piece.backed[stride]) {
            let bytes = bytes_of(stride);
            copy.writable.expect_writes(bytes.clone());
            // SAFETY: the stride lies in both views, which are of different memory.
            unsafe {
                let from = self.views.executable.base().add(start + bytes.start);
                from.copy_to_nonoverlapping(copy.writable.base().add(bytes.start), STRIDE);
            }
        }
        // SAFETY: the copy has the same code. If only the first view moves, the piece stays as it
        // was for every purpose, and is copied again next time.
        unsafe {
            let Views {
                writable,
                executable,
                ..
            } = &self.views;
            if let Some(file) = &copy.file {
                executable.share(start..start + Self::PIECE, READ_EXECUTE, file)?;
                writable.share(start..start + Self::PIECE, READ_WRITE, file)?;
            } else {
                copy.executable.move_into(executable, start)?;
                copy.writable.move_into(writable, start)?;
            }
        }
        piece.generation = Some(hold.generation());
        Ok(())
    }
}

fn bytes_of(stride: usize) -> Range<usize> {
    stride * STRIDE..(stride + 1) * STRIDE
}

/// Makes the instruction caches agree with code that was just written.
fn clean_caches(code: *const u8, len: usize) {
    cfg_select! {
        all(target_arch = "aarch64", target_os = "linux") => {
            unsafe extern "C" {
                fn __clear_cache(start: *const u8, end: *const u8);
            }
            // SAFETY: the range is mapped, and no memory changes.
            unsafe { __clear_cache(code, code.wrapping_add(len)) };
        }
        _ => {
            let _ = (code, len);
        }
    }
}

/// Makes every core forget the instructions that it has fetched ahead.
fn flush_pipelines() -> io::Result<()> {
    #[cfg(all(target_arch = "aarch64", target_os = "linux"))]
    for command in [
        libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE,
        libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE,
    ] {
        // SAFETY: the call takes no pointer.
        crate::checked(unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) } as i32)?;
    }
    Ok(())
}
