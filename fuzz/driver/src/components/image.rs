//! Random values, each written both as a script's constant and as a guest would hold it.
//!
//! Every bit that the canonical ABI ignores is noise. On request one thing is broken, so that lifting
//! must trap.

use fastrand::Rng;

use super::types::{Type, pick};

/// Where an image lies in a guest's memory, which has `MEMORY_BYTES`.
pub const BASE: u32 = 1024;
pub const MEMORY_BYTES: u32 = 16 << 16;

const UTF16_TAG: u32 = 1 << 31;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    Utf8,
    Utf16,
    Compact,
}

impl Encoding {
    pub fn name(self) -> &'static str {
        ["utf8", "utf16", "latin1+utf16"][self as usize]
    }
}

/// An address. A flat value has eight bytes there for each of its core values.
#[derive(Clone, Copy)]
struct Place {
    at: u32,
    is_flat: bool,
}

impl Place {
    fn after(self, bytes: u32, core_values: usize) -> Self {
        let offset = if self.is_flat {
            8 * core_values as u32
        } else {
            bytes
        };
        Self {
            at: self.at + offset,
            ..self
        }
    }
}

/// A value in a guest's memory. It starts with its core values, or else with its address.
pub struct Image {
    pub bytes: Vec<u8>,
    /// The value in a script, without its outermost parentheses.
    pub constant: String,
    /// What is wrong with it.
    pub fault: Option<&'static str>,
}

struct Writer<'a> {
    rng: &'a mut Rng,
    encoding: Encoding,
    bytes: Vec<u8>,
    may_break: bool,
    fault: Option<&'static str>,
}

impl Image {
    pub fn random(rng: &mut Rng, ty: &Type, encoding: Encoding, is_flat: bool) -> Self {
        let may_break = rng.bool();
        let mut writer = Writer {
            rng,
            encoding,
            bytes: Vec::new(),
            may_break,
            fault: None,
        };
        let mut place = Place {
            at: writer.allocate(8 * 16, 8),
            is_flat: true,
        };
        if !is_flat {
            let at = writer.allocate(ty.size(), ty.align());
            let pointer = writer.pointer(at, ty.size(), ty.align());
            writer.put(place, 4, pointer.into());
            place = Place { at, is_flat };
        }
        let constant = writer.value(ty, place);
        Self {
            bytes: writer.bytes,
            constant,
            fault: writer.fault,
        }
    }
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.escape_unicode())
}

impl Writer<'_> {
    /// Says whether to break the value here.
    fn breaks(&mut self, fault: &'static str) -> bool {
        let breaks = self.may_break && self.fault.is_none() && self.rng.u8(..5) == 0;
        self.fault = self.fault.or(breaks.then_some(fault));
        breaks
    }

    fn allocate(&mut self, size: u32, align: u32) -> u32 {
        let start = (self.bytes.len() as u32).next_multiple_of(align);
        let end = start + size + self.rng.u32(..3);
        self.bytes.resize_with(end as usize, || self.rng.u8(..));
        BASE + start
    }

    fn put_bytes(&mut self, at: u32, bytes: &[u8]) {
        self.bytes[(at - BASE) as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    fn put(&mut self, place: Place, size: u32, bits: u64) {
        self.put_bytes(place.at, &bits.to_le_bytes()[..size as usize]);
    }

    /// An address, or one that is bad for so many bytes.
    fn pointer(&mut self, at: u32, bytes: u32, align: u32) -> u32 {
        if align > 1 && self.breaks("an unaligned pointer") {
            at + self.rng.u32(1..align)
        } else if self.breaks("a pointer out of bounds") {
            let just_past = (MEMORY_BYTES - bytes + 1).next_multiple_of(align);
            pick(self.rng, [just_past, 1 << 31, align.wrapping_neg()])
        } else if bytes == 0 {
            pick(self.rng, [at, 0, MEMORY_BYTES])
        } else {
            at
        }
    }

    /// Writes the address and the length of `len` units of `size` bytes.
    fn put_slice(&mut self, place: Place, at: u32, [len, tag]: [u32; 2], [size, align]: [u32; 2]) {
        let (address, len) = if self.breaks("a length out of bounds") {
            // The product of the third and the size may wrap around to almost nothing.
            let just_past = (MEMORY_BYTES - at) / size + 1;
            let wrapping = (u32::MAX / size.max(4)) + 1;
            (
                at,
                pick(self.rng, [just_past, (1 << 28) - 1, wrapping, u32::MAX]),
            )
        } else {
            (self.pointer(at, len * size, align), len)
        };
        self.put(place, 4, address.into());
        self.put(place.after(4, 1), 4, (len | tag).into());
    }

    fn char(&mut self, last: char) -> char {
        let edges = [
            '\0',
            '\u{7f}',
            '\u{80}',
            '\u{ff}',
            '\u{100}',
            '\u{d7ff}',
            '\u{e000}',
            '\u{feff}',
            '\u{10000}',
            last,
        ];
        match self.rng.u8(..4) {
            0 => pick(self.rng, edges).min(last),
            1 => self.rng.char(..=last),
            _ => self.rng.alphanumeric(),
        }
    }

    fn string(&mut self, place: Place) -> String {
        let last = pick(self.rng, ['\u{7f}', '\u{ff}', '\u{ffff}', char::MAX]);
        let text: String = (0..pick(self.rng, [0, 1, 2, 5, 17, 70]))
            .map(|_| self.char(last))
            .collect();
        let is_latin1 = self.encoding == Encoding::Compact && last <= '\u{ff}' && self.rng.bool();
        let (bytes, size): (Vec<u8>, _) = if self.encoding == Encoding::Utf8 {
            let mut bytes = text.clone().into_bytes();
            if self.breaks("bytes that are not UTF-8") {
                let bad: [&[u8]; 5] = [
                    b"\xff",
                    b"\xc0\x80",
                    b"\xed\xa0\x80",
                    b"\xf4\x90\x80\x80",
                    b"\xe2\x82",
                ];
                let at = text.floor_char_boundary(self.rng.usize(..=text.len()));
                bytes.splice(at..at, pick(self.rng, bad).iter().copied());
            }
            (bytes, 1)
        } else if is_latin1 {
            (text.chars().map(|char| char as u8).collect(), 1)
        } else {
            let mut units: Vec<_> = text.encode_utf16().collect();
            if self.breaks("a lone surrogate") {
                units.insert(self.rng.usize(..=units.len()), self.rng.u16(0xd800..0xe000));
            }
            (units.into_iter().flat_map(u16::to_le_bytes).collect(), 2)
        };
        let align = if self.encoding == Encoding::Utf8 {
            1
        } else {
            2
        };
        let tag = if self.encoding == Encoding::Compact && !is_latin1 {
            UTF16_TAG
        } else {
            0
        };
        let at = self.allocate(bytes.len() as u32, align);
        self.put_bytes(at, &bytes);
        self.put_slice(place, at, [bytes.len() as u32 / size, tag], [size, align]);
        format!("str.const {}", quoted(&text))
    }

    fn list(&mut self, element: &Type, place: Place) -> String {
        let is_crowded = self.bytes.len() > 8192;
        let len = if is_crowded {
            0
        } else {
            pick(self.rng, [0, 1, 2, 3, 9])
        };
        let (size, align) = (element.size(), element.align());
        let first = self.allocate(len * size, align);
        self.put_slice(place, first, [len, 0], [size, align]);
        let item = |index| {
            let place = Place {
                at: first + index * size,
                is_flat: false,
            };
            format!(" ({})", self.value(element, place))
        };
        format!("list.const{}", String::from_iter((0..len).map(item)))
    }

    fn fields(&mut self, fields: &[Type], place: Place) -> Vec<String> {
        let (mut end, mut flat) = (0u32, 0);
        let field = |ty: &Type| {
            let start = end.next_multiple_of(ty.align());
            let place = place.after(start, flat);
            (end, flat) = (start + ty.size(), flat + ty.flat().len());
            self.value(ty, place)
        };
        fields.iter().map(field).collect()
    }

    fn variant(&mut self, ty: &Type, place: Place) -> String {
        let (cases, size) = (
            ty.cases(),
            if place.is_flat {
                4
            } else {
                ty.discriminant_size()
            },
        );
        let (case, most) = (self.rng.usize(..cases.len()), u64::MAX >> (64 - 8 * size));
        let mut discriminant = case as u64;
        if cases.len() as u64 <= most && self.breaks("a discriminant out of range") {
            // The low bytes of the last may be those of a case.
            discriminant = pick(self.rng, [cases.len() as u64, most, most.min(1 << 16)]);
        }
        self.put(place, size, discriminant);
        let payload = (cases[case].as_ref())
            .map(|payload| format!("({})", self.value(payload, place.after(ty.align(), 1))))
            .unwrap_or_default();
        match ty {
            Type::Option(_) => format!("option.{} {payload}", ["none", "some"][case]),
            Type::Result(_) => format!("result.{} {payload}", ["ok", "err"][case]),
            Type::Enum(_) => format!("enum.const \"m{case}\""),
            _ => format!("variant.const \"m{case}\" {payload}"),
        }
    }

    /// Writes a value, and gives it as a constant.
    fn value(&mut self, ty: &Type, place: Place) -> String {
        let noise = self.rng.u64(..);
        let bits = pick(self.rng, [noise, noise, 0, u64::MAX, 1 << (noise % 64)]);
        let unused = 64 - 8 * ty.size().min(8);
        let (bits, constant) = match ty {
            Type::Bool => {
                // Every bit of a core value counts.
                let size = if place.is_flat { 4 } else { 1 };
                self.put(place, size, bits);
                return format!("bool.const {}", bits << (64 - 8 * size) != 0);
            }
            Type::Integer(size, true) => (
                bits,
                format!("s{}.const {}", 8 * size, (bits << unused) as i64 >> unused),
            ),
            Type::Integer(size, false) => (
                bits,
                format!("u{}.const {}", 8 * size, bits << unused >> unused),
            ),
            // A NaN's payload need not survive.
            Type::Float(4) => {
                let float = f32::from_bits(bits as u32).max(f32::NEG_INFINITY);
                (float.to_bits().into(), format!("f32.const {float:e}"))
            }
            Type::Float(_) => {
                let float = f64::from_bits(bits).max(f64::NEG_INFINITY);
                (float.to_bits(), format!("f64.const {float:e}"))
            }
            Type::Char if self.breaks("a number that is not a char") => (
                pick(self.rng, [0xd800, 0xdfff, 0x11_0000, u64::MAX]),
                String::new(),
            ),
            Type::Char => {
                let char = self.char(char::MAX);
                (
                    char.into(),
                    format!("char.const {}", quoted(&char.to_string())),
                )
            }
            Type::Flags(count) => {
                let set = (0..*count).filter(|bit| bits >> bit & 1 != 0);
                let names = String::from_iter(set.map(|bit| format!(" \"m{bit}\"")));
                (bits, format!("flags.const{names}"))
            }
            Type::Handle(_) => {
                // The only handle that there is, 1, is a waitable set's.
                self.fault = Some("a handle that is unknown, or of another kind");
                (pick(self.rng, [0, 1, 2, bits]), String::new())
            }
            Type::String => return self.string(place),
            Type::List(element) => return self.list(element, place),
            Type::Tuple(fields) => {
                return format!("tuple.const ({})", self.fields(fields, place).join(") ("));
            }
            Type::Record(fields) => {
                let values = self.fields(fields, place).into_iter().enumerate();
                let fields = values.map(|(index, value)| format!(" (field \"m{index}\" {value})"));
                return format!("record.const{}", String::from_iter(fields));
            }
            _ => return self.variant(ty, place),
        };
        self.put(place, ty.size(), bits);
        constant
    }
}
