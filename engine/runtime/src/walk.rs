//! The one stack walker, which serves backtraces, exceptions and GC roots.
//!
//! It follows frame pointers from a [`Run`]'s exit frame. A frame whose address is in compiled code is
//! a compiled function's, one that an entrance names is the host's way in, and any other is the
//! interpreter's stub. At an entrance the walk skips the host's frames, to the exit before them.

use std::ops::ControlFlow::{self, Break, Continue};
use std::ptr;

use crate::code::{self, NO_LINK, PublishedFunc, Site};
use crate::interpreter::Activation;
use crate::trap::Position;
use crate::{Module, Run, Store, arch};

/// A native frame: the address that it resumes at, and its frame pointer.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct NativeFrame {
    pub(crate) pc: usize,
    pub(crate) fp: usize,
}

/// The registers to continue with.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Resume {
    pub(crate) pc: usize,
    pub(crate) fp: usize,
    pub(crate) sp: usize,
}

enum Owner<'a> {
    Compiled(PublishedFunc<'a>),
    Interpreter(*mut Activation),
    Host,
}

impl Run {
    /// Visits its frames, innermost first, and returns the run from before its first call.
    fn walk(
        mut self,
        mut visit: impl FnMut(NativeFrame, Owner<'_>) -> ControlFlow<()>,
    ) -> ControlFlow<(), Self> {
        // SAFETY: `call` links an entrance for as long as its frame lives. While one is linked, Rust runs
        // only below a stub that has set the exit frame, every frame from there to the entrance keeps the
        // chain of frame pointers, and the store keeps the modules of their code alive.
        unsafe {
            while let Some(way_in) = self.entrance.as_ref() {
                let frame = self.exit;
                if frame.fp == way_in.way_out.fp {
                    visit(frame, Owner::Host)?;
                    match way_in.outer.as_ref() {
                        Some(outer) => self = *outer,
                        None => self.entrance = ptr::null(),
                    }
                    continue;
                }
                let activation =
                    ptr::with_exposed_provenance_mut(frame.fp - arch::INTERPRETER_FRAME);
                let owner = code::find(frame.pc - 1)
                    .map_or(Owner::Interpreter(activation), Owner::Compiled);
                visit(frame, owner)?;
                let [fp, pc] = ptr::with_exposed_provenance::<[usize; 2]>(frame.fp).read();
                self.exit = NativeFrame { pc, fp };
            }
        }
        Continue(self)
    }
}

impl Store {
    /// Visits the running code's frames, and then those of the code that is waiting for its fiber.
    fn walk(&self, mut visit: impl FnMut(NativeFrame, Owner<'_>) -> ControlFlow<()>) {
        let mut next = Some(self.run);
        while let Some(run) = next
            && let Continue(first) = run.walk(&mut visit)
        {
            // SAFETY: a run that leads to the running code is not suspended.
            next = unsafe { first.stack.resumed_by() };
        }
    }

    /// The guest's innermost frames, up to `limit`, the innermost first.
    pub fn backtrace(&self, limit: usize) -> Vec<Position> {
        let mut positions = Vec::new();
        self.walk(|frame, owner| {
            let mut push = |module: &Module, offset| {
                positions.push(Position {
                    module: module.shared(),
                    offset,
                });
                positions.len() < limit
            };
            match owner {
                Owner::Compiled(function) => {
                    // SAFETY: a function's module outlives its frames.
                    let module = unsafe { &*function.module };
                    if let Some(Site { mut position, .. }) = function.site(frame.pc - 1) {
                        while position & Site::INLINED != 0 {
                            let inlined =
                                function.info.inlined[(position - Site::INLINED) as usize];
                            push(module, inlined.offset);
                            position = inlined.caller;
                        }
                        push(module, position);
                    }
                }
                // SAFETY: the walk found a live activation.
                Owner::Interpreter(activation) => unsafe {
                    (self.interpreter.positions)(activation, &mut push)
                },
                Owner::Host => {}
            }
            if positions.len() < limit {
                Continue(())
            } else {
                Break(())
            }
        });
        positions.truncate(limit);
        positions
    }

    /// Visits each traced reference in the guest's frames, suspended ones included, and returns how many frames it walked.
    pub(crate) fn stack_roots(&self, visit: &mut dyn FnMut(&mut u32)) -> usize {
        let mut frames = 0;
        let mut visit_frame = |frame: NativeFrame, owner: Owner<'_>| {
            frames += 1;
            match owner {
                Owner::Compiled(function) => {
                    let mut next = function.safepoint(frame.pc).map_or(NO_LINK, |at| at.roots);
                    while next != NO_LINK {
                        let link = function.info.roots[next as usize];
                        let address = frame.fp.wrapping_add_signed(link.fp_offset as isize);
                        // SAFETY: the compiler says that a reference lies there during this call.
                        visit(unsafe { &mut *ptr::with_exposed_provenance_mut(address) });
                        next = link.next;
                    }
                }
                // SAFETY: the walk found a live activation.
                Owner::Interpreter(activation) => unsafe {
                    (self.interpreter.roots)(activation, visit)
                },
                Owner::Host => {}
            }
            Continue(())
        };
        for run in self.stacks.fibers.parked_runs().chain([self.run]) {
            let _ = run.walk(&mut visit_frame);
        }
        frames
    }
}

/// Sets where the store resumes: for a fault the innermost entrance, and for an exception the first
/// frame before that which may catch it.
///
/// # Safety
/// `unwind_stub` calls this, with the running store.
pub(crate) unsafe extern "C" fn unwind(store: *mut Store) {
    // SAFETY: the code that failed has returned to its stub, and holds no borrow.
    let store = unsafe { &mut *store };
    // SAFETY: a running store has an entrance.
    let mut resume = unsafe { (*store.run.entrance).way_out };
    if store.fault.is_none() {
        store.walk(|NativeFrame { pc, fp }, owner| {
            match owner {
                Owner::Compiled(function) => {
                    let Some(at) = function.safepoint(pc).filter(|at| at.landing_pad != 0) else {
                        return Continue(());
                    };
                    let pc = function.start + at.landing_pad as usize;
                    resume = Resume {
                        pc,
                        fp,
                        sp: fp - function.info.frame_bytes as usize,
                    };
                }
                Owner::Interpreter(_) => {
                    resume = Resume {
                        pc,
                        fp,
                        sp: fp - arch::INTERPRETER_FRAME,
                    }
                }
                Owner::Host => {}
            }
            Break(())
        });
    }
    store.resume = resume;
}
