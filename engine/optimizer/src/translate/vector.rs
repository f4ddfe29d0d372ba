//! SIMD, with relaxed SIMD as [`breakeven_runtime::ops`] defines it.
//!
//! An opcode's name is regular, so it is taken apart: `i16x8.extmul_low_i8x16_s` has the shape `i16x8`,
//! the operation `extmul_low`, operands of shape `i8x16`, and is signed.

use breakeven_module::{Op, Operand};
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F32X4, F64X2, I8X16, I16X8, I32, I32X4, I64X2};
use cranelift_codegen::ir::{InstBuilder, Type, Value};

use super::Translator;
use super::stack::V128;

const SHAPES: [(&str, Type); 7] = [
    ("i8x16", I8X16),
    ("i16x8", I16X8),
    ("i32x4", I32X4),
    ("i64x2", I64X2),
    ("f32x4", F32X4),
    ("f64x2", F64X2),
    ("v128", V128),
];

/// The parts of an opcode's name.
#[derive(Clone, Copy)]
struct Name {
    shape: Type,
    operation: &'static str,
    operands: Type,
    is_signed: bool,
}

impl Name {
    fn of(op: Op) -> Self {
        let (shape, rest) = op
            .info()
            .text
            .split_once('.')
            .expect("the name has a shape");
        let shape = SHAPES
            .iter()
            .find(|known| known.0 == shape)
            .expect("the shape is known")
            .1;
        let rest = rest
            .trim_start_matches("relaxed_")
            .trim_end_matches("_zero");
        let is_signed = rest.ends_with("_s");
        let rest = rest.trim_end_matches("_s").trim_end_matches("_u");
        let (operation, operands) = SHAPES
            .iter()
            .find_map(|&(name, ty)| Some((&rest[..rest.find(name)? - 1], ty)))
            .unwrap_or((rest, shape));
        Self {
            shape,
            operation,
            operands,
            is_signed,
        }
    }

    /// The relation that it tests, between integers and between floats.
    fn relation(self) -> Option<(IntCC, FloatCC)> {
        let (signed, float) = match self.operation {
            "eq" => (IntCC::Equal, FloatCC::Equal),
            "ne" => (IntCC::NotEqual, FloatCC::NotEqual),
            "lt" => (IntCC::SignedLessThan, FloatCC::LessThan),
            "gt" => (IntCC::SignedGreaterThan, FloatCC::GreaterThan),
            "le" => (IntCC::SignedLessThanOrEqual, FloatCC::LessThanOrEqual),
            "ge" => (IntCC::SignedGreaterThanOrEqual, FloatCC::GreaterThanOrEqual),
            _ => return None,
        };
        Some((
            if self.is_signed {
                signed
            } else {
                signed.unsigned()
            },
            float,
        ))
    }

    fn is_float(self) -> bool {
        self.shape.lane_type().is_float()
    }
}

impl Translator<'_> {
    pub(super) fn pop_vector(&mut self, lanes: Type) -> Value {
        let vector = self.pop();
        self.cast(vector, lanes)
    }

    pub(super) fn push_vector(&mut self, vector: Value) {
        let vector = self.cast(vector, V128);
        self.push(vector);
    }

    pub(super) fn vector(&mut self, op: Op) {
        let (name, info) = (Name::of(op), op.info());
        if info.results != [Operand::V128] {
            return self.vector_to_scalar(name);
        }
        let result = match info.params {
            [] => {
                let bytes = self.reader.array();
                self.vector_constant(V128, bytes)
            }
            [Operand::V128] => {
                let a = self.pop_vector(name.operands);
                self.vector_unary(name, a)
            }
            [Operand::V128, Operand::V128] => {
                let (b, a) = (
                    self.pop_vector(name.operands),
                    self.pop_vector(name.operands),
                );
                self.vector_binary(name, a, b)
            }
            [_, _, _] => self.vector_ternary(name),
            _ => self.vector_with_scalar(name),
        };
        self.push_vector(result);
    }

    fn vector_to_scalar(&mut self, name: Name) {
        let a = self.pop_vector(name.shape);
        let scalar = match name.operation {
            "any_true" | "all_true" => {
                let holds = if name.operation == "any_true" {
                    self.ins().vany_true(a)
                } else {
                    self.ins().vall_true(a)
                };
                return self.push_condition(holds);
            }
            "bitmask" => self.ins().vhigh_bits(I32, a),
            _ => {
                let lane = self.cursor.ins().extractlane(a, self.reader.byte());
                match name.shape.lane_bits() {
                    32.. => lane,
                    _ if name.is_signed => self.ins().sextend(I32, lane),
                    _ => self.ins().uextend(I32, lane),
                }
            }
        };
        self.push(scalar);
    }

    fn vector_with_scalar(&mut self, name: Name) -> Value {
        let mut scalar = self.pop();
        if matches!(name.operation, "splat" | "replace_lane") {
            scalar = self.resize(scalar, name.shape.lane_type());
        }
        if name.operation == "splat" {
            return self.ins().splat(name.shape, scalar);
        }
        let (a, ins) = (self.pop_vector(name.shape), self.cursor.ins());
        match name.operation {
            "replace_lane" => ins.insertlane(a, scalar, self.reader.byte()),
            "shl" => ins.ishl(a, scalar),
            "shr" if name.is_signed => ins.sshr(a, scalar),
            "shr" => ins.ushr(a, scalar),
            other => unreachable!("{other} takes no scalar"),
        }
    }

    /// The low or the high half of the lanes, at twice their width.
    fn widen(&mut self, a: Value, is_high: bool, is_signed: bool) -> Value {
        match (is_high, is_signed) {
            (false, true) => self.ins().swiden_low(a),
            (false, false) => self.ins().uwiden_low(a),
            (true, true) => self.ins().swiden_high(a),
            (true, false) => self.ins().uwiden_high(a),
        }
    }

    fn add_pairs(&mut self, a: Value, is_signed: bool) -> Value {
        let [low, high] = [false, true].map(|is_high| self.widen(a, is_high, is_signed));
        self.ins().iadd_pairwise(low, high)
    }

    fn multiply_half(&mut self, operands: [Value; 2], is_high: bool, is_signed: bool) -> Value {
        let [a, b] = operands.map(|operand| self.widen(operand, is_high, is_signed));
        self.ins().imul(a, b)
    }

    fn vector_unary(&mut self, name: Name, a: Value) -> Value {
        let Name {
            shape, is_signed, ..
        } = name;
        match name.operation {
            "not" => self.ins().bnot(a),
            "abs" if name.is_float() => self.ins().fabs(a),
            "abs" => self.ins().iabs(a),
            "neg" if name.is_float() => self.ins().fneg(a),
            "neg" => self.ins().ineg(a),
            "popcnt" => self.ins().popcnt(a),
            "sqrt" => self.ins().sqrt(a),
            "ceil" => self.ins().ceil(a),
            "floor" => self.ins().floor(a),
            "trunc" if name.is_float() => self.ins().trunc(a),
            "nearest" => self.ins().nearest(a),
            "extend_low" => self.widen(a, false, is_signed),
            "extend_high" => self.widen(a, true, is_signed),
            "extadd_pairwise" => self.add_pairs(a, is_signed),
            "demote" => self.ins().fvdemote(a),
            "promote_low" => self.ins().fvpromote_low(a),
            "convert" | "convert_low" => {
                let a = if shape == F64X2 {
                    self.widen(a, false, is_signed)
                } else {
                    a
                };
                if is_signed {
                    self.ins().fcvt_from_sint(shape, a)
                } else {
                    self.ins().fcvt_from_uint(shape, a)
                }
            }
            "trunc" | "trunc_sat" => {
                let (ty, ins) = (name.operands.as_int(), self.ins());
                let whole = if is_signed {
                    ins.fcvt_to_sint_sat(ty, a)
                } else {
                    ins.fcvt_to_uint_sat(ty, a)
                };
                if ty == shape {
                    return whole;
                }
                let (zero, ins) = (self.zero(ty), self.ins());
                if is_signed {
                    ins.snarrow(whole, zero)
                } else {
                    ins.uunarrow(whole, zero)
                }
            }
            other => unreachable!("{other} is not unary"),
        }
    }

    fn vector_binary(&mut self, name: Name, a: Value, b: Value) -> Value {
        let (is_float, is_signed) = (name.is_float(), name.is_signed);
        if let Some((int, float)) = name.relation() {
            return if is_float {
                self.ins().fcmp(float, a, b)
            } else {
                self.ins().icmp(int, a, b)
            };
        }
        match name.operation {
            "and" => self.ins().band(a, b),
            "andnot" => self.ins().band_not(a, b),
            "or" => self.ins().bor(a, b),
            "xor" => self.ins().bxor(a, b),
            "add" if is_float => self.ins().fadd(a, b),
            "sub" if is_float => self.ins().fsub(a, b),
            "mul" if is_float => self.ins().fmul(a, b),
            "min" if is_float => self.ins().fmin(a, b),
            "max" if is_float => self.ins().fmax(a, b),
            "div" => self.ins().fdiv(a, b),
            "add" => self.ins().iadd(a, b),
            "sub" => self.ins().isub(a, b),
            "mul" => self.ins().imul(a, b),
            "min" if is_signed => self.ins().smin(a, b),
            "min" => self.ins().umin(a, b),
            "max" if is_signed => self.ins().smax(a, b),
            "max" => self.ins().umax(a, b),
            "add_sat" if is_signed => self.ins().sadd_sat(a, b),
            "add_sat" => self.ins().uadd_sat(a, b),
            "sub_sat" if is_signed => self.ins().ssub_sat(a, b),
            "sub_sat" => self.ins().usub_sat(a, b),
            "narrow" if is_signed => self.ins().snarrow(a, b),
            "narrow" => self.ins().unarrow(a, b),
            "avgr" => self.ins().avg_round(a, b),
            "q15mulr" | "q15mulr_sat" => self.ins().sqmul_round_sat(a, b),
            "swizzle" => self.ins().swizzle(a, b),
            "shuffle" => {
                let lanes = self
                    .cursor
                    .func
                    .dfg
                    .immediates
                    .push(self.reader.array::<16>()[..].into());
                self.ins().shuffle(a, b, lanes)
            }
            "pmin" | "pmax" => {
                let (less, more) = if name.operation == "pmin" {
                    (b, a)
                } else {
                    (a, b)
                };
                let takes_b = self.ins().fcmp(FloatCC::LessThan, less, more);
                let takes_b = self.cast(takes_b, name.shape);
                self.ins().bitselect(takes_b, b, a)
            }
            "extmul_low" => self.multiply_half([a, b], false, is_signed),
            "extmul_high" => self.multiply_half([a, b], true, is_signed),
            "dot" if name.operands == I8X16 => self.dot_of_bytes([a, b]),
            "dot" => {
                let [low, high] =
                    [false, true].map(|is_high| self.multiply_half([a, b], is_high, true));
                self.ins().iadd_pairwise(low, high)
            }
            other => unreachable!("{other} is not binary"),
        }
    }

    /// The products of signed bytes, with each pair added with saturation.
    fn dot_of_bytes(&mut self, operands: [Value; 2]) -> Value {
        let [even, odd] = [8, 0].map(|raised| {
            let [a, b] = operands.map(|bytes| {
                let pairs = self.cast(bytes, I16X8);
                let [raised, lowered] = [raised, 8].map(|bits| self.int(I32, bits));
                let high = self.ins().ishl(pairs, raised);
                self.ins().sshr(high, lowered)
            });
            self.ins().imul(a, b)
        });
        self.ins().sadd_sat(even, odd)
    }

    fn vector_ternary(&mut self, name: Name) -> Value {
        let (c, b, a) = (
            self.pop_vector(name.shape),
            self.pop_vector(name.operands),
            self.pop_vector(name.operands),
        );
        match name.operation {
            "bitselect" | "laneselect" => self.ins().bitselect(c, a, b),
            "madd" => {
                let product = self.ins().fmul(a, b);
                self.ins().fadd(product, c)
            }
            "nmadd" => {
                let product = self.ins().fmul(a, b);
                self.ins().fsub(c, product)
            }
            "dot" => {
                let pairs = self.dot_of_bytes([a, b]);
                let quads = self.add_pairs(pairs, true);
                self.ins().iadd(quads, c)
            }
            other => unreachable!("{other} is not ternary"),
        }
    }
}
