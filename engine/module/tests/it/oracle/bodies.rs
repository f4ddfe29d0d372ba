//! What the validator learns about bodies, worked out again from wasmparser's view of them.

use breakeven_module::{Branch, Handler, ModuleInfo, Proposals, SideTable, Span, StackMaps};
use wasmparser::{
    BlockType, Catch, FrameKind, FuncValidator, FunctionBody, Operator, Parser, ValType,
    ValidPayload, Validator, ValidatorResources, WasmModuleResources,
};

/// A side-table entry, with its target not yet known.
struct Jump {
    from: u32,
    /// An index into [`Walk::targets`].
    target: usize,
    /// The operands kept and dropped, unless the jump cannot be reached.
    keep_and_drop: Option<(u32, u32)>,
}

struct Block {
    target: usize,
    is_loop: bool,
    /// The index of the jump that is an `if`'s false edge.
    start_entry: usize,
    own_handlers: std::ops::Range<usize>,
}

#[derive(Default)]
struct Walk {
    jumps: Vec<Jump>,
    /// An offset and the index of the next entry.
    targets: Vec<(u32, u32)>,
    blocks: Vec<Block>,
    /// Each with an index into `targets` for its target.
    handlers: Vec<Handler>,
}

type Theirs = FuncValidator<ValidatorResources>;

pub fn compare(module: &ModuleInfo, scan: &ModuleInfo, lazy: &ModuleInfo) {
    let mut validator = Validator::new_with_features(super::features(Proposals::ALL));
    for payload in Parser::new(0).parse_all(&module.bytes) {
        if let ValidPayload::Func(func, body) = validator.payload(&payload.unwrap()).unwrap() {
            let index = func.index;
            match module.code(index) == module.body(index).span {
                true => compare_body(module, func.into_validator(Default::default()), &body),
                false => compare_translation(module, index, &body),
            }
            assert_eq!(
                module.side_table(index).unwrap(),
                lazy.side_table(index).unwrap()
            );
            assert_eq!(scan.side_table(index).unwrap(), None);
            assert_eq!(
                [module.facts(index); 2],
                [scan.facts(index), lazy.facts(index)]
            );
        }
    }
}

/// A translation has the body's instructions, in order and with their offsets, apart from the legacy
/// ones and those that stand for them.
fn compare_translation(module: &ModuleInfo, func: u32, body: &FunctionBody<'_>) {
    let mut reader = module.reader(module.facts(func).code_start);
    let mut origins = Vec::new();
    while !reader.is_past(module.code(func)) {
        origins.push(module.original_offset(reader.offset()));
        let op = reader.op();
        reader.skip_immediates(op);
    }
    origins.dedup();
    let operators = body.get_operators_reader().unwrap();
    let offsets = operators
        .into_iter_with_offsets()
        .map(|op| op.unwrap().1 as u32);
    assert_eq!(origins, offsets.collect::<Vec<_>>());
}

fn compare_body(module: &ModuleInfo, mut theirs: Theirs, body: &FunctionBody<'_>) {
    let func = theirs.index();
    let facts = module.facts(func);
    theirs.read_locals(&mut body.get_binary_reader()).unwrap();
    assert_eq!(facts.num_locals, theirs.len_locals());
    let mut types_seen: Vec<_> = (0..theirs.len_locals())
        .filter_map(|local| theirs.get_local_type(local))
        .collect();
    let maps = module.stack_maps(func);
    compare_locals(&maps, &theirs);
    let mut walk = Walk::default();
    walk.open(0, false, 0);
    let mut reader = module.reader(facts.code_start);
    let (mut max_height, mut max_depth, mut has_dead_code) = (0, 1, false);
    let (mut loops, mut calls, mut tries) = (false, false, false);
    for (count, op) in body
        .get_operators_reader()
        .unwrap()
        .into_iter_with_offsets()
        .enumerate()
    {
        let (op, offset) = op.unwrap();
        assert_eq!(
            u64::from(reader.offset()),
            offset,
            "the reader lost its place"
        );
        let ours = reader.op();
        reader.skip_immediates(ours);
        let is_dead = theirs.get_control_frame(0).unwrap().unreachable;
        has_dead_code |= is_dead
            && theirs.operand_stack_height() as usize > theirs.get_control_frame(0).unwrap().height;
        if !is_dead && (count < 1000 || count.is_power_of_two()) {
            compare_operands(&maps, &theirs, offset as u32);
        }
        walk.visit(module, &theirs, &op, offset as u32, reader.offset());
        theirs.op(offset, &op).unwrap();
        max_height = max_height.max(theirs.operand_stack_height());
        max_depth = max_depth.max(theirs.control_stack_height());
        types_seen.extend(theirs.get_operand_type(0).flatten());
        loops |= matches!(op, Operator::Loop { .. });
        tries |= matches!(op, Operator::TryTable { .. });
        calls |= ours.info().text.contains("call");
    }
    // In unreachable code, the fast loop may count one operand too many.
    assert!(
        (max_height..=max_height + u32::from(has_dead_code)).contains(&facts.max_height),
        "{facts:?} {max_height}"
    );
    assert_eq!(facts.max_depth, max_depth);
    let flags = facts.flags;
    assert_eq!(
        (
            flags.has_loops(),
            flags.makes_calls(),
            flags.has_try_table()
        ),
        (loops, calls, tries)
    );
    assert!(flags.touches_v128() || !types_seen.contains(&ValType::V128));
    assert!(flags.has_traced_refs() || !types_seen.iter().any(|&ty| is_traced(&theirs, ty)));
    walk.compare_table(module.side_table(func).unwrap().unwrap());
    assert_eq!(module.handlers(func), walk.finished_handlers());
}

/// Whether a type's references may be to objects.
fn is_traced(theirs: &Theirs, ty: ValType) -> bool {
    let resources = theirs.resources();
    let top = |ty: wasmparser::RefType| resources.top_type(&ty.heap_type());
    ty.as_reference_type()
        .is_some_and(|ty| top(ty) != wasmparser::HeapType::FUNC)
}

fn compare_locals(maps: &StackMaps, theirs: &Theirs) {
    let traced = |&local: &u32| is_traced(theirs, theirs.get_local_type(local).unwrap());
    assert!(
        maps.locals()
            .iter()
            .copied()
            .eq((0..theirs.len_locals()).filter(traced))
    );
}

fn compare_operands(maps: &StackMaps, theirs: &Theirs, offset: u32) {
    let mut ours: Vec<_> = maps.operands(offset).collect();
    ours.sort();
    let height = theirs.operand_stack_height();
    assert!(ours.iter().all(|&at| at < height));
    for at in 0..height {
        // Only unreachable code has operands of no known type.
        if let Some(ty) = theirs
            .get_operand_type((height - 1 - at) as usize)
            .flatten()
        {
            assert_eq!(
                ours.binary_search(&at).is_ok(),
                is_traced(theirs, ty),
                "{ty} at {at}"
            );
        }
    }
}

impl Walk {
    fn place(&mut self, offset: u32) -> usize {
        self.targets.push((offset, self.jumps.len() as u32));
        self.targets.len() - 1
    }

    fn open(&mut self, offset: u32, is_loop: bool, handlers: usize) {
        let target = self.place(offset);
        let own_handlers = self.handlers.len() - handlers..self.handlers.len();
        self.blocks.push(Block {
            target,
            is_loop,
            start_entry: self.jumps.len(),
            own_handlers,
        });
    }

    fn block(&self, depth: u32) -> &Block {
        self.blocks.iter().nth_back(depth as usize).unwrap()
    }

    fn add_plain_jump(&mut self, from: u32) {
        self.jumps.push(Jump {
            from,
            target: self.block(0).target,
            keep_and_drop: Some((0, 0)),
        });
    }

    fn visit(
        &mut self,
        module: &ModuleInfo,
        theirs: &Theirs,
        op: &Operator<'_>,
        at: u32,
        after: u32,
    ) {
        use Operator::*;
        let mut jump = |depth: u32, popped: u32| {
            let frame = theirs.get_control_frame(depth as usize).unwrap();
            let keep = match (frame.block_type, frame.kind == FrameKind::Loop) {
                (BlockType::Empty, _) | (BlockType::Type(_), true) => 0,
                (BlockType::Type(_), false) => 1,
                (BlockType::FuncType(index), is_loop) => {
                    let ty = module.registry.func_type(module.types[index as usize]);
                    (if is_loop { ty.params() } else { ty.results() }).len() as u32
                }
            };
            let is_reachable = !theirs.get_control_frame(0).unwrap().unreachable;
            let keep_and_drop = is_reachable.then(|| {
                (
                    keep,
                    theirs.operand_stack_height() - popped - keep - frame.height as u32,
                )
            });
            self.jumps.push(Jump {
                from: at,
                target: self.block(depth).target,
                keep_and_drop,
            });
        };
        match *op {
            Br { relative_depth } | BrOnNonNull { relative_depth } => jump(relative_depth, 0),
            BrOnCast { relative_depth, .. } | BrOnCastFail { relative_depth, .. } => {
                jump(relative_depth, 0)
            }
            BrIf { relative_depth } | BrOnNull { relative_depth } => jump(relative_depth, 1),
            BrTable { ref targets } => targets
                .targets()
                .flatten()
                .chain([targets.default()])
                .for_each(|depth| jump(depth, 1)),
            Block { .. } | Loop { .. } => self.open(at, matches!(op, Loop { .. }), 0),
            If { .. } => {
                self.open(at, false, 0);
                self.add_plain_jump(at);
            }
            Else => {
                self.add_plain_jump(at);
                let false_edge = self.block(0).start_entry;
                self.jumps[false_edge].target = self.place(after);
            }
            TryTable { ref try_table } => {
                try_table
                    .catches
                    .iter()
                    .for_each(|&catch| self.add_handler(theirs, catch, after));
                self.open(at, false, try_table.catches.len());
            }
            End => {
                let block = self.blocks.pop().unwrap();
                self.handlers[block.own_handlers]
                    .iter_mut()
                    .for_each(|handler| handler.range.end = after);
                if !block.is_loop {
                    self.targets[block.target] = (
                        if self.blocks.is_empty() { at } else { after },
                        self.jumps.len() as u32,
                    );
                }
            }
            _ => {}
        }
    }

    fn add_handler(&mut self, theirs: &Theirs, catch: Catch, start: u32) {
        let (tag, with_ref, label) = match catch {
            Catch::One { tag, label } => (Some(tag), false, label),
            Catch::OneRef { tag, label } => (Some(tag), true, label),
            Catch::All { label } => (None, false, label),
            Catch::AllRef { label } => (None, true, label),
        };
        self.handlers.push(Handler {
            range: Span { start, end: 0 },
            tag,
            with_ref,
            target: self.block(label).target as u32,
            height: theirs.get_control_frame(label as usize).unwrap().height as u32,
            entry: 0,
            open_blocks: (theirs.control_stack_height() - label).saturating_sub(2),
        });
    }

    fn finished_handlers(mut self) -> Vec<Handler> {
        for handler in &mut self.handlers {
            (handler.target, handler.entry) = self.targets[handler.target as usize];
        }
        self.handlers.sort_by_key(|handler| handler.range.end);
        self.handlers
    }

    fn compare_table(&self, table: SideTable<'_>) {
        assert_eq!(table.branches.len(), self.jumps.len());
        for ((branch, jump), index) in table.branches.iter().zip(&self.jumps).zip(0..) {
            let (pc_delta, keep, drop) = match branch.adjust() {
                Branch::WIDE => {
                    let wide = table.wide[branch.pc_delta as usize];
                    (wide.pc_delta, wide.keep, wide.drop)
                }
                adjust => (branch.pc_delta, (adjust & 1).into(), (adjust >> 1).into()),
            };
            let goes_to = (
                jump.from.wrapping_add_signed(pc_delta),
                (index + branch.entry_delta()) as u32,
            );
            assert_eq!(
                goes_to, self.targets[jump.target],
                "the jump at {}",
                jump.from
            );
            if let Some(expected) = jump.keep_and_drop {
                assert_eq!(
                    (keep, drop),
                    if expected.1 == 0 { (0, 0) } else { expected },
                    "the jump at {}",
                    jump.from
                );
            }
        }
    }
}
