//! The largest module that is accepted. None is below the WebAssembly JS API's limit.

use crate::{Error, ErrorKind, Result};

/// A limit on one size or count.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    /// What is counted.
    pub what: &'static str,
    /// The most that is accepted.
    pub max: u32,
}

impl Limit {
    #[inline]
    pub(crate) fn check(self, count: usize, offset: usize) -> Result<()> {
        if count <= self.max as usize {
            Ok(())
        } else {
            Err(self.exceeded(count, offset))
        }
    }

    #[cold]
    fn exceeded(self, count: usize, offset: usize) -> Error {
        let Self { what, max } = self;
        Error::new(
            ErrorKind::Limit,
            offset,
            format_args!("too many {what}: {count}, and the limit is {max}"),
        )
    }
}

macro_rules! limits {
    ($($name:ident $what:literal $max:expr;)+) => {
        $(#[doc = concat!("The limit on ", $what, ".")]
        pub const $name: Limit = Limit { what: $what, max: $max };)+

        /// Every limit.
        pub const ALL: &[Limit] = &[$($name),+];
    };
}

limits! {
    MODULE_BYTES "bytes in a module" 1 << 30;
    SECTIONS "sections" 10_000_000;
    TYPES "types" 1_000_000;
    GROUPS "recursion groups" 1_000_000;
    ENGINE_TYPES "distinct types in one engine" 250_000_000;
    SUPERTYPES "supertypes above a type" 63;
    PARAMS "parameters" 1_000;
    RESULTS "results" 1_000;
    FIELDS "fields in a struct" 10_000;
    IMPORTS "imports" 1_000_000;
    EXPORTS "exports" 1_000_000;
    FUNCS "defined functions" 1_000_000;
    GLOBALS "defined globals" 1_000_000;
    TAGS "defined tags" 1_000_000;
    TABLES "tables" 100_000;
    MEMORIES "memories" 100;
    ELEMENTS "element segments" 10_000_000;
    ELEMENT_ITEMS "items in an element segment" 10_000_000;
    DATA_SEGMENTS "data segments" 1_000_000;
    // A side-table entry counts the entries that it skips in 24 signed bits, and each takes a byte.
    BODY_BYTES "bytes in a function body" (1 << 23) - 1;
    LOCALS "locals" 50_000;
    // The tiers number locals in 16 bits.
    LOCALS_AND_RETHROWS "locals and nested arms that rethrow" 65_000;
    OPERANDS "operands on the stack" 1 << 23;
    FIXED_ARRAY "operands of array.new_fixed" 10_000;
}
