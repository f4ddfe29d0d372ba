//! Repeating a stretch of code in place of a jump to it.

use breakeven_runtime::code::{Fixup, Site};

use super::recording::Piece;
use super::{Assembler, COLD, Event, Label, Use};

/// The longest stretch, in bytes.
pub const LONGEST: u32 = 128;

/// Some code, with its uses of labels, fixups and sites placed from its start.
///
/// A copy does what the original does: it refers to the same labels.
#[derive(Default)]
pub struct Stretch {
    bytes: Vec<u8>,
    uses: Vec<Use>,
    fixups: Vec<Fixup>,
    sites: Vec<Site>,
    /// All of it instead, if the assembler is recording.
    pieces: Vec<Piece>,
}

impl Assembler {
    /// The hot code from a label to here, unless it is long or cannot be moved.
    pub fn stretch_from(&mut self, label: Label) -> Option<Stretch> {
        if self.note(Event::Nothing) {
            return Some(Stretch {
                pieces: self.recording.as_ref()?.since(label, LONGEST as usize)?,
                ..Stretch::default()
            });
        }
        let (start, hot) = (self.labels[label.0 as usize], &self.current);
        let has_safepoint = (hot.safepoints.last()).is_some_and(|last| last.return_offset > start);
        if hot.len - start > LONGEST || hot.last_unmovable >= start || has_safepoint {
            return None;
        }
        let uses = (self.uses.iter().rev())
            .filter(|each| each.place < COLD)
            .map_while(|each| Some(each.at(each.place.checked_sub(start)?)));
        let fixups = (self.fixups.iter().rev())
            .filter(|fixup| fixup.offset < COLD)
            .map_while(|&Fixup { offset, symbol }| {
                let offset = offset.checked_sub(start)?;
                Some(Fixup { offset, symbol })
            });
        let first_site = (hot.sites).partition_point(|site| site.code_offset() < start as usize);
        let sites = hot.sites[first_site..].iter();
        Some(Stretch {
            bytes: hot.bytes[start as usize..hot.end()].to_vec(),
            uses: uses.collect(),
            fixups: fixups.collect(),
            sites: sites.map(|site| site.moved(-(start as i32))).collect(),
            pieces: Vec::new(),
        })
    }

    /// Appends a copy of a stretch.
    pub fn repeat(&mut self, stretch: &Stretch) {
        self.note(Event::Nothing);
        if let Some(recording) = &mut self.recording {
            return recording.current.extend(&stretch.pieces);
        }
        let (place, section) = (self.place(), &mut self.current);
        let uses = stretch.uses.iter();
        (self.uses).extend(uses.map(|each| each.at(place + each.place)));
        self.fixups
            .extend(stretch.fixups.iter().map(|&fixup| Fixup {
                offset: place + fixup.offset,
                ..fixup
            }));
        let (start, sites) = (section.len as i32, stretch.sites.iter());
        section.sites.extend(sites.map(|site| site.moved(start)));
        section.append(&stretch.bytes);
    }
}

impl Use {
    pub(super) fn at(&self, place: u32) -> Self {
        Self { place, ..*self }
    }
}
