//! The op table: one row for each opcode, from which everything else about opcodes derives.

mod atomic;
mod columns;
mod scalar;
mod vector;

pub use columns::*;

/// Calls a macro once, with the rows of the op table.
///
/// `for_each_op!(callback)` passes every row, and `for_each_op!(load, store => callback)` those of
/// the groups named. The columns are: the [`Op`](crate::Op) variant; the name of the runtime's
/// function; the text format's name; the prefix byte (`0x00` for none) and the code; the
/// [`Immediates`](crate::Immediates); the [`Operand`](crate::Operand)s taken and left; the
/// [`Proposal`](crate::Proposal), or `Core`; and the [`Observer`](crate::Observer) class.
///
/// ```
/// macro_rules! names {
///     ($($op:ident $name:ident $text:literal $prefix:literal $code:literal
///        $immediates:ident $(($($argument:literal),+))? [$($param:ident)*] -> [$($result:ident)*]
///        $proposal:ident $class:ident;)*) => { [$($text),*] };
/// }
/// let names = breakeven_module::for_each_op!(constant, simd_store => names);
/// assert_eq!(names, ["i32.const", "i64.const", "f32.const", "f64.const", "v128.store"]);
/// ```
///
/// | Groups | Rows |
/// | --- | --- |
/// | `control`, `variable`, `constant` | blocks, branches, calls and throws; `drop`, `select`, locals and globals; the four scalar constants |
/// | `load`, `store` | plain scalar accesses |
/// | `compare`, `unary`, `binary` | one-byte numeric opcodes that cannot trap; `eqz` is a `compare`, and a conversion is `unary` |
/// | `checked`, `saturating`, `wide` | division, remainder and truncation, which trap; `trunc_sat`; wide arithmetic |
/// | `memory`, `table`, `reference`, `gc` | the other scalar opcodes |
/// | `simd_load`, `simd_store`, `simd_load_lane`, `simd_store_lane` | vector accesses |
/// | `simd_immediate`, `simd_extract`, `simd_replace` | `v128.const` and `i8x16.shuffle`; opcodes with a lane index |
/// | `simd_plain` | vector opcodes with no immediate, the relaxed ones included |
/// | `atomic_sync`, `atomic_load`, `atomic_store`, `atomic_rmw`, `atomic_cmpxchg` | threads |
#[macro_export]
macro_rules! for_each_op {
    ($callback:ident) => {
        $crate::for_each_op! {
            control, variable, constant, load, store, compare, unary, binary, checked, saturating,
            wide, memory, table, reference, gc, simd_load, simd_store, simd_load_lane,
            simd_store_lane, simd_immediate, simd_extract, simd_replace, simd_plain, atomic_sync,
            atomic_load, atomic_store, atomic_rmw, atomic_cmpxchg => $callback
        }
    };
    ($($group:ident),+ => $callback:ident) => {
        $crate::for_each_op! { @gather [$($group)+] $callback }
    };
    (@gather [] $callback:ident $($rows:tt)*) => { $callback! { $($rows)* } };
    (@gather [$group:ident $($next:ident)*] $callback:ident $($rows:tt)*) => {
        $crate::__scalar_ops! { $group [$($next)*] $callback $($rows)* }
    };
}

/// Where an encoding lies in [`BY_ENCODING`]. One-byte opcodes lie at their own value.
const fn position(prefix: u8, code: u32) -> Option<usize> {
    let (base, len) = match prefix {
        0x00 => (0x000, 0x100),
        0xfb => (0x100, 0x20),
        0xfc => (0x120, 0x20),
        0xfe => (0x140, 0x50),
        0xfd => (0x190, 0x120),
        _ => return None,
    };
    if code < len {
        Some(base + code as usize)
    } else {
        None
    }
}

const POSITIONS: usize = 0x2b0;

macro_rules! proposal {
    (Core) => {
        None
    };
    ($name:ident) => {
        Some(crate::Proposal::$name)
    };
}

macro_rules! define_ops {
    ($($op:ident $name:ident $text:literal $prefix:literal $code:literal
       $immediates:ident $(($($argument:literal),+))? [$($param:ident)*] -> [$($result:ident)*]
       $proposal:ident $class:ident;)*) => {
        /// An opcode. Its number is its row's position in the table.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[repr(u16)]
        pub enum Op {
            $(#[doc = concat!("`", $text, "`")] $op,)*
        }

        /// The op table, by `Op as usize`.
        pub static OPS: [OpInfo; [$($code),*].len()] = [$(OpInfo {
            op: Op::$op,
            name: stringify!($name),
            text: $text,
            prefix: if $prefix == 0 { None } else { Some($prefix) },
            code: $code,
            immediates: Immediates::$immediates $(($($argument),+))?,
            params: &[$(Operand::$param),*],
            results: &[$(Operand::$result),*],
            proposal: proposal!($proposal),
            observer: Observer::$class,
        }),*];

        /// Each opcode's code as a constant, for matching on bytes. It follows the prefix, if any.
        #[allow(non_upper_case_globals)]
        pub mod code {
            $(#[doc = concat!("`", $text, "`")] pub const $op: u32 = $code;)*
        }
    };
}

for_each_op!(define_ops);

static BY_ENCODING: [Option<Op>; POSITIONS] = {
    let mut table = [None; POSITIONS];
    let mut row = 0;
    while row < OPS.len() {
        let info = &OPS[row];
        let prefix = match info.prefix {
            Some(prefix) => prefix,
            None => 0,
        };
        let position = position(prefix, info.code).expect("every encoding has a position");
        assert!(table[position].is_none(), "two rows have the same encoding");
        table[position] = Some(info.op);
        row += 1;
    }
    table
};

impl Op {
    /// Its row of the table.
    #[inline]
    pub const fn info(self) -> &'static OpInfo {
        &OPS[self as usize]
    }

    /// The one-byte opcode `byte`. A prefix is not one.
    #[inline]
    pub const fn from_byte(byte: u8) -> Option<Self> {
        BY_ENCODING[byte as usize]
    }

    /// The opcode that is `code` after `prefix`.
    #[inline]
    pub const fn from_prefixed(prefix: u8, code: u32) -> Option<Self> {
        match position(prefix, code) {
            Some(position) if prefix != 0 => BY_ENCODING[position],
            _ => None,
        }
    }

    /// Whether `byte` begins an opcode that goes on with a LEB128 code.
    #[inline]
    pub const fn is_prefix(byte: u8) -> bool {
        matches!(byte, 0xfb..=0xfe)
    }
}

impl std::fmt::Display for Op {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.info().text)
    }
}
