//! The lists of references in the frame that the collector is given for each call.

use breakeven_runtime::code::{NO_LINK, RootLink};

use super::Codegen;
use super::value::{Loc, Ty};
use crate::target::*;

/// Lists of roots, which share their tails so that they take linear space.
#[derive(Default)]
pub struct Roots {
    links: Vec<RootLink>,
    /// For each height up to the settled operands' top, the list of the locals and the operands below it.
    chains: Vec<u32>,
}

impl Roots {
    pub fn clear(&mut self) {
        self.links.clear();
        self.chains.clear();
        self.chains.push(NO_LINK);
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
        let settled = self.roots.chains[heights.start];
        heights.fold(settled, |next, height| self.add_root(height, next))
    }
}
