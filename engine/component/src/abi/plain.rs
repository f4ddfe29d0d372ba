//! Layouts that are known when Rust compiles, for types that are only numbers.

use std::ops::Range;

use crate::ComponentType;

/// The layout in memory of a number, or of a record or a tuple of such. Its every bit pattern is a value,
/// so a list of them is moved in one loop with no checks.
#[derive(Clone, Copy, Debug)]
pub struct Plain {
    size: usize,
    align: usize,
}

impl Plain {
    pub(crate) const fn number(size: usize) -> Option<Self> {
        Some(Self { size, align: size })
    }

    /// That of a record, if it has fields and they are all plain.
    pub const fn record(mut fields: &[Option<Self>]) -> Option<Self> {
        let (mut end, mut align) = (0usize, 1);
        while let [first, rest @ ..] = fields {
            let Some(field) = first else { return None };
            end = end.next_multiple_of(field.align) + field.size;
            if field.align > align {
                align = field.align;
            }
            fields = rest;
        }
        let size = end.next_multiple_of(align);
        if size == 0 {
            None
        } else {
            Some(Self { size, align })
        }
    }

    #[inline(always)]
    pub(crate) fn size(self) -> usize {
        self.size
    }

    /// The bytes of a record's next field, which is a `V`, given the `end` of the one before.
    #[inline(always)]
    pub fn next_field<V: ComponentType>(end: &mut usize) -> Range<usize> {
        let field = V::PLAIN.expect("a plain record's fields are plain");
        let start = end.next_multiple_of(field.align);
        *end = start + field.size;
        start..*end
    }
}
