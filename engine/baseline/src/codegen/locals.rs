//! Reading and writing locals, and moving them between registers and their homes.

use std::ops::{Index, IndexMut};

use breakeven_module::{ModuleInfo, ValType};

use super::Codegen;
use super::registers::Residents;
use super::value::{Facts, Loc, Ty, Value};
use crate::scan::{Access, LocalSet, Usage};
use crate::target::*;

/// Where a local is.
#[derive(Clone, Copy)]
pub struct Local {
    pub ty: Ty,
    /// Whether it is a reference whose type rules out an `i31`.
    pub is_no_i31: bool,
    /// Its register; or [`Reg::NONE`].
    holder: Reg,
    /// The register that a label ahead expects it in, until the access with the index `wish_end`.
    wished: Reg,
    wish_end: u32,
    /// Its home, once it has one.
    home: Option<Address>,
    pub usage: Usage,
}

impl AsMut<Usage> for Local {
    #[inline(always)]
    fn as_mut(&mut self) -> &mut Usage {
        &mut self.usage
    }
}

impl Local {
    fn new(ty: Ty, is_no_i31: bool, tracks_references: bool) -> Self {
        // An untracked reference is a root of every call, and may be handed to another tier as one.
        let class = ty.number() | u8::from(is_no_i31);
        let usage = Usage::new(class, ty == Ty::REF, ty != Ty::REF || tracks_references);
        Self {
            ty,
            is_no_i31,
            holder: Reg::NONE,
            wished: Reg::NONE,
            wish_end: 0,
            home: None,
            usage,
        }
    }

    #[inline(always)]
    pub fn reg(&self) -> Option<Reg> {
        Some(self.holder).filter(|&reg| reg != Reg::NONE)
    }

    /// Its register as a set, which is [`Reg::NONE`]'s if it is in none.
    #[inline(always)]
    pub fn regs(&self) -> RegSet {
        self.holder.set()
    }

    /// Its home, if it has been given one.
    pub fn existing_home(&self) -> Option<Address> {
        self.home
    }

    /// Whether it counts as a member of a set.
    #[inline(always)]
    pub fn is_in(&self, set: LocalSet) -> bool {
        self.usage.bit & !set == 0
    }

    /// The register that would save a move later, as of an access.
    #[inline(always)]
    pub fn wish(&self, access: u32) -> RegSet {
        self.wished.set().when(access < self.wish_end)
    }

    /// Notes that a label expects it in a register. The wish holds up to an access, or not at all given 0.
    #[inline]
    pub fn wish_for(&mut self, reg: Reg, end: u32) {
        use std::hint::select_unpredictable as select;
        self.wish_end = select(
            (reg == self.wished) | (end == 0),
            self.wish_end.max(end),
            end,
        );
        self.wished = select(end == 0, self.wished, reg);
    }
}

/// A function's locals, by index.
#[derive(Default)]
pub struct Locals(Vec<Local>);

impl Locals {
    /// Lists a function's locals, given runs of their types, for the scan to fill in.
    pub fn list(
        &mut self,
        info: &ModuleInfo,
        types: impl Iterator<Item = (u32, ValType)>,
        tracks_references: bool,
    ) -> &mut [Local] {
        self.0.clear();
        for (count, ty) in types {
            let local = Local::new(Ty::of(ty, info), Facts::of(ty).is_no_i31, tracks_references);
            self.0.extend(std::iter::repeat_n(local, count as usize));
        }
        &mut self.0
    }

    pub fn count(&self) -> u16 {
        self.0.len() as u16
    }
}

impl Index<u16> for Locals {
    type Output = Local;
    #[inline(always)]
    fn index(&self, local: u16) -> &Local {
        &self.0[usize::from(local)]
    }
}

impl IndexMut<u16> for Locals {
    #[inline(always)]
    fn index_mut(&mut self, local: u16) -> &mut Local {
        &mut self.0[usize::from(local)]
    }
}

impl Codegen<'_> {
    #[inline]
    pub fn home(&mut self, local: u16) -> Address {
        let local = &mut self.locals[local];
        *local
            .home
            .get_or_insert_with(|| Address::at(REGS.frame, self.frame.allocate(local.ty.bytes())))
    }

    /// Notes that a local, which was in no register, is in one that held no local.
    #[inline(always)]
    pub fn bind(&mut self, local: u16, reg: Reg, is_dirty: bool) {
        self.locals[local].holder = reg;
        self.regs.residents.insert(reg, local, is_dirty);
    }

    /// Forgets a local's register, if it has one.
    #[inline(always)]
    pub fn unbind(&mut self, local: u16) {
        let reg = std::mem::replace(&mut self.locals[local].holder, Reg::NONE);
        self.regs.residents.remove(reg.set());
    }

    /// Forgets the registers of locals that have died.
    #[inline]
    pub fn forget(&mut self, mut dead: LocalSet) {
        while dead != 0 {
            self.unbind(self.scan.tracked[dead.trailing_zeros() as usize]);
            dead &= dead - 1;
        }
    }

    /// Notes that control has arrived where these locals are in registers.
    #[inline]
    pub fn adopt(&mut self, expected: Residents) {
        self.forget_all();
        self.regs.residents = expected;
        for reg in self.regs.residents.held.iter() {
            self.locals[self.regs.residents.local(reg)].holder = reg;
        }
    }

    #[inline]
    pub fn forget_all(&mut self) {
        self.forget_in(self.regs.residents.held);
        self.regs.residents.non_null = 0;
    }

    #[inline]
    fn forget_in(&mut self, regs: RegSet) {
        for reg in (self.regs.residents.held & regs).iter() {
            self.locals[self.regs.residents.local(reg)].holder = Reg::NONE;
        }
        self.regs.residents.remove(regs);
    }

    /// Emits stores of the locals in these registers to their homes, and notes nothing.
    #[inline]
    pub fn store_locals(&mut self, regs: RegSet) {
        for reg in regs.iter() {
            let local = self.regs.residents.local(reg);
            let home = self.home(local);
            self.asm.store(self.locals[local].ty.bytes(), home, reg);
        }
    }

    /// Emits a load of a local from its home, and notes nothing.
    pub fn load_local(&mut self, reg: Reg, local: u16) {
        let home = self.home(local);
        self.asm.load(self.locals[local].ty.bytes(), reg, home);
    }

    /// Brings the homes of the locals in these registers up to date.
    #[inline]
    pub fn write_back(&mut self, regs: RegSet) {
        self.store_locals(self.regs.residents.dirty & regs);
        self.regs.residents.dirty -= regs;
    }

    /// Takes the locals out of these registers.
    pub fn send_home(&mut self, regs: RegSet) {
        self.write_back(regs);
        self.forget_in(regs);
    }

    /// Roughly how many accesses come before a local is needed again.
    #[inline]
    pub fn distance(&self, local: u16) -> u32 {
        let usage = self.locals[local].usage;
        let is_carried = usage.bit & self.control.innermost.carried != 0;
        let next = if is_carried {
            usage.next.min(self.control.innermost.end)
        } else {
            usage.next
        };
        next.saturating_sub(self.next.access)
    }

    /// Reads an opcode's local, and returns what the scan knows of this access.
    #[inline(always)]
    fn next_access(&mut self) -> Access {
        while self.reader.byte() >= 0x80 {}
        self.scan.accesses[self.next.access as usize]
    }

    #[inline(always)]
    pub fn local_get(&mut self) {
        let access = self.next_access();
        let local = &mut self.locals[access.local];
        let (ty, reg) = (local.ty, local.holder);
        local.usage.next = access.next;
        if reg == Reg::NONE {
            self.get_from_home(access, ty);
        } else {
            local.holder = std::hint::select_unpredictable(access.is_dead(), Reg::NONE, reg);
            self.regs.residents.remove(reg.set().when(access.is_dead()));
            self.push_reg(ty, reg);
        }
        self.next.access += 1;
    }

    #[inline(never)]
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
        if self.locals[access.local].usage.bit & self.roots.tracked != 0 {
            // Its home stops being a root when it dies, which may be before the operand is used.
            let reg = self.in_temp(Value::new(ty, Loc::Mem(home)));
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

    pub fn local_set(&mut self, keeps_value: bool) {
        let (access, value) = (self.next_access(), self.pop());
        self.unbind(access.local);
        let local = &mut self.locals[access.local];
        local.usage.next = access.next;
        let mut value = value.cast(local.ty);
        self.control.note_set(self.reader.offset(), value);
        if !access.is_dead() {
            if let Some(home) = local.home {
                self.spill_where(self.stack.len(), |other| other.is_at(home));
            }
            value = self.assign(access, value);
        }
        if keeps_value {
            self.push_value(value);
        }
        self.next.access += 1;
    }

    /// Gives a local a new value, and returns the best place to read that from.
    #[inline(always)]
    fn assign(&mut self, access: Access, value: Value) -> Value {
        let own = (value.holder().set() & self.regs.usable) - self.regs.residents.held;
        let is_preserved = !(own & RegSet::PRESERVED).is_empty();
        let free = (self.regs.free() & value.ty().class())
            - RegSet::PRESERVED.when(is_preserved & access.outlives_call());
        let reg = match self.suited(access, own | free) {
            _ if !self.options.pin_locals => None,
            None if access.is_read_soon() => {
                own.first().or_else(|| self.find_room(access, value.ty()))
            }
            // It may yet die on the hot path, and then it need never be stored.
            None if self.guide.is_following() => own.first(),
            suited => suited,
        };
        let Some(reg) = reg else {
            let home = self.home(access.local);
            self.store(home, value);
            return value;
        };
        self.bind(access.local, reg, true);
        if value.holder() == reg {
            return value;
        }
        self.regs.written |= reg.set();
        self.load(reg, value);
        if value.is_const() || !own.is_empty() {
            value
        } else {
            Value::new(value.ty(), Loc::Reg(reg))
        }
    }
}
