//! Tier 1: a compiler from validated bytes straight to machine code, with no intermediate form.
//!
//! A quick `scan` of the body finds where each local is live. Then `codegen` reads the body once more and
//! emits code into the `assembler` as it goes. Only `target` knows the processor.

use breakeven_runtime::Module;
use breakeven_runtime::code::{Compiled, Declined};

mod assembler;
mod codegen;
mod scan;
mod target;

pub use target::is_supported;

/// What kind of code to make. Fuel, timeouts and guard pages come from the module's engine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// Whether locals are kept in registers. If not, each lives in the frame.
    pub pin_locals: bool,
    /// Whether a branch back to a loop that starts with a `br_table` gets its own copy of that dispatch.
    pub repeat_dispatch: bool,
    /// Whether the code charges its slot's budget, and reports when that is spent.
    pub count_heat: bool,
    /// Whether code that counts heat may leave a hot loop for a higher tier.
    pub osr: bool,
}

/// A compiler, with buffers that it reuses from one function to the next.
#[derive(Default)]
pub struct Compiler {
    buffers: codegen::Buffers,
}

impl Compiler {
    /// Compiles the defined function `func`, which has been validated.
    ///
    /// Given the module offset of one of its `loop` opcodes, the code has an entry into that loop too.
    pub fn compile(
        &mut self,
        module: &Module,
        func: u32,
        options: Options,
        at_loop: Option<u32>,
    ) -> Result<Compiled<'_>, Declined> {
        codegen::compile(&mut self.buffers, module, func, options, at_loop)
    }
}
