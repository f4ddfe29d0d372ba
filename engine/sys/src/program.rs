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

/// Defines C's `pow` as a Rust function. tokio calls it, and loading libm for that alone would add about
/// 0.15 ms to every start.
#[macro_export]
macro_rules! define_pow {
    ($pow:path) => {
        // SAFETY: it has the signature and the meaning of the function that it replaces.
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        #[allow(unsafe_code)]
        #[unsafe(no_mangle)]
        extern "C" fn pow(base: f64, exponent: f64) -> f64 {
            $pow(base, exponent)
        }
    };
}
