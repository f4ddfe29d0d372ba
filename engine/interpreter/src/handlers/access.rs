//! Loads and stores, each with an explicit bounds check.
//!
//! Each has two handlers. The quick one knows only the 32-bit memory 0, at the length that the
//! activation last saw. For anything else, out of bounds included, it starts the opcode again in the
//! general one.

use std::hint::cold_path;

use breakeven_runtime::{Trap, View, speculation};

use crate::machine::{Exit, Handler, Machine};
use crate::operands::Operand;

/// Both handlers for an access with this signature in the op table, as a function of a machine.
/// `$skip` steps from the opcode's first byte to its immediates.
macro_rules! access {
    ($op:ident, [Addr] -> [$result:ident], $($rest:tt)*) => { access!(@both load $op $($rest)*) };
    ($op:ident, [Addr $value:ident] -> [], $($rest:tt)*) => { access!(@both store $op $($rest)*) };
    (@both $kind:ident $op:ident $meaning:expr, $skip:expr) => {
        |m: $crate::machine::Machine| {
            let general = handler!($op => |m: $crate::machine::Machine| access::$kind($skip(m), $meaning, None));
            access::$kind($skip(m), $meaning, Some(general))
        }
    };
}

impl Machine {
    /// Reads a memory argument, and gives its memory and the offset added to the `address` operand.
    /// A sum that overflows becomes one that is past any memory's end.
    #[inline(always)]
    pub unsafe fn effective_address<'a>(&mut self, address: u64) -> (&'a View, u64) {
        let (memory, offset) = self.memarg();
        let module = self.act.module();
        let is_64 = module.info.memories.get_unchecked(memory as usize).is_64;
        let address = if is_64 {
            address
        } else {
            address & u64::from(u32::MAX)
        };
        let sum = address
            .checked_add(offset)
            .unwrap_or(address.wrapping_add(offset) | 1 << 63);
        (self.act.view(module.layout.memory(memory)), sum)
    }

    /// Reads a memory argument, and finds the `N` bytes that it and `address` name.
    #[inline(always)]
    unsafe fn locate<const N: usize>(
        &mut self,
        address: u64,
        is_quick: bool,
    ) -> Option<*mut [u8; N]> {
        if is_quick {
            let start = self.short_memarg()? + u64::from(address as u32);
            let bytes = self.act.memory_base.wrapping_add(start as usize).cast();
            speculation::address(bytes, start + N as u64, self.act.memory_len)
        } else {
            let (memory, start) = self.effective_address(address);
            within(memory, start)
        }
    }
}

/// The `T` at `start`, if it lies within the memory.
#[inline(always)]
pub unsafe fn within<T>(memory: &View, start: u64) -> Option<*mut T> {
    let (end, size) = (start.saturating_add(size_of::<T>() as u64), memory.size());
    let address = memory.base().wrapping_add(start as usize).cast();
    speculation::address(address, end, size as u64)
}

/// Hands an access that has changed nothing yet to the general handler or, being that, traps.
#[inline(always)]
unsafe fn give_up(m: Machine, general: Option<Handler>) -> Exit {
    cold_path();
    match general {
        Some(general) => m.rewound().jump(general),
        None => m.trap(Trap::MemoryOutOfBounds),
    }
}

#[inline(always)]
pub unsafe fn load<const N: usize, T: Operand>(
    mut m: Machine,
    op: impl FnOnce([u8; N]) -> T,
    general: Option<Handler>,
) -> Exit {
    let Some(bytes) = m.locate(m.top, general.is_some()) else {
        return give_up(m, general);
    };
    op(*bytes).deliver(m)
}

#[inline(always)]
pub unsafe fn store<const N: usize, T: Operand>(
    mut m: Machine,
    op: impl FnOnce(T) -> [u8; N],
    general: Option<Handler>,
) -> Exit {
    let Some(bytes) = m.locate(*m.sp.sub(1), general.is_some()) else {
        return give_up(m, general);
    };
    *bytes = op(m.pop());
    m.pop::<u64>();
    m.next_statement()
}

#[inline(always)]
pub unsafe fn load_lane<const N: usize, T: Operand>(
    mut m: Machine,
    op: impl FnOnce([u8; N], T, u8) -> T,
    general: Option<Handler>,
) -> Exit {
    let Some(bytes) = m.locate(*m.sp.sub(1), general.is_some()) else {
        return give_up(m, general);
    };
    let vector = op(*bytes, m.pop(), m.byte());
    m.replace(vector);
    m.next()
}

#[inline(always)]
pub unsafe fn store_lane<const N: usize, T: Operand>(
    mut m: Machine,
    op: impl FnOnce(T, u8) -> [u8; N],
    general: Option<Handler>,
) -> Exit {
    let Some(bytes) = m.locate(*m.sp.sub(1), general.is_some()) else {
        return give_up(m, general);
    };
    *bytes = op(m.pop(), m.byte());
    m.pop::<u64>();
    m.next()
}
