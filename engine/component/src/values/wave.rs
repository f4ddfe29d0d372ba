//! Values as text, in the WebAssembly Value Encoding. Handles and maps have none.

use std::borrow::Cow;

use wasm_wave::wasm::{WasmType, WasmTypeKind, WasmValue, WasmValueError};

use crate::{Type, Val};

type Items<'a, T> = Box<dyn Iterator<Item = T> + 'a>;
type Made = Result<Val, WasmValueError>;

/// The kind of a [`Type`] or a [`Val`], whose cases have the same names.
macro_rules! kind {
    ($of:expr) => {
        kind!($of; Bool S8 U8 S16 U16 S32 U32 S64 U64 Char String List Record Tuple Variant Enum Option Result Flags)
    };
    ($of:expr; $($case:ident)+) => {
        match $of {
            $(Self::$case { .. } => WasmTypeKind::$case,)+
            Self::Float32 { .. } => WasmTypeKind::F32,
            Self::Float64 { .. } => WasmTypeKind::F64,
            _ => WasmTypeKind::Unsupported,
        }
    };
}

/// What a value holds. wasm-wave asks only for the kind that it has been told.
macro_rules! held {
    ($value:expr, $pattern:pat => $result:expr) => {
        match $value {
            $pattern => $result,
            other => unreachable!("{other:?} is of another kind"),
        }
    };
}

macro_rules! scalars {
    ($($case:ident($ty:ty) $make:ident $unwrap:ident,)+) => {$(
        fn $make(value: $ty) -> Self {
            Self::$case(value)
        }

        fn $unwrap(&self) -> $ty {
            held!(self, Self::$case(value) => *value)
        }
    )+};
}

impl Type {
    /// Whether WAVE can write every value of it.
    pub fn has_wave_text(&self) -> bool {
        match self {
            Self::List(list) => list.ty().has_wave_text(),
            _ => {
                let fields = self.fields().iter().map(|field| &field.ty);
                let payloads = self.cases().iter().filter_map(|case| case.ty.as_ref());
                self.kind() != WasmTypeKind::Unsupported
                    && fields.chain(payloads).all(Self::has_wave_text)
            }
        }
    }
}

impl WasmType for Type {
    fn kind(&self) -> WasmTypeKind {
        kind!(self)
    }

    fn list_element_type(&self) -> Option<Self> {
        held!(self, Self::List(list) => Some(list.ty().clone()))
    }

    fn record_fields(&self) -> Items<'_, (Cow<'_, str>, Self)> {
        Box::new(
            self.fields()
                .iter()
                .map(|field| ((*field.name).into(), field.ty.clone())),
        )
    }

    fn tuple_element_types(&self) -> Items<'_, Self> {
        Box::new(self.fields().iter().map(|field| field.ty.clone()))
    }

    fn variant_cases(&self) -> Items<'_, (Cow<'_, str>, Option<Self>)> {
        Box::new(
            self.cases()
                .iter()
                .map(|case| ((*case.name).into(), case.ty.clone())),
        )
    }

    fn enum_cases(&self) -> Items<'_, Cow<'_, str>> {
        Box::new(self.variant_cases().map(|(name, _)| name))
    }

    fn option_some_type(&self) -> Option<Self> {
        self.cases().get(1)?.ty.clone()
    }

    fn result_types(&self) -> Option<(Option<Self>, Option<Self>)> {
        held!(self.cases(), [ok, err] => Some((ok.ty.clone(), err.ty.clone())))
    }

    fn flags_names(&self) -> Items<'_, Cow<'_, str>> {
        held!(self, Self::Flags(flags) => Box::new(flags.names().map(Cow::from)))
    }
}

fn checked(value: Val, ty: &Type) -> Made {
    value
        .check(ty, &Default::default())
        .map_err(|error| WasmValueError::Other(format!("{error:#}")))?;
    Ok(value)
}

fn borrowed(payload: &Option<Box<Val>>) -> Option<Cow<'_, Val>> {
    payload.as_deref().map(Cow::Borrowed)
}

impl WasmValue for Val {
    type Type = Type;

    fn kind(&self) -> WasmTypeKind {
        kind!(self)
    }

    scalars! {
        Bool(bool) make_bool unwrap_bool,
        S8(i8) make_s8 unwrap_s8,
        U8(u8) make_u8 unwrap_u8,
        S16(i16) make_s16 unwrap_s16,
        U16(u16) make_u16 unwrap_u16,
        S32(i32) make_s32 unwrap_s32,
        U32(u32) make_u32 unwrap_u32,
        S64(i64) make_s64 unwrap_s64,
        U64(u64) make_u64 unwrap_u64,
        Float32(f32) make_f32 unwrap_f32,
        Float64(f64) make_f64 unwrap_f64,
        Char(char) make_char unwrap_char,
    }

    fn make_string(text: Cow<str>) -> Self {
        Self::String(text.into())
    }

    fn make_list(ty: &Type, items: impl IntoIterator<Item = Self>) -> Made {
        checked(Self::List(items.into_iter().collect()), ty)
    }

    fn make_record<'a>(ty: &Type, fields: impl IntoIterator<Item = (&'a str, Self)>) -> Made {
        let mut fields: Vec<_> = fields
            .into_iter()
            .map(|(name, value)| (name.to_owned(), value))
            .collect();
        fields.sort_by_key(|(name, _)| ty.fields().iter().position(|field| *field.name == **name));
        checked(Self::Record(fields), ty)
    }

    fn make_tuple(ty: &Type, items: impl IntoIterator<Item = Self>) -> Made {
        checked(Self::Tuple(items.into_iter().collect()), ty)
    }

    fn make_variant(ty: &Type, case: &str, payload: Option<Self>) -> Made {
        checked(Self::Variant(case.into(), payload.map(Box::new)), ty)
    }

    fn make_enum(ty: &Type, case: &str) -> Made {
        checked(Self::Enum(case.into()), ty)
    }

    fn make_option(ty: &Type, payload: Option<Self>) -> Made {
        checked(Self::Option(payload.map(Box::new)), ty)
    }

    fn make_result(ty: &Type, result: Result<Option<Self>, Option<Self>>) -> Made {
        let boxed = |payload: Option<Self>| payload.map(Box::new);
        checked(Self::Result(result.map(boxed).map_err(boxed)), ty)
    }

    fn make_flags<'a>(ty: &Type, names: impl IntoIterator<Item = &'a str>) -> Made {
        checked(
            Self::Flags(names.into_iter().map(String::from).collect()),
            ty,
        )
    }

    fn unwrap_string(&self) -> Cow<'_, str> {
        held!(self, Self::String(text) | Self::Enum(text) => text.into())
    }

    fn unwrap_list(&self) -> Items<'_, Cow<'_, Self>> {
        held!(self, Self::List(items) | Self::Tuple(items) => Box::new(items.iter().map(Cow::Borrowed)))
    }

    fn unwrap_record(&self) -> Items<'_, (Cow<'_, str>, Cow<'_, Self>)> {
        held!(self, Self::Record(fields) => Box::new(fields.iter().map(|(name, value)| (name.into(), Cow::Borrowed(value)))))
    }

    fn unwrap_tuple(&self) -> Items<'_, Cow<'_, Self>> {
        self.unwrap_list()
    }

    fn unwrap_variant(&self) -> (Cow<'_, str>, Option<Cow<'_, Self>>) {
        held!(self, Self::Variant(case, payload) => (case.into(), borrowed(payload)))
    }

    fn unwrap_enum(&self) -> Cow<'_, str> {
        self.unwrap_string()
    }

    fn unwrap_option(&self) -> Option<Cow<'_, Self>> {
        held!(self, Self::Option(payload) => borrowed(payload))
    }

    fn unwrap_result(&self) -> Result<Option<Cow<'_, Self>>, Option<Cow<'_, Self>>> {
        held!(self, Self::Result(result) => result.as_ref().map(borrowed).map_err(borrowed))
    }

    fn unwrap_flags(&self) -> Items<'_, Cow<'_, str>> {
        held!(self, Self::Flags(names) => Box::new(names.iter().map(Cow::from)))
    }
}
