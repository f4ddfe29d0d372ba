//! An activation's frames, as the runtime's stack walker sees them.

use std::iter::successors;

use breakeven_runtime::Module;
use breakeven_runtime::interpreter::Activation;

use crate::activation::Act;
use crate::function::PreparedFunc;
use crate::machine::Ip;

struct InterpretedFrame<'a> {
    function: &'a PreparedFunc,
    fp: *mut u64,
    position: Ip,
    /// The end of its live values. A call's arguments lie past it, being the callee's now.
    end: *mut u64,
}

/// The frames, innermost first.
unsafe fn frames<'a>(storage: *mut Activation) -> impl Iterator<Item = InterpretedFrame<'a>> {
    let act = Act::new(storage);
    let innermost = act.function.as_ref().map(|function| InterpretedFrame {
        function,
        fp: act.saved.fp,
        position: act.position,
        end: act.saved.sp.wrapping_add(1),
    });
    successors(innermost, |callee| {
        let caller = *callee.function.caller(callee.fp);
        let function = caller.function.as_ref()?;
        Some(InterpretedFrame {
            function,
            fp: caller.fp,
            position: caller.position,
            end: callee.fp,
        })
    })
}

pub unsafe fn positions(storage: *mut Activation, visit: &mut dyn FnMut(&Module, u32) -> bool) {
    for InterpretedFrame {
        function, position, ..
    } in frames(storage)
    {
        if !visit(function.module(), function.observed_offset(position)) {
            return;
        }
    }
}

pub unsafe fn roots(storage: *mut Activation, visit: &mut dyn FnMut(&mut u32)) {
    for InterpretedFrame {
        function,
        fp,
        position,
        end,
    } in frames(storage)
    {
        function.traced_slots(function.observed_offset(position), |index| {
            let slot = fp.add(index as usize);
            if slot < end {
                visit(&mut *slot.cast());
            }
        });
    }
}
