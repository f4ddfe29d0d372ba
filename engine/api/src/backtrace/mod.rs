//! Where a guest was.

#[cfg(feature = "addr2line")]
mod dwarf;
mod symbol;

use std::fmt;
use std::sync::{Arc, OnceLock};

use breakeven_module::demangle;
use breakeven_runtime::{BACKTRACE_FRAMES, Position};

pub use self::symbol::FrameSymbol;
use self::symbol::Printable;
use crate::{AsContext, Engine, Module};

/// A guest's innermost frames, as a rule 64 at most. It is the same whichever tiers ran them.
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
pub struct WasmBacktrace {
    frames: Vec<FrameInfo>,
    limit: usize,
}

impl WasmBacktrace {
    /// The frames that are waiting for the running host function.
    pub fn capture(store: impl AsContext) -> Self {
        Self::capture_innermost(store, BACKTRACE_FRAMES)
    }

    /// Like [`capture`](Self::capture), but keeps up to `limit` frames, as a profiler must.
    pub fn capture_innermost(store: impl AsContext, limit: usize) -> Self {
        let core = store.as_context().core;
        let frames = Self::new(core.engine(), core.raw.backtrace(limit)).frames;
        Self { frames, limit }
    }

    /// The same as [`capture`](Self::capture), since backtraces cannot be turned off.
    pub fn force_capture(store: impl AsContext) -> Self {
        Self::capture(store)
    }

    pub(crate) fn new(engine: &Engine, positions: Vec<Position>) -> Self {
        let frame = |Position { module, offset }| {
            let offset = module.info.original_offset(offset);
            (Module::from_raw(engine, module), offset)
        };
        let stack = Arc::new(Stack {
            frames: positions.into_iter().map(frame).collect(),
            symbols: OnceLock::new(),
        });
        let frame = |depth| FrameInfo {
            stack: stack.clone(),
            depth,
        };
        Self {
            frames: (0..stack.frames.len()).map(frame).collect(),
            limit: BACKTRACE_FRAMES,
        }
    }

    /// The frames, innermost first.
    pub fn frames(&self) -> &[FrameInfo] {
        &self.frames
    }
}

impl fmt::Display for WasmBacktrace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("error while executing at wasm backtrace:")?;
        for (depth, frame) in self.frames.iter().enumerate() {
            write!(f, "\n{depth:>5}: {frame}")?;
        }
        if self.frames.len() == self.limit {
            write!(
                f,
                "\n       (only the innermost {} frames are kept)",
                self.limit
            )?;
        }
        Ok(())
    }
}

/// What the frames of one backtrace share.
struct Stack {
    /// Each frame's module, and its instruction's offset there.
    frames: Vec<(Module, u32)>,
    /// Found for all frames when one is asked.
    symbols: OnceLock<Vec<Vec<FrameSymbol>>>,
}

/// One frame of a [`WasmBacktrace`].
#[derive(Clone)]
pub struct FrameInfo {
    stack: Arc<Stack>,
    depth: usize,
}

impl FrameInfo {
    fn offset(&self) -> u32 {
        self.stack.frames[self.depth].1
    }

    /// The function's module.
    pub fn module(&self) -> &Module {
        &self.stack.frames[self.depth].0
    }

    /// The function's index in its module, counting imports.
    pub fn func_index(&self) -> u32 {
        let func = self.module().info().func_at(self.offset());
        func.expect("a frame's instruction is in a body")
    }

    /// The function's name in its module's name section.
    pub fn func_name(&self) -> Option<&str> {
        self.module().info().func_name(self.func_index())
    }

    /// The instruction's offset in the module's bytes, which is always known.
    pub fn module_offset(&self) -> Option<usize> {
        Some(self.offset() as usize)
    }

    /// The instruction's offset in the function's body, which is always known.
    pub fn func_offset(&self) -> Option<usize> {
        let body = self.module().info().body(self.func_index());
        Some((self.offset() - body.span.start) as usize)
    }

    /// The functions of the source that the instruction is in: any that were inlined, the innermost
    /// first, and then the frame's own.
    ///
    /// They come from the module's DWARF sections, which nothing reads before this. There are none
    /// without those, or without the cargo feature `addr2line`.
    pub fn symbols(&self) -> &[FrameSymbol] {
        let Stack { frames, symbols } = &*self.stack;
        &symbols.get_or_init(|| symbol::of_frames(frames))[self.depth]
    }
}

impl fmt::Debug for FrameInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FrameInfo")
            .field("module", self.module())
            .field("offset", &self.offset())
            .finish()
    }
}

/// Shows the offset, the module and the function, whose name is demangled if it is Rust's or C++'s.
/// With [symbols](Self::symbols), further lines show inlined calls and places in the source.
impl fmt::Display for FrameInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:>#8x} - ", self.offset())?;
        let (own, inlined) = self.symbols().split_last().unzip();
        for symbol in inlined.unwrap_or_default() {
            let name = demangle(symbol.name().unwrap_or("<inlined function>"));
            write!(f, "{}", Printable(&name))?;
            symbol.write_place(f)?;
            write!(f, "\n{:16}- ", "")?;
        }
        if let Some(module) = self.module().name() {
            write!(f, "{}!", Printable(module))?;
        }
        match self.func_name().or(own.and_then(FrameSymbol::name)) {
            Some(name) => write!(f, "{}", Printable(&demangle(name)))?,
            None => write!(f, "<function {}>", self.func_index())?,
        }
        own.map_or(Ok(()), |symbol| symbol.write_place(f))
    }
}
