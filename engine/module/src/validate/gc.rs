//! The typing rules of structs, arrays, `i31` and casts.

use super::{Ty, Validator};
use crate::{FieldType, HeapType, Op, RefType, Result, limits};

const I32: Ty = Ty::I32;

/// An array type that an instruction names.
struct Array {
    /// The nullable reference to it.
    reference: Ty,
    element: FieldType,
    /// The element's type as an operand.
    value: Ty,
}

impl<'a> Validator<'a> {
    pub(super) fn gc_instruction(&mut self, op: Op) -> Result<()> {
        match op {
            Op::RefEq => self.apply(&[self.nullable(HeapType::Eq); 2], I32),
            Op::RefI31 => self.apply(&[I32], self.nullable(HeapType::I31).with_null(false)),
            Op::I31GetS | Op::I31GetU => self.apply(&[self.nullable(HeapType::I31)], I32),
            Op::AnyConvertExtern => self.convert(HeapType::Extern, HeapType::Any),
            Op::ExternConvertAny => self.convert(HeapType::Any, HeapType::Extern),
            Op::RefTestNonNull | Op::RefTestNullable => self.cast().map(|_| self.push(I32)),
            Op::RefCastNonNull | Op::RefCastNullable => self
                .cast()
                .map(|ty| self.push(ty.with_null(op == Op::RefCastNullable))),
            Op::BrOnCast | Op::BrOnCastFail => self.br_on_cast(op == Op::BrOnCast),
            Op::StructNew | Op::StructNewDefault => self.struct_new(op == Op::StructNewDefault),
            Op::StructGet | Op::StructGetS | Op::StructGetU => {
                let (reference, field) = self.field()?;
                self.check_packing(field, op != Op::StructGet)?;
                self.apply(&[reference], self.operand(field))
            }
            Op::StructSet => {
                let (reference, field) = self.field()?;
                self.ensure(field.mutable, "immutable field")?;
                self.pop(&[reference, self.operand(field)])
            }
            Op::ArrayLen => self.apply(&[self.nullable(HeapType::Array)], I32),
            _ => self
                .array()
                .and_then(|array| self.array_instruction(op, &array)),
        }
    }

    fn array_instruction(&mut self, op: Op, array: &Array) -> Result<()> {
        let Array {
            reference,
            element,
            value,
        } = *array;
        let made = reference.with_null(false);
        if matches!(
            op,
            Op::ArraySet | Op::ArrayFill | Op::ArrayCopy | Op::ArrayInitData | Op::ArrayInitElem
        ) {
            self.ensure(element.mutable, "immutable array")?;
        }
        match op {
            Op::ArrayNewData | Op::ArrayInitData => {
                let segment = self.cursor.u32()?;
                self.check_data(segment)?;
                self.ensure(!value.is_ref(), "array type is not numeric or vector")?;
            }
            Op::ArrayNewElem | Op::ArrayInitElem => {
                let segment = self.cursor.u32()?;
                let fits = self
                    .pack(self.element_type(segment)?)
                    .matches(value, &self.module.registry);
                self.ensure(
                    fits,
                    "type mismatch: the segment's elements cannot go in the array",
                )?;
            }
            _ => {}
        }
        match op {
            Op::ArrayNew => self.apply(&[value, I32], made),
            Op::ArrayNewDefault => {
                self.ensure(value.is_defaultable(), "array type is not defaultable")?;
                self.apply(&[I32], made)
            }
            Op::ArrayNewFixed => {
                let count = self.cursor.u32()? as usize;
                limits::FIXED_ARRAY.check(count, self.at)?;
                // In unreachable code, one pop beyond the operands shows that all the rest succeed.
                (0..count.min(self.operands().len() + 1)).try_for_each(|_| self.pop(&[value]))?;
                self.apply(&[], made)
            }
            Op::ArrayNewData | Op::ArrayNewElem => self.apply(&[I32, I32], made),
            Op::ArrayGet | Op::ArrayGetS | Op::ArrayGetU => {
                self.check_packing(element, op != Op::ArrayGet)?;
                self.apply(&[reference, I32], value)
            }
            Op::ArraySet => self.pop(&[reference, I32, value]),
            Op::ArrayFill => self.pop(&[reference, I32, value, I32]),
            Op::ArrayCopy => {
                let source = self.array()?;
                let fits = self
                    .module
                    .registry
                    .storage_matches(source.element.storage, element.storage);
                self.ensure(fits, "array types do not match")?;
                self.pop(&[reference, I32, source.reference, I32, I32])
            }
            Op::ArrayInitData | Op::ArrayInitElem => self.pop(&[reference, I32, I32, I32]),
            _ => unreachable!("`{op}` has no typing rule"),
        }
    }

    fn nullable(&self, heap: HeapType) -> Ty {
        self.pack(RefType::null(heap))
    }

    fn operand(&self, field: FieldType) -> Ty {
        self.pack(field.storage.unpacked())
    }

    fn check_packing(&self, field: FieldType, extends: bool) -> Result<()> {
        let problem = if extends {
            "is not packed, so it cannot be extended"
        } else {
            "is packed, so it needs `_s` or `_u`"
        };
        self.ensure(
            field.storage.is_packed() == extends,
            format_args!("type mismatch: the field {problem}"),
        )
    }

    /// Reads a struct type's index, and returns the nullable reference to it and its fields.
    fn r#struct(&mut self) -> Result<(Ty, &'a [FieldType])> {
        let id = *self.read_item("type", &self.module.types)?;
        let fields = self.module.registry.get(id).as_struct();
        let fields =
            fields.ok_or_else(|| self.invalid("type mismatch: a struct type is required"))?;
        Ok((self.nullable(HeapType::Concrete(id)), fields))
    }

    fn field(&mut self) -> Result<(Ty, FieldType)> {
        let (reference, fields) = self.r#struct()?;
        Ok((reference, *self.read_item("field", fields)?))
    }

    fn struct_new(&mut self, with_defaults: bool) -> Result<()> {
        let index = self.cursor.clone().u32()?;
        let (reference, fields) = self.r#struct()?;
        if with_defaults {
            let defaultable = self.module.context.has_defaults[index as usize];
            self.ensure(defaultable, "field type is not defaultable")?;
        } else {
            let mut popped = fields.iter().rev().take(self.operands().len() + 1);
            popped.try_for_each(|&field| self.pop(&[self.operand(field)]))?;
        }
        self.apply(&[], reference.with_null(false))
    }

    fn array(&mut self) -> Result<Array> {
        let id = *self.read_item("type", &self.module.types)?;
        let element = self.module.registry.get(id).as_array();
        let element =
            element.ok_or_else(|| self.invalid("type mismatch: an array type is required"))?;
        Ok(Array {
            reference: self.nullable(HeapType::Concrete(id)),
            element,
            value: self.operand(element),
        })
    }

    fn convert(&mut self, from: HeapType, to: HeapType) -> Result<()> {
        self.peek(&[self.nullable(from)])?;
        let nullable = self.pop_ref()?.is_nullable();
        self.apply(&[], self.nullable(to).with_null(nullable))
    }

    /// Reads the heap type of a cast and pops its operand. Returns the nullable type cast to.
    fn cast(&mut self) -> Result<Ty> {
        let heap = self.cursor.heap_type()?.0;
        let target = self.resolve_ref(RefType::null(heap))?;
        self.pop(&[self.nullable(self.module.registry.top(target.heap))])?;
        Ok(self.pack(target))
    }

    fn br_on_cast(&mut self, on_success: bool) -> Result<()> {
        let cast = self.cursor.br_on_cast()?.0;
        let (from, to) = (self.resolve_ref(cast.from)?, self.resolve_ref(cast.to)?);
        self.ensure(
            self.module.registry.ref_matches(to, from),
            "type mismatch: a cast must go to a subtype",
        )?;
        self.pop(&[self.pack(from)])?;
        let (passed, failed) = (
            self.pack(to),
            self.pack(from).with_null(from.nullable && !to.nullable),
        );
        let (sent, left) = if on_success {
            (passed, failed)
        } else {
            (failed, passed)
        };
        self.branch_with_ref(cast.label, sent)?;
        self.apply(&[], left)
    }
}
