//! Where a guest was.

use std::fmt;

use breakeven_runtime::{BACKTRACE_FRAMES, Position};

use crate::{AsContext, Engine, Module};

/// A guest's innermost frames, 64 at most. It is the same whichever tiers ran them.
///
/// An error that ends a guest's run has one as its context:
///
/// ```
/// # use breakeven::*;
/// # let mut store = Store::<()>::default();
/// let module = Module::new(store.engine(), "(func $main unreachable) (start $main)")?;
/// let error = Instance::new(&mut store, &module, &[]).unwrap_err();
/// assert_eq!(error.downcast_ref(), Some(&Trap::UnreachableCodeReached));
/// let backtrace = error.downcast_ref::<WasmBacktrace>().unwrap();
/// assert_eq!(backtrace.frames()[0].func_name(), Some("main"));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct WasmBacktrace(Vec<FrameInfo>);

impl WasmBacktrace {
    /// The frames that are waiting for the running host function.
    pub fn capture(store: impl AsContext) -> Self {
        let core = store.as_context().core;
        Self::new(core.engine(), core.raw.backtrace())
    }

    /// The same as [`capture`](Self::capture), since backtraces cannot be turned off.
    pub fn force_capture(store: impl AsContext) -> Self {
        Self::capture(store)
    }

    pub(crate) fn new(engine: &Engine, positions: Vec<Position>) -> Self {
        let frame = |Position { module, offset }| FrameInfo {
            offset: module.info.original_offset(offset),
            module: Module::from_raw(engine, module),
        };
        Self(positions.into_iter().map(frame).collect())
    }

    /// The frames, innermost first.
    pub fn frames(&self) -> &[FrameInfo] {
        &self.0
    }
}

impl fmt::Display for WasmBacktrace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("error while executing at wasm backtrace:")?;
        for (depth, frame) in self.0.iter().enumerate() {
            write!(f, "\n{depth:>5}: {frame}")?;
        }
        if self.0.len() == BACKTRACE_FRAMES {
            write!(
                f,
                "\n       (only the innermost {BACKTRACE_FRAMES} frames are kept)"
            )?;
        }
        Ok(())
    }
}

/// One frame of a [`WasmBacktrace`].
#[derive(Clone, Debug)]
pub struct FrameInfo {
    module: Module,
    offset: u32,
}

impl FrameInfo {
    /// The function's module.
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// The function's index in its module, counting imports.
    pub fn func_index(&self) -> u32 {
        let func = self.module.info().func_at(self.offset);
        func.expect("a frame's instruction is in a body")
    }

    /// The function's name in its module's name section.
    pub fn func_name(&self) -> Option<&str> {
        self.module.info().func_name(self.func_index())
    }

    /// The instruction's offset in the module's bytes, which is always known.
    pub fn module_offset(&self) -> Option<usize> {
        Some(self.offset as usize)
    }

    /// The instruction's offset in the function's body, which is always known.
    pub fn func_offset(&self) -> Option<usize> {
        let body = self.module.info().body(self.func_index());
        Some((self.offset - body.span.start) as usize)
    }
}

/// Shows the offset, the module and the function, whose name is demangled if it is Rust's.
impl fmt::Display for FrameInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:>#8x} - ", self.offset)?;
        if let Some(module) = self.module.name() {
            write!(f, "{}!", module.escape_debug())?;
        }
        let Some(name) = self.func_name() else {
            return write!(f, "<function {}>", self.func_index());
        };
        let name = format!("{:#}", rustc_demangle::demangle(name));
        write!(f, "{}", name.escape_debug())
    }
}
