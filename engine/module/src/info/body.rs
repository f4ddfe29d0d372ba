//! Function bodies, and what validation learns about them.

use once_cell::race::OnceBox;

use super::Span;
use crate::validate::TableLocation;

/// The body of a defined function. It is small, since a module may have a million that never run.
#[derive(Debug)]
pub struct Body {
    /// Its declarations of locals and its instructions, the final `end` included, as the module
    /// has them. What runs is [`ModuleInfo::code`](crate::ModuleInfo::code).
    pub span: Span,
    /// Empty until a validation keeps what it found.
    pub(crate) analysis: OnceBox<Analysis>,
}

/// What a validation of one body keeps.
#[derive(Debug)]
pub(crate) struct Analysis {
    pub facts: BodyFacts,
    /// `None` under `endtable=scan`.
    pub table: Option<TableLocation>,
}

impl Body {
    pub(crate) fn new(span: Span) -> Self {
        let analysis = OnceBox::new();
        Self { span, analysis }
    }

    /// Keeps what validation found. If two threads race, they found the same.
    pub(crate) fn publish(&self, facts: BodyFacts, table: Option<TableLocation>) -> &Analysis {
        (self.analysis).get_or_init(|| Box::new(Analysis { facts, table }))
    }
}

/// What validation learns about a body.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BodyFacts {
    /// The offset of the first instruction that it runs.
    pub code_start: u32,
    /// How many parameters it has.
    pub num_params: u32,
    /// How many results it has.
    pub num_results: u32,
    /// How many locals it has, parameters included.
    pub num_locals: u32,
    /// The most operands that are ever on its stack, not counting locals.
    pub max_height: u32,
    /// The most blocks that are ever open, counting the body's own.
    pub max_depth: u32,
    /// What it does.
    pub flags: BodyFlags,
}

/// What a body does, for the tiers that can be simpler when it does not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BodyFlags(pub(crate) u8);

impl std::ops::BitOrAssign for BodyFlags {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

macro_rules! flags {
    ($($(#[$doc:meta])+ $getter:ident $name:ident = $bit:literal;)+) => {
        impl BodyFlags {$(
            pub(crate) const $name: u8 = 1 << $bit;

            $(#[$doc])+
            #[inline]
            pub fn $getter(self) -> bool {
                self.0 & Self::$name != 0
            }
        )+}
    };
}

flags! {
    /// Whether a local or an operand can be a `v128`.
    touches_v128 V128 = 0;
    /// Whether a local or an operand can be a reference that the collector traces.
    has_traced_refs TRACED = 1;
    /// Whether it has a `try_table`.
    has_try_table TRY_TABLE = 2;
    /// Whether it has a `loop`.
    has_loops LOOPS = 3;
    /// Whether it has a call of any kind, tail calls included.
    makes_calls CALLS = 4;
    /// Whether it has a tail call.
    makes_tail_calls TAIL_CALLS = 5;
}
