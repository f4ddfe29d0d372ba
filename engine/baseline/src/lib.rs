//! Tier 1: a compiler from validated bytes straight to machine code, with no intermediate form.
//!
//! A quick `scan` of the body finds where each local is live. Then `codegen` reads the body once more and
//! emits code into the `assembler` as it goes. Only `target` knows the processor.
//!
//! It makes top-tier code too. Given the `profile` that a hot function's code has counted, it can `inline`
//! callees, give the registers to the paths that are taken, and lay those paths out in a line.

use breakeven_runtime::Module;
use breakeven_runtime::code::{Compiled, Declined};

mod assembler;
mod codegen;
mod inline;
mod profile;
mod scan;
mod target;

pub use inline::{Profiles, Rewritten, rewrite};
pub use profile::{Counters, Profile};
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
    /// Given a profile, whether small callees are inlined.
    pub inline: bool,
    /// Given a profile, whether an indirect call first tests for its usual callees.
    pub guess_callees: bool,
    /// Given a profile, whether the code is put in the order that it usually runs.
    pub block_layout: bool,
}

/// What a compilation has to do with a profile.
#[derive(Clone, Copy)]
pub enum Guidance<'a> {
    /// Nothing.
    None,
    /// The code is to count in these, which were made for its function.
    Count(&'a Counters),
    /// The function has been [rewritten](rewrite) by one. Its code must count no heat.
    Follow(&'a Rewritten),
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
        guidance: Guidance,
        at_loop: Option<u32>,
    ) -> Result<Compiled<'_>, Declined> {
        codegen::compile(&mut self.buffers, module, func, options, guidance, at_loop)
    }

    /// Whether a function's profile shows what this compiler does badly: code that its producer did not
    /// optimize, which is taken much as it comes, or many exceptions.
    pub fn is_ill_suited(&mut self, module: &Module, func: u32, profile: &Profile) -> bool {
        let scan = self.buffers.scan_only(&module.info, func, &profile.counts);
        scan.calls_for_optimizer()
    }
}
