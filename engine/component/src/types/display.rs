//! Types as WIT, with every definition written in place.

use std::fmt::{self, Display, Formatter};

use super::{ComponentFunc, Field, Type};

/// Items with commas between them.
fn commas<I: Iterator<Item: Display> + Clone>(items: I) -> impl Display {
    fmt::from_fn(move |f| {
        let mut items = items.clone().enumerate();
        items
            .try_for_each(|(index, item)| write!(f, "{}{item}", if index == 0 { "" } else { ", " }))
    })
}

fn named(fields: &[Field]) -> impl Display {
    commas(
        fields
            .iter()
            .map(|field| format!("{}: {}", field.name, field.ty)),
    )
}

fn types(fields: &[Field]) -> impl Display {
    commas(fields.iter().map(|field| &field.ty))
}

/// A type constructor, with its argument if it has one.
fn applied(f: &mut Formatter<'_>, name: &str, argument: Option<&Type>) -> fmt::Result {
    match argument {
        Some(ty) => write!(f, "{name}<{ty}>"),
        None => f.write_str(name),
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let payload = |case: usize| self.cases()[case].ty.as_ref();
        let cases = commas(self.cases().iter().map(|case| match &case.ty {
            Some(ty) => format!("{}({ty})", case.name),
            None => case.name.to_string(),
        }));
        match self {
            Self::Float32 => f.write_str("f32"),
            Self::Float64 => f.write_str("f64"),
            Self::ErrorContext => f.write_str("error-context"),
            Self::List(list) => applied(f, "list", Some(list.ty())),
            Self::FixedLengthList(list) => write!(f, "list<{}, {}>", list.ty(), list.length()),
            Self::Map(entries) => write!(f, "map<{}>", types(entries.ty().fields())),
            Self::Record(record) => write!(f, "record {{ {} }}", named(record.fields())),
            Self::Tuple(tuple) => write!(f, "tuple<{}>", types(tuple.fields())),
            Self::Variant(_) => write!(f, "variant {{ {cases} }}"),
            Self::Enum(_) => write!(f, "enum {{ {cases} }}"),
            Self::Option(_) => applied(f, "option", payload(1)),
            Self::Result(_) => match (payload(0), payload(1)) {
                (Some(ok), Some(err)) => write!(f, "result<{ok}, {err}>"),
                (None, Some(err)) => write!(f, "result<_, {err}>"),
                (ok, None) => applied(f, "result", ok),
            },
            Self::Flags(flags) => {
                write!(
                    f,
                    "flags {{ {} }}",
                    flags.names().collect::<Vec<_>>().join(", ")
                )
            }
            Self::Own(_) => f.write_str("own<resource>"),
            Self::Borrow(_) => f.write_str("borrow<resource>"),
            Self::Future(payload) => applied(f, "future", payload.ty()),
            Self::Stream(payload) => applied(f, "stream", payload.ty()),
            _ => f.write_str(&format!("{self:?}").to_lowercase()),
        }
    }
}

impl Display for ComponentFunc {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let prefix = if self.is_async { "async " } else { "" };
        write!(f, "{prefix}func({})", named(self.params.fields()))?;
        self.results().try_for_each(|ty| write!(f, " -> {ty}"))
    }
}
