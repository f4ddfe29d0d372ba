//! An operand stack that fits in a register, and what an instruction does to it.

use crate::BodyFlags;
use crate::validate::Ty;

/// The innermost frame's operands, four bits each, the top one lowest.
///
/// An operand is [`OPERAND`] plus its [`Ty::column`], so only numbers and vectors fit. Under the
/// operands come zeros, or first [`DEAD`] if the code is unreachable.
pub(super) type Nibbles = u64;

const OPERAND: u64 = 8;
pub(super) const DEAD: u64 = 1;

/// The most operands that an effect takes or that are moved into a register.
pub(super) const MOST: usize = 14;

/// `types` on top of `under`, if they fit.
pub(super) const fn pack(types: &[Ty], mut under: Nibbles) -> Option<Nibbles> {
    let mut index = 0;
    while index < types.len() {
        let column = types[index].column();
        if column == 0 || index == MOST {
            return None;
        }
        under = under << 4 | OPERAND | column as u64;
        index += 1;
    }
    Some(under)
}

/// How many operands there are. Of several stacks joined by `|`, it is the most that any has.
pub(super) fn height(stack: Nibbles) -> u32 {
    (u64::BITS - (stack & (u64::MAX / 15 * OPERAND)).leading_zeros()) / 4
}

/// The operand `depth` from the top, which must exist.
pub(super) fn operand(stack: Nibbles, depth: u32) -> Ty {
    Ty::of_column((stack >> (4 * depth) & 7) as u8)
}

/// A check and a change of the stack, in a form that needs no branch on which instruction it is.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(32))]
pub(crate) struct Effect {
    /// What the bits of `mask` must be.
    expected: u64,
    mask: u64,
    /// The bits that stay, after the rotation.
    kept: u64,
    pushed: u32,
    rotation: u8,
    /// The column of the frame that it opens, if it opens one.
    pub(super) frame: u8,
    /// The [`BodyFlags`] that it sets.
    pub(super) flags: u8,
}

impl Effect {
    /// The effect that no stack fits: its operand is of no type.
    pub const UNFIT: Self = Self {
        expected: 0xf,
        mask: 0xf,
        ..Self::NOTHING
    };
    const NOTHING: Self = Self {
        expected: 0,
        mask: 0,
        kept: !0,
        pushed: 0,
        rotation: 0,
        frame: 0,
        flags: 0,
    };
    /// Pops any one operand.
    pub(super) const DROP: Self = Self {
        expected: OPERAND,
        mask: OPERAND,
        ..Self::new(&[Ty::I32], &[])
    };

    /// Pops `params` and pushes `results`.
    pub const fn new(params: &[Ty], results: &[Ty]) -> Self {
        let (Some(expected), Some(pushed @ ..=0xffff_ffff)) = (pack(params, 0), pack(results, 0))
        else {
            return Self::UNFIT;
        };
        let (pops, pushes) = (4 * params.len() as u32, 4 * results.len() as u32);
        let overflow = !(u64::MAX >> pushes.saturating_sub(pops));
        let (mut flags, mut index) = (0, 0);
        while index < results.len() {
            flags |= results[index].flags();
            index += 1;
        }
        Self {
            expected,
            mask: !(u64::MAX << pops) | overflow,
            kept: u64::MAX >> pops << pushes,
            pushed: pushed as u32,
            rotation: (pushes.wrapping_sub(pops) % u64::BITS) as u8,
            frame: 0,
            flags,
        }
    }

    /// Also requires that there be no operands but those popped, and that the code be reachable.
    pub(super) const fn on_bare_stack(self) -> Self {
        Self { mask: !0, ..self }
    }

    /// Also requires that there be no operands but those popped.
    pub(super) const fn on_exact_stack(self) -> Self {
        Self {
            mask: !(DEAD << (u64::BITS - self.expected.leading_zeros())),
            ..self
        }
    }

    /// Leaves nothing but what it pushes, in reachable code.
    pub(super) const fn then_fresh(self) -> Self {
        Self { kept: 0, ..self }
    }

    /// Leaves no operands, in unreachable code.
    pub(super) const fn then_dead(self) -> Self {
        Self {
            kept: 0,
            pushed: DEAD as u32,
            ..self
        }
    }

    pub(super) const fn with_flags(self, flags: u8) -> Self {
        Self {
            flags: self.flags | flags,
            ..self
        }
    }

    /// The effect of a call.
    pub fn call(params: &[Ty], results: &[Ty]) -> Self {
        Self::new(params, results).with_flags(BodyFlags::CALLS)
    }

    /// The stack afterwards, if `stack` fits.
    #[inline(always)]
    pub(super) fn apply(&self, stack: Nibbles) -> Option<Nibbles> {
        let after = stack.rotate_left(self.rotation.into()) & self.kept | u64::from(self.pushed);
        (stack & self.mask == self.expected).then_some(after)
    }
}
