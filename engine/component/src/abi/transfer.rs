//! Moving values from one instance to another, with nothing built on the host between.

use breakeven::{Memory, Result, StoreContextMut};

use super::string::{Units, utf8};
use super::{Context, Options, Place, Side};
use crate::plan::Encoding;
use crate::types::{AbiKind, Type};

/// Two sides of a call or a stream.
pub(crate) struct Transfer<'a, 'b, T: 'static> {
    /// The side that has the store.
    near: &'a mut Context<'b, T>,
    far: (&'a Options, &'a mut Side),
    /// Whether values go from the far side to the near one.
    is_inward: bool,
}

impl<'a, 'b, T> Transfer<'a, 'b, T> {
    pub fn inward(near: &'a mut Context<'b, T>, options: &'a Options, side: &'a mut Side) -> Self {
        Self {
            near,
            far: (options, side),
            is_inward: true,
        }
    }

    pub fn outward(near: &'a mut Context<'b, T>, options: &'a Options, side: &'a mut Side) -> Self {
        Self {
            near,
            far: (options, side),
            is_inward: false,
        }
    }

    #[inline]
    fn side(&mut self, is_far: bool) -> Context<'_, T> {
        let Context {
            store,
            options,
            side,
        } = &mut *self.near;
        if is_far {
            Context::new(store.get(), self.far.0, self.far.1)
        } else {
            Context::new(store.get(), options, side)
        }
    }

    #[inline]
    pub fn source(&mut self) -> Context<'_, T> {
        self.side(self.is_inward)
    }

    #[inline]
    pub fn target(&mut self) -> Context<'_, T> {
        self.side(!self.is_inward)
    }

    pub fn value(&mut self, ty: &Type, from: Place, to: Place) -> Result<()> {
        let bits = match ty.shape() {
            AbiKind::Number => {
                let bits = self.source().read(from, ty.layout().size);
                match ty {
                    Type::S8 => u64::from(bits as i8 as u32),
                    Type::S16 => u64::from(bits as i16 as u32),
                    _ => bits,
                }
            }
            AbiKind::Bool => self.source().read_bool(from).into(),
            AbiKind::Char => self.source().read_char(from)?.into(),
            AbiKind::Flags => self.source().read_flags(ty, from).into(),
            AbiKind::String => return self.string(from, to),
            AbiKind::List(_) | AbiKind::Array(..) => {
                let (element, from, len) = self.source().read_list(ty, from)?;
                let (_, to) = self.target().write_list(ty, to, len)?;
                return self.elements(element, from, to, len);
            }
            AbiKind::Fields(record) => {
                let mut fields = record.fields().iter();
                return fields.try_for_each(|field| {
                    self.value(&field.ty, from.field(field), to.field(field))
                });
            }
            AbiKind::Cases(variant) => {
                let (case, from) = self.source().read_case(ty, from)?;
                let to = self.target().write_case(ty, to, case);
                return variant.cases()[case]
                    .ty
                    .as_ref()
                    .map_or(Ok(()), |ty| self.value(ty, from, to));
            }
            AbiKind::Handle => {
                let carried = self.source().read_handle(ty, from)?;
                return self.target().write_handle(ty, to, carried);
            }
        };
        self.target().write(to, ty.layout().size, bits);
        Ok(())
    }

    pub fn elements(&mut self, element: &Type, from: Place, to: Place, len: usize) -> Result<()> {
        if element.is_plain() && !from.is_flat && !to.is_flat {
            return self.copy(from, to, len * element.layout().size as usize);
        }
        // Nested lists may overlap, and so take far longer than their memory's size suggests.
        self.near.store.get().check_epoch_deadline()?;
        let mut places = from.elements(element, len).zip(to.elements(element, len));
        places.try_for_each(|(from, to)| self.value(element, from, to))
    }

    fn string(&mut self, from: Place, to: Place) -> Result<()> {
        let (first, len, units) = self.source().find_string(from)?;
        if units != Units::Utf8 || self.target().options.encoding != Encoding::Utf8 {
            let text = self.source().decode(first, len, units)?;
            return self.target().write_string(to, &text);
        }
        utf8(&self.source().memory()[first.at..][..len])?;
        let to = self.target().new_string(to, len, 1)?;
        self.copy(first, to, len)
    }

    fn copy(&mut self, from: Place, to: Place, bytes: usize) -> Result<()> {
        let (source, target) = match self.is_inward {
            true => (self.far.0, self.near.options),
            false => (self.near.options, self.far.0),
        };
        copy_bytes(self.near.store.get(), (source, from), (target, to), bytes)
    }
}

/// Copies from a place in one instance's memory to a place in another's.
#[inline]
pub(crate) fn copy_bytes<T>(
    store: &mut StoreContextMut<'_, T>,
    from: (&Options, Place),
    to: (&Options, Place),
    bytes: usize,
) -> Result<()> {
    let [source, target] =
        [from.0, to.0].map(|side| side.memory.expect("both places are in memory"));
    Ok(Memory::copy(
        store,
        (&target, to.1.at),
        (&source, from.1.at),
        bytes,
    )?)
}
