//! The data that follows a function's code: constants of sixteen bytes, and literals of eight.

use breakeven_runtime::code::Symbol;

use super::{Assembler, CONSTANTS, LITERALS, Label};

/// Eight bytes that a target loads, because no instruction of its holds them.
#[allow(dead_code, reason = "not every target has any")]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Literal {
    Bits(u64),
    Symbol(Symbol),
}

/// The label of an item in a pool that starts at a place, and whose items take `size` bytes each.
fn pooled<T: PartialEq>(
    pool: &mut Vec<(T, Label)>,
    labels: &mut Vec<u32>,
    start: u32,
    size: usize,
    item: T,
) -> Label {
    // Looking further back for a twin would not take linear time.
    if let Some(&(_, label)) = pool.iter().rev().take(16).find(|each| each.0 == item) {
        return label;
    }
    let label = Label(labels.len() as u32);
    labels.push(start | (size * pool.len()) as u32);
    pool.push((item, label));
    label
}

impl Assembler {
    /// The label of sixteen constant bytes.
    pub fn constant_label(&mut self, bits: u128) -> Label {
        pooled(&mut self.constants, &mut self.labels, CONSTANTS, 16, bits)
    }

    #[allow(dead_code, reason = "not every target has any")]
    pub fn literal_label(&mut self, literal: Literal) -> Label {
        pooled(&mut self.literals, &mut self.labels, LITERALS, 8, literal)
    }
}
