//! Where a function's frame holds references that the collector traces, at each of its instructions.
//!
//! One pass finds them for the whole function. The operands' maps are linked lists of bit masks that share
//! their tails, so they take room only where something changes.

use super::Validator;
use crate::{BodyFlags, ModuleInfo, Operand, Result, limits};

const NONE: u32 = u32::MAX;
const WORD: usize = u64::BITS as usize;

/// The traced operands among 64 heights of the stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Link {
    mask: u64,
    lowest: u32,
    /// The next link down that has any.
    below: u32,
}

/// A function's stack maps.
#[derive(Debug, Default)]
pub struct StackMaps {
    locals: Vec<u32>,
    links: Vec<Link>,
    /// Each offset from which another link is the top one, in ascending order.
    tops: Vec<(u32, u32)>,
}

impl StackMaps {
    /// The indices of the traced locals.
    pub fn locals(&self) -> &[u32] {
        &self.locals
    }

    /// The heights of the traced operands just before the instruction at `offset`.
    pub fn operands(&self, offset: u32) -> impl Iterator<Item = u32> {
        let changes = self.tops.partition_point(|&(from, _)| from <= offset);
        let top = changes
            .checked_sub(1)
            .map_or(NONE, |last| self.tops[last].1);
        let link = |index: u32| self.links.get(index as usize);
        std::iter::successors(link(top), move |above| link(above.below)).flat_map(|link| {
            let nonzero = |mask: u64| (mask != 0).then_some(mask);
            std::iter::successors(Some(link.mask), move |mask| nonzero(mask & (mask - 1)))
                .map(|mask| link.lowest + mask.trailing_zeros())
        })
    }
}

impl ModuleInfo {
    /// The stack maps of the valid function `func`.
    pub fn stack_maps(&self, func: u32) -> StackMaps {
        let mut maps = self
            .with_validator(|validator| validator.operand_maps(func))
            .expect("the function is valid");
        let mut first = 0;
        for (count, ty) in self.locals(func) {
            if self.registry.is_traced(ty) {
                maps.locals.extend(first..first + count);
            }
            first += count;
        }
        maps
    }
}

impl Validator<'_> {
    fn offset(&self) -> u32 {
        self.code.base + self.cursor.position as u32
    }

    fn operand_maps(&mut self, func: u32) -> Result<StackMaps> {
        self.begin_body(func)?;
        let mut maps = StackMaps::default();
        // For each 64 heights, the top link of the stack up to there.
        let mut words: Vec<u32> = Vec::new();
        while !self.frames.is_empty() {
            let op = self.module.reader(self.offset()).op().info();
            self.step()?;
            let pushed = match (op.params, op.results) {
                ([Operand::Varies], [Operand::Varies]) => limits::RESULTS.max as usize + 1,
                (_, results) => results.len(),
            };
            let unchanged = self.stack.len().saturating_sub(pushed) / WORD;
            words.resize(self.stack.len().div_ceil(WORD), NONE);
            for (index, types) in self.stack.chunks(WORD).enumerate().skip(unchanged) {
                let traced = types.iter().map(|ty| ty.flags() & BodyFlags::TRACED != 0);
                let link = Link {
                    mask: traced.rev().fold(0, |mask, bit| mask << 1 | u64::from(bit)),
                    lowest: (index * WORD) as u32,
                    below: index.checked_sub(1).map_or(NONE, |below| words[below]),
                };
                if link.mask == 0 {
                    words[index] = link.below;
                } else if maps.links.get(words[index] as usize) != Some(&link) {
                    words[index] = maps.links.len() as u32;
                    maps.links.push(link);
                }
            }
            let top = words.last().copied().unwrap_or(NONE);
            if top != maps.tops.last().map_or(NONE, |&(_, top)| top) {
                maps.tops.push((self.offset(), top));
            }
        }
        Ok(maps)
    }
}
