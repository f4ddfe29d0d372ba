//! Reading and writing locals, and moving them between registers and their homes.

use super::Codegen;
use super::registers::Residents;
use super::stack::{Loc, Ty, Value};
use crate::scan::{Access, LocalSet};
use crate::x64::{RBP, Reg, RegSet, Rm};

/// Where a local is.
#[derive(Clone, Copy)]
pub struct Local {
    pub ty: Ty,
    pub reg: Option<Reg>,
    /// The register that a label ahead expects it in, until the access with the index `wish_end`.
    wished: Reg,
    wish_end: u32,
    /// The frame offset of its home, or 0 until it has one.
    pub home: i32,
}

impl Local {
    pub fn new(ty: Ty) -> Self {
        Self {
            ty,
            reg: None,
            wished: Reg::default(),
            wish_end: 0,
            home: 0,
        }
    }

    /// The register that would save a move later, as of an access.
    #[inline(always)]
    pub fn wish(&self, access: u32) -> Option<Reg> {
        (access < self.wish_end).then_some(self.wished)
    }

    /// Notes that a label expects it in a register.
    #[inline]
    pub fn wish_for(&mut self, reg: Reg, end: u32) {
        self.wish_end = if reg == self.wished {
            self.wish_end.max(end)
        } else {
            end
        };
        self.wished = reg;
    }
}

impl Codegen<'_> {
    /// Whether a local counts as a member of a set.
    #[inline]
    pub(super) fn is_in(&self, local: u16, set: LocalSet) -> bool {
        self.scan.usage[usize::from(local)].bit & !set == 0
    }

    #[inline]
    pub(super) fn home(&mut self, local: u16) -> Rm {
        let local = &mut self.locals[usize::from(local)];
        if local.home == 0 {
            local.home = self.frame.allocate(local.ty.bytes());
        }
        Rm::at(RBP, local.home)
    }

    /// Notes that a local, which was in no register, is in one that held no local.
    #[inline(always)]
    pub(super) fn bind(&mut self, local: u16, reg: Reg, is_dirty: bool) {
        self.locals[usize::from(local)].reg = Some(reg);
        self.regs.residents.insert(reg, local, is_dirty);
    }

    /// Forgets a local's register, if it has one.
    #[inline(always)]
    pub(super) fn unbind(&mut self, local: u16) {
        if let Some(reg) = self.locals[usize::from(local)].reg.take() {
            self.regs.residents.remove(reg.set());
        }
    }

    /// Forgets the registers of locals that have died.
    #[inline]
    pub(super) fn forget(&mut self, mut dead: LocalSet) {
        while dead != 0 {
            self.unbind(self.scan.tracked[dead.trailing_zeros() as usize]);
            dead &= dead - 1;
        }
    }

    /// Notes that control has arrived where exactly these locals are in registers.
    pub(super) fn adopt(&mut self, residents: Residents) {
        for reg in self.regs.residents.held.iter() {
            self.locals[usize::from(self.regs.residents.local(reg))].reg = None;
        }
        for reg in residents.held.iter() {
            self.locals[usize::from(residents.local(reg))].reg = Some(reg);
        }
        self.regs.residents = residents;
    }

    /// Emits stores of the locals in these registers to their homes, and notes nothing.
    #[inline]
    pub(super) fn store_locals(&mut self, regs: RegSet) {
        for reg in regs.iter() {
            let local = self.regs.residents.local(reg);
            let home = self.home(local);
            self.asm
                .store(self.locals[usize::from(local)].ty.bytes(), home, reg);
        }
    }

    /// Emits a load of a local from its home, and notes nothing.
    pub(super) fn load_local(&mut self, reg: Reg, local: u16) {
        let home = self.home(local);
        self.asm
            .load(self.locals[usize::from(local)].ty.bytes(), reg, home);
    }

    /// Brings the homes of the locals in these registers up to date.
    #[inline]
    pub(super) fn write_back(&mut self, regs: RegSet) {
        self.store_locals(self.regs.residents.dirty & regs);
        self.regs.residents.dirty -= regs;
    }

    /// Takes the locals out of these registers.
    pub(super) fn send_home(&mut self, regs: RegSet) {
        self.write_back(regs);
        for reg in (self.regs.residents.held & regs).iter() {
            self.unbind(self.regs.residents.local(reg));
        }
    }

    /// Roughly how many accesses come before a local is needed again.
    #[inline]
    pub(super) fn distance(&self, local: u16) -> u32 {
        let usage = self.scan.usage[usize::from(local)];
        let is_carried = usage.bit & self.innermost.carried != 0;
        let next = if is_carried {
            usage.next.min(self.innermost.end)
        } else {
            usage.next
        };
        next.saturating_sub(self.access)
    }

    /// Reads an opcode's local, and returns what the scan knows of this access.
    #[inline(always)]
    fn next_access(&mut self) -> Access {
        let local = self.reader.u32();
        let access = self.scan.accesses[self.access as usize];
        debug_assert_eq!(local, access.local.into());
        self.scan.usage[usize::from(access.local)].next = access.next;
        access
    }

    #[inline(always)]
    pub(super) fn local_get(&mut self) {
        let access = self.next_access();
        let Local { ty, reg, .. } = self.locals[usize::from(access.local)];
        match reg {
            Some(reg) => {
                if access.is_dead() {
                    self.unbind(access.local);
                }
                self.push_reg(ty, reg);
            }
            None => self.get_from_home(access, ty),
        }
        self.access += 1;
    }

    fn get_from_home(&mut self, access: Access, ty: Ty) {
        let home = self.home(access.local);
        if self.options.pin_locals
            && !access.is_dead()
            && access.is_read_soon()
            && let Some(reg) = self.find_room(access, ty)
        {
            self.regs.written |= reg.set();
            self.asm.load(ty.bytes(), reg, home);
            self.bind(access.local, reg, false);
            return self.push_reg(ty, reg);
        }
        self.push(ty, Loc::Mem(home));
    }

    /// A register for a local, unless all hold something that is needed sooner.
    fn find_room(&mut self, access: Access, ty: Ty) -> Option<Reg> {
        let free = self.regs.free() & ty.class();
        if !free.is_empty() {
            return self.suited(access, free).or_else(|| self.cheapest(free));
        }
        let (reg, distance) = self.least_needed(ty)?;
        (distance > self.distance(access.local)).then(|| {
            self.send_home(reg.set());
            reg
        })
    }

    #[inline]
    pub(super) fn local_set(&mut self, keeps_value: bool) {
        let (access, mut value) = (self.next_access(), self.pop());
        let Local { ty, home, .. } = self.locals[usize::from(access.local)];
        self.unbind(access.local);
        if !access.is_dead() {
            if home != 0 {
                self.spill_where(self.stack.len(), |other| {
                    other.loc == Loc::Mem(Rm::at(RBP, home))
                });
            }
            value.loc = self.assign(access, Value { ty, ..value });
        }
        if keeps_value {
            self.push(ty, value.loc);
        }
        self.access += 1;
    }

    /// Gives a local a new value, and returns the best place to read that from.
    #[inline(always)]
    pub(super) fn assign(&mut self, access: Access, value: Value) -> Loc {
        let local = access.local;
        let own = match value.loc {
            Loc::Reg(reg) => reg.set() - self.regs.residents.held,
            _ => RegSet::EMPTY,
        };
        let reg = if self.options.pin_locals {
            let free = self.regs.free() & value.ty.class();
            let stays = access.outlives_call() && !(own & RegSet::PRESERVED).is_empty();
            let suited = self.suited(
                access,
                own | if stays {
                    free - RegSet::PRESERVED
                } else {
                    free
                },
            );
            match suited {
                None if access.is_read_soon() => {
                    own.first().or_else(|| self.find_room(access, value.ty))
                }
                suited => suited,
            }
        } else {
            None
        };
        let Some(reg) = reg else {
            let home = self.home(local);
            self.store(home, value);
            return value.loc;
        };
        if value.loc != Loc::Reg(reg) {
            self.regs.written |= reg.set();
            self.load(reg, value);
        }
        self.bind(local, reg, true);
        match value.loc {
            Loc::Const(_) => value.loc,
            _ if own.is_empty() => Loc::Reg(reg),
            _ => value.loc,
        }
    }
}
