//! Fills in a function's fixups, and keeps its direct calls pointed at their callees' best code.
//!
//! A call goes straight to a callee that is compiled and in reach. Otherwise it goes to a veneer, which
//! follows the first function that needs it and calls through the slot:
//!
//! ```text
//! veneer:  jump to the next instruction
//!          store.callee.slot = the slot
//!          jump to slot.entry
//! ```
//!
//! When a function moves up a tier, each call to it is repointed with one atomic store, and so is the
//! jump that starts each of its veneers. Both the old target and the new run the function, and code is
//! never freed before its module, so a thread may see either, and a store that is left out costs only time.

use std::iter::successors;

use super::branch::{self, VENEER_BYTES};
use super::{Fixup, NO_LINK, Symbol, field};
use crate::{Module, Tier};

/// A call or a jump that may be repointed.
#[derive(Clone, Copy)]
struct Call {
    /// The address of its four bytes, and what they first held.
    address: usize,
    word: u32,
    /// The previous call to the same function, or [`NO_LINK`].
    next: u32,
}

/// The ways to one function.
#[derive(Clone, Copy)]
struct Callee {
    /// The index of the latest [`Call`] to it, and of the one that starts its latest veneer, or [`NO_LINK`].
    calls: u32,
    veneer: u32,
}

/// One module's direct calls.
#[derive(Default)]
pub(super) struct Linker {
    calls: Vec<Call>,
    /// One for each function, from the first direct call on.
    callees: Vec<Callee>,
}

/// The code being linked, with room after it.
struct Output<'a> {
    bytes: &'a mut [u8],
    address: usize,
    len: usize,
}

impl Output<'_> {
    fn field<const N: usize>(&mut self, offset: usize) -> &mut [u8; N] {
        field(self.bytes, offset)
    }
}

impl Linker {
    /// The most bytes that code can take once it is linked.
    pub(super) fn bound(code: &[u8], fixups: &[Fixup]) -> usize {
        code.len() + (fixups.len() + 1) * VENEER_BYTES
    }

    /// Writes linked code to `bytes`, which will run at `address`, and returns how many it used.
    pub(super) fn link(
        &mut self,
        module: &Module,
        code: &[u8],
        fixups: &[Fixup],
        bytes: &mut [u8],
        address: usize,
    ) -> usize {
        let len = code.len();
        bytes[..len].copy_from_slice(code);
        let mut out = Output {
            bytes,
            address,
            len,
        };
        for &Fixup { offset, symbol } in fixups {
            match symbol {
                Symbol::Func(func) => self.link_call(module, &mut out, offset as usize, func),
                _ => symbol.write(module, out.bytes, offset as usize),
            }
        }
        out.len
    }

    pub(super) fn expect_calls(&mut self, module: &Module) {
        if self.callees.is_empty() {
            let (calls, veneer) = (NO_LINK, NO_LINK);
            self.callees = vec![Callee { calls, veneer }; module.info.funcs.len()];
        }
    }

    fn link_call(&mut self, module: &Module, out: &mut Output, offset: usize, func: u32) {
        self.expect_calls(module);
        let entry = Symbol::Func(func).resolve(module);
        let (address, word) = (out.address + offset, u32::from_le_bytes(*out.field(offset)));
        let aim = |target| branch::aim(word, address, target);
        let (tier, can_follow) = (module.slot(func).tier(), branch::can_repoint(address));
        let is_final = tier == Tier::Optimized;
        let direct = aim(entry).filter(|_| is_final || can_follow && tier != Tier::Interpreter);
        let aimed = direct
            .or_else(|| aim(self.veneer(func)?))
            .or_else(|| aim(self.add_veneer(module, out, func)));
        *out.field(offset) = aimed.expect("its own veneer is in reach").to_le_bytes();
        if can_follow && !is_final {
            self.add_call(func, address, word);
        }
    }

    fn veneer(&self, func: u32) -> Option<usize> {
        let jump = self
            .calls
            .get(self.callees[func as usize].veneer as usize)?;
        Some(jump.address - branch::VENEER_JUMP)
    }

    /// Appends a veneer, and returns its address.
    fn add_veneer(&mut self, module: &Module, out: &mut Output, func: u32) -> usize {
        let start = out.len.next_multiple_of(VENEER_BYTES);
        let address = out.address + start;
        self.write_veneer(module, func, out.field(start), address);
        out.len = start + VENEER_BYTES;
        address
    }

    /// Writes a veneer that will run at `address`, once calls are [expected](Self::expect_calls).
    pub(super) fn write_veneer(
        &mut self,
        module: &Module,
        func: u32,
        bytes: &mut [u8; VENEER_BYTES],
        address: usize,
    ) {
        *bytes = branch::veneer(Symbol::Slot(func).resolve(module));
        let (slot, jump) = (module.slot(func), field(bytes, branch::VENEER_JUMP));
        let (address, word) = (address + branch::VENEER_JUMP, u32::from_le_bytes(*jump));
        if !slot.is_interpreted()
            && let Some(aimed) = branch::aim(word, address, slot.entry().addr())
        {
            *jump = aimed.to_le_bytes();
        }
        self.callees[func as usize].veneer = self.add_call(func, address, word);
    }

    pub(super) fn add_call(&mut self, func: u32, address: usize, word: u32) -> u32 {
        let index = self.calls.len() as u32;
        let next = std::mem::replace(&mut self.callees[func as usize].calls, index);
        self.calls.push(Call {
            address,
            word,
            next,
        });
        index
    }

    /// The words, with their addresses, that point the calls to a function at its new entry.
    pub(super) fn repointed(&self, func: u32, entry: usize) -> impl Iterator<Item = (usize, u32)> {
        let latest = self.callees.get(func as usize).map_or(NO_LINK, |f| f.calls);
        let call = |index: u32| self.calls.get(index as usize);
        successors(call(latest), move |later| call(later.next)).filter_map(move |call| {
            Some((call.address, branch::aim(call.word, call.address, entry)?))
        })
    }
}
