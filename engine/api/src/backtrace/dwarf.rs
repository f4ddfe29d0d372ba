//! Files, lines and inlined calls, from a module's DWARF sections.

use addr2line::gimli::{self, EndianSlice, LittleEndian};
use breakeven_module::ModuleInfo;

use super::FrameSymbol;

const CODE_SECTION: u8 = 10;

/// A module's debugging information.
pub(super) struct Dwarf<'a> {
    context: addr2line::Context<EndianSlice<'a, LittleEndian>>,
    /// The offset of address 0, which is the first byte of the code section's contents.
    code_start: u32,
}

impl<'a> Dwarf<'a> {
    /// That of `module`, unless it is damaged.
    pub fn of(module: &'a ModuleInfo) -> Option<Self> {
        let sections = gimli::Dwarf::load(|id| {
            let bytes = module.custom_sections(id.name()).next();
            Ok::<_, ()>(EndianSlice::new(bytes.unwrap_or_default(), LittleEndian))
        });
        let code = module.sections.iter().find(|it| it.id == CODE_SECTION)?;
        Some(Self {
            context: addr2line::Context::from_dwarf(sections.ok()?).ok()?,
            code_start: code.contents.start,
        })
    }

    /// The source functions of the instruction at `offset`, the innermost first.
    pub fn symbols(&self, offset: u32) -> Vec<FrameSymbol> {
        let frames = self.context.find_frames((offset - self.code_start).into());
        let Ok(mut frames) = frames.skip_all_loads() else {
            return Vec::new();
        };
        let symbol = |frame: addr2line::Frame<'_, _>| {
            let (function, place) = (frame.function.as_ref(), frame.location.as_ref());
            FrameSymbol {
                name: function.and_then(|function| Some(function.raw_name().ok()?.into())),
                file: place.and_then(|place| place.file).map(String::from),
                line: place.and_then(|place| place.line),
                column: place.and_then(|place| place.column.filter(|&column| column != 0)),
            }
        };
        std::iter::from_fn(|| frames.next().ok()?)
            .map(symbol)
            .collect()
    }
}
