//! How many threads can run at once.

use std::sync::LazyLock;
use std::thread;

/// The cores that this process may use. Asking the system reads several files, so it is asked once.
pub fn cores() -> u32 {
    static CORES: LazyLock<u32> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, |cores| cores.get() as u32));
    *CORES
}
