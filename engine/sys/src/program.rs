//! What only a program may choose, and a library must leave to its host.

/// Links the unwinder into the program that names this. Loading libgcc_s would add about 0.1 ms to
/// every start.
#[macro_export]
macro_rules! link_unwinder_statically {
    () => {
        // SAFETY: the block declares nothing.
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        #[allow(unsafe_code)]
        #[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
        unsafe extern "C" {}
    };
}
