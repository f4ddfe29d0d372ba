//! Writing code down without its jumps, so that it can be [laid out](super::layout) in another order.
//!
//! While the assembler records, all code goes to one section. Whatever depends on where code lies is only
//! noted, and cuts the code into pieces that can be moved.

use std::ops::Range;

use breakeven_runtime::code::{Fixup, Safepoint};

use super::{Assembler, CONSTANTS, Label, Section, UNBOUND, Use};
use crate::target::{Cond, Tracking};

/// What ends a piece.
#[derive(Clone, Copy, PartialEq)]
pub enum Event {
    Bind(Label),
    /// Always, or on a condition.
    Jump(Option<Cond>, Label),
    /// A jump that has turned out to be to a trap.
    Trap(Option<Cond>, Label),
    /// Of a defined function.
    Call(u32),
    TailCall(u32),
    /// The code from here on runs this often. Code out of line is otherwise taken never to run.
    Count(f32),
    /// Control does not go on. The code that leads here is worth this many bytes to copy, in place of a jump to it.
    Stop(u32),
    /// Nothing that has to be done again.
    Nothing,
}

/// How much the assembler holds of each thing.
#[derive(Clone, Copy, Default)]
struct Extent {
    bytes: u32,
    uses: u32,
    fixups: u32,
    sites: u32,
    safepoints: u32,
}

/// Some code that can be moved, and what follows it.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    start: Extent,
    end: Extent,
    pub then: Event,
}

impl Piece {
    pub fn len(&self) -> usize {
        (self.end.bytes - self.start.bytes) as usize
    }

    fn range(&self, of: impl Fn(Extent) -> u32) -> Range<usize> {
        of(self.start) as usize..of(self.end) as usize
    }
}

#[derive(Default)]
pub(super) struct Recording {
    /// The pieces of the section being written, and of the other.
    pub current: Vec<Piece>,
    pub other: Vec<Piece>,
    /// Where the next starts.
    next: Extent,
}

impl Recording {
    /// The pieces from a label to the last event, to be recorded again; unless they are many or make a call.
    pub fn since(&self, label: Label, most_bytes: usize) -> Option<Vec<Piece>> {
        let mut recent = self.current.iter().rev().take(most_bytes);
        let count = recent.position(|piece| piece.then == Event::Bind(label))?;
        let mut pieces = self.current[self.current.len() - count..].to_vec();
        for piece in &mut pieces {
            match piece.then {
                Event::Call(_) | Event::TailCall(_) => return None,
                Event::Bind(_) | Event::Count(_) => piece.then = Event::Nothing,
                _ => {}
            }
        }
        (pieces.iter().map(Piece::len).sum::<usize>() <= most_bytes).then_some(pieces)
    }
}

/// What the pieces of a finished recording are cut from.
pub(super) struct Source {
    section: Section,
    uses: Vec<Use>,
    fixups: Vec<Fixup>,
}

impl Assembler {
    /// Starts to record, before any code.
    pub fn record(&mut self) {
        let next = self.extent();
        self.recording = Some(Recording {
            next,
            ..Recording::default()
        });
    }

    #[inline(always)]
    pub fn is_recording(&self) -> bool {
        self.recording.is_some()
    }

    fn extent(&self) -> Extent {
        Extent {
            bytes: self.current.len,
            uses: self.uses.len() as u32,
            fixups: self.fixups.len() as u32,
            sites: self.current.sites.len() as u32,
            safepoints: self.current.safepoints.len() as u32,
        }
    }

    /// Notes an event if the assembler is recording, and says whether it is. Its code is then left for later.
    #[inline(always)]
    pub fn note(&mut self, event: Event) -> bool {
        self.is_recording() && self.cut(event)
    }

    #[inline(never)]
    fn cut(&mut self, then: Event) -> bool {
        let end = self.extent();
        self.current.known.forget();
        let recording = self.recording.as_mut().expect("it is recording");
        let start = std::mem::replace(&mut recording.next, end);
        recording.current.push(Piece { start, end, then });
        true
    }

    /// Goes to the other section if the assembler is recording, and says whether it is.
    #[inline(always)]
    pub(super) fn switch_recording(&mut self) -> bool {
        self.note(Event::Nothing);
        let recording = self.recording.as_mut();
        (recording.map(|it| std::mem::swap(&mut it.current, &mut it.other))).is_some()
    }

    /// Stops recording, and leaves the assembler with no code and no label bound, but for its constants.
    pub(super) fn take_recording(&mut self) -> Option<(Recording, Source)> {
        for _ in 0..2 {
            self.note(Event::Stop(0));
            self.switch_section();
        }
        let recording = self.recording.take()?;
        let source = Source {
            section: std::mem::take(&mut self.current),
            uses: std::mem::take(&mut self.uses),
            fixups: std::mem::take(&mut self.fixups),
        };
        self.current.reset(super::GAP, 0);
        for place in self.labels.iter_mut().filter(|place| **place < CONSTANTS) {
            *place = UNBOUND;
        }
        Some((recording, source))
    }

    /// Appends a piece's code.
    pub(super) fn paste(&mut self, source: &Source, piece: &Piece) {
        let distance = self.place() as i32 - piece.start.bytes as i32;
        let moved = |place: u32| place.wrapping_add_signed(distance);
        let uses = source.uses[piece.range(|it| it.uses)].iter();
        self.uses
            .extend(uses.map(|each| each.at(moved(each.place))));
        let fixups = source.fixups[piece.range(|it| it.fixups)].iter();
        self.fixups.extend(fixups.map(|&fixup| Fixup {
            offset: moved(fixup.offset),
            ..fixup
        }));
        let (from, to) = (&source.section, &mut self.current);
        let sites = from.sites[piece.range(|it| it.sites)].iter();
        to.sites.extend(sites.map(|site| site.moved(distance)));
        let safepoints = from.safepoints[piece.range(|it| it.safepoints)].iter();
        to.safepoints.extend(safepoints.map(|&at| Safepoint {
            return_offset: moved(at.return_offset),
            ..at
        }));
        to.append(&from.bytes[piece.range(|it| it.bytes)]);
    }
}
