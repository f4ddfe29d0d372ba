//! The names of functions, as their source spells them.

use std::fmt::{self, Write};

/// A short symbol can stand for a name of exponential length.
const MOST_BYTES: usize = 16 << 10;

/// A name that refuses to grow past [`MOST_BYTES`].
#[derive(Default)]
struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        (self.0.len() <= MOST_BYTES).then_some(()).ok_or(fmt::Error)
    }
}

/// What a Rust or C++ symbol stands for. Any other name is unchanged.
pub fn demangle(symbol: &str) -> String {
    let mut name = Bounded::default();
    let is_demangled = match rustc_demangle::try_demangle(symbol) {
        Ok(rust) => write!(name, "{rust:#}").is_ok(),
        // Without the prefix, `f` would be read as the type `float`.
        Err(_) if symbol.starts_with("_Z") => cpp_demangle::Symbol::new(symbol)
            .is_ok_and(|cpp| (cpp.structured_demangle(&mut name, &Default::default())).is_ok()),
        Err(_) => false,
    };
    if is_demangled { name.0 } else { symbol.into() }
}
