//! Value types, each with its layout in the canonical ABI.

use std::sync::Arc;

use breakeven::{Result, ensure};

use crate::ResourceType;

/// The most bytes that a value may take in memory, apart from what it points to.
const MAX_BYTES: u64 = (1 << 28) - 1;

/// The type of a value. It prints as WIT.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is the WIT type of its name")]
pub enum Type {
    Bool,
    S8,
    U8,
    S16,
    U16,
    S32,
    U32,
    S64,
    U64,
    Float32,
    Float64,
    Char,
    String,
    List(List),
    FixedLengthList(FixedLengthList),
    /// A list of tuples of a key and a value.
    Map(List),
    Record(Record),
    /// A record whose fields have empty names.
    Tuple(Record),
    Variant(Variant),
    /// A variant with no payloads.
    Enum(Variant),
    /// A variant with the cases `none` and `some`.
    Option(Variant),
    /// A variant with the cases `ok` and `err`.
    Result(Variant),
    Flags(Flags),
    Own(ResourceType),
    Borrow(ResourceType),
    Future(Payload),
    Stream(Payload),
    ErrorContext,
}

/// The room that a value takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Layout {
    pub size: u32,
    pub align: u32,
    /// How many core values it flattens to.
    pub flat: u32,
}

/// A type as the canonical ABI sees it.
pub(crate) enum AbiKind<'a> {
    /// A number, whose every bit pattern is a value.
    Number,
    Bool,
    Char,
    String,
    List(&'a Type),
    Array(&'a Type, u32),
    Fields(&'a Record),
    Cases(&'a Variant),
    Flags,
    /// An index into an instance's table.
    Handle,
}

impl Layout {
    #[inline]
    const fn scalar(size: u32) -> Self {
        let (align, flat) = (size, 1);
        Self { size, align, flat }
    }

    fn padded(bytes: u64, align: u32, flat: u64) -> Result<Self> {
        let size = bytes.next_multiple_of(align.into());
        ensure!(
            size <= MAX_BYTES,
            "a value type takes {size} bytes, and the limit is {MAX_BYTES}"
        );
        Ok(Self {
            size: size as u32,
            align,
            flat: flat as u32,
        })
    }
}

impl Type {
    #[inline]
    pub(crate) fn layout(&self) -> Layout {
        use Type::*;
        match self {
            Bool | S8 | U8 => Layout::scalar(1),
            S16 | U16 => Layout::scalar(2),
            S32 | U32 | Float32 | Char => Layout::scalar(4),
            Own(_) | Borrow(_) | Future(_) | Stream(_) | ErrorContext => Layout::scalar(4),
            S64 | U64 | Float64 => Layout::scalar(8),
            String | List(_) | Map(_) => Layout {
                size: 8,
                align: 4,
                flat: 2,
            },
            FixedLengthList(list) => list.0.layout,
            Record(record) | Tuple(record) => record.0.layout,
            Variant(cases) | Enum(cases) | Option(cases) | Result(cases) => cases.0.layout,
            Flags(flags) => Layout::scalar(flags.0.len().div_ceil(8).next_power_of_two() as u32),
        }
    }

    #[inline]
    pub(crate) fn shape(&self) -> AbiKind<'_> {
        use Type::*;
        match self {
            S8 | U8 | S16 | U16 | S32 | U32 | S64 | U64 | Float32 | Float64 => AbiKind::Number,
            Bool => AbiKind::Bool,
            Char => AbiKind::Char,
            String => AbiKind::String,
            List(list) | Map(list) => AbiKind::List(&list.0),
            FixedLengthList(list) => AbiKind::Array(&list.0.element, list.0.len),
            Record(record) | Tuple(record) => AbiKind::Fields(record),
            Variant(cases) | Enum(cases) | Option(cases) | Result(cases) => AbiKind::Cases(cases),
            Flags(_) => AbiKind::Flags,
            Own(_) | Borrow(_) | Future(_) | Stream(_) | ErrorContext => AbiKind::Handle,
        }
    }

    /// Whether copying its bytes copies a value, and nothing else: it is numbers with no padding.
    #[inline]
    pub(crate) fn is_plain(&self) -> bool {
        match self.shape() {
            AbiKind::Number => true,
            AbiKind::Array(element, _) => element.is_plain(),
            AbiKind::Fields(record) => record.0.is_plain,
            _ => false,
        }
    }

    /// Whether each of its fields is one core value, which crosses between components unchanged.
    pub(crate) fn has_only_words(&self) -> bool {
        let is_word = |ty: &Self| matches!(ty.shape(), AbiKind::Number) && ty.layout().size >= 4;
        self.fields().iter().all(|field| is_word(&field.ty))
    }

    /// The resource type of an `own` or a `borrow`.
    #[inline]
    pub(crate) fn resource(&self) -> ResourceType {
        let (Self::Own(resource) | Self::Borrow(resource)) = self else {
            unreachable!("the type was checked")
        };
        *resource
    }

    /// A record's or a tuple's fields, and none for any other type.
    #[inline]
    pub fn fields(&self) -> &[Field] {
        match self {
            Self::Record(record) | Self::Tuple(record) => record.fields(),
            _ => &[],
        }
    }

    /// The cases of a variant, an enum, an option or a result, and none for any other type.
    #[inline]
    pub fn cases(&self) -> &[Case] {
        match self.shape() {
            AbiKind::Cases(variant) => variant.cases(),
            _ => &[],
        }
    }

    /// The same type, with an instance's resource types in place of its component's.
    pub(crate) fn resolved(&self, resources: &[ResourceType]) -> Self {
        let inner = |ty: &Self| ty.resolved(resources);
        let record = |record: &Record| {
            let fields = record.fields().iter();
            Record::new(fields.map(|field| (&*field.name, inner(&field.ty))))
                .expect("its size is the same")
        };
        let variant = |variant: &Variant| {
            let cases = variant.cases().iter();
            Variant::new(cases.map(|case| (&*case.name, case.ty.as_ref().map(inner))))
                .expect("its size is the same")
        };
        match self {
            Self::Own(resource) => Self::Own(resource.resolved(resources)),
            Self::Borrow(resource) => Self::Borrow(resource.resolved(resources)),
            Self::List(list) => Self::List(List::new(inner(list.ty()))),
            Self::Map(list) => Self::Map(List::new(inner(list.ty()))),
            Self::FixedLengthList(list) => {
                let list = FixedLengthList::new(inner(list.ty()), list.length());
                Self::FixedLengthList(list.expect("its size is the same"))
            }
            Self::Record(fields) => Self::Record(record(fields)),
            Self::Tuple(fields) => Self::Tuple(record(fields)),
            Self::Variant(cases) => Self::Variant(variant(cases)),
            Self::Option(cases) => Self::Option(variant(cases)),
            Self::Result(cases) => Self::Result(variant(cases)),
            Self::Future(payload) => Self::Future(Payload::new(payload.ty().map(inner))),
            Self::Stream(payload) => Self::Stream(Payload::new(payload.ty().map(inner))),
            _ => self.clone(),
        }
    }
}

/// A list's type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct List(Arc<Type>);

impl List {
    pub(crate) fn new(element: Type) -> Self {
        Self(Arc::new(element))
    }

    /// Its elements' type.
    #[inline]
    pub fn ty(&self) -> &Type {
        &self.0
    }
}

/// The type of a list whose length is part of the type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FixedLengthList(Arc<Repeated>);

#[derive(Debug, PartialEq, Eq)]
struct Repeated {
    element: Type,
    len: u32,
    layout: Layout,
}

impl FixedLengthList {
    pub(crate) fn new(element: Type, len: u32) -> Result<Self> {
        let (each, times) = (element.layout(), |count: u32| {
            u64::from(count) * u64::from(len)
        });
        let layout = Layout::padded(times(each.size), each.align, times(each.flat))?;
        Ok(Self(Arc::new(Repeated {
            element,
            len,
            layout,
        })))
    }

    /// Its elements' type.
    pub fn ty(&self) -> &Type {
        &self.0.element
    }

    /// How many elements it has.
    pub fn length(&self) -> u32 {
        self.0.len
    }
}

/// A record's or a tuple's type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record(Arc<Fields>);

#[derive(Debug, PartialEq, Eq)]
struct Fields {
    fields: Box<[Field]>,
    layout: Layout,
    is_plain: bool,
}

/// A field of a record or a tuple, or a function's parameter.
#[derive(Debug, PartialEq, Eq)]
pub struct Field {
    /// Its name.
    pub name: Box<str>,
    /// Its type.
    pub ty: Type,
    /// How many bytes, and how many core values, come before it.
    pub(crate) offset: [u32; 2],
}

impl Record {
    pub(crate) fn new<'a>(fields: impl IntoIterator<Item = (&'a str, Type)>) -> Result<Self> {
        let (mut end, mut align, mut flat, mut used) = (0u64, 1, 0, 0);
        let mut place = |(name, ty): (&str, Type)| {
            let layout = ty.layout();
            let start = end.next_multiple_of(layout.align.into());
            let offset = [start as u32, flat as u32];
            (end, align) = (start + u64::from(layout.size), align.max(layout.align));
            (flat, used) = (flat + u64::from(layout.flat), used + u64::from(layout.size));
            Field {
                name: name.into(),
                ty,
                offset,
            }
        };
        let fields: Box<[_]> = fields.into_iter().map(&mut place).collect();
        let layout = Layout::padded(end, align, flat)?;
        let is_plain = used == layout.size.into() && fields.iter().all(|field| field.ty.is_plain());
        Ok(Self(Arc::new(Fields {
            fields,
            layout,
            is_plain,
        })))
    }

    /// Its fields, in order.
    #[inline]
    pub fn fields(&self) -> &[Field] {
        &self.0.fields
    }
}

/// The type of a variant, an enum, an option or a result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variant(Arc<Cases>);

#[derive(Debug, PartialEq, Eq)]
struct Cases {
    cases: Box<[Case]>,
    layout: Layout,
    discriminant_bytes: u32,
}

/// One case of a [`Variant`].
#[derive(Debug, PartialEq, Eq)]
pub struct Case {
    /// Its name.
    pub name: Box<str>,
    /// Its payload's type.
    pub ty: Option<Type>,
}

impl Variant {
    pub(crate) fn new<'a>(
        cases: impl IntoIterator<Item = (&'a str, Option<Type>)>,
    ) -> Result<Self> {
        let case = |(name, ty): (&str, _)| Case {
            name: name.into(),
            ty,
        };
        let cases: Box<[_]> = cases.into_iter().map(case).collect();
        let discriminant_bytes = match cases.len() {
            ..=0x100 => 1,
            0x101..=0x10000 => 2,
            _ => 4,
        };
        let most = |of: fn(Layout) -> u32| {
            let payloads = cases.iter().filter_map(|case| case.ty.as_ref());
            payloads.map(|ty| of(ty.layout())).max().unwrap_or(0)
        };
        let align = most(|layout| layout.align).max(discriminant_bytes);
        let (bytes, flat) = (
            align + most(|layout| layout.size),
            1 + most(|layout| layout.flat),
        );
        let layout = Layout::padded(bytes.into(), align, flat.into())?;
        Ok(Self(Arc::new(Cases {
            cases,
            layout,
            discriminant_bytes,
        })))
    }

    /// Its cases, in order.
    #[inline]
    pub fn cases(&self) -> &[Case] {
        &self.0.cases
    }

    #[inline]
    pub(crate) fn discriminant_bytes(&self) -> u32 {
        self.0.discriminant_bytes
    }

    /// How many bytes, and how many core values, come before a payload.
    #[inline]
    pub(crate) fn payload_offset(&self) -> [u32; 2] {
        [self.0.layout.align, 1]
    }
}

/// The type of a set of up to 32 flags.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Flags(Arc<[Box<str>]>);

impl Flags {
    pub(crate) fn new<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        Self(names.into_iter().map(Box::from).collect())
    }

    /// Their names, from the lowest bit up.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.iter().map(|name| &**name)
    }

    /// The bits that stand for a flag.
    pub(crate) fn mask(&self) -> u64 {
        (1 << self.0.len()) - 1
    }
}

/// What a stream or a future carries.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Payload(Option<Arc<Type>>);

impl Payload {
    pub(crate) fn new(ty: Option<Type>) -> Self {
        Self(ty.map(Arc::new))
    }

    /// Its type, unless it carries no values.
    #[inline]
    pub fn ty(&self) -> Option<&Type> {
        self.0.as_deref()
    }
}
