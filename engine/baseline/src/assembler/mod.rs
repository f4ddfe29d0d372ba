//! The code buffer, its labels, and the tables that refer to places in it.
//!
//! Code is written to two sections at once, and laid out at the end:
//!
//! ```text
//! | gap, then prologue | hot code | cold code and jump tables | traps | constants | literals |
//! ```
//!
//! The prologue is written last, into the gap, when it is known what the function has used. The target
//! adds the instructions.

mod layout;
mod literals;
mod recording;
mod stretch;

use breakeven_runtime::Trap;
use breakeven_runtime::code::{CodeInfo, Fixup, Safepoint, Site, Symbol};

use crate::target::{Encoding, Known, LabelUse, MacroAssembler, Tracking};
pub use literals::Literal;
pub use recording::Event;
use recording::Recording;
pub use stretch::{LONGEST as LONGEST_STRETCH, Stretch};

const GAP: usize = LabelUse::PROLOGUE_BYTES;
/// A place is an offset, with its section in the top two bits.
const SECTION_SHIFT: u32 = 30;
const COLD: u32 = 1 << SECTION_SHIFT;
const CONSTANTS: u32 = 2 << SECTION_SHIFT;
const LITERALS: u32 = 3 << SECTION_SHIFT;
const UNBOUND: u32 = u32::MAX;

/// A place in the code, which may be used before it is bound.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Label(u32);

impl Label {
    /// Its number, for an operand to hold.
    #[inline]
    pub const fn number(self) -> u32 {
        self.0
    }

    #[inline]
    pub const fn numbered(number: u32) -> Self {
        Self(number)
    }
}

/// A place that refers to a label.
struct Use {
    place: u32,
    label: Label,
    encoding: LabelUse,
}

#[derive(Default)]
struct Section {
    /// Longer than `len`, so that an instruction is written as whole words.
    bytes: Vec<u8>,
    len: u32,
    tag: u32,
    /// Where the last instruction that cannot be moved starts.
    last_unmovable: u32,
    known: Known,
    sites: Vec<Site>,
    /// Each with its return offset in the section, and its landing pad as a label's number plus one.
    safepoints: Vec<Safepoint>,
}

impl Section {
    fn reset(&mut self, len: usize, tag: u32) {
        (self.len, self.tag, self.last_unmovable) = (len as u32, tag, 0);
        self.known.forget();
        self.sites.clear();
        self.safepoints.clear();
    }

    #[inline(always)]
    fn end(&self) -> usize {
        self.len as usize
    }

    /// The bytes that come next.
    #[inline(always)]
    fn window(&mut self) -> &mut [u8] {
        let range = self.end()..self.end() + 16;
        if range.end > self.bytes.len() {
            return self.grown(range);
        }
        &mut self.bytes[range]
    }

    fn append(&mut self, bytes: &[u8]) {
        self.known.forget();
        for chunk in bytes.chunks(16) {
            self.window()[..chunk.len()].copy_from_slice(chunk);
            self.len += chunk.len() as u32;
        }
    }

    #[cold]
    #[inline(never)]
    fn grown(&mut self, range: std::ops::Range<usize>) -> &mut [u8; 16] {
        self.bytes.resize(range.end + 4096, 0);
        self.bytes[range].first_chunk_mut().expect("sixteen bytes")
    }
}

/// A buffer for one function's code.
#[derive(Default)]
pub struct Assembler {
    current: Section,
    other: Section,
    constants: Vec<(u128, Label)>,
    literals: Vec<(Literal, Label)>,
    labels: Vec<u32>,
    uses: Vec<Use>,
    /// Each with its place for an offset, until the function is laid out.
    fixups: Vec<Fixup>,
    /// The position of the opcode whose access to guarded memory comes next.
    access: u32,
    traps: Vec<(Label, u32, Trap)>,
    /// What the offsets in the hot section must keep their remainders by.
    alignment: usize,
    recording: Option<Recording>,
    /// Where the prologue starts.
    start: usize,
    expected_size: usize,
}

#[allow(dead_code, reason = "no target needs them all")]
impl Assembler {
    /// Starts a function.
    pub fn reset(&mut self, expected_size: usize) {
        self.expected_size = expected_size;
        self.current.reset(GAP, 0);
        self.other.reset(0, COLD);
        self.constants.clear();
        self.literals.clear();
        self.labels.clear();
        self.uses.clear();
        self.traps.clear();
        self.fixups.clear();
        (self.alignment, self.recording) = (1, None);
    }

    /// The bytes of code so far.
    #[inline]
    pub fn size(&self) -> usize {
        self.current.end() + self.other.end()
    }

    /// A guess at the size of the finished code, by which a target chooses between short and long branches.
    #[inline]
    pub fn expected_size(&self) -> usize {
        self.expected_size
    }

    /// What the target remembers of this section's code.
    #[inline(always)]
    pub fn known(&mut self) -> &mut Known {
        &mut self.current.known
    }

    /// Takes back the last `len` bytes, to which nothing refers.
    #[inline]
    pub fn rewind(&mut self, len: u32) {
        self.current.len -= len;
    }

    /// Goes from the hot section to the cold, or back.
    #[inline]
    pub fn switch_section(&mut self) {
        if !self.switch_recording() {
            std::mem::swap(&mut self.current, &mut self.other);
        }
    }

    /// Whether an instruction fits without the buffer growing.
    #[inline(always)]
    pub fn has_room(&self) -> bool {
        self.current.end() + 16 <= self.current.bytes.len()
    }

    /// Appends the low `len` bytes of `word`.
    #[inline(always)]
    pub fn put(&mut self, word: u64, len: usize) {
        self.current.window()[..8].copy_from_slice(&word.to_le_bytes());
        self.current.len += len as u32;
    }

    /// Does that twice. The first length is less than 8.
    #[inline(always)]
    pub fn put_two(&mut self, first: u64, first_len: usize, second: u64, second_len: usize) {
        let window = self.current.window();
        window[..8].copy_from_slice(&first.to_le_bytes());
        window[first_len % 8..][..8].copy_from_slice(&second.to_le_bytes());
        self.current.len += (first_len + second_len) as u32;
    }

    #[inline]
    fn place(&self) -> u32 {
        self.current.len | self.current.tag
    }

    #[inline]
    pub fn label(&mut self) -> Label {
        self.labels.push(UNBOUND);
        Label(self.labels.len() as u32 - 1)
    }

    #[inline]
    pub fn bind(&mut self, label: Label) {
        self.note(Event::Bind(label));
        self.labels[label.0 as usize] = self.place();
        self.current.known.forget();
    }

    /// A label that is bound here.
    #[inline]
    pub fn here(&mut self) -> Label {
        let label = self.label();
        self.bind(label);
        label
    }

    /// Notes a use of a label, which starts `ahead` bytes from here.
    #[inline]
    pub fn use_label(&mut self, ahead: u32, label: Label, encoding: LabelUse) {
        let place = self.place() + ahead;
        self.uses.push(Use {
            place,
            label,
            encoding,
        });
    }

    pub fn last_label_use(&mut self) -> &mut LabelUse {
        &mut self.uses.last_mut().expect("a label was used").encoding
    }

    /// The distance from here to a label, which is negative and short only if it is bound in this section.
    #[inline]
    pub fn distance_back(&self, label: Label) -> i64 {
        i64::from(self.labels[label.0 as usize]) - i64::from(self.place())
    }

    /// Notes that the next instruction refers to a label without a listed use.
    #[inline]
    pub fn mark_unmovable(&mut self) {
        self.current.last_unmovable = self.current.len;
    }

    /// What has been written to this section.
    pub fn written(&mut self) -> &mut [u8] {
        &mut self.current.bytes[..self.current.len as usize]
    }

    /// How far the hot section's end lies past a multiple of `alignment`, as it will once the code is
    /// published. The alignment is a power of two, of at most 32.
    #[inline]
    pub fn offset_within(&mut self, alignment: usize) -> usize {
        self.alignment = self.alignment.max(alignment);
        self.current.end() % alignment
    }

    /// Appends `len` bytes of room for a symbol.
    #[inline]
    pub fn symbol(&mut self, symbol: Symbol, len: usize) {
        let offset = self.place();
        self.fixups.push(Fixup { offset, symbol });
        self.put(0, len);
    }

    /// Says which opcode the next instruction belongs to, and what a fault in it means.
    #[inline]
    pub fn site(&mut self, position: u32, trap: Option<Trap>) {
        self.current
            .sites
            .push(Site::new(self.current.end(), position, trap));
    }

    /// Says which opcode the coming accesses to guarded memory belong to. A later one may make them.
    #[inline]
    pub fn expect_access(&mut self, position: u32) {
        self.access = position;
    }

    /// Says that the next instruction is such an access.
    pub fn access_site(&mut self) {
        self.site(self.access, Some(Trap::MemoryOutOfBounds));
    }

    /// Gives the call that was just emitted its roots and its handler.
    pub fn safepoint(&mut self, roots: u32, landing_pad: Option<Label>) {
        self.current.safepoints.push(Safepoint {
            return_offset: self.current.len,
            landing_pad: landing_pad.map_or(0, |label| label.0 + 1),
            roots,
        });
    }

    /// A label at which code traps.
    pub fn trap_label(&mut self, position: u32, trap: Trap) -> Label {
        if let Some(&(label, ..)) = self.traps.last().filter(|t| (t.1, t.2) == (position, trap)) {
            return label;
        }
        let label = self.label();
        self.traps.push((label, position, trap));
        label
    }

    /// Puts what `emit` writes in front of the hot section. It may refer to labels, but not bind any.
    pub fn prepend(&mut self, emit: impl FnOnce(&mut Self)) {
        let (end, uses) = (self.current.end(), self.uses.len());
        emit(self);
        let prologue = end..self.current.end();
        self.start = GAP - prologue.len();
        self.current.bytes.copy_within(prologue, self.start);
        self.current.len = end as u32;
        for each in &mut self.uses[uses..] {
            each.place -= (end - self.start) as u32;
        }
    }

    /// Lays the function out, and fills in its sites and safepoints. If a branch does not reach its label,
    /// the error is the size to expect next time.
    pub fn finish(&mut self, info: &mut CodeInfo) -> Result<Layout, usize> {
        self.switch_section();
        for index in 0..self.traps.len() {
            let (label, position, trap) = self.traps[index];
            self.bind(label);
            self.trap(position, trap);
        }
        self.switch_section();

        let first = self.start & !(self.alignment - 1);
        let (hot, cold) = (&mut self.current, &self.other);
        let (cold_start, mut end) = (hot.end(), hot.end() + cold.end());
        if !self.constants.is_empty() || !self.literals.is_empty() {
            let alignment = if self.constants.is_empty() { 8 } else { 16 };
            end = first + (end - first).next_multiple_of(alignment);
        }
        let literals = end + 16 * self.constants.len();
        let layout = Layout {
            starts: [0, cold_start, end, literals],
            first,
            entry: self.start,
        };
        let total = literals + 8 * self.literals.len();
        if hot.bytes.len() < total {
            hot.bytes.resize(total, 0);
        }
        hot.bytes[first..self.start].fill(LabelUse::FILLER);
        hot.bytes[cold_start..][..cold.end()].copy_from_slice(&cold.bytes[..cold.end()]);
        hot.bytes[cold_start + cold.end()..end].fill(LabelUse::FILLER);
        for (bytes, (bits, _)) in hot.bytes[end..].chunks_exact_mut(16).zip(&self.constants) {
            bytes.copy_from_slice(&bits.to_le_bytes());
        }
        for (bytes, &(literal, label)) in
            (hot.bytes[literals..].chunks_exact_mut(8)).zip(&self.literals)
        {
            match literal {
                Literal::Bits(bits) => bytes.copy_from_slice(&bits.to_le_bytes()),
                Literal::Symbol(symbol) => {
                    bytes.fill(0);
                    let offset = self.labels[label.0 as usize];
                    self.fixups.push(Fixup { offset, symbol });
                }
            }
        }
        hot.len = total as u32;
        for each in &self.uses {
            let place = self.labels[each.label.0 as usize];
            assert_ne!(place, UNBOUND, "a label that is used is bound");
            let at = layout.index(each.place);
            let distance = layout.index(place) as i32 - at as i32;
            if !each.encoding.resolve(&mut hot.bytes[at..], distance) {
                assert!(total > self.expected_size, "a long branch was needed");
                return Err(total);
            }
        }
        for fixup in &mut self.fixups {
            fixup.offset = layout.offset(fixup.offset);
        }

        info.sites.reserve_exact(hot.sites.len() + cold.sites.len());
        for section in [&*hot, cold] {
            let offset = |within: u32| layout.offset(within | section.tag);
            let start = layout.index(section.tag) as i32 - first as i32;
            info.sites
                .extend(section.sites.iter().map(|site| site.moved(start)));
            info.safepoints
                .extend(section.safepoints.iter().map(|at| Safepoint {
                    return_offset: offset(at.return_offset),
                    landing_pad: match at.landing_pad {
                        0 => 0,
                        number => layout.offset(self.labels[number as usize - 1]),
                    },
                    roots: at.roots,
                }));
        }
        Ok(layout)
    }

    /// The finished code.
    pub fn code(&self, layout: &Layout) -> &[u8] {
        &self.current.bytes[layout.first..self.current.end()]
    }

    /// The finished code's fixups.
    pub fn fixups(&self) -> &[Fixup] {
        &self.fixups
    }

    /// A label's offset in the finished code.
    pub fn offset(&self, layout: &Layout, label: Label) -> u32 {
        layout.offset(self.labels[label.0 as usize])
    }
}

/// Where each section of a finished function lies in the buffer.
pub struct Layout {
    starts: [usize; 4],
    first: usize,
    entry: usize,
}

impl Layout {
    #[inline]
    fn index(&self, place: u32) -> usize {
        self.starts[(place >> SECTION_SHIFT) as usize] + (place % COLD) as usize
    }

    #[inline]
    fn offset(&self, place: u32) -> u32 {
        (self.index(place) - self.first) as u32
    }

    /// The prologue's offset in the finished code.
    pub fn entry(&self) -> u32 {
        (self.entry - self.first) as u32
    }
}
