//! The lists of references in the frame that the collector is given for each call.

use breakeven_runtime::code::{NO_LINK, RootLink};

use super::Codegen;
use super::value::{Loc, Ty};
use crate::scan::LocalSet;
use crate::target::*;

/// Lists of roots, which share their tails so that they take linear space.
#[derive(Default)]
pub struct Roots {
    links: Vec<RootLink>,
    /// For each height up to the settled operands' top, the list of the locals and the operands below it.
    chains: Vec<u32>,
    /// The references that are roots only while they are live.
    pub tracked: LocalSet,
    /// The locals that were live before an access, and its index.
    live: (LocalSet, u32),
}

impl Roots {
    pub fn clear(&mut self) {
        self.links.clear();
        self.chains.clear();
        self.chains.push(NO_LINK);
        self.tracked = 0;
    }

    /// Makes a local's home a root of every call. The stack is still empty.
    pub fn add_local(&mut self, home: Address) {
        self.chains[0] = self.link(home, self.chains[0]);
    }

    /// Takes all the lists.
    pub fn take(&mut self) -> Vec<RootLink> {
        std::mem::take(&mut self.links)
    }

    fn link(&mut self, place: Address, next: u32) -> u32 {
        let fp_offset = place.disp();
        self.links.push(RootLink { fp_offset, next });
        self.links.len() as u32 - 1
    }
}

impl Codegen<'_> {
    /// Notes which locals are live here, at an entry or a label.
    #[inline]
    pub fn set_live(&mut self, live: LocalSet) {
        self.roots.live = (live, self.next.access);
    }

    /// Notes that some locals have died here, and returns the tracked references that are still live.
    #[inline]
    pub fn live_references(&mut self, dead: LocalSet) -> LocalSet {
        if self.roots.tracked == 0 {
            return 0;
        }
        let (mut live, since) = self.roots.live;
        for access in &self.scan.accesses[since as usize..self.next.access as usize] {
            let bit = self.locals[access.local].usage.bit;
            live = if access.is_dead() {
                live & !bit
            } else {
                live | bit
            };
        }
        self.set_live(live & !dead);
        live & !dead & self.roots.tracked
    }

    /// Notes that the operand at a height has just been settled.
    #[inline]
    pub fn settle_root(&mut self, height: usize) {
        let chain = self.add_root(height, self.roots.chains[height]);
        self.roots.chains.truncate(height + 1);
        self.roots.chains.push(chain);
    }

    /// Adds the slot at a height to a list of roots, if a reference is there or is about to be saved there.
    fn add_root(&mut self, height: usize, next: u32) -> u32 {
        let (Ty::REF, loc) = (self.stack[height].ty(), self.stack[height].loc()) else {
            return next;
        };
        let slot = self.slot(height);
        if !matches!(loc, Loc::Reg(_)) && loc != Loc::Mem(slot) {
            return next;
        }
        self.roots.link(slot, next)
    }

    /// The list of the frame's roots during a call.
    pub fn frame_roots(&mut self) -> u32 {
        let heights = self.stack.unsettled_heights();
        let (mut list, mut live) = (self.roots.chains[heights.start], self.live_references(0));
        while live != 0 {
            let home = self.home(self.scan.tracked[live.trailing_zeros() as usize]);
            list = self.roots.link(home, list);
            live &= live - 1;
        }
        heights.fold(list, |next, height| self.add_root(height, next))
    }
}
