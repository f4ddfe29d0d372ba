//! The operations on a store's state that are too rare, or too long, for a tier to implement.

mod steps;

use std::time::Duration;

use breakeven_module::Op;

use crate::speculation::within;
use crate::{Cause, Instance, Raised, Trap, Value, View};

/// The most operands that [`perform`] takes.
pub const MAX_OPERANDS: usize = 5;

/// Executes one of these, and returns its result, or 0 if it has none:
///
/// - `memory.size`, `memory.grow`, `memory.fill`, `memory.copy`, `memory.init`, `data.drop`
/// - `table.size`, `table.grow`, `table.fill`, `table.copy`, `table.init`, `elem.drop`
/// - `array.fill`, `array.copy`, `array.init_data`, `array.init_elem`
/// - `array.new_data` and `array.new_elem`, which may collect
/// - `memory.atomic.notify`, `memory.atomic.wait32`, `memory.atomic.wait64`
///
/// The immediates are in the binary's order; a memarg is the memory and the offset. The operands are in
/// the order pushed, and the high half of an `array.fill`'s `v128` is a fifth. Where the engine
/// polls, so do those that [may](crate::meter::may_poll).
///
/// # Safety
/// The instance is running, and the instruction is valid there with these operands.
pub unsafe fn perform(
    instance: *mut Instance,
    op: Op,
    immediates: [u64; 2],
    operands: &[u64; MAX_OPERANDS],
) -> Result<u64, Raised> {
    // SAFETY: as required of the caller.
    unsafe {
        let store = (*instance).store;
        let outcome = if (&*store).engine.settings.polls() {
            steps::metered(instance, op, immediates, operands)
        } else {
            attempt(instance, op, immediates, operands, false)
        };
        outcome.map_err(|cause| (*store).raise(cause))
    }
}

/// An address or a size, without the bits that an `i32` leaves unspecified.
fn narrow(operand: u64, is_64: bool) -> u64 {
    if is_64 {
        operand
    } else {
        operand & 0xffff_ffff
    }
}

fn bytes(view: &View, start: u64, len: u64) -> Result<*mut u8, Trap> {
    let range = within(start, len, view.size()).ok_or(Trap::MemoryOutOfBounds)?;
    Ok(view.base().wrapping_add(range.start))
}

fn part<T>(items: &[T], start: u64, len: u64, trap: Trap) -> Result<&[T], Trap> {
    Ok(&items[within(start, len, items.len()).ok_or(trap)?])
}

/// With `is_narrowed`, addresses and lengths in memories are taken whole, whatever their type.
#[inline(always)]
unsafe fn attempt(
    pointer: *mut Instance,
    op: Op,
    immediates: [u64; 2],
    &[a, b, c, d, e]: &[u64; MAX_OPERANDS],
    is_narrowed: bool,
) -> Result<u64, Cause> {
    let [x, y] = immediates.map(|immediate| immediate as u32);
    // SAFETY: the running code holds no borrow of the instance or its store, validation has typed the
    // operands, and every copy is between ranges that were just checked.
    unsafe {
        let (instance, store) = (&*pointer, &mut *(*pointer).store);
        let info = &instance.module.info;
        let memory_64 = |index: u32| is_narrowed || info.memories[index as usize].is_64;
        let table_64 = |index: u32| info.tables[index as usize].ty.is_64;
        match op {
            Op::MemorySize => return Ok(store.memory(instance.memory(x).index).pages()),
            Op::MemoryGrow => {
                let old = store.grow_memory(instance.memory(x).index, narrow(a, memory_64(x)))?;
                return Ok(narrow(old.unwrap_or(u64::MAX), memory_64(x)));
            }
            Op::MemoryFill => {
                let len = narrow(c, memory_64(x));
                bytes(instance.memory(x), narrow(a, memory_64(x)), len)?
                    .write_bytes(b as u8, len as usize);
            }
            Op::MemoryCopy => {
                let len = narrow(c, memory_64(x) && memory_64(y));
                let source = bytes(instance.memory(y), narrow(b, memory_64(y)), len)?;
                bytes(instance.memory(x), narrow(a, memory_64(x)), len)?
                    .copy_from(source, len as usize);
            }
            Op::MemoryInit => {
                let source = part(
                    &*instance.data(x).get(),
                    narrow(b, is_narrowed),
                    narrow(c, false),
                    Trap::MemoryOutOfBounds,
                )?;
                let target = bytes(
                    instance.memory(y),
                    narrow(a, memory_64(y)),
                    source.len() as u64,
                )?;
                target.copy_from_nonoverlapping(source.as_ptr(), source.len());
            }
            Op::DataDrop => instance.data(x).len.set(0),

            Op::TableSize => return Ok(instance.table(x).size() as u64),
            Op::TableGrow => {
                let old =
                    store.grow_table(instance.table(x).index, narrow(b, table_64(x)), a as u32)?;
                return Ok(narrow(old.unwrap_or(u64::MAX), table_64(x)));
            }
            Op::TableFill => {
                let table = &mut store.tables[instance.table(x).index];
                table
                    .range_mut(narrow(a, table_64(x)), narrow(c, table_64(x)))?
                    .fill(b as u32);
            }
            Op::TableCopy => store.tables.copy(
                (instance.table(x).index, narrow(a, table_64(x))),
                (instance.table(y).index, narrow(b, table_64(y))),
                narrow(c, table_64(x) && table_64(y)),
            )?,
            Op::TableInit => {
                let source = part(
                    &instance.elements[x as usize],
                    narrow(b, false),
                    narrow(c, false),
                    Trap::TableOutOfBounds,
                )?;
                let table = &mut store.tables[instance.table(y).index];
                table
                    .range_mut(narrow(a, table_64(y)), source.len() as u64)?
                    .copy_from_slice(source);
            }
            Op::ElemDrop => (&mut (*pointer).elements)[x as usize] = Box::default(),

            Op::ArrayFill => {
                store
                    .heap
                    .fill_array(a as u32, b as u32, Value { low: c, high: e }, d as u32)?
            }
            Op::ArrayCopy => {
                store
                    .heap
                    .copy_array((a as u32, b as u32), (c as u32, d as u32), e as u32)?
            }
            Op::ArrayInitData | Op::ArrayInitElem => {
                let (shape, target) = store.heap.elements(a as u32, b as u32, d as u32)?;
                let source = segment(
                    instance,
                    op == Op::ArrayInitData,
                    y,
                    c,
                    d as u32,
                    shape.element_size,
                )?;
                target.copy_from_nonoverlapping(source.cast(), source.len());
                store.heap.note_elements(shape, target, d as u32);
            }
            Op::ArrayNewData | Op::ArrayNewElem => {
                let shape = instance.module.shape(x);
                // A collection updates the segment in place, so its address holds.
                let source = segment(
                    instance,
                    op == Op::ArrayNewData,
                    y,
                    a,
                    b as u32,
                    shape.element_size,
                )?;
                let array = store.allocate(shape, b as u32)?;
                store
                    .heap
                    .address(array + shape.size)
                    .copy_from_nonoverlapping(source.cast(), source.len());
                return Ok(array.into());
            }

            Op::MemoryAtomicNotify | Op::MemoryAtomicWait32 | Op::MemoryAtomicWait64 => {
                let memory = store.memory(instance.memory(x).index);
                let address = narrow(a, memory_64(x))
                    .checked_add(immediates[1])
                    .ok_or(Trap::MemoryOutOfBounds)?;
                if op == Op::MemoryAtomicNotify {
                    return Ok(memory.notify(address, b as u32)?.into());
                }
                let timeout = (c as i64 >= 0).then(|| Duration::from_nanos(c));
                let (memory, polls) = (memory.clone(), store.engine.settings.epochs);
                let poll: &mut dyn FnMut() -> _ = &mut || store.poll();
                return Ok(memory.wait(
                    address,
                    op == Op::MemoryAtomicWait64,
                    b,
                    timeout,
                    polls.then_some(poll),
                )? as u64);
            }
            _ => unreachable!("the tiers implement {op:?} themselves"),
        }
    }
    Ok(0)
}

/// The bytes of `len` array elements in a data segment or an element segment.
fn segment(
    instance: &Instance,
    is_data: bool,
    index: u32,
    start: u64,
    len: u32,
    size: u32,
) -> Result<*const [u8], Trap> {
    let start = narrow(start, false);
    if is_data {
        return Ok(part(
            // SAFETY: the bytes are the module's, which the instance keeps.
            unsafe { &*instance.data(index).get() },
            start,
            u64::from(len) * u64::from(size),
            Trap::MemoryOutOfBounds,
        )?);
    }
    let items = part(
        &instance.elements[index as usize],
        start,
        len.into(),
        Trap::TableOutOfBounds,
    )?;
    Ok(std::ptr::slice_from_raw_parts(
        items.as_ptr().cast(),
        size_of_val(items),
    ))
}
