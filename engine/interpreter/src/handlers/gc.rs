//! The opcodes with the prefix `0xfb`: structs, arrays, casts and `i31`s.

use breakeven_module::ops::code;
use breakeven_module::{Op, RefType};
use breakeven_runtime::gc::{Field, Shape, ref_i31};
use breakeven_runtime::{Trap, speculation};

use super::state;
use crate::activation::Act;
use crate::machine::{Exit, Handler, Ip, Machine};

const VECTOR_BYTES: u32 = 16;

/// The two branches among these opcodes go to `br_on_cast`, which depends on `endtable`.
#[inline(always)]
pub unsafe fn prefix(m: Machine, br_on_cast: Handler) -> Exit {
    let is_branch = matches!(m.prefixed_code(), code::BrOnCast | code::BrOnCastFail);
    m.jump(if is_branch { br_on_cast } else { handler!(run) })
}

#[inline(always)]
unsafe fn run(mut m: Machine) -> Exit {
    let op = m.begin_prefixed();
    match op {
        Op::StructNew | Op::StructNewDefault => {
            let shape = m.shape();
            let Some(object) = allocate(&mut m, shape, 0) else {
                return Exit::Unwind;
            };
            if op == Op::StructNew {
                let address = m.object(object);
                pop_fields(&mut m, address, &shape.fields);
            }
            m.push(object);
        }
        Op::StructGet | Op::StructGetS | Op::StructGetU => {
            let field = m.shape().fields[m.index()];
            let object = or_trap!(m, non_null(m.pop(), Trap::NullStructReference));
            push_field(&mut m, object, field);
            extend_sign(&mut m, field, op == Op::StructGetS);
        }
        Op::StructSet => {
            let field = m.shape().fields[m.index()];
            let value = m.pop_value(field.size == VECTOR_BYTES);
            let object = or_trap!(m, non_null(m.pop(), Trap::NullStructReference));
            m.act.store().heap.set(object, field, value);
        }

        Op::ArrayNew | Op::ArrayNewDefault => {
            let (shape, len) = (m.shape(), m.pop());
            let Some(array) = allocate(&mut m, shape, len) else {
                return Exit::Unwind;
            };
            if op == Op::ArrayNew {
                let value = m.pop_value(shape.element_size == VECTOR_BYTES);
                if len != 0 {
                    shape.element(0).write(m.object(array), value);
                    or_trap!(m, m.act.store().repeat_first_element(array));
                }
            }
            m.push(array);
        }
        Op::ArrayNewFixed => {
            let (shape, len) = (m.shape(), m.index() as u32);
            let Some(array) = allocate(&mut m, shape, len) else {
                return Exit::Unwind;
            };
            for element in (0..len).rev().map(|index| shape.element(index)) {
                element.write(m.object(array), m.pop_value(element.size == VECTOR_BYTES));
            }
            m.push(array);
        }
        Op::ArrayGet | Op::ArrayGetS | Op::ArrayGetU => {
            let shape = m.shape();
            let (array, element) = or_trap!(m, pop_element(&mut m, shape));
            push_field(&mut m, array, element);
            extend_sign(&mut m, element, op == Op::ArrayGetS);
        }
        Op::ArraySet => {
            let shape = m.shape();
            let value = m.pop_value(shape.element_size == VECTOR_BYTES);
            let (array, element) = or_trap!(m, pop_element(&mut m, shape));
            m.act.store().heap.set(array, element, value);
        }
        Op::ArrayLen => m.replace(or_trap!(m, array_len(m.act, m.peek()))),

        Op::RefTestNonNull | Op::RefTestNullable => {
            m.replace(has_type(m.act, m.ip, op == Op::RefTestNullable, m.peek()));
            m.skip_leb();
        }
        Op::RefCastNonNull | Op::RefCastNullable => {
            if !has_type(m.act, m.ip, op == Op::RefCastNullable, m.peek()) {
                return m.trap(Trap::CastFailure);
            }
            m.skip_leb();
        }
        Op::AnyConvertExtern | Op::ExternConvertAny => {}

        Op::RefI31 => m.replace(ref_i31(m.peek())),
        Op::I31GetS => {
            m.replace(or_trap!(m, non_null(m.peek(), Trap::NullI31Reference)) as i32 >> 1)
        }
        Op::I31GetU => m.replace(or_trap!(m, non_null(m.peek(), Trap::NullI31Reference)) >> 1),

        _ => return state::perform(m, op),
    }
    m.pause()
}

impl Machine {
    /// Reads a type index, and gives that type's shape.
    #[inline(always)]
    unsafe fn shape<'a>(&mut self) -> &'a Shape {
        self.act.module().shape(self.index() as u32)
    }

    /// An object's address, until the next allocation.
    #[inline(always)]
    pub unsafe fn object(&self, reference: u32) -> *mut u8 {
        self.act.instance().heap_base.add(reference as usize)
    }
}

#[inline(always)]
fn non_null(reference: u32, trap: Trap) -> Result<u32, Trap> {
    if reference == 0 {
        Err(trap)
    } else {
        Ok(reference)
    }
}

/// Allocates a zeroed object while the operands are roots, or raises a fault.
#[inline(always)]
pub unsafe fn allocate(m: &mut Machine, shape: &Shape, len: u32) -> Option<u32> {
    if m.act.store().engine.settings.meters_allocation(shape, len) {
        m.lend_store(|store| store.charge_allocation(shape, len))?;
    }
    m.expose_frames();
    let store = m.act.store();
    let object = store
        .allocate(shape, len)
        .map_err(|cause| store.raise(cause))
        .ok();
    m.fill();
    object
}

/// Pops a value for each of an object's `fields`.
#[inline(always)]
pub unsafe fn pop_fields(m: &mut Machine, object: *mut u8, fields: &[Field]) {
    for field in fields.iter().rev() {
        field.write(object, m.pop_value(field.size == VECTOR_BYTES));
    }
}

#[inline(always)]
pub unsafe fn push_field(m: &mut Machine, object: u32, field: Field) {
    m.push_value(field.read(m.object(object)), field.size == VECTOR_BYTES);
}

#[inline(always)]
unsafe fn extend_sign(m: &mut Machine, packed: Field, is_signed: bool) {
    if is_signed {
        let unused = 32 - 8 * packed.size;
        m.replace(m.peek::<i32>() << unused >> unused);
    }
}

#[inline(always)]
unsafe fn array_len(act: Act, array: u32) -> Result<u32, Trap> {
    Ok(act
        .store()
        .heap
        .first_field(non_null(array, Trap::NullArrayReference)?))
}

/// Pops an index and an array, and gives the array and that element.
#[inline(always)]
unsafe fn pop_element(m: &mut Machine, shape: &Shape) -> Result<(u32, Field), Trap> {
    let (index, array): (u32, u32) = (m.pop(), m.pop());
    let range = speculation::within(index.into(), 1, array_len(m.act, array)? as usize);
    let index = range.ok_or(Trap::ArrayOutOfBounds)?.start as u32;
    Ok((array, shape.element(index)))
}

/// Whether a reference is of the heap type that is encoded at `ip`, or is null and may be.
#[inline(never)]
pub unsafe extern "C" fn has_type(act: Act, ip: Ip, nullable: bool, reference: u32) -> bool {
    let heap = act
        .module()
        .info
        .reader(act.function().offset(ip))
        .heap_type();
    act.store().ref_test(reference, RefType { nullable, heap })
}
