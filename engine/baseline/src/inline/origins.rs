//! Where each instruction of rewritten code came from.

use breakeven_module::{ModuleInfo, Op};
use breakeven_runtime::Trap;
use breakeven_runtime::code::{CodeInfo, Inlined, Site};

/// An instruction of the module, in the function itself or in an inlined call.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Origin {
    offset: u32,
    /// An index into [`Origins::calls`].
    call: Option<u32>,
}

#[derive(Default)]
pub struct Origins {
    /// Offsets in the rewritten code, which never go down, each with what the code from there stands for.
    starts: Vec<(u32, Origin)>,
    /// The calls that were inlined, each after the one that it is in.
    calls: Vec<Origin>,
}

impl Origins {
    pub(super) fn add(&mut self, start: u32, offset: u32, call: Option<u32>) {
        self.starts.push((start, Origin { offset, call }));
    }

    pub(super) fn inline_latest(&mut self) -> u32 {
        self.calls.extend(self.starts.last().map(|latest| latest.1));
        self.calls.len() as u32 - 1
    }

    /// Notes that the code has been cut back to an offset, while the latest instruction goes on.
    pub(super) fn rewind(&mut self, end: u32) {
        let later = self.starts.iter_mut().rev();
        (later.take_while(|later| later.0 > end)).for_each(|later| later.0 = end);
    }

    /// Where one of the function's own `loop` opcodes has gone.
    pub fn of_loop(&self, offset: u32) -> Option<u32> {
        let origin = Origin { offset, call: None };
        let found = self.starts.iter().rfind(|start| start.1 == origin);
        found.map(|start| start.0)
    }

    /// Makes the sites of code that was compiled from the rewritten function refer to the module.
    pub fn restore(&self, tables: &mut CodeInfo, info: &ModuleInfo) {
        let mut position = |origin: Origin, calls: &[u32]| {
            let Some(call) = origin.call else {
                return origin.offset;
            };
            tables.inlined.push(Inlined {
                offset: origin.offset,
                caller: calls[call as usize],
            });
            Site::INLINED | (tables.inlined.len() as u32 - 1)
        };
        let mut calls = Vec::with_capacity(self.calls.len());
        for &call in &self.calls {
            calls.push(position(call, &calls));
        }
        for site in &mut tables.sites {
            let after = self.starts.partition_point(|it| it.0 <= site.position);
            let origin = self.starts[after - 1].1;
            let trap = site.trap().map(|trap| match trap {
                Trap::TableOutOfBounds if info.reader(origin.offset).op() == Op::CallIndirect => {
                    Trap::UndefinedElement
                }
                _ => trap,
            });
            *site = Site::new(site.code_offset(), position(origin, &calls), trap);
        }
    }
}
