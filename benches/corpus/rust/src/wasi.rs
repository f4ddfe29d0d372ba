//! The three WASI calls that a workload needs, for a target whose standard library has none.

#[repr(C)]
struct Iovec {
    start: *const u8,
    len: usize,
}

#[link(wasm_import_module = "wasi_snapshot_preview1")]
unsafe extern "C" {
    fn args_sizes_get(count: &mut usize, size: &mut usize) -> u32;
    fn args_get(pointers: *mut usize, text: *mut u8) -> u32;
    fn fd_write(fd: u32, iovecs: &Iovec, count: usize, written: &mut usize) -> u32;
}

pub fn argument() -> Option<String> {
    let (mut count, mut size) = (0, 0);
    // SAFETY: the host writes one word through each reference.
    assert_eq!(unsafe { args_sizes_get(&mut count, &mut size) }, 0);
    let (mut pointers, mut text) = (vec![0; count], vec![0; size]);
    // SAFETY: both buffers have the sizes that the host asked for.
    let errno = unsafe { args_get(pointers.as_mut_ptr(), text.as_mut_ptr()) };
    assert_eq!(errno, 0);
    String::from_utf8(text.split(|&byte| byte == 0).nth(1)?.to_vec()).ok()
}

pub fn print(text: &str) {
    const STDOUT: u32 = 1;
    let mut rest = text.as_bytes();
    while !rest.is_empty() {
        let iovec = Iovec {
            start: rest.as_ptr(),
            len: rest.len(),
        };
        let mut written = 0;
        // SAFETY: the one iovec describes a live slice, which the host only reads.
        assert_eq!(unsafe { fd_write(STDOUT, &iovec, 1, &mut written) }, 0);
        rest = &rest[written..];
    }
}
