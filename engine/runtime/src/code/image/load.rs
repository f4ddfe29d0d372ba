//! Makes an image executable.

use std::fs::File;
use std::io;

use super::{Image, ImageView, Tail};
use crate::Module;
use crate::code::branch::{self, VENEER_BYTES};
use crate::code::{Code, Contents, Symbol};

impl Code {
    /// Maps an image's code from the `file` that has it at an offset, or else copies it, and returns its
    /// address.
    pub(crate) fn add_image(
        &mut self,
        module: &Module,
        image: &Image,
        file: Option<(&File, u64)>,
    ) -> io::Result<usize> {
        crate::signal::install();
        self.linker.expect_calls(module);
        let view = image.view();
        let tail = Tail::new(view.code.len(), view.veneers.len());
        let end = tail.addresses + 8 * view.addresses.len();
        let len = view.code.len();
        let mut room = self.arena.reserve(end, len >= Tail::LEAST_MAPPED)?;
        let start = room.address;

        let type_ids = module.info.types.iter().map(|id| &id.0);
        let is_ready = branch::LOADS_FROM_TAIL && type_ids.eq(view.type_ids);
        let file = file.filter(|_| is_ready && len >= Tail::LEAST_MAPPED);
        // A file system may forbid executing its files.
        if file.is_none_or(|(file, offset)| room.map(len, file, offset).is_err()) {
            room.fill(0..len, |code| {
                code.copy_from_slice(view.code);
                if !is_ready {
                    relocate(module, &view, code);
                }
            })?;
        }
        room.fill(tail.veneers..end, |bytes| {
            let (veneers, addresses) = bytes.split_at_mut(tail.addresses - tail.veneers);
            let places = (start + tail.veneers..).step_by(VENEER_BYTES);
            for ((bytes, address), &func) in (veneers.as_chunks_mut().0.iter_mut())
                .zip(places)
                .zip(view.veneers)
            {
                self.linker.write_veneer(module, func, bytes, address);
            }
            for (cell, &symbol) in addresses.as_chunks_mut().0.iter_mut().zip(view.addresses) {
                *cell = Symbol::unpack(symbol).resolve(module).to_le_bytes();
            }
        })?;
        self.list(
            module,
            start..start + end,
            len,
            Contents::Image(Box::new(image.clone())),
        );
        self.image = Some((start, image.clone()));
        Ok(start)
    }

    /// The words, with their addresses, that send an image's calls of the function at `old` on to `new`.
    pub(in crate::code) fn forwarded(&self, old: usize, new: usize) -> Option<[(usize, u32); 2]> {
        let (start, image) = self.image.as_ref()?;
        let view = image.view();
        let function = view.funcs[view.position_at(old.checked_sub(*start)?)?];
        let nop = start + function.call_target();
        branch::forward(nop, new).filter(|_| function.may_move_up != 0)
    }
}

impl ImageView<'_> {
    /// The offset of each function's entry, with the function.
    pub(crate) fn entries(&self) -> impl Iterator<Item = (usize, &super::ImageFunc)> {
        let funcs = self.funcs.iter();
        funcs.map(|function| ((function.start + function.entry) as usize, function))
    }
}

/// Gives a copy of the code this process's type ids, and the addresses that it cannot load from the tail.
fn relocate(module: &Module, view: &ImageView<'_>, code: &mut [u8]) {
    for (position, function) in view.funcs.iter().enumerate() {
        for fixup in view.fixups(position) {
            let symbol = Symbol::unpack(fixup.symbol);
            let is_stale = match symbol {
                Symbol::Func(_) => false,
                Symbol::Type(_) => true,
                _ => !branch::LOADS_FROM_TAIL,
            };
            if is_stale {
                symbol.write(module, code, (function.start + fixup.offset) as usize);
            }
        }
    }
}
