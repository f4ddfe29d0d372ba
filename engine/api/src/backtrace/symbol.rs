//! Where a frame is in its source.

use std::fmt;

use crate::Module;

/// A function of the source that a frame is in, by its module's DWARF sections.
#[derive(Clone, Debug)]
pub struct FrameSymbol {
    pub(super) name: Option<String>,
    pub(super) file: Option<String>,
    pub(super) line: Option<u32>,
    pub(super) column: Option<u32>,
}

impl FrameSymbol {
    /// The function's name, which may be mangled.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The source file.
    pub fn file(&self) -> Option<&str> {
        self.file.as_deref()
    }

    /// The line, counting from 1.
    pub fn line(&self) -> Option<u32> {
        self.line
    }

    /// The column, counting from 1.
    pub fn column(&self) -> Option<u32> {
        self.column
    }

    /// Writes a line that says where it is, if that is known.
    pub(super) fn write_place(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(file) = self.file() else {
            return Ok(());
        };
        write!(f, "\n{:20}at {}", "", Printable(file))?;
        let mut numbers = [self.line, self.column].into_iter().map_while(|it| it);
        numbers.try_for_each(|number| write!(f, ":{number}"))
    }
}

/// The symbols of each frame. A module's DWARF is read once, however many frames it has.
#[cfg(feature = "addr2line")]
pub(super) fn of_frames(frames: &[(Module, u32)]) -> Vec<Vec<FrameSymbol>> {
    let mut read = std::collections::HashMap::new();
    let symbols = frames.iter().map(|(module, offset)| {
        let dwarf = read.entry(std::ptr::from_ref(module.info()));
        let dwarf = dwarf.or_insert_with(|| super::dwarf::Dwarf::of(module.info()));
        dwarf.as_ref().map(|dwarf| dwarf.symbols(*offset))
    });
    symbols.map(Option::unwrap_or_default).collect()
}

#[cfg(not(feature = "addr2line"))]
pub(super) fn of_frames(frames: &[(Module, u32)]) -> Vec<Vec<FrameSymbol>> {
    vec![Vec::new(); frames.len()]
}

/// A guest's text, with whatever a terminal would act on escaped.
pub(super) struct Printable<'a>(pub &'a str);

impl fmt::Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|char| match char {
            '\'' | '"' | '\\' => write!(f, "{char}"),
            _ => write!(f, "{}", char.escape_debug()),
        })
    }
}
