//! Constant expressions.

use breakeven_module::{ConstExpr, Op, Span, ValType};

use crate::gc::{self, Shape};
use crate::{Cause, Instance, Store, Value, ops};

impl Store {
    /// The value of one of an instance's expressions. An `i32` comes zero-extended.
    #[inline]
    pub(crate) fn evaluate(
        &mut self,
        instance: &Instance,
        expr: ConstExpr,
    ) -> Result<Value, Cause> {
        Ok(match expr {
            ConstExpr::I32(value) => Value::scalar((value as u32).into()),
            ConstExpr::I64(value) => Value::scalar(value as u64),
            ConstExpr::F32(bits) => Value::scalar(bits.into()),
            ConstExpr::F64(bits) => Value::scalar(bits),
            ConstExpr::RefNull => Value::default(),
            ConstExpr::RefFunc(func) => Value::scalar(instance.func_ref(func).0.into()),
            ConstExpr::GlobalGet(index) => {
                // SAFETY: validation lets an expression read only globals that are already there.
                let value = unsafe { *instance.global(index) };
                let is_i32 =
                    instance.module.info.globals[index as usize].ty.content == ValType::I32;
                if is_i32 {
                    Value::scalar((value.low as u32).into())
                } else {
                    value
                }
            }
            ConstExpr::Code(code) => {
                let value = self.evaluate_code(instance, code);
                self.roots.operands.clear();
                value?
            }
        })
    }

    /// Evaluates on a stack that the collector knows, since an expression may allocate.
    #[inline(never)]
    fn evaluate_code(&mut self, instance: &Instance, code: Span) -> Result<Value, Cause> {
        let (module, info) = (&*instance.module, &instance.module.info);
        let mut reader = info.reader(code.start);
        loop {
            let op = reader.op();
            let mut plain = |expr| self.evaluate(instance, expr).map(|value| (value, false));
            let operand = match op {
                Op::End => return Ok(self.pop()),
                Op::I32Const => plain(ConstExpr::I32(reader.i32()))?,
                Op::I64Const => plain(ConstExpr::I64(reader.i64()))?,
                Op::F32Const => plain(ConstExpr::F32(reader.f32_bits()))?,
                Op::F64Const => plain(ConstExpr::F64(reader.f64_bits()))?,
                Op::RefFunc => plain(ConstExpr::RefFunc(reader.u32()))?,
                Op::V128Const => (Value::from_bits(u128::from_le_bytes(reader.array())), false),
                Op::RefNull => {
                    reader.heap_type();
                    plain(ConstExpr::RefNull)?
                }
                Op::GlobalGet => {
                    let index = reader.u32();
                    let ty = info.globals[index as usize].ty.content;
                    (
                        plain(ConstExpr::GlobalGet(index))?.0,
                        info.registry.is_traced(ty),
                    )
                }
                Op::I32Add => self.binary(ops::i32_add),
                Op::I32Sub => self.binary(ops::i32_sub),
                Op::I32Mul => self.binary(ops::i32_mul),
                Op::I64Add => self.binary(ops::i64_add),
                Op::I64Sub => self.binary(ops::i64_sub),
                Op::I64Mul => self.binary(ops::i64_mul),
                Op::RefI31 => (
                    Value::scalar(gc::ref_i31(self.pop().low as u32).into()),
                    false,
                ),
                Op::AnyConvertExtern | Op::ExternConvertAny => continue,
                Op::StructNew | Op::StructNewDefault => {
                    let shape = module.shape(reader.u32());
                    self.charge_allocation(shape, 0)?;
                    let object = self.allocate(shape, 0)?;
                    for field in shape.fields.iter().rev().filter(|_| op == Op::StructNew) {
                        let value = self.pop();
                        // SAFETY: the object has this shape, and validation matched the value to the field.
                        unsafe { field.write(self.heap.address(object), value) };
                    }
                    (Value::scalar(object.into()), true)
                }
                Op::ArrayNew | Op::ArrayNewDefault | Op::ArrayNewFixed => {
                    let shape = module.shape(reader.u32());
                    let len = if op == Op::ArrayNewFixed {
                        reader.u32()
                    } else {
                        self.pop().low as u32
                    };
                    (
                        Value::scalar(self.constant_array(op, shape, len)?.into()),
                        true,
                    )
                }
                _ => unreachable!("validation admits only constant instructions"),
            };
            self.roots.operands.push(operand);
        }
    }

    fn constant_array(&mut self, op: Op, shape: &Shape, len: u32) -> Result<u32, Cause> {
        self.charge_allocation(shape, len)?;
        let array = self.allocate(shape, len)?;
        let operands = match op {
            Op::ArrayNewFixed => len,
            _ => (op == Op::ArrayNew).into(),
        };
        for index in (0..operands).rev() {
            let value = self.pop();
            if index < len {
                // SAFETY: the array has this shape and element, and validation matched the value to it.
                unsafe { shape.element(index).write(self.heap.address(array), value) };
            }
        }
        if op == Op::ArrayNew && len != 0 {
            // SAFETY: the array is new.
            unsafe { self.repeat_first_element(array) }?;
        }
        Ok(array)
    }

    fn pop(&mut self) -> Value {
        self.roots
            .operands
            .pop()
            .expect("the expression is valid")
            .0
    }

    fn binary<T: ops::SlotValue>(&mut self, op: fn(T, T) -> T) -> (Value, bool) {
        let (right, left) = (self.pop().low, self.pop().low);
        (
            Value::scalar(op(T::from_slot(left), T::from_slot(right)).into_slot()),
            false,
        )
    }
}
