//! The pass that emits code. Each file adds one group of methods to [`Codegen`].
//!
//! An operand is not moved until something needs it: the [`stack`] only notes where it is. A local has
//! a home in the [`frame`], and stays in whichever register it was last loaded or computed in until it
//! dies or is evicted ([`registers`], [`locals`]). At each label, the first branch there settles which
//! locals are in which registers, and later ones conform ([`edges`]); a loop chooses for itself
//! ([`loops`]).
//!
//! Three rules hold throughout:
//!
//! - `rax` and `xmm15` are scratch, and hold nothing from one opcode to the next.
//! - A 32-bit value in a general register has zeros above it.
//! - Moving a value, and finding a register, leave the flags alone.

mod atomic;
mod bounds;
mod bulk;
mod calls;
mod casts;
mod conditions;
mod control;
mod convert;
mod dispatch;
mod divide;
mod edges;
mod exceptions;
mod float;
mod frame;
mod fuel;
mod gc;
mod integer;
mod items;
mod locals;
mod loops;
mod memory;
mod moves;
mod registers;
mod runtime;
mod simd;
mod stack;
mod tables;
mod tiering;
mod value;

use breakeven_module::{BodyFacts, ModuleInfo, Reader};
use breakeven_runtime::code::{CodeInfo, Compiled, Declined, NO_LINK, RootLink, Site};
use breakeven_runtime::{Module, Trap};

use crate::Options;
use crate::scan::Scan;
use crate::x64::{Assembler, Cond, Label};
use control::Block;
use frame::Frame;
use locals::Local;
use loops::Innermost;
use registers::{Registers, Residents};
use tables::Dispatch;
use value::{Loc, Ty, Value};

/// The most code that a byte of a body may become. Only hundreds of results at a time come near it.
const MAX_EXPANSION: usize = 256;

/// Everything that is allocated, kept from one function to the next.
#[derive(Default)]
pub struct Buffers {
    asm: Assembler,
    scan: Scan,
    locals: Vec<Local>,
    stack: Vec<Value>,
    /// The frame offset of the slot for each height of the stack, or 0 until it has one.
    slots: Vec<i32>,
    /// For each settled height, the list of the roots at and below it.
    root_chains: Vec<u32>,
    blocks: Vec<Block>,
    /// What the labels expect in registers.
    expected: Vec<Residents>,
}

/// The state of compiling one function.
struct Codegen<'a> {
    module: &'a Module,
    info: &'a ModuleInfo,
    facts: &'a BodyFacts,
    func: u32,
    options: Options,
    /// The most code that the function may have.
    size_limit: usize,
    uses_fuel: bool,
    polls: bool,

    reader: Reader<'a>,
    /// The offset of the opcode being compiled.
    position: u32,
    /// The next access, conditional branch and label in the scan's lists.
    access: u32,
    fork: u32,
    scope: u32,

    asm: Assembler,
    scan: Scan,
    locals: Vec<Local>,
    stack: Vec<Value>,
    slots: Vec<i32>,
    root_chains: Vec<u32>,
    blocks: Vec<Block>,
    expected: Vec<Residents>,

    /// Operands below this height are in their slots.
    settled: usize,
    regs: Registers,
    frame: Frame,
    innermost: Innermost,
    dispatches: Vec<Dispatch>,
    /// The offset just past the last write to a local, and what it wrote.
    last_set: (u32, Value),
    /// The innermost open `try_table`, by its index in `blocks`.
    handler: Option<usize>,
    is_reachable: bool,
    /// Whether the flags hold a condition that has yet to be used.
    flags_are_live: bool,
    /// The fuel that the opcodes since the last charge cost.
    unpaid: i32,
    roots: Vec<RootLink>,
    /// The list of the locals that are roots.
    local_roots: u32,
    /// The loop that needs an entry, and once it is found, where that entry continues after its prologue.
    at_loop: Option<u32>,
    loop_entry: Option<Label>,
}

pub fn compile<'b>(
    buffers: &'b mut Buffers,
    module: &Module,
    func: u32,
    options: Options,
    at_loop: Option<u32>,
) -> Result<Compiled<'b>, Declined> {
    let mut codegen = Codegen::new(std::mem::take(buffers), module, func, options, at_loop);

    codegen.enter_function();
    let framed = codegen.body().and_then(|()| codegen.finish_frame());
    let Codegen {
        asm,
        scan,
        locals,
        stack,
        slots,
        root_chains,
        blocks,
        expected,
        roots,
        ..
    } = codegen;
    *buffers = Buffers {
        asm,
        scan,
        locals,
        stack,
        slots,
        root_chains,
        blocks,
        expected,
    };

    let (frame_bytes, loop_entry) = framed?;
    let mut info = CodeInfo {
        roots,
        frame_bytes,
        ..CodeInfo::default()
    };
    let layout = buffers.asm.finish(&mut info);
    Ok(Compiled {
        code: buffers.asm.code(&layout),
        fixups: buffers.asm.fixups(),
        info,
        entry: Some(layout.entry()),
        loop_entry: loop_entry.map(|label| buffers.asm.offset(&layout, label)),
    })
}

impl<'a> Codegen<'a> {
    fn new(
        mut buffers: Buffers,
        module: &'a Module,
        func: u32,
        options: Options,
        at_loop: Option<u32>,
    ) -> Self {
        let (info, facts) = (&module.info, module.info.facts(func));
        buffers.asm.reset();
        buffers.stack.clear();
        buffers.slots.clear();
        buffers.root_chains.clear();
        buffers.blocks.clear();
        buffers.expected.clear();
        buffers.locals.clear();
        for (count, ty) in info.locals(func) {
            let local = Local::new(Ty::of(ty, info));
            buffers
                .locals
                .extend(std::iter::repeat_n(local, count as usize));
        }
        let Buffers {
            mut asm,
            mut scan,
            mut locals,
            stack,
            slots,
            root_chains,
            blocks,
            expected,
        } = buffers;
        scan.run(info, func, &mut locals);
        let frame = Frame::new(module, options, &scan, &mut asm);
        Self {
            module,
            info,
            facts,
            func,
            options,
            size_limit: (info.code(func).len() as usize * MAX_EXPANSION)
                .clamp(1 << 20, Site::MAX_CODE_BYTES / 2),
            uses_fuel: module.engine.settings.fuel,
            polls: module.engine.settings.polls(),
            reader: info.reader(facts.code_start),
            position: facts.code_start,
            access: 0,
            fork: 0,
            scope: 0,
            asm,
            scan,
            locals,
            stack,
            slots,
            root_chains,
            blocks,
            expected,
            settled: 0,
            regs: Registers::new(frame.fixed()),
            frame,
            innermost: Innermost::default(),
            dispatches: Vec::new(),
            last_set: (0, Value::new(Ty::I32, Loc::Const(0))),
            handler: None,
            is_reachable: true,
            flags_are_live: false,
            unpaid: 0,
            roots: Vec::new(),
            local_roots: NO_LINK,
            at_loop,
            loop_entry: None,
        }
    }

    /// Emits code out of line, and returns its label. It must end in a jump, and not nest.
    fn cold(&mut self, emit: impl FnOnce(&mut Self)) -> Label {
        self.asm.switch_section();
        let label = self.asm.here();
        emit(self);
        self.asm.switch_section();
        label
    }

    /// Runs `emit`'s code, which is out of line, if the condition holds, and then carries on.
    fn rarely(&mut self, cond: Cond, emit: impl FnOnce(&mut Self)) {
        let back = self.asm.label();
        self.divert(cond, back, emit);
        self.asm.bind(back);
    }

    /// Runs `emit`'s code, which is out of line, if the condition holds, and then goes to `next`.
    fn divert(&mut self, cond: Cond, next: Label, emit: impl FnOnce(&mut Self)) {
        let path = self.cold(|this| {
            emit(this);
            this.asm.jump(next);
        });
        self.asm.jump_if(cond, path);
    }

    fn trap_if(&mut self, cond: Cond, trap: Trap) {
        let label = self.asm.trap_label(self.position, trap);
        self.asm.jump_if(cond, label);
    }
}
