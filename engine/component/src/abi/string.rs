//! Strings, in each encoding.

use breakeven::{Context as _, Result, format_err};

use super::{Context, Place, list_bytes};
use crate::plan::Encoding;

/// Set in the length of a [compact](Encoding::Compact) string that is UTF-16.
const UTF16_TAG: u64 = 1 << 31;

/// What a string's bytes are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Units {
    Utf8,
    Utf16,
    Latin1,
}

impl Encoding {
    fn align(self) -> u32 {
        if self == Self::Utf8 { 1 } else { 2 }
    }
}

#[inline]
pub(super) fn utf8(bytes: &[u8]) -> Result<&str> {
    // Only the slower check says what is wrong.
    Ok(simdutf8::basic::from_utf8(bytes).or_else(|_| str::from_utf8(bytes))?)
}

impl<T> Context<'_, T> {
    /// Where a string's bytes are, how many, and what they are.
    #[inline]
    pub(super) fn find_string(&mut self, place: Place) -> Result<(Place, usize, Units)> {
        let ((address, len), encoding) = (self.read_pair(place), self.options.encoding);
        let (units, len) = match encoding {
            Encoding::Utf8 => (Units::Utf8, len),
            Encoding::Utf16 => (Units::Utf16, 2 * len),
            Encoding::Compact if len & UTF16_TAG != 0 => (Units::Utf16, 2 * (len ^ UTF16_TAG)),
            Encoding::Compact => (Units::Latin1, len),
        };
        let first = self.checked(address, len, encoding.align(), "string").with_context(|| {
            format!("string pointer/length out of bounds of memory, or unaligned: {len} bytes at {address}")
        })?;
        Ok((first, list_bytes(len, 1)? as usize, units))
    }

    /// Reads a string.
    pub fn read_string(&mut self, place: Place) -> Result<String> {
        let (first, len, units) = self.find_string(place)?;
        self.spend(if units == Units::Utf8 { len } else { 2 * len })?;
        self.decode(first, len, units)
    }

    #[inline]
    pub(super) fn decode(&mut self, first: Place, len: usize, units: Units) -> Result<String> {
        let bytes = &self.memory()[first.at..][..len];
        match units {
            Units::Utf8 => Ok(utf8(bytes)?.to_owned()),
            Units::Latin1 => Ok(bytes.iter().map(|&byte| char::from(byte)).collect()),
            Units::Utf16 => char::decode_utf16(
                bytes
                    .as_chunks()
                    .0
                    .iter()
                    .map(|&unit| u16::from_le_bytes(unit)),
            )
            .collect::<Result<_, _>>()
            .map_err(|error| format_err!("invalid utf-16: {error}")),
        }
    }

    /// Allocates a string of `len` units of `size` bytes, and gives the place for its bytes.
    #[inline]
    pub(super) fn new_string(&mut self, place: Place, len: usize, size: u32) -> Result<Place> {
        let encoding = self.options.encoding;
        let first = self.allocate(list_bytes(len as u64, size)?, encoding.align(), "string")?;
        let tag = if encoding == Encoding::Compact && size == 2 {
            UTF16_TAG
        } else {
            0
        };
        self.write_pair(place, first.at as u64, len as u64 | tag);
        Ok(first)
    }

    /// Writes a string, in one allocation of just its size.
    pub fn write_string(&mut self, place: Place, text: &str) -> Result<()> {
        match self.options.encoding {
            Encoding::Utf8 => {
                let first = self.new_string(place, text.len(), 1)?;
                self.memory()[first.at..][..text.len()].copy_from_slice(text.as_bytes());
            }
            Encoding::Compact if text.chars().all(|char| u8::try_from(char).is_ok()) => {
                let first = self.new_string(place, text.chars().count(), 1)?;
                let bytes = self.memory()[first.at..].iter_mut();
                bytes
                    .zip(text.chars())
                    .for_each(|(byte, char)| *byte = char as u8);
            }
            Encoding::Utf16 | Encoding::Compact => {
                let first = self.new_string(place, text.encode_utf16().count(), 2)?;
                let units = self.memory()[first.at..].as_chunks_mut().0.iter_mut();
                units
                    .zip(text.encode_utf16())
                    .for_each(|(bytes, unit)| *bytes = unit.to_le_bytes());
            }
        }
        Ok(())
    }
}
