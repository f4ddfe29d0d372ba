//! The tables that take the fast loop from an opcode and its argument to an [`Effect`].
//!
//! ```text
//! column = columns[region[op] + argument]     for a label, the region is the innermost frame's place
//! effect = effects[op][column]
//! ```
//!
//! A column tells apart the cases of one opcode: a local's type, say, or the kind of a label's frame.
//! Column 0 is every case that the loop leaves alone.

use super::effect::Effect;
use super::window::SMALL;
use crate::validate::Ty;
use crate::validate::control::BlockKind;
use crate::validate::table_builder::{Action, CLOSES, JUMPS, LOOPS, OPENS};
use crate::{Immediates, OPS, Op, OpInfo, Operand};

// Where each region of the columns starts. The first stays all zeros, for the opcodes with one case.
pub(super) const ALIGNMENTS: usize = SMALL;
pub(super) const BLOCK_TYPES: usize = 2 * SMALL;
pub(super) const LOCALS: usize = 3 * SMALL;
pub(super) const GLOBALS: usize = 4 * SMALL;
pub(super) const MUTABLE_GLOBALS: usize = 5 * SMALL;
/// One entry: the body's frame again, for `return`.
pub(super) const BODY: usize = FUNCS - 1;
/// After the functions come zeros, which a label past the body's reads, and then the open frames.
pub(super) const FUNCS: usize = 6 * SMALL + 1;

/// The largest natural alignment of a scalar access.
pub(super) const MAX_ALIGN: usize = 3;

/// The column of a block type with no result. The others are their result's [`Ty::column`].
pub(super) const NO_RESULT: u8 = Ty::COLUMNS + 1;

/// How the fast loop's note of a frame stands to the validator's own [`ControlFrame`](crate::validate::control::ControlFrame).
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    /// The loop opened it, and the validator has not heard of it.
    Private,
    /// Both know it, and the loop may close it.
    Shared,
    /// Only the validator may close it: it is the body, or its parent has operands or is unreachable.
    Pinned,
}

/// What the fast loop knows of a frame with no parameters and at most one result.
#[derive(Clone, Copy)]
pub(super) struct Note {
    pub standing: Standing,
    pub kind: BlockKind,
    /// The column of its block type.
    pub result: u8,
}

impl Note {
    const KINDS: [BlockKind; 3] = [BlockKind::Block, BlockKind::Loop, BlockKind::If];
    const STANDINGS: [Standing; 3] = [Standing::Private, Standing::Shared, Standing::Pinned];
    const COLUMNS: u8 = 9 * NO_RESULT;

    pub const fn column(self) -> u8 {
        // The body and the parts of a `try` have the label and the `end` of a block.
        let kind = match self.kind {
            BlockKind::Loop | BlockKind::If => self.kind,
            _ => BlockKind::Block,
        };
        (self.standing as u8 * 3 + kind as u8) * NO_RESULT + self.result
    }

    /// The note of a column other than 0.
    pub const fn of_column(column: u8) -> Self {
        let group = ((column - 1) / NO_RESULT) as usize;
        Self {
            standing: Self::STANDINGS[group / 3],
            kind: Self::KINDS[group % 3],
            result: (column - 1) % NO_RESULT + 1,
        }
    }

    pub const fn is_private(column: u8) -> bool {
        column.wrapping_sub(1) < 3 * NO_RESULT
    }

    pub const fn results(self) -> &'static [Ty] {
        const RESULTS: [&[Ty]; 6] = [
            &[Ty::I32],
            &[Ty::I64],
            &[Ty::F32],
            &[Ty::F64],
            &[Ty::V128],
            &[],
        ];
        RESULTS[self.result as usize - 1]
    }

    const fn label(self) -> &'static [Ty] {
        if matches!(self.kind, BlockKind::Loop) {
            &[]
        } else {
            self.results()
        }
    }

    /// The effect of `op`, whose label or innermost frame this is.
    pub const fn effect(self, op: Op) -> Effect {
        let (label, results) = (self.label(), self.results());
        let is_if = matches!(self.kind, BlockKind::If);
        // A branch with operands to drop is left alone, so that the side table needs no heights.
        match (op, label) {
            (Op::Return, _) => Effect::new(label, &[]).then_dead(),
            (Op::Br, _) => Effect::new(label, &[]).on_exact_stack().then_dead(),
            (Op::BrIf, []) => Effect::new(&[Ty::I32], label).on_exact_stack(),
            (Op::BrIf, &[ty]) => Effect::new(&[ty, Ty::I32], label).on_exact_stack(),
            _ if matches!(self.standing, Standing::Pinned) => Effect::UNFIT,
            (Op::End, _) if !is_if || results.is_empty() => {
                Effect::new(results, results).on_exact_stack().then_fresh()
            }
            (Op::Else, _) if is_if => Effect::new(results, &[]).on_exact_stack().then_fresh(),
            _ => Effect::UNFIT,
        }
    }
}

// The fast loop counts loops and calls in the word that holds the innermost frame's place.
pub(super) const LOOP: u64 = 1 << 32;
pub(super) const CALL: u64 = 1 << 40;

/// What follows from an opcode alone, by opcode.
pub(super) struct Keys {
    pub region: [u32; 256],
    /// All ones if the region is the innermost frame's place.
    pub from_frame: [u32; 256],
    /// How the counts of frames, loops and calls change.
    pub count_change: [i64; 256],
    /// 1 if the side table must hear of it.
    pub is_event: [u8; 256],
    pub action: [Action; 256],
}

/// The cases of one opcode, by column.
pub(crate) type Cases = [Effect; 256];

/// The tables that are the same for every module.
pub(super) struct Plan {
    pub keys: Keys,
    /// Where each opcode's cases start in `effects`, if memory 0 is 32-bit, or 64-bit, or missing.
    starts: [[u16; 256]; 3],
    effects: [Effect; 800],
    len: u16,
}

pub(super) static PLAN: Plan = Plan::new();

/// The effect of an opcode whose signature is in the op table, where an address is an `address`.
pub(super) const fn listed_effect(info: &OpInfo, address: Ty) -> Effect {
    const fn types(operands: &[Operand], address: Ty) -> [Ty; 4] {
        let (mut types, mut index) = ([Ty::BOTTOM; 4], 0);
        while index < operands.len() {
            types[index] = Ty::of_operand(operands[index], address);
            index += 1;
        }
        types
    }
    let (params, results) = (types(info.params, address), types(info.results, address));
    Effect::new(
        params.split_at(info.params.len()).0,
        results.split_at(info.results.len()).0,
    )
}

/// The effect of `op` in the case `column`, which is not 0.
const fn case(op: Op, column: u8, address: Ty) -> Effect {
    const fn block(params: &[Ty], kind: BlockKind, result: u8) -> Effect {
        let mut effect = Effect::new(params, &[]).on_bare_stack();
        effect.frame = Note {
            standing: Standing::Private,
            kind,
            result,
        }
        .column();
        effect
    }
    match op {
        // The loop sets no flags, so it must not be the first to meet a vector.
        Op::GlobalGet if column == Ty::V128.column() => Effect::UNFIT,
        Op::Block => block(&[], BlockKind::Block, column),
        Op::Loop => block(&[], BlockKind::Loop, column),
        Op::If => block(&[Ty::I32], BlockKind::If, column),
        Op::End | Op::Br | Op::BrIf | Op::Return => Note::of_column(column).effect(op),
        Op::LocalGet | Op::GlobalGet => Effect::new(&[], &[Ty::of_column(column)]),
        Op::LocalSet | Op::GlobalSet => Effect::new(&[Ty::of_column(column)], &[]),
        Op::LocalTee => Effect::new(&[Ty::of_column(column)], &[Ty::of_column(column)]),
        Op::Unreachable => Effect::new(&[], &[]).then_dead(),
        Op::Drop => Effect::DROP,
        // Each module has its own cases.
        Op::Call => Effect::UNFIT,
        Op::Select => Effect::new(&[Ty::I32; 3], &[Ty::I32]),
        _ => listed_effect(op.info(), address),
    }
}

impl Plan {
    const fn new() -> Self {
        let keys = Keys {
            region: [0; 256],
            from_frame: [0; 256],
            count_change: [0; 256],
            is_event: [0; 256],
            action: [0; 256],
        };
        // Every opcode starts with the first two effects, which fit no stack.
        let mut plan = Self {
            keys,
            starts: [[0; 256]; 3],
            effects: [Effect::UNFIT; _],
            len: 2,
        };
        let mut row = 0;
        while row < OPS.len() {
            if let (None, None) = (OPS[row].prefix, OPS[row].proposal) {
                plan.add(&OPS[row]);
            }
            row += 1;
        }
        assert!(plan.len as usize + 256 <= plan.effects.len());
        plan
    }

    /// Adds a one-byte opcode.
    const fn add(&mut self, info: &OpInfo) {
        use Immediates as I;
        let (op, code) = (info.op, info.code as usize);
        let (opens, is_relative) = (
            matches!(info.immediates, I::Block),
            matches!(op, Op::End | Op::Br | Op::BrIf),
        );
        let (region, columns) = match (op, info.immediates) {
            _ if is_relative => (0, Note::COLUMNS),
            (Op::Else | Op::RefIsNull, _) => return,
            (Op::Return, _) => (BODY, Note::COLUMNS),
            (Op::Call, _) => (FUNCS, 0),
            (Op::GlobalSet, _) => (MUTABLE_GLOBALS, Ty::COLUMNS),
            (_, I::Global) => (GLOBALS, Ty::COLUMNS),
            (_, I::Local) => (LOCALS, Ty::COLUMNS),
            (_, I::Block) => (BLOCK_TYPES, NO_RESULT),
            (_, I::MemArg(natural)) => (ALIGNMENTS + MAX_ALIGN - natural as usize, 1),
            (_, I::None | I::I32 | I::I64 | I::F32 | I::F64) => (0, 0),
            _ => return,
        };
        self.keys.region[code] = region as u32;
        self.keys.from_frame[code] = if is_relative { !0 } else { 0 };
        self.keys.is_event[code] = (opens || is_relative) as u8;
        self.keys.action[code] = match op {
            Op::Block => OPENS,
            Op::Loop => OPENS | LOOPS,
            Op::If => OPENS | JUMPS,
            Op::End => CLOSES,
            _ => JUMPS,
        };
        self.keys.count_change[code] = match op {
            Op::Loop => 1 + LOOP as i64,
            Op::End => -1,
            Op::Call => CALL as i64,
            _ => opens as i64,
        };
        let start = self.add_cases(op, columns, Ty::I32);
        [
            self.starts[0][code],
            self.starts[1][code],
            self.starts[2][code],
        ] = match info.immediates {
            I::MemArg(_) => [start, self.add_cases(op, columns, Ty::I64), 0],
            _ => [start; 3],
        };
    }

    /// Adds the cases of `op`, or its only one if it has no `columns`, and returns where they start.
    const fn add_cases(&mut self, op: Op, columns: u8, address: Ty) -> u16 {
        let start = self.len;
        let mut column = (columns > 0) as u8;
        while column <= columns {
            self.effects[start as usize + column as usize] = case(op, column, address);
            column += 1;
        }
        self.len += column as u16;
        start
    }

    /// The cases of a one-byte opcode, in a module whose memory 0 is 64-bit, or 32-bit, or missing.
    #[inline]
    pub fn cases(&self, code: usize, is_64: Option<bool>) -> &Cases {
        let start = self.starts[is_64.map_or(2, usize::from)][code];
        self.effects[start.into()..]
            .first_chunk()
            .expect("there is room after the last start")
    }

    /// The effect of a one-byte opcode that is no memory access, in the case `column`.
    #[inline]
    pub fn effect(&self, op: Op, column: u8) -> Effect {
        self.cases(op.info().code as usize, None)[usize::from(column)]
    }
}
