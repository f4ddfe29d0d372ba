//! Throwing, and finding the clause that catches.

use breakeven_module::Handler;
use breakeven_runtime::{Store, Value};

use super::{gc, meter};
use crate::machine::{Exit, Machine};

/// The poll before a throw. Says whether to go on.
#[inline(always)]
unsafe fn poll(m: &mut Machine) -> bool {
    !meter::is_due(m.act) || m.lend_store(Store::poll).is_some()
}

#[inline(never)]
pub unsafe fn throw(mut m: Machine) -> Exit {
    if !poll(&mut m) {
        return Exit::Unwind;
    }
    let tag = m.index() as u32;
    let shape = m.act.module().tag_shape(tag);
    let Some(exception) = gc::allocate(&mut m, shape, 0) else {
        return Exit::Unwind;
    };
    let object = m.object(exception);
    gc::pop_fields(&mut m, object, &shape.fields[1..]);
    shape.fields[0].write(object, Value::scalar(m.act.instance().tag(tag).into()));
    // The frame may have no slot to spare, so the exception is not pushed for `throw_ref`.
    let _ = m.act.store().throw(exception);
    unwind(m)
}

#[inline(never)]
pub unsafe fn throw_ref(mut m: Machine) -> Exit {
    if !poll(&mut m) {
        return Exit::Unwind;
    }
    m.expose_frames();
    let _ = m.act.store().throw(m.peek());
    unwind(m)
}

/// Handles what the store has raised: pops frames until one catches it, or ends the activation.
#[inline(never)]
pub unsafe fn unwind(mut m: Machine) -> Exit {
    let exception = m.act.store().exception;
    if exception == 0 {
        return Exit::Unwind;
    }
    let tag = m.act.store().heap.first_field(exception);
    loop {
        let function = m.act.function();
        let offset = function.observed_offset(m.act.position);
        let matches = |handler: &&Handler| {
            handler
                .tag
                .is_none_or(|index| m.act.instance().tag(index) == tag)
        };
        if let Some(catches) = function.catches()
            && let Some(handler) = catches.guarding(offset).find(matches)
        {
            return catch(m, handler);
        }
        if !m.pop_frame() {
            return Exit::Unwind;
        }
    }
}

unsafe fn catch(mut m: Machine, handler: &Handler) -> Exit {
    let (function, exception) = (
        m.act.function(),
        std::mem::take(&mut m.act.store().exception),
    );
    m.ip = function.address(handler.target);
    m.act.branches = if function.branches.is_null() {
        function.labels(m.fp).add(handler.open_blocks as usize)
    } else {
        function.branches.add(handler.entry as usize)
    };
    m.sp = m.fp.add(function.floor as usize + handler.height as usize);
    m.fill();
    if let Some(tag) = handler.tag {
        for field in &function.module().tag_shape(tag).fields[1..] {
            gc::push_field(&mut m, exception, *field);
        }
    }
    if handler.with_ref {
        m.push(exception);
    }
    m.pause()
}
