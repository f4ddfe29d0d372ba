//! The file in which `perf` looks for the names of a process's compiled code.

use std::fs::{self, File, OpenOptions};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;

use crate::Mutex;

/// The map, and the process that it is for: a forked child starts its own.
static MAP: Mutex<(u32, Option<File>)> = Mutex::new((0, None));

/// Lists `len` bytes of code at `address` in `/tmp/perf-PID.map`, if that can be written.
pub fn name_for_perf(address: usize, len: usize, name: &str) {
    let (mut map, process) = (MAP.lock(), std::process::id());
    if map.0 != process {
        // The folder is shared, so the file is made anew and never opened through a link that someone
        // has left there.
        let path = format!("/tmp/perf-{process}.map");
        let _ = fs::remove_file(&path);
        let mut options = OpenOptions::new();
        let file = options.append(true).create_new(true).mode(0o600).open(path);
        *map = (process, file.ok());
    }
    if let Some(file) = &mut map.1 {
        let _ = file.write_all(format!("{address:x} {len:x} {name}\n").as_bytes());
    }
}
