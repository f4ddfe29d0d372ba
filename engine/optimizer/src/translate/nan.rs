//! Making NaNs canonical, for a deterministic engine.

use breakeven_runtime::ops::Floats;
use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::types::{F32X4, F64X2};

use super::Translator;

impl Translator<'_> {
    /// Amends the top operand. A scalar is treated as a lane, since choosing between floats takes a branch.
    pub(super) fn canonicalize(&mut self, floats: Floats) {
        let (ty, value) = (if floats.is_double { F64X2 } else { F32X4 }, self.pop());
        let lanes = if floats.is_vector {
            self.cast(value, ty)
        } else {
            self.ins().scalar_to_vector(ty, value)
        };
        let nans = self.vector_constant(ty, floats.canonical_nans().to_le_bytes());
        let is_nan = self.ins().fcmp(FloatCC::Unordered, lanes, lanes);
        let mask = self.cast(is_nan, ty);
        let amended = self.ins().bitselect(mask, nans, lanes);
        if floats.is_vector {
            self.push_vector(amended);
        } else {
            let scalar = self.ins().extractlane(amended, 0);
            self.push(scalar);
        }
    }
}
