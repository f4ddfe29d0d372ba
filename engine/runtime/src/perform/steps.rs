//! Long operations where the engine polls: each is charged by size, and a fill or a copy goes in steps.

use breakeven_module::{Op, ValType};

use super::{MAX_OPERANDS, attempt, narrow, segment};
use crate::meter::SHORT_BYTES;
use crate::{Cause, Instance};

/// How many bytes are filled or copied between two polls.
const STEP_BYTES: u64 = 1 << 20;

type Operands = [u64; MAX_OPERANDS];

/// The meaning of the operands of a fill or a copy. Each `usize` is an operand's position.
struct Ranges {
    to: usize,
    from: Option<usize>,
    len: usize,
    element_bytes: u64,
    /// How far the source advances for each element: only a data segment's is in bytes.
    source_stride: u64,
    /// By position, whether the operand has 64 bits, and whether the collector traces it.
    is_64: [bool; MAX_OPERANDS],
    is_traced: [bool; MAX_OPERANDS],
    /// A position past any end, which no narrowing changes.
    beyond: u64,
}

impl Ranges {
    fn of(instance: &Instance, op: Op, [x, y]: [usize; 2]) -> Option<Self> {
        let (module, info) = (&instance.module, &instance.module.info);
        let (memory_64, table_64) = (
            |index: usize| info.memories[index].is_64,
            |index: usize| info.tables[index].ty.is_64,
        );
        let linear = |element_bytes, to_64: bool, from_64: Option<bool>| Self {
            to: 0,
            from: from_64.map(|_| 1),
            len: 2,
            element_bytes,
            source_stride: 1,
            is_64: [
                to_64,
                from_64 == Some(true),
                to_64 && from_64 != Some(false),
                false,
                false,
            ],
            is_traced: [false; MAX_OPERANDS],
            beyond: if element_bytes == 1 {
                u64::MAX
            } else {
                u32::MAX.into()
            },
        };
        let array = |from, len, is_traced| Self {
            to: 1,
            from,
            len,
            is_traced,
            element_bytes: module.shape(x as u32).element_size.into(),
            ..linear(4, false, None)
        };
        Some(match op {
            Op::MemoryFill => linear(1, memory_64(x), None),
            Op::MemoryCopy => linear(1, memory_64(x), Some(memory_64(y))),
            Op::MemoryInit => linear(1, memory_64(y), Some(false)),
            Op::TableFill => {
                let is_traced = info
                    .registry
                    .is_traced(ValType::Ref(info.tables[x].ty.element));
                Self {
                    is_traced: [false, is_traced, false, false, false],
                    ..linear(4, table_64(x), None)
                }
            }
            Op::TableCopy => linear(4, table_64(x), Some(table_64(y))),
            Op::TableInit => linear(4, table_64(y), Some(false)),
            Op::ArrayFill => array(
                None,
                3,
                [
                    true,
                    false,
                    module.shape(x as u32).traced_elements,
                    false,
                    false,
                ],
            ),
            Op::ArrayCopy => array(Some(3), 4, [true, false, true, false, false]),
            Op::ArrayInitElem => array(Some(2), 3, [true, false, false, false, false]),
            Op::ArrayInitData => {
                let ranges = array(Some(2), 3, [true, false, false, false, false]);
                Self {
                    source_stride: ranges.element_bytes,
                    ..ranges
                }
            }
            _ => return None,
        })
    }

    /// The operands for `len` elements, after the first `skipped`.
    fn part(&self, mut operands: Operands, skipped: u64, len: u64) -> Operands {
        let starts = [(self.to, 1)]
            .into_iter()
            .chain(self.from.map(|from| (from, self.source_stride)));
        for (position, stride) in starts {
            let start = narrow(operands[position], self.is_64[position]);
            operands[position] = start
                .saturating_add(skipped.saturating_mul(stride))
                .min(self.beyond);
        }
        operands[self.len] = len;
        operands
    }
}

/// [`attempt`], with the charge for its size and its polls.
///
/// # Safety
/// As for [`super::perform`].
#[inline(never)]
pub(super) unsafe fn metered(
    instance: *mut Instance,
    op: Op,
    immediates: [u64; 2],
    operands: &Operands,
) -> Result<u64, Cause> {
    let [x, y] = immediates.map(|immediate| immediate as usize);
    // SAFETY: as required of the caller. No borrow of the store or the instance lasts across a poll, each
    // step checks its own ranges, and references are roots meanwhile.
    unsafe {
        let store = (*instance).store;
        let run = |operands: &Operands, is_narrowed| {
            attempt(instance, op, immediates, operands, is_narrowed)
        };
        if let Op::ArrayNewData | Op::ArrayNewElem = op {
            let (module, len) = (
                &*std::sync::Arc::as_ptr(&(*instance).module),
                operands[1] as u32,
            );
            let shape = module.shape(x as u32);
            segment(
                &*instance,
                op == Op::ArrayNewData,
                y as u32,
                operands[0],
                len,
                shape.element_size,
            )?;
            (*store).charge_allocation(shape, len)?;
        }
        let long = Ranges::of(&*instance, op, [x, y]).and_then(|ranges| {
            let len = narrow(operands[ranges.len], ranges.is_64[ranges.len]);
            (len > SHORT_BYTES / ranges.element_bytes).then_some((ranges, len))
        });
        let Some((ranges, len)) = long else {
            let result = run(operands, false)?;
            if op == Op::TableGrow && result as u32 != u32::MAX {
                let bytes = u64::from(operands[1] as u32) * size_of::<u32>() as u64;
                if bytes > SHORT_BYTES {
                    (*store).charge(bytes)?;
                }
            }
            return Ok(result);
        };

        // Empty ranges at the ends are in bounds only if the whole ones are, so a trap writes nothing.
        run(&ranges.part(*operands, len, 0), true)?;
        let traced = (0..MAX_OPERANDS).filter(|&position| ranges.is_traced[position]);
        let roots: Vec<_> = traced
            .map(|position| (position, (*store).roots.root(operands[position] as u32)))
            .collect();
        (*store).charge(len * ranges.element_bytes)?;

        let (first, step) = (
            ranges.part(*operands, 0, 0),
            STEP_BYTES / ranges.element_bytes,
        );
        let goes_down = ranges
            .from
            .is_some_and(|from| first[from] < first[ranges.to]);
        for done in (0..len).step_by(step as usize) {
            if done != 0 {
                (*store).poll()?;
            }
            let count = step.min(len - done);
            let mut part = ranges.part(
                *operands,
                if goes_down { len - done - count } else { done },
                count,
            );
            for (position, root) in &roots {
                part[*position] = root.get().into();
            }
            run(&part, true)?;
        }
    }
    Ok(0)
}
