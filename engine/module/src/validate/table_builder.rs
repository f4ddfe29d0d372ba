//! Building side tables.
//!
//! Until its function ends, an entry holds its opcode's offset and the number of its target. One
//! last pass turns those into distances, so nothing has to be patched when a block closes.

use super::{Branch, TableLocation, Tables, WideBranch};

/// A place to jump to.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Target {
    pub offset: u32,
    /// The index in its function of the first entry at or after `offset`.
    pub entry: u32,
}

/// An open block.
#[derive(Clone, Copy, Debug, Default)]
struct Label {
    /// The number of the target that its branches go to.
    target: u32,
    /// The number of the target that its `end` sets: the same, or for a loop the unused 0.
    end: u32,
    /// How many operands lie under its own.
    height: u32,
    /// How many operands a branch to it takes.
    keep: u32,
}

/// What a control instruction does to the table: a set of the constants below.
pub(super) type Action = u8;

/// It opens a block.
pub(super) const OPENS: Action = 1;
/// It has an entry, which goes to the block that it names or opens.
pub(super) const JUMPS: Action = 2;
/// It closes the innermost block.
pub(super) const CLOSES: Action = 4;
/// The block that it opens is a loop.
pub(super) const LOOPS: Action = 8;

/// A control instruction.
#[derive(Clone, Copy)]
pub(super) struct Event {
    pub action: Action,
    /// The offset of its opcode.
    pub at: u32,
    /// How many blocks out it jumps.
    pub depth: u32,
    /// How many operands the label of the block that it opens takes.
    pub keep: u32,
}

#[derive(Debug, Default)]
pub(super) struct TableBuilder {
    /// The tables of the functions so far.
    pub tables: Tables,
    // The rest is about one function. These vectors are longer than what is in use, so that an event
    // can write a next item to each whether or not it adds one.
    entries: Vec<Branch>,
    targets: Vec<Target>,
    labels: Vec<Label>,
    num_entries: u32,
    num_targets: u32,
    num_labels: u32,
    first_wide: usize,
}

fn lengthen<T: Copy>(items: &mut Vec<T>, len: usize, filler: T) {
    if items.len() <= len {
        items.resize(len + 256, filler);
    }
}

impl TableBuilder {
    /// Starts the next function's table.
    pub fn begin(&mut self) {
        (self.num_entries, self.num_targets, self.num_labels) = (0, 1, 0);
        self.first_wide = self.tables.wide.len();
    }

    /// Forgets the function that was begun last.
    pub fn abandon(&mut self) {
        self.tables.wide.truncate(self.first_wide);
    }

    /// The code at `offset`, which comes after every entry so far.
    pub fn here(&self, offset: usize) -> Target {
        Target {
            offset: offset as u32,
            entry: self.num_entries,
        }
    }

    /// Records instructions that all run with `height` operands under those that they pass on.
    ///
    /// Actions follow each other unpredictably, so this does not branch on them.
    #[inline(always)]
    pub fn record(&mut self, events: impl ExactSizeIterator<Item = Event>, height: u32) {
        let Self {
            mut num_entries,
            mut num_targets,
            mut num_labels,
            ..
        } = *self;
        lengthen(
            &mut self.entries,
            num_entries as usize + events.len(),
            Branch {
                pc_delta: 0,
                packed: 0,
            },
        );
        lengthen(
            &mut self.targets,
            num_targets as usize + events.len(),
            Target::default(),
        );
        lengthen(
            &mut self.labels,
            num_labels as usize + events.len(),
            Label::default(),
        );
        let (entries, targets, labels) = (
            &mut self.entries[..],
            &mut self.targets[..],
            &mut self.labels[..],
        );
        for Event {
            action,
            at,
            depth,
            keep,
        } in events
        {
            let does = |what: Action| u32::from(action & what != 0);
            let end = num_targets & does(LOOPS).wrapping_sub(1);
            labels[num_labels as usize] = Label {
                target: num_targets,
                end,
                height,
                keep,
            };

            num_labels += does(OPENS);

            let label = labels[(num_labels - 1 - depth) as usize];
            let mut entry = Branch {
                pc_delta: at as i32,
                packed: (label.target << 8) as i32,
            };
            if height > label.height && action & JUMPS != 0 {
                entry = adjusted(
                    entry,
                    label.keep,
                    height - label.height,
                    &mut self.tables.wide,
                    self.first_wide,
                );
            }
            entries[num_entries as usize] = entry;

            // A block's target is its opcode until its `end` moves it.
            let set = std::hint::select_unpredictable(action & CLOSES != 0, label.end, num_targets);
            targets[set as usize] = Target {
                offset: at + does(CLOSES),
                entry: num_entries,
            };
            num_targets += does(OPENS);
            num_entries += does(JUMPS);
            num_labels -= does(CLOSES);
        }
        (self.num_entries, self.num_targets, self.num_labels) =
            (num_entries, num_targets, num_labels);
    }

    /// As [`record`](Self::record), for one instruction.
    pub fn record_one(&mut self, event: Event, height: u32) {
        self.record(std::iter::once(event), height);
    }

    /// Adds the entry of the `else` at `at`, and sends the false edge of its `if` past it.
    pub fn record_else(&mut self, at: u32) {
        self.record_one(
            Event {
                action: JUMPS,
                at,
                depth: 0,
                keep: 0,
            },
            0,
        );
        // Until the `if` closes, its target is its own opcode, whose entry is the false edge.
        let false_edge =
            self.targets[self.labels[self.num_labels as usize - 1].target as usize].entry;
        self.entries[false_edge as usize].packed = (self.num_targets << 8) as i32;
        self.targets[self.num_targets as usize] = self.here(at as usize + 1);
        self.num_targets += 1;
    }

    /// Adds the function's entries to the tables, which are to be the module's `store`.
    pub fn finish(&mut self, store: u32) -> TableLocation {
        let Tables { branches, wide } = &mut self.tables;
        // The body is the first block, and its branches go to its `end` and not past it.
        self.targets[1].offset -= 1;
        let first = branches.len() as u32;
        branches.extend(
            self.entries[..self.num_entries as usize]
                .iter()
                .enumerate()
                .map(|(index, &entry)| {
                    let target = self.targets[entry.entry_delta() as usize];
                    let packed =
                        (target.entry as i32 - index as i32) << 8 | i32::from(entry.adjust());
                    if entry.adjust() != Branch::WIDE {
                        return Branch {
                            pc_delta: target.offset as i32 - entry.pc_delta,
                            packed,
                        };
                    }
                    let rest = &mut wide[self.first_wide + entry.pc_delta as usize];
                    rest.pc_delta = target.offset as i32 - rest.pc_delta;
                    Branch { packed, ..entry }
                }),
        );
        TableLocation {
            store,
            branches: first..branches.len() as u32,
            wide: self.first_wide as u32..wide.len() as u32,
        }
    }
}

/// `entry`, made to discard `drop` operands under the top `keep`.
#[cold]
fn adjusted(
    mut entry: Branch,
    keep: u32,
    drop: u32,
    wide: &mut Vec<WideBranch>,
    first_wide: usize,
) -> Branch {
    if keep <= 1 && drop <= 126 {
        entry.packed |= (drop << 1 | keep) as i32;
    } else {
        wide.push(WideBranch {
            pc_delta: entry.pc_delta,
            keep,
            drop,
        });
        entry.pc_delta = (wide.len() - 1 - first_wide) as i32;
        entry.packed |= i32::from(Branch::WIDE);
    }
    entry
}
