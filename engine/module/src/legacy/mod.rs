//! Legacy exceptions: `try`, `catch`, `catch_all`, `delegate` and `rethrow`.
//!
//! No tier knows them. A body that has one is validated as it is, [translated](translate) to
//! `try_table`, and validated again, which gives the facts and the side table of the code that runs.
//!
//! A translation has offsets of its own, past the module's end: the code section is laid out there
//! once more, stretched by a constant factor. So an offset still names one instruction of the module,
//! whichever thread translated its body and when.

mod landing;
mod outline;
mod translate;

use std::sync::OnceLock;

pub use landing::Landing;

use crate::{Error, ErrorKind, ModuleInfo, Result, Span, ValType};

/// Every offset is less than this, which leaves its top bit to the tiers.
const OFFSETS: u32 = 1 << 31;

/// An opcode of legacy exceptions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LegacyOp {
    Try,
    Catch,
    CatchAll,
    Delegate,
    Rethrow,
}

impl LegacyOp {
    #[inline]
    pub fn from_byte(byte: u8) -> Option<Self> {
        Some(match byte {
            0x06 => Self::Try,
            0x07 => Self::Catch,
            0x09 => Self::Rethrow,
            0x18 => Self::Delegate,
            0x19 => Self::CatchAll,
            _ => return None,
        })
    }

    /// Its name in the text format.
    pub fn text(self) -> &'static str {
        match self {
            Self::Try => "try",
            Self::Catch => "catch",
            Self::CatchAll => "catch_all",
            Self::Delegate => "delegate",
            Self::Rethrow => "rethrow",
        }
    }
}

/// Bytes that hold code: a module's own, or those of a translated body.
#[derive(Clone, Copy, Debug)]
pub struct Code<'a> {
    /// The bytes, which stay where they are for as long as the module lives.
    pub bytes: &'a [u8],
    /// The offset of the first.
    pub base: u32,
}

/// A body without its legacy instructions.
#[derive(Debug)]
struct Translation {
    bytes: Box<[u8]>,
    base: u32,
    /// In order, the first starting at 0.
    runs: Box<[Run]>,
}

/// Where a stretch of a translation comes from.
#[derive(Clone, Copy, Debug)]
struct Run {
    /// Its position in the translation.
    start: u32,
    /// The offset in the module of the instruction that it starts with or stands for.
    origin: u32,
    /// Whether it is the module's own bytes, and not what replaces one instruction.
    is_copy: bool,
}

/// A module's translated bodies.
#[derive(Debug)]
pub(crate) struct Translations {
    /// By defined function.
    bodies: Box<[OnceLock<Box<Translation>>]>,
    /// The validator's pool of types in the tiers' form, for the signatures of [`Landing`]s.
    pool: Box<[ValType]>,
}

impl ModuleInfo {
    /// The code that the valid function `func` runs: its body or, if that has legacy exceptions, its
    /// translation.
    #[inline]
    pub fn code(&self, func: u32) -> Span {
        self.translation(func)
            .map_or(self.body(func).span, |translation| Span {
                start: translation.base,
                end: translation.base + translation.bytes.len() as u32,
            })
    }

    /// The bytes that hold the code at `offset`.
    #[inline]
    pub fn code_at(&self, offset: u32) -> Code<'_> {
        let (bytes, base) = match self.translation_at(offset) {
            None => (&*self.bytes, 0),
            Some(translation) => (&*translation.bytes, translation.base),
        };
        Code { bytes, base }
    }

    /// The offset in the module's bytes of the instruction that runs at `offset`.
    pub fn original_offset(&self, offset: u32) -> u32 {
        let Some(Translation { base, runs, .. }) = self.translation_at(offset) else {
            return offset;
        };
        let position = offset - base;
        let run = runs[runs.partition_point(|run| run.start <= position) - 1];
        run.origin + if run.is_copy { position - run.start } else { 0 }
    }

    /// The first offset that a translation can have.
    #[inline]
    fn translations_start(&self) -> u32 {
        self.bytes.len() as u32 + 1
    }

    #[inline]
    fn translation(&self, func: u32) -> Option<&Translation> {
        let bodies = &self.translations.get()?.bodies;
        Some(bodies[(func - self.imported.funcs) as usize].get()?)
    }

    #[inline]
    fn translation_at(&self, offset: u32) -> Option<&Translation> {
        self.stretched_at(offset.checked_sub(self.translations_start())?)
    }

    /// The translation at `position` in the stretched code section.
    #[cold]
    fn stretched_at(&self, position: u32) -> Option<&Translation> {
        let original = self.code_range().start + position.checked_div(self.stretch()?)?;
        let index = self.bodies.partition_point(|body| body.span.end < original);
        let func = (index < self.bodies.len()).then(|| self.imported.funcs + index as u32)?;
        self.translation(func).or_else(|| {
            // Precompiled code names offsets in bodies that this process has never read.
            let registry = self.registry.registry();
            registry.critical(|| self.ensure_valid(func).ok())?;
            self.translation(func)
        })
    }

    /// How many offsets each byte of the code section has, if there is one.
    fn stretch(&self) -> Option<u32> {
        (OFFSETS - self.translations_start()).checked_div(self.code_range().len() as u32)
    }

    /// Translates the valid body of `func`, which has `num_locals` locals.
    pub(crate) fn translate(&self, func: u32, num_locals: u32) -> Result<()> {
        let (code, body) = (self.code_range(), self.body(func).span);
        let translations = self.translations.get_or_init(|| Translations {
            bodies: self.bodies.iter().map(|_| OnceLock::new()).collect(),
            pool: self.context.unpacked_pool(),
        });
        let (bytes, runs) = translate::body(self, body, num_locals);
        let stretch = self.stretch().expect("there is code");
        let room = body.len() * stretch;
        if bytes.len() > room as usize {
            let message = format_args!(
                "too much code with legacy exceptions: this body takes {} bytes with `try_table`, \
                 and a module of this size has room for {room}",
                bytes.len()
            );
            return Err(Error::new(ErrorKind::Limit, body.start as usize, message));
        }
        let translation = Translation {
            bytes: bytes.into(),
            base: self.translations_start() + (body.start - code.start) * stretch,
            runs: runs.into(),
        };
        // If two threads race, they made the same.
        let _ = translations.bodies[(func - self.imported.funcs) as usize].set(translation.into());
        Ok(())
    }
}
