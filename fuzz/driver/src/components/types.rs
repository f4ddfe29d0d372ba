//! Random value types, with their layouts in the canonical ABI.

use fastrand::Rng;

pub enum Type {
    Bool,
    /// Its size, and whether it has a sign.
    Integer(u32, bool),
    Float(u32),
    Char,
    String,
    List(Box<Type>),
    Record(Vec<Type>),
    Tuple(Vec<Type>),
    Variant(Vec<Option<Type>>),
    /// These three are variants too.
    Enum(Vec<Option<Type>>),
    Option(Vec<Option<Type>>),
    Result(Vec<Option<Type>>),
    Flags(u32),
    /// Its text. No guest here has a handle of such a type.
    Handle(&'static str),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Core {
    I32,
    I64,
    F32,
    F64,
}

impl Core {
    pub fn name(self) -> &'static str {
        ["i32", "i64", "f32", "f64"][self as usize]
    }

    fn join(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Self::I32 | Self::F32, Self::I32 | Self::F32) => Self::I32,
            _ => Self::I64,
        }
    }
}

pub fn pick<T, const N: usize>(rng: &mut Rng, choices: [T; N]) -> T {
    rng.choice(choices).expect("there is a choice")
}

impl Type {
    pub fn random(rng: &mut Rng, depth: u32) -> Self {
        let some = |rng: &mut Rng| Self::random(rng, depth - 1);
        let maybe = |rng: &mut Rng| (rng.u8(..4) > 0).then(|| some(rng));
        let count = pick(rng, [1, 2, 2, 3, 3, 4, 9]);
        match rng.u8(..if depth == 0 { 12 } else { 36 }) {
            0 => Self::Bool,
            1..=3 => Self::Integer(1 << rng.u32(..4), rng.bool()),
            4 => Self::Float(4),
            5 => Self::Float(8),
            6 => Self::Char,
            7 => Self::Flags(pick(rng, [1, 7, 8, 9, 16, 17, 31, 32])),
            8 => Self::Enum((0..pick(rng, [1, 3, 256, 257])).map(|_| None).collect()),
            9 if rng.u8(..4) == 0 => {
                Self::Handle(pick(rng, ["(own $r)", "(stream u8)", "(future)"]))
            }
            9..=11 => Self::String,
            12..=17 => Self::List(some(rng).into()),
            18..=21 => Self::Record((0..count).map(|_| some(rng)).collect()),
            22..=24 => Self::Tuple((0..count).map(|_| some(rng)).collect()),
            25..=29 => Self::Variant((0..count).map(|_| maybe(rng)).collect()),
            30..=32 => Self::Option(vec![None, Some(some(rng))]),
            _ => Self::Result(vec![maybe(rng), maybe(rng)]),
        }
    }

    pub fn cases(&self) -> &[Option<Self>] {
        match self {
            Self::Variant(cases)
            | Self::Enum(cases)
            | Self::Option(cases)
            | Self::Result(cases) => cases,
            _ => &[],
        }
    }

    /// How many bytes say which case a variant has.
    pub fn discriminant_size(&self) -> u32 {
        if self.cases().len() > 256 { 2 } else { 1 }
    }

    pub fn align(&self) -> u32 {
        match self {
            Self::String | Self::List(_) => 4,
            Self::Record(fields) | Self::Tuple(fields) => {
                fields.iter().map(Self::align).fold(1, u32::max)
            }
            _ if self.cases().is_empty() => self.size(),
            _ => (self.cases().iter().flatten().map(Self::align))
                .fold(self.discriminant_size(), u32::max),
        }
    }

    pub fn size(&self) -> u32 {
        let end = match self {
            Self::Bool => return 1,
            Self::Integer(size, _) | Self::Float(size) => return *size,
            Self::Char | Self::Handle(_) => return 4,
            Self::Flags(count) => return count.div_ceil(8).next_power_of_two(),
            Self::String | Self::List(_) => return 8,
            Self::Record(fields) | Self::Tuple(fields) => (fields.iter())
                .fold(0, |end: u32, field| {
                    end.next_multiple_of(field.align()) + field.size()
                }),
            _ => {
                self.align()
                    + self
                        .cases()
                        .iter()
                        .flatten()
                        .map(Self::size)
                        .fold(0, u32::max)
            }
        };
        end.next_multiple_of(self.align())
    }

    /// The core values that it flattens to.
    pub fn flat(&self) -> Vec<Core> {
        match self {
            Self::Integer(8, _) => vec![Core::I64],
            Self::Float(4) => vec![Core::F32],
            Self::Float(_) => vec![Core::F64],
            Self::String | Self::List(_) => vec![Core::I32; 2],
            Self::Record(fields) | Self::Tuple(fields) => {
                fields.iter().flat_map(Self::flat).collect()
            }
            _ => {
                let mut flat = vec![Core::I32];
                for payload in self.cases().iter().flatten() {
                    for (index, core) in (1..).zip(payload.flat()) {
                        match flat.get_mut(index) {
                            Some(slot) => *slot = slot.join(core),
                            None => flat.push(core),
                        }
                    }
                }
                flat
            }
        }
    }

    /// Its text. A type that needs a name is `$tN`, and its definition is added to `named` at that index.
    pub fn text(&self, named: &mut Vec<String>) -> String {
        let mut inner = |ty: &Self| ty.text(named);
        let labels = |count: usize| {
            (0..count)
                .map(|index| format!(" \"m{index}\""))
                .collect::<String>()
        };
        let definition = match self {
            Self::Bool => return "bool".into(),
            Self::Integer(size, true) => return format!("s{}", 8 * size),
            Self::Integer(size, false) => return format!("u{}", 8 * size),
            Self::Float(size) => return format!("f{}", 8 * size),
            Self::Char => return "char".into(),
            Self::String => return "string".into(),
            Self::Handle(text) if text.starts_with("(own") => return (*text).into(),
            Self::Handle(text) => (*text).into(),
            Self::List(element) => return format!("(list {})", inner(element)),
            Self::Tuple(fields) => {
                return format!(
                    "(tuple {})",
                    Vec::from_iter(fields.iter().map(inner)).join(" ")
                );
            }
            Self::Option(cases) => {
                return format!(
                    "(option {})",
                    String::from_iter(cases[1].as_ref().map(inner))
                );
            }
            Self::Result(cases) => {
                let ok = String::from_iter(cases[0].as_ref().map(&mut inner));
                let error = cases[1].as_ref().map(|ty| format!("(error {})", inner(ty)));
                return format!("(result {ok} {})", error.unwrap_or_default());
            }
            Self::Record(fields) => {
                let field = |(index, ty)| format!(" (field \"m{index}\" {})", inner(ty));
                format!(
                    "(record{})",
                    String::from_iter(fields.iter().enumerate().map(field))
                )
            }
            Self::Variant(cases) => {
                let case = |(index, ty): (usize, &Option<Self>)| {
                    let payload = String::from_iter(ty.as_ref().map(&mut inner));
                    format!(" (case \"m{index}\" {payload})")
                };
                format!(
                    "(variant{})",
                    String::from_iter(cases.iter().enumerate().map(case))
                )
            }
            Self::Enum(cases) => format!("(enum{})", labels(cases.len())),
            Self::Flags(count) => format!("(flags{})", labels(*count as usize)),
        };
        named.push(definition);
        format!("$t{}", named.len() - 1)
    }
}
