//! References in general, and single elements of tables.

use breakeven_runtime::{Trap, speculation};

use super::numeric;
use crate::machine::{Exit, Machine};

impl Machine {
    /// Reads a table index, and finds the element that the operand `index` names in that table.
    #[inline(always)]
    pub unsafe fn table_element(&mut self, index: u64) -> Option<*mut u32> {
        let (table, module) = (self.index(), self.act.module());
        let is_64 = module.info.tables.get_unchecked(table).ty.is_64;
        let index = if is_64 {
            index
        } else {
            index & u64::from(u32::MAX)
        };
        let view = self.act.view(module.layout.table(table as u32));
        let element = view.base().cast::<u32>().wrapping_add(index as usize);
        speculation::address(element, index.saturating_add(1), view.size() as u64)
    }
}

#[inline(always)]
pub unsafe fn table_get(mut m: Machine) -> Exit {
    let element = or_trap!(m, m.table_element(m.top).ok_or(Trap::TableOutOfBounds));
    m.replace(*element);
    m.next()
}

#[inline(always)]
pub unsafe fn table_set(mut m: Machine) -> Exit {
    let (reference, index) = (m.pop(), m.pop());
    *or_trap!(m, m.table_element(index).ok_or(Trap::TableOutOfBounds)) = reference;
    m.next()
}

#[inline(always)]
pub unsafe fn null(mut m: Machine) -> Exit {
    m.skip_leb();
    m.push(0u32);
    m.next()
}

#[inline(always)]
pub unsafe fn is_null(m: Machine) -> Exit {
    numeric::unary(m, |a: u32| a == 0)
}

#[inline(always)]
pub unsafe fn func(mut m: Machine) -> Exit {
    let reference = m.act.instance().func_ref(m.index() as u32);
    m.push(reference.0);
    m.pause()
}

#[inline(always)]
pub unsafe fn as_non_null(m: Machine) -> Exit {
    numeric::unary(m, |a: u32| {
        if a == 0 {
            Err(Trap::NullReference)
        } else {
            Ok(a)
        }
    })
}

#[inline(always)]
pub unsafe fn eq(m: Machine) -> Exit {
    numeric::binary(m, |a: u32, b: u32| a == b)
}
