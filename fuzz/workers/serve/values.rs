//! Making values, and writing them down.

use std::hash::{DefaultHasher, Hasher};

use crate::engine::{Val, ValType};

pub fn show_all(values: &[Val]) -> String {
    let shown: Vec<_> = values.iter().map(show).collect();
    shown.join(" ")
}

pub fn show(value: &Val) -> String {
    match value {
        Val::I32(value) => format!("i32:{value:x}"),
        Val::I64(value) => format!("i64:{value:x}"),
        Val::F32(bits) => format!("f32:{bits:x}"),
        Val::F64(bits) => format!("f64:{bits:x}"),
        Val::V128(value) => format!("v128:{:x}", value.as_u128()),
        Val::FuncRef(None) | Val::ExternRef(None) | Val::AnyRef(None) | Val::ExnRef(None) => {
            "null".into()
        }
        _ => "ref".into(),
    }
}

/// Seeded arguments, many of them small.
pub struct Arguments(pub u64);

impl Arguments {
    fn bits(&mut self) -> u64 {
        let mut hasher = DefaultHasher::new();
        hasher.write_u64(self.0);
        self.0 = hasher.finish();
        (self.0 as i64 >> [0, 0, 32, 58][self.0 as usize % 4]) as u64
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.bits();
        (self.0 >> 8) as usize % bound
    }

    /// A value of `ty`, unless it is a reference that cannot be null.
    pub fn next(&mut self, ty: &ValType) -> Option<Val> {
        let bits = self.bits();
        Some(match ty {
            ValType::I32 => Val::I32(bits as i32),
            ValType::I64 => Val::I64(bits as i64),
            ValType::F32 => Val::F32((bits as i32 as f32 / 8.0).to_bits()),
            ValType::F64 => Val::F64((bits as i64 as f64 / 8.0).to_bits()),
            ValType::V128 => Val::V128((u128::from(bits) << 64 | u128::from(self.bits())).into()),
            ValType::Ref(_) => Val::default_for_ty(ty)?,
        })
    }
}
