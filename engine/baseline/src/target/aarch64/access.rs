//! Loads and stores, at any address.
//!
//! An instruction takes a base with either an index or a short displacement. So an access to linear memory
//! with an offset first adds its index to the memory's address, and later ones [share](super::known) that sum.

use super::*;

/// A load or a store, without its operands.
#[derive(Clone, Copy)]
pub struct Transfer {
    opcode: Opcode,
    /// The logarithm of its size.
    log: u32,
}

impl Transfer {
    const LOADS: u32 = 1 << 22;

    #[inline(always)]
    pub fn store(bytes: u32, reg: Reg) -> Self {
        let log = bytes.trailing_zeros();
        let opcode = Opcode(0x3800_0000).with(log % 4, 30).with(log / 4, 23);
        Self {
            opcode: opcode.with(reg.is_vector().into(), 26),
            log,
        }
    }

    /// It extends with zeros.
    #[inline(always)]
    pub fn load(bytes: u32, reg: Reg) -> Self {
        Self::store(bytes, reg).with(Self::LOADS)
    }

    #[inline(always)]
    pub fn load_signed(bytes: u32, wide: bool) -> Self {
        Self::store(bytes, ZR).with(if wide { 2 << 22 } else { 3 << 22 })
    }

    #[inline(always)]
    fn with(mut self, bits: u32) -> Self {
        self.opcode.0 |= bits;
        self
    }
}

/// The fields for a base and a displacement, if an access of `1 << log` bytes can take those.
#[inline(always)]
fn displaced(base: Reg, disp: i32, log: u32) -> Option<u32> {
    let scaled = (disp as u32).rotate_right(log);
    if scaled < 0x1000 {
        return Some(1 << 24 | scaled << 10 | base.number() << 5);
    }
    ((-0x100..0x100).contains(&disp)).then_some((disp as u32 & 0x1ff) << 12 | base.number() << 5)
}

/// The fields for a base and an index, which may be scaled by the access's size.
#[inline(always)]
fn indexed(base: Reg, index: Reg, is_scaled: bool) -> u32 {
    0x0020_6800 | index.number() << 16 | u32::from(is_scaled) << 12 | base.number() << 5
}

impl Assembler {
    /// Loads a register, with any kind of load. This may use `x16`.
    #[inline(always)]
    pub(super) fn read(&mut self, load: Transfer, to: Reg, from: Address) {
        if let Some(label) = from.as_label() {
            return self.load_literal(1 << load.log, to, label);
        }
        let place = self.locate(from, load.log, false);
        self.op1(load.with(place).opcode, to);
    }

    /// Stores a register. This may use `x16`.
    #[inline(always)]
    pub(super) fn write(&mut self, bytes: u32, to: Address, from: Reg) {
        let store = Transfer::store(bytes, from);
        let place = self.locate(to, store.log, true);
        self.emit(store.with(place | from.number()).opcode);
    }

    /// Loads an integer into `x17`, has `change` change it, and stores it. That may use `x16`.
    pub(super) fn modify(&mut self, wide: bool, at: Address, change: impl FnOnce(&mut Self)) {
        let (load, store) = (
            Transfer::load(4 << u32::from(wide), X17),
            Transfer::store(4 << u32::from(wide), X17),
        );
        let place = self.locate_by(at, load.log, Some(LR));
        self.op1(load.with(place).opcode, X17);
        change(self);
        self.emit(store.with(place | X17.number()).opcode);
    }

    /// Emits what has to come before an access, and returns the fields for its address.
    #[inline(always)]
    fn locate(&mut self, address: Address, log: u32, is_store: bool) -> u32 {
        match displaced(address.base(), address.disp(), log) {
            Some(place) if address.is_plain() => place,
            _ if address.is_guarded() => self.locate_guarded(address, log, is_store),
            _ => self.locate_far(address, log),
        }
    }

    #[inline(never)]
    fn locate_far(&mut self, address: Address, log: u32) -> u32 {
        self.locate_by(address, log, Some(X16))
    }

    /// Does that by working out in `temp` the part of the address that no instruction takes. Without one, the
    /// address is in the first memory, and the part is a sum that accesses share.
    #[inline(always)]
    fn locate_by(&mut self, address: Address, log: u32, temp: Option<Reg>) -> u32 {
        let (base, disp, shift) = (address.base(), address.disp(), address.shift());
        let near = |disp| displaced(base, disp, log);
        match (address.index(), near(disp)) {
            (None, Some(place)) => return place,
            (Some(index), _) if disp == 0 && (shift == 0 || shift == log) => {
                return indexed(base, index, shift != 0);
            }
            _ => {}
        }
        let low = [disp, disp & 0xfff]
            .into_iter()
            .find(|&low| near(low).is_some())
            .unwrap_or(0);
        let index = address.index().unwrap_or(base);
        let found = temp.map_or_else(|| self.known().find_sum(index, disp - low), Err);
        let sum = found.unwrap_or_else(|sum| {
            self.work_out(true, sum, address.with_disp(disp - low));
            if temp.is_none() {
                self.known().add_sum(index, disp - low);
            }
            sum
        });
        displaced(sum, low, log).expect("the rest is near")
    }

    #[inline(never)]
    fn locate_guarded(&mut self, address: Address, log: u32, is_store: bool) -> u32 {
        // Other memories' addresses pass through the scratch register.
        let is_first = address.base() != SCRATCH;
        let (index, end) = (address.index(), address.disp() as u32 + (1 << log));
        let is_inside = is_first && self.known().access(index.unwrap_or(address.base()), end);
        let is_aligned = log == 0 || index.is_none() && end.trailing_zeros() >= log;
        // A store that runs on to a guard page may be partly done, so a load of its end has to fault first.
        let is_probed = is_store && !is_inside && !is_aligned;
        if is_probed && log == 4 {
            self.load(8, ZR, address.plus(8));
        }
        let place = match is_first {
            true => self.locate_by(address, log, None),
            false => self.locate_far(address, log),
        };
        if is_probed && log < 4 {
            self.access_site();
            self.op1(Transfer::load(1 << log, ZR).with(place).opcode, ZR);
        }
        self.access_site();
        place
    }

    /// Puts an address in a register. This may use `x16`.
    #[inline]
    pub(super) fn work_out(&mut self, wide: bool, to: Reg, address: Address) {
        let (mut base, disp) = (address.base(), address.disp().into());
        let Some(index) = address.index() else {
            return self.add_imm(wide, to, base, disp);
        };
        if disp != 0 {
            self.add_imm(wide, X16, base, disp);
            base = X16;
        }
        self.add_scaled(wide, to, base, index, address.shift());
    }
}
