//! The op table's stack signatures, laid out for the fast loop.

use super::Ty;
use crate::{Immediates, OPS, OpInfo, Operand};

/// The signature of an opcode that takes one operand or two and leaves at most one.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub(super) struct Shape {
    /// The deepest operand.
    pub first: Ty,
    /// The top operand, which is `first` again if there is only one.
    pub last: Ty,
    pub result: Ty,
    pub pops: u8,
    pub pushes: u8,
    /// For a memory access, the natural alignment.
    pub align: u8,
    pub is_access: bool,
}

/// A type that no operand has.
const NEVER: Ty = Ty(u32::MAX);

impl Shape {
    /// A shape that no stack fits.
    const UNFIT: Self = Self {
        first: NEVER,
        last: NEVER,
        result: NEVER,
        pops: 1,
        pushes: 0,
        align: 0,
        is_access: false,
    };

    const fn of(info: &OpInfo, address: Ty) -> Self {
        let (align, is_access) = match info.immediates {
            Immediates::None => (0, false),
            Immediates::MemArg(natural) => (natural, true),
            _ => return Self::UNFIT,
        };
        let ([first @ last] | [first, last]) = *info.params else {
            return Self::UNFIT;
        };
        let result = match *info.results {
            _ if matches!(first, Operand::Varies) => return Self::UNFIT,
            [] => NEVER,
            [Operand::Varies] | [_, _, ..] => return Self::UNFIT,
            [result] => Ty::of_operand(result, address),
        };
        Self {
            first: Ty::of_operand(first, address),
            last: Ty::of_operand(last, address),
            result,
            pops: info.params.len() as u8,
            pushes: info.results.len() as u8,
            align,
            is_access,
        }
    }
}

/// The shapes of opcodes by their codes, for one address type of memory 0.
pub(super) struct Shapes {
    pub scalar: [Shape; 256],
    /// SIMD, but not relaxed SIMD.
    pub vector: [Shape; 256],
}

impl Shapes {
    const fn new(address: Ty) -> Self {
        let mut shapes = Self {
            scalar: [Shape::UNFIT; 256],
            vector: [Shape::UNFIT; 256],
        };
        let mut row = 0;
        while row < OPS.len() {
            let info = &OPS[row];
            match (info.prefix, info.code) {
                (None, code) => shapes.scalar[code as usize] = Shape::of(info, address),
                (Some(0xfd), code @ ..256) => {
                    shapes.vector[code as usize] = Shape::of(info, address)
                }
                _ => {}
            }
            row += 1;
        }
        shapes
    }

    /// The shapes for a module whose memory 0 is 64-bit, or 32-bit, or missing.
    pub fn for_memory(is_64: Option<bool>) -> &'static Self {
        static SHAPES: [Shapes; 3] = [
            Shapes::new(Ty::I32),
            Shapes::new(Ty::I64),
            Shapes::new(NEVER),
        ];
        &SHAPES[is_64.map_or(2, usize::from)]
    }
}
