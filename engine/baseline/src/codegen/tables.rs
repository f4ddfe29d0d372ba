//! `br_table`, and loops that start with one.
//!
//! Such a loop is an interpreter, or a compiler's way of writing `goto`. A branch back to it is a copy of
//! the dispatch, so that the processor predicts the next case from this one. If the branch has just
//! chosen the case with a constant, it goes straight there.

use breakeven_module::{Op, Reader};

use super::Codegen;
use super::value::Ty;
use crate::x64::{Alu, Label, RAX, Rm, Stretch, op};

/// How a loop that starts with a `br_table` gets to its cases.
pub struct Dispatch {
    /// The code from the loop's head to the indirect jump.
    code: Stretch,
    selector: Option<Selector>,
}

/// The local that is a dispatch's index, where the loop's head does nothing but read it.
struct Selector {
    local: u32,
    /// The code from the head up to where the index is used.
    code: Stretch,
    /// Where each index leads, and last where any other does.
    cases: Vec<Label>,
}

impl Codegen<'_> {
    pub(super) fn br_table(&mut self) {
        let count = self.reader.u32();
        self.pay_fuel();
        let index = self.pop();
        if let Some(index) = index.unsigned() {
            (0..index.min(count.into())).for_each(|_| _ = self.reader.u32());
            let depth = self.reader.u32();
            return self.br(depth);
        }
        let (index, base) = (self.in_reg(index), self.temp(Ty::I64));
        let depths = self.reader;
        for _ in 0..count {
            let depth = self.reader.u32();
            self.table_entry(depth);
        }
        let depth = self.reader.u32();
        let default = self.table_entry(depth);

        self.reader = depths;
        let table = self.cold(|this| {
            for entry in 0..count as i32 {
                let depth = this.reader.u32();
                let label = this.table_entry(depth);
                this.asm.distance_to(label, -4 * entry);
            }
        });
        let selector = self.selector(depths, count);
        self.copy_index_below(index, default, |asm| {
            asm.alu_imm(Alu::Cmp, false, index, count as i32)
        });
        self.asm.lea(true, base, Rm::label(table));
        self.asm
            .op(op::MOVSXD.w(), RAX, Rm::indexed(base, RAX, 2, 0));
        self.asm.alu(Alu::Add, true, RAX, base);
        self.asm.jump_to(RAX);
        self.note_dispatch(selector);
        self.skip_dead_code();
    }

    /// Where the current `br_table` sends control for a label.
    fn table_entry(&mut self, depth: u32) -> Label {
        let index = self.block_at(depth);
        if self.blocks[index].table_entry.0 != self.position {
            self.blocks[index].table_entry = (self.position, self.way_to(index));
        }
        self.blocks[index].table_entry.1
    }

    /// The code since the innermost loop's head, if that can become the loop's dispatch.
    fn code_since_head(&self) -> Option<Stretch> {
        let (block, dispatch) = (self.innermost.block, self.innermost.dispatch);
        (self.options.repeat_dispatch && block != 0 && dispatch.is_none())
            .then(|| self.asm.stretch_from(self.blocks[block].target.label))?
    }

    /// The current `br_table`'s selector, given its entries.
    fn selector(&mut self, mut depths: Reader, count: u32) -> Option<Selector> {
        let code = self.code_since_head()?;
        let mut head = self.info.reader(self.innermost.start);
        let local = loop {
            match head.op() {
                Op::Block => _ = head.block_type(),
                Op::LocalGet => break head.u32(),
                _ => return None,
            }
        };
        (head.offset() == self.position).then(|| Selector {
            local,
            code,
            cases: (0..=count)
                .map(|_| self.table_entry(depths.u32()))
                .collect(),
        })
    }

    fn note_dispatch(&mut self, selector: Option<Selector>) {
        if let Some(code) = self.code_since_head() {
            self.innermost.dispatch = Some(self.dispatches.len() as u32);
            self.dispatches.push(Dispatch { code, selector });
        }
    }

    /// Goes to a block's label, once the locals and operands are as it expects.
    pub(super) fn go_to(&mut self, index: usize) {
        let dispatch = match self.innermost.dispatch {
            Some(dispatch) if index == self.innermost.block => &self.dispatches[dispatch as usize],
            _ => return self.asm.jump(self.blocks[index].target.label),
        };
        let (set_end, value) = self.last_set;
        if let Some(Selector { local, code, cases }) = &dispatch.selector
            && set_end == self.position
            && u32::from(self.scan.accesses[self.access as usize - 1].local) == *local
            && let Some(case) = value.unsigned()
        {
            self.asm.repeat(code);
            self.asm.jump(cases[(case as usize).min(cases.len() - 1)]);
        } else {
            self.asm.repeat(&dispatch.code);
        }
    }
}
