//! The canonical ABI: how values lie in core values and in linear memory.
//!
//! A [`Place`] is in either, so each type is lifted by one function and lowered by one. Only an
//! implementation of [`Lift`](crate::Lift) or [`Lower`](crate::Lower) needs this module.

mod handles;
mod plain;
mod string;
mod transfer;
mod view;

#[doc(no_inline)]
pub use breakeven::Result;
use breakeven::{AsContextMut, Context as _, Memory, RawFunc, StoreContextMut, TypedFunc, ensure};

use crate::plan::Encoding;
use crate::resource::Received;
use crate::runtime::{self, Current, State};
use crate::types::{AbiKind, Field, Layout, Type};
use crate::{ResourceAny, ResourceType, fiber};
pub(crate) use handles::Carried;
pub use plain::Plain;
pub(crate) use transfer::{Transfer, copy_bytes};
use view::View;

/// The most core values in which parameters, an async call's parameters, and results travel.
pub(crate) const MAX_FLAT_PARAMS: u32 = 16;
const MAX_FLAT_ASYNC_PARAMS: u32 = 4;
const MAX_FLAT_RESULTS: u32 = 1;
/// The most bytes in a list or a string.
const MAX_LIST_BYTES: u64 = (1 << 28) - 1;

/// A call's core values: its parameters and the address for its results, or else its results.
pub(crate) type Flat = [u64; MAX_FLAT_PARAMS as usize + 1];

/// Canonical options, in an instance.
pub(crate) struct Options {
    /// The component instance, by its index in the store.
    pub instance: u32,
    pub encoding: Encoding,
    pub is_async: bool,
    pub memory: Option<Memory>,
    pub realloc: Option<TypedFunc<(u32, u32, u32, u32), u32>>,
    pub post_return: Option<RawFunc>,
    pub callback: Option<RawFunc>,
    /// What the plan's resource types are here.
    pub resources: std::sync::Arc<[ResourceType]>,
}

impl Options {
    /// Validation has seen to it that there is a memory wherever one is needed.
    #[inline]
    pub fn bytes<'a, T>(&self, store: &'a mut StoreContextMut<'_, T>) -> &'a mut [u8] {
        match self.memory {
            Some(memory) => memory.data_mut(store.as_context_mut()),
            None => &mut [],
        }
    }
}

/// What one side of a call keeps while values cross.
#[derive(Default)]
pub(crate) struct Side {
    pub flat: Flat,
    /// The handles that it has lent.
    pub lent: Vec<u32>,
    /// The host's handles for those.
    pub host_borrows: Vec<ResourceAny>,
    /// Where the store counts the borrows that it has been given, once there is one.
    pub borrows: Option<u32>,
    /// The resources that the host has been given, if they are to be listed.
    pub received: Option<Vec<Received>>,
    /// How many bytes the host has allocated for its values.
    spent: usize,
}

impl Side {
    #[inline]
    pub fn with_values(values: &[u64]) -> Self {
        let mut side = Self::default();
        side.flat[..values.len()].copy_from_slice(values);
        side
    }
}

/// Where a value lies. All of it is in bounds and aligned.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    /// An index among a call's core values, or an address.
    at: usize,
    is_flat: bool,
}

impl Place {
    pub(crate) const FLAT: Self = Self {
        at: 0,
        is_flat: true,
    };

    #[inline]
    pub(crate) fn address(at: usize) -> Self {
        Self { at, is_flat: false }
    }

    /// The place at an address that a guest gave for `bytes` of `what` in its memory.
    #[inline]
    pub(crate) fn checked(
        memory: &[u8],
        address: u64,
        bytes: u64,
        align: u32,
        what: &str,
    ) -> Result<Self> {
        let address = address as u32;
        ensure!(address & (align - 1) == 0, "unaligned pointer to {what}");
        ensure!(
            u64::from(address) + bytes <= memory.len() as u64,
            "{what} content out-of-bounds"
        );
        Ok(Self::address(address as usize))
    }

    #[inline]
    fn after(self, offset: [u32; 2]) -> Self {
        let at = self.at + offset[usize::from(self.is_flat)] as usize;
        Self { at, ..self }
    }

    /// The place of a field of the record that is here.
    #[inline]
    pub fn field(self, field: &Field) -> Self {
        self.after(field.offset)
    }

    /// The places of `len` elements that start here.
    #[inline]
    pub fn elements(self, element: &Type, len: usize) -> impl Iterator<Item = Self> + use<> {
        let layout = element.layout();
        let stride = if self.is_flat {
            layout.flat
        } else {
            layout.size
        } as usize;
        (0..len).map(move |index| Self {
            at: self.at + index * stride,
            ..self
        })
    }
}

/// The store, and one side of a call.
pub struct Context<'a, T: 'static> {
    pub(crate) store: View<'a, T>,
    pub(crate) options: &'a Options,
    pub(crate) side: &'a mut Side,
}

impl<'a, T> Context<'a, T> {
    #[inline]
    pub(crate) fn new(
        store: &'a mut StoreContextMut<'_, T>,
        options: &'a Options,
        side: &'a mut Side,
    ) -> Self {
        let store = View::new(store.as_context_mut(), options);
        Self {
            store,
            options,
            side,
        }
    }

    #[inline]
    pub(crate) fn state(&mut self) -> &mut State<T> {
        self.store.state()
    }

    /// Lowers a host function's results, for which the guest's `realloc` may be suspended.
    #[inline]
    pub(crate) fn suspendable(
        &mut self,
        lower: impl FnOnce(&mut Context<'_, T>) -> Result<()>,
    ) -> Result<()> {
        if self.options.realloc.is_none() {
            return lower(self);
        }
        fiber::suspendable(self.store.get(), |store| {
            lower(&mut Context::new(store, self.options, self.side))
        })
    }

    #[inline(always)]
    pub(crate) fn memory(&mut self) -> &mut [u8] {
        self.store.bytes()
    }

    /// The bytes of `len` values of `size` bytes, if they lie in memory.
    #[inline]
    pub fn bytes(&mut self, first: Place, len: usize, size: usize) -> Option<&mut [u8]> {
        (!first.is_flat).then(|| &mut self.memory()[first.at..][..len * size])
    }

    /// Reads a scalar of `size` bytes, zero-extended.
    #[inline(always)]
    pub fn read(&mut self, place: Place, size: u32) -> u64 {
        if place.is_flat {
            return self.side.flat[place.at] & u64::MAX >> (64 - 8 * size);
        }
        let mut bytes = [0; 8];
        bytes[..size as usize].copy_from_slice(&self.memory()[place.at..][..size as usize]);
        u64::from_le_bytes(bytes)
    }

    /// Writes a scalar of `size` bytes, given as its core value.
    #[inline(always)]
    pub fn write(&mut self, place: Place, size: u32, bits: u64) {
        if place.is_flat {
            self.side.flat[place.at] = bits;
        } else {
            self.memory()[place.at..][..size as usize]
                .copy_from_slice(&bits.to_le_bytes()[..size as usize]);
        }
    }

    /// Reads a `bool`, of which a core value's every bit counts.
    #[inline]
    pub(crate) fn read_bool(&mut self, place: Place) -> bool {
        self.read(place, if place.is_flat { 4 } else { 1 }) != 0
    }

    #[inline]
    pub(crate) fn read_char(&mut self, place: Place) -> Result<char> {
        char::from_u32(self.read(place, 4) as u32).context("invalid `char` bit pattern")
    }

    /// Reads flags, without any bits that name none.
    #[inline]
    pub fn read_flags(&mut self, ty: &Type, place: Place) -> u32 {
        let Type::Flags(flags) = ty else {
            unreachable!("the type was checked")
        };
        (self.read(place, ty.layout().size) & flags.mask()) as u32
    }

    /// Writes flags.
    #[inline]
    pub fn write_flags(&mut self, ty: &Type, place: Place, bits: u32) {
        self.write(place, ty.layout().size, bits.into());
    }

    /// Reads which case a variant has, and gives the place of its payload.
    #[inline]
    pub fn read_case(&mut self, ty: &Type, place: Place) -> Result<(usize, Place)> {
        let AbiKind::Cases(variant) = ty.shape() else {
            unreachable!("the type was checked")
        };
        let case = self.read(
            place,
            if place.is_flat {
                4
            } else {
                variant.discriminant_bytes()
            },
        ) as usize;
        ensure!(
            case < variant.cases().len(),
            "invalid variant discriminant {case}"
        );
        Ok((case, place.after(variant.payload_offset())))
    }

    /// Writes which case a variant has, and gives the place for its payload.
    #[inline]
    pub fn write_case(&mut self, ty: &Type, place: Place, case: usize) -> Place {
        let AbiKind::Cases(variant) = ty.shape() else {
            unreachable!("the type was checked")
        };
        self.write(place, variant.discriminant_bytes(), case as u64);
        place.after(variant.payload_offset())
    }

    /// Reads an address and a length.
    #[inline]
    fn read_pair(&mut self, place: Place) -> (u64, u64) {
        (self.read(place, 4), self.read(place.after([4, 1]), 4))
    }

    #[inline]
    pub(crate) fn write_pair(&mut self, place: Place, first: u64, second: u64) {
        self.write(place, 4, first);
        self.write(place.after([4, 1]), 4, second);
    }

    /// See [`Place::checked`].
    #[inline]
    pub(crate) fn checked(
        &mut self,
        address: u64,
        bytes: u64,
        align: u32,
        what: &str,
    ) -> Result<Place> {
        Place::checked(self.memory(), address, bytes, align, what)
    }

    /// Reads a list or finds an array, and gives its first element's type and place, and its length.
    #[inline]
    pub fn read_list<'t>(
        &mut self,
        ty: &'t Type,
        place: Place,
    ) -> Result<(&'t Type, Place, usize)> {
        match ty.shape() {
            AbiKind::Array(element, len) => Ok((element, place, len as usize)),
            AbiKind::List(element) => {
                let ((address, len), layout) = (self.read_pair(place), element.layout());
                let first =
                    self.checked(address, list_bytes(len, layout.size)?, layout.align, "list")?;
                Ok((element, first, len as usize))
            }
            _ => unreachable!("the type was checked"),
        }
    }

    /// Allocates a list or finds an array, and gives the type and the place for its first element.
    #[inline]
    pub fn write_list<'t>(
        &mut self,
        ty: &'t Type,
        place: Place,
        len: usize,
    ) -> Result<(&'t Type, Place)> {
        match ty.shape() {
            AbiKind::Array(element, _) => Ok((element, place)),
            AbiKind::List(element) => {
                let layout = element.layout();
                let first =
                    self.allocate(list_bytes(len as u64, layout.size)?, layout.align, "list")?;
                self.write_pair(place, first.at as u64, len as u64);
                Ok((element, first))
            }
            _ => unreachable!("the type was checked"),
        }
    }

    /// Has the guest allocate. It may call nothing outside itself meanwhile.
    #[inline]
    fn allocate(&mut self, bytes: u64, align: u32, what: &str) -> Result<Place> {
        let realloc = self.options.realloc.as_ref().expect("it is valid");
        let confined = Current::confined(self.options.instance);
        let outer = std::mem::replace(&mut self.state().current, confined);
        let store = self.store.get();
        let address = (realloc.call(&mut *store, (0, 0, align, bytes as u32)))
            .map_err(|error| runtime::contained(store, error))?;
        self.state().current = outer;
        self.checked(address.into(), bytes, align, what)
            .with_context(|| match address.is_multiple_of(align) {
                true => "realloc return: beyond end of memory",
                false => "realloc return: result not aligned",
            })
    }

    /// Accounts for memory that the host is about to allocate. A guest's lists may overlap, so its own
    /// memory is no bound on that.
    #[inline]
    pub fn spend(&mut self, bytes: usize) -> Result<()> {
        self.side.spent = self.side.spent.saturating_add(bytes);
        let (spent, most) = (self.side.spent, self.state().hostcall_fuel);
        ensure!(
            spent <= most,
            "a call's values would take more than {most} bytes of the host's memory"
        );
        Ok(())
    }

    /// Where values are that travel in at most `most` core values, or else behind the one at `index`.
    #[inline]
    fn given(&mut self, ty: &Type, most: u32, index: u32, what: &str) -> Result<Place> {
        let Layout { size, align, flat } = ty.layout();
        if flat <= most {
            return Ok(Place::FLAT);
        }
        self.checked(self.side.flat[index as usize], size.into(), align, what)
    }

    #[inline]
    fn most_arguments(&self) -> u32 {
        if self.options.is_async {
            MAX_FLAT_ASYNC_PARAMS
        } else {
            MAX_FLAT_PARAMS
        }
    }

    /// Where a caller has put its arguments.
    #[inline]
    pub(crate) fn arguments(&mut self, params: &Type) -> Result<Place> {
        self.given(params, self.most_arguments(), 0, "argument")
    }

    /// Where a caller wants its results.
    #[inline]
    pub(crate) fn room_for_results(&mut self, params: &Type, results: &Type) -> Result<Place> {
        let (flat, most) = (
            params.layout().flat,
            if self.options.is_async {
                0
            } else {
                MAX_FLAT_RESULTS
            },
        );
        self.given(
            results,
            most,
            if flat <= self.most_arguments() {
                flat
            } else {
                1
            },
            "result",
        )
    }

    /// Makes room for a callee's arguments.
    #[inline]
    pub(crate) fn room_for_arguments(&mut self, params: &Type) -> Result<Place> {
        let Layout { size, align, flat } = params.layout();
        if flat <= MAX_FLAT_PARAMS {
            return Ok(Place::FLAT);
        }
        let place = self.allocate(size.into(), align, "argument")?;
        self.side.flat[0] = place.at as u64;
        Ok(place)
    }

    /// Where a callee has put its results: it returned them, or gave them to `task.return`.
    #[inline]
    pub(crate) fn results(&mut self, results: &Type, were_returned: bool) -> Result<Place> {
        self.given(
            results,
            if were_returned {
                MAX_FLAT_RESULTS
            } else {
                MAX_FLAT_PARAMS
            },
            0,
            "result",
        )
    }
}

#[inline]
fn list_bytes(len: u64, size: u32) -> Result<u64> {
    let bytes = len.saturating_mul(size.into());
    ensure!(
        bytes <= MAX_LIST_BYTES,
        "a list or a string of {bytes} bytes is over the limit of {MAX_LIST_BYTES}"
    );
    Ok(bytes)
}
