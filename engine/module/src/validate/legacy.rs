//! The typing rules of legacy exceptions, and validating a body's [translation](crate::legacy).

use super::control::BlockKind;
use super::{Signature, Ty, Types, Validator};
use crate::legacy::LegacyOp;
use crate::{BlockType, BodyFacts, Error, Proposal, Result};

impl Validator<'_> {
    /// Validates the legacy instruction whose opcode has just been read.
    #[cold]
    pub(super) fn legacy_instruction(&mut self, op: LegacyOp) -> Result<()> {
        self.require(Proposal::LegacyExceptions, op.text())?;
        self.has_legacy = true;
        match (op, self.frame().kind) {
            (LegacyOp::Try, _) => self.block(BlockKind::Try),
            (LegacyOp::Catch, BlockKind::Try | BlockKind::Catch) => {
                let tag = self.cursor.u32()?;
                self.begin_arm(BlockKind::Catch, self.tag_payload(tag)?)
            }
            (LegacyOp::CatchAll, BlockKind::Try | BlockKind::Catch) => {
                self.begin_arm(BlockKind::CatchAll, Types::NONE)
            }
            (LegacyOp::Delegate, BlockKind::Try) => {
                let depth = self.cursor.u32()?;
                self.end()?;
                self.label(depth).map(drop)
            }
            (LegacyOp::Rethrow, _) => {
                let depth = self.cursor.u32()?;
                self.label(depth)?;
                let kind = self.frames[self.frames.len() - 1 - depth as usize].kind;
                self.ensure(
                    matches!(kind, BlockKind::Catch | BlockKind::CatchAll),
                    "invalid rethrow label: it must name a `catch` or a `catch_all`",
                )?;
                self.leave(Types::NONE)
            }
            _ => Err(self.cursor.malformed("END opcode expected")),
        }
    }

    fn begin_arm(&mut self, kind: BlockKind, payload: Types) -> Result<()> {
        self.finish_arm()?;
        let frame = self.frame_mut();
        (frame.kind, frame.unreachable) = (kind, false);
        self.push_all(payload)
    }

    /// Translates the body of `func`, which has just been found valid, and validates the result.
    #[cold]
    pub(super) fn translated_body(&mut self, func: u32) -> Result<BodyFacts> {
        self.builder.abandon();
        self.module.translate(func, self.facts.num_locals)?;
        // The module needs what it has, and not what its translation does.
        let features = self.features;
        let facts = self.body(func);
        self.features = features;
        facts
    }

    /// `error`, which is about a position in the code being validated, at its offset in the module.
    #[cold]
    pub(super) fn in_original(&self, error: Error) -> Error {
        let offset = self.code.base + error.offset() as u32;
        error.at(self.module.original_offset(offset) as usize)
    }

    /// Reads the block type of a translation, if it is a landing.
    #[cold]
    pub(super) fn landing(&mut self) -> Option<Signature> {
        let mut reader = self.reader_at(self.cursor.position);
        let BlockType::Landing(landing) = reader.block_type() else {
            return None;
        };
        self.cursor.position = (reader.offset() - self.code.base) as usize;
        let context = &self.module.context;
        let params = match landing.params() {
            Some(index) => context.get_signature(index)?.signature.params,
            None => Types::NONE,
        };
        let results = match landing.tag() {
            Some(tag) => context.pooled(context.caught(tag, landing.with_ref)),
            None if landing.with_ref => Types::one(Ty::EXNREF),
            None => Types::NONE,
        };
        Some(Signature { params, results })
    }
}
