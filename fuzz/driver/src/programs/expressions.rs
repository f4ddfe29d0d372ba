//! Code that leaves one value.

use std::sync::LazyLock;

use breakeven_module::{Immediates, OPS, OpInfo, Operand, Proposal};

use super::Type::{self, *};
use super::{Generator, list};

const INTEGERS: [i64; 20] = [
    0,
    1,
    -1,
    2,
    3,
    7,
    8,
    31,
    32,
    63,
    64,
    127,
    128,
    255,
    0xffff,
    0x7fff_ffff,
    -0x8000_0000,
    0xffff_ffff,
    i64::MAX,
    i64::MIN,
];
const FLOATS: [&str; 14] = [
    "0",
    "-0",
    "1",
    "-1",
    "0.5",
    "-2.5",
    "3.5",
    "inf",
    "-inf",
    "nan",
    "2147483648",
    "4294967296",
    "-9223372036854775808",
    "1e-40",
];

/// The float operations that never change a NaN's bits.
const EXACT: [&str; 11] = [
    "abs",
    "neg",
    "copysign",
    "pmin",
    "pmax",
    "load",
    "lane",
    "splat",
    "reinterpret",
    "convert",
    "const",
];

/// The opcodes whose signature in the op table is all there is to know.
pub static LISTED: LazyLock<Vec<&OpInfo>> = LazyLock::new(|| {
    let is_listed = |info: &&OpInfo| {
        use Immediates::{Lane, MemArg, MemLane, Shuffle};
        matches!(
            info.immediates,
            Immediates::None | MemArg(_) | MemLane(..) | Lane(_) | Shuffle
        ) && !info.params.is_empty()
            && ![info.params, info.results]
                .concat()
                .contains(&Operand::Varies)
            && !info.name.starts_with("memory_atomic")
    };
    OPS.iter().filter(is_listed).collect()
});

impl Generator<'_> {
    pub(super) fn type_of(&self, operand: Operand) -> Type {
        match operand {
            Operand::I32 => I32,
            Operand::I64 => I64,
            Operand::F32 => F32,
            Operand::F64 => F64,
            Operand::V128 => V128,
            _ => self.address,
        }
    }

    fn integer(&mut self) -> i64 {
        match self.rng.u8(..4) {
            0 => self.rng.i64(..) >> self.rng.u8(..64),
            1 => self.rng.i64(-20..20),
            _ => self.pick(&INTEGERS),
        }
    }

    pub(super) fn constant(&mut self, ty: Type) -> String {
        let mut lanes = |count, is_float| {
            let lane = |_| {
                if is_float {
                    format!(" {}", self.pick(&FLOATS))
                } else {
                    format!(" {}", self.integer())
                }
            };
            (0..count).map(lane).collect::<String>()
        };
        match ty {
            I32 => format!("i32.const {}", self.integer() as i32),
            I64 => format!("i64.const{}", lanes(1, false)),
            F32 | F64 => format!("{}.const{}", ty.name(), lanes(1, true)),
            V128 => {
                let choices = [
                    format!("i64x2{}", lanes(2, false)),
                    format!("f32x4{}", lanes(4, true)),
                    format!("f64x2{}", lanes(2, true)),
                ];
                let random = format!("i64x2 {} {}", self.rng.i64(..), self.rng.i64(..));
                format!(
                    "v128.const {}",
                    if self.one_in(3) {
                        random
                    } else {
                        self.pick(&choices)
                    }
                )
            }
            Node => format!(
                "{} {} i32.const 200 ref.null $node struct.new $node",
                self.constant(I32),
                self.constant(I64)
            ),
        }
    }

    pub(super) fn local(&mut self, ty: Type) -> usize {
        let candidates: Vec<_> = (0..self.locals.len())
            .filter(|&local| self.locals[local] == ty)
            .collect();
        self.pick(&candidates)
    }

    pub(super) fn expressions(&mut self, types: &[Type]) -> String {
        types.iter().map(|&ty| self.expression(ty) + " ").collect()
    }

    pub(super) fn expression(&mut self, ty: Type) -> String {
        self.budget -= 1;
        let choice = if self.budget < 0 {
            self.rng.u8(..12)
        } else {
            self.rng.u8(..32)
        };
        match choice {
            0..8 => format!("local.get {}", self.local(ty)),
            8 => format!("global.get ${}", ty.name()),
            9..12 => self.constant(ty),
            12 | 13 => format!("{} local.tee {}", self.expression(ty), self.local(ty)),
            14 => format!(
                "{} select (result {})",
                self.expressions(&[ty, ty, I32]),
                ty.text()
            ),
            15 => self.conditional(&[], &[ty]),
            16 => self.block(&[], &[ty]),
            17 => format!("{} {}", self.expression(ty), self.statement()),
            18 => self.tuple(ty),
            19..22 if self.types.contains(&Node) && matches!(ty, I32 | I64) => self.field(ty),
            _ if ty == Node => self.node(),
            _ => self.operation(&[ty]),
        }
    }

    /// Several values at once, all but the first of which go to locals.
    fn tuple(&mut self, ty: Type) -> String {
        let mut types = [vec![ty], self.some_types(2, 12)].concat();
        let code = match self
            .callee()
            .filter(|&func| self.signatures[func].results.first() == Some(&ty))
        {
            Some(func) => {
                types.clone_from(&self.signatures[func].results);
                self.call(func, "")
            }
            None if ty == I64 && self.one_in(3) => {
                types = vec![I64, I64];
                self.operation(&types)
            }
            None if self.one_in(3) => self.expressions(&types),
            None => self.structured(&types),
        };
        code + &self.assign(&types[1..])
    }

    fn field(&mut self, ty: Type) -> String {
        let node = self.expression(Node);
        match (ty, self.rng.u8(..6)) {
            (I64, _) => format!("{node} struct.get $node 1"),
            (_, 0) => format!("{node} struct.get_s $node 2"),
            (_, 1) => format!("{node} struct.get $node 3 ref.test (ref $node)"),
            (_, 2) => format!("{node} {} ref.eq", self.expression(Node)),
            _ => format!("{node} struct.get $node 0"),
        }
    }

    fn node(&mut self) -> String {
        let (result, other) = (list(&[Node]), self.local(Node));
        match self.rng.u8(..4) {
            0 => format!(
                "{} struct.get $node 3 block (param{result}) (result{result}) br_on_non_null 0 local.get {other} end",
                self.expression(Node)
            ),
            1 => format!(
                "{} array.new_fixed $array 2 {} i32.const 1 i32.and array.get $array",
                self.expressions(&[Node, Node]),
                self.expression(I32)
            ),
            _ => self.expressions(&[I32, I64, I32, Node]) + "struct.new $node",
        }
    }

    /// An opcode from the op table that leaves `results`, with its operands.
    pub(super) fn operation(&mut self, results: &[Type]) -> String {
        let rare = self.one_in(8) || results.len() > 1;
        let fits = |info: &&OpInfo| {
            info.results
                .iter()
                .map(|&operand| self.type_of(operand))
                .eq(results.iter().copied())
                && info
                    .params
                    .iter()
                    .all(|&operand| self.types.contains(&self.type_of(operand)))
                && (info.proposal != Some(Proposal::RelaxedSimd) || self.relaxed)
                && (info.proposal != Some(Proposal::Threads) || rare)
                && (info.params.len() > 1
                    || !info.name.contains("trunc_f")
                    || results == [V128]
                    || rare)
        };
        let candidates: Vec<_> = LISTED.iter().copied().filter(fits).collect();
        let info = self.pick(&candidates);
        let alignment = match info.immediates {
            Immediates::MemArg(natural) if info.proposal == Some(Proposal::Threads) => 1 << natural,
            _ => 1,
        };
        let mut code = String::new();
        for &operand in info.params {
            code += &if operand == Operand::Addr {
                self.address(alignment)
            } else {
                self.expression(self.type_of(operand))
            };
            code += " ";
        }
        if matches!(results, [I32 | I64])
            && ["div", "rem"].iter().any(|part| info.name.contains(part))
            && !rare
        {
            code += &format!("{0}.const 1 {0}.or ", results[0].name());
        }
        code += info.text;
        if let Immediates::MemArg(_) | Immediates::MemLane(..) = info.immediates {
            let far = if self.one_in(100) {
                self.pick(&[65_400u64, 65_536, 1 << 31, 0xffff_fff8])
            } else {
                0
            };
            code += &format!(
                " offset={}",
                far + if far == 0 {
                    self.pick(&[0, 0, 8, 16, 128])
                } else {
                    0
                }
            );
        }
        match info.immediates {
            Immediates::Lane(lanes) | Immediates::MemLane(_, lanes) => {
                code += &format!(" {}", self.rng.u8(..lanes))
            }
            Immediates::Shuffle => (0..16).for_each(|_| code += &format!(" {}", self.rng.u8(..32))),
            _ => {}
        }
        code + &canonical_nan(info)
    }

    /// An address that is nearly always low in the memory, and a multiple of `alignment`.
    pub(super) fn address(&mut self, alignment: u32) -> String {
        let (ty, mask) = (self.address.name(), 128 - alignment);
        match self.rng.u8(..100) {
            0 => self.expression(self.address),
            1..20 => format!("{ty}.const {}", self.rng.u32(..) & mask),
            20..35 => format!(
                "{} {ty}.const 15 {ty}.and {ty}.const 3 {ty}.shl {ty}.const 8 {ty}.add",
                self.expression(self.address)
            ),
            _ => format!(
                "{} {ty}.const {mask} {ty}.and",
                self.expression(self.address)
            ),
        }
    }
}

/// Code that replaces any NaN that `info` has just left, whose bits each engine may choose.
fn canonical_nan(info: &OpInfo) -> String {
    let shape = info.text.split('.').next().unwrap_or_default();
    let is_comparison = ["eq", "ne", "lt", "gt", "le", "ge"]
        .iter()
        .any(|name| info.text.ends_with(&format!(".{name}")));
    if !shape.starts_with('f')
        || info.results.is_empty()
        || is_comparison
        || EXACT.iter().any(|part| info.name.contains(part))
    {
        return String::new();
    }
    let (local, nan, choose) = match shape {
        "f32x4" => (
            "v128",
            "v128.const f32x4 nan nan nan nan".into(),
            "v128.bitselect",
        ),
        "f64x2" => ("v128", "v128.const f64x2 nan nan".into(), "v128.bitselect"),
        _ => (shape, format!("{shape}.const nan"), "select"),
    };
    format!(
        " local.tee $tmp_{local} {nan} local.get $tmp_{local} local.get $tmp_{local} {shape}.eq {choose}"
    )
}
