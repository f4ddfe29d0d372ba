//! WIT's types as Rust's.

use heck::ToShoutySnakeCase;
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::{Error, Result};
use wit_parser::{Handle, Type, TypeDefKind as Kind, TypeId, TypeOwner};

use super::{Scope, camel, docs, snake};

/// What a type has anywhere inside it.
#[derive(Clone, Copy, Default)]
struct Contents {
    list: bool,
    handle: bool,
}

impl Scope<'_> {
    fn kind(&self, id: TypeId) -> &Kind {
        &self.bindings.resolve.types[id].kind
    }

    fn contents(&self, ty: &Type) -> Contents {
        let all = |types: &mut dyn Iterator<Item = &Type>, list| {
            let each = types.map(|ty| self.contents(ty));
            each.fold(
                Contents {
                    list,
                    handle: false,
                },
                |a, b| Contents {
                    list: a.list || b.list,
                    handle: a.handle || b.handle,
                },
            )
        };
        let Type::Id(id) = ty else {
            return Contents {
                list: *ty == Type::String,
                handle: false,
            };
        };
        match self.kind(*id) {
            Kind::Record(record) => all(&mut record.fields.iter().map(|field| &field.ty), false),
            Kind::Tuple(tuple) => all(&mut tuple.types.iter(), false),
            Kind::Variant(variant) => all(
                &mut variant.cases.iter().filter_map(|case| case.ty.as_ref()),
                false,
            ),
            Kind::Result(result) => all(&mut result.ok.iter().chain(&result.err), false),
            Kind::Option(ty) | Kind::Type(ty) | Kind::FixedLengthList(ty, _) => self.contents(ty),
            Kind::List(ty) | Kind::Map(_, ty) => all(&mut std::iter::once(ty), true),
            Kind::Resource | Kind::Handle(_) | Kind::Future(_) | Kind::Stream(_) => Contents {
                list: false,
                handle: true,
            },
            Kind::Flags(_) | Kind::Enum(_) | Kind::Unknown => Contents::default(),
        }
    }

    /// The module of a named type.
    fn home(&self, id: TypeId) -> Vec<proc_macro2::Ident> {
        match self.bindings.resolve.types[id].owner {
            _ if self.types.contains(&id) => self.path.clone(),
            TypeOwner::Interface(interface) => self.bindings.path_of(interface, self.is_export),
            _ => Vec::new(),
        }
    }

    fn named(&self, id: TypeId) -> Option<TokenStream> {
        let (name, module) = (
            camel(self.bindings.resolve.types[id].name.as_ref()?),
            self.module(&self.home(id)),
        );
        Some(quote!(#module::#name))
    }

    fn handle(&self, mut resource: TypeId) -> TokenStream {
        while let Kind::Type(Type::Id(original)) = self.kind(resource) {
            resource = *original;
        }
        if self.is_export
            && self
                .home(resource)
                .first()
                .is_some_and(|first| first == "exports")
        {
            return quote!(::breakeven_component::ResourceAny);
        }
        let name = self.named(resource);
        quote!(::breakeven_component::Resource<#name>)
    }

    /// The Rust type that owns a value. With `is_lent`, the one that a guest's function takes instead.
    pub(super) fn rust(&self, ty: &Type, is_lent: bool) -> Result<TokenStream> {
        Ok(match *ty {
            Type::Bool => quote!(bool),
            Type::U8 => quote!(u8),
            Type::U16 => quote!(u16),
            Type::U32 => quote!(u32),
            Type::U64 => quote!(u64),
            Type::S8 => quote!(i8),
            Type::S16 => quote!(i16),
            Type::S32 => quote!(i32),
            Type::S64 => quote!(i64),
            Type::F32 => quote!(f32),
            Type::F64 => quote!(f64),
            Type::Char => quote!(char),
            Type::String if is_lent => quote!(&str),
            Type::String => quote!(::std::string::String),
            Type::ErrorContext => {
                return Err(Error::new(
                    Span::call_site(),
                    "`error-context` has no Rust type",
                ));
            }
            Type::Id(id) => match self.named(id) {
                Some(name) if is_lent && self.contents(ty).list => quote!(&#name),
                Some(name) => name,
                None => self.anonymous(id, is_lent)?,
            },
        })
    }

    pub(super) fn optional(&self, ty: Option<&Type>, is_lent: bool) -> Result<TokenStream> {
        ty.map_or(Ok(quote!(())), |ty| self.rust(ty, is_lent))
    }

    /// A type by its structure, which a record, a variant, an enum or a set of flags is never known by.
    fn anonymous(&self, id: TypeId, is_lent: bool) -> Result<TokenStream> {
        let owned = |ty| self.rust(ty, false);
        let reference = is_lent.then(|| quote!(&));
        Ok(match self.kind(id) {
            Kind::Type(ty) => self.rust(ty, is_lent)?,
            Kind::Handle(Handle::Own(resource) | Handle::Borrow(resource)) => {
                self.handle(*resource)
            }
            Kind::Future(value) => {
                let value = self.optional(value.as_ref(), false)?;
                quote!(::breakeven_component::FutureReader<#value>)
            }
            Kind::Stream(item) => {
                let item = self.optional(item.as_ref(), false)?;
                quote!(::breakeven_component::StreamReader<#item>)
            }
            Kind::List(element) => {
                let element = owned(element)?;
                if is_lent {
                    quote!(&[#element])
                } else {
                    quote!(::std::vec::Vec<#element>)
                }
            }
            Kind::FixedLengthList(element, len) => {
                let (element, len) = (owned(element)?, *len as usize);
                quote!([#element; #len])
            }
            Kind::Map(key, value) => {
                let (key, value) = (owned(key)?, owned(value)?);
                quote!(#reference ::std::collections::HashMap<#key, #value>)
            }
            Kind::Tuple(tuple) => {
                let types = tuple
                    .types
                    .iter()
                    .map(|ty| self.rust(ty, is_lent))
                    .collect::<Result<Vec<_>>>()?;
                quote!((#(#types,)*))
            }
            Kind::Option(ty) => {
                let ty = self.rust(ty, is_lent)?;
                quote!(::core::option::Option<#ty>)
            }
            Kind::Result(result) => {
                let (ok, err) = (
                    self.optional(result.ok.as_ref(), is_lent)?,
                    self.optional(result.err.as_ref(), is_lent)?,
                );
                quote!(::core::result::Result<#ok, #err>)
            }
            _ => unreachable!("it has a name"),
        })
    }

    pub(super) fn definitions(&self) -> Result<TokenStream> {
        self.types.iter().map(|&id| self.definition(id)).collect()
    }

    fn definition(&self, id: TypeId) -> Result<TokenStream> {
        let ty = &self.bindings.resolve.types[id];
        let wit = ty.name.as_deref().expect("an interface's types have names");
        let (name, about) = (camel(wit), docs(&ty.docs));
        let member = |wit: &str, about, rust| {
            let about = docs(about);
            quote!(#about #[component(name = #wit)] #rust,)
        };
        let (word, item, members) = match &ty.kind {
            Kind::Record(record) => {
                let fields = record.fields.iter().map(|field| {
                    let (name, ty) = (snake(&field.name), self.rust(&field.ty, false)?);
                    Ok(member(&field.name, &field.docs, quote!(pub #name: #ty)))
                });
                (
                    quote!(record),
                    quote!(struct),
                    fields.collect::<Result<TokenStream>>()?,
                )
            }
            Kind::Variant(variant) => {
                let cases = variant.cases.iter().map(|case| {
                    let payload = case
                        .ty
                        .as_ref()
                        .map(|ty| self.rust(ty, false))
                        .transpose()?
                        .map(|ty| quote!((#ty)));
                    let name = camel(&case.name);
                    Ok(member(&case.name, &case.docs, quote!(#name #payload)))
                });
                (quote!(variant), quote!(enum), cases.collect::<Result<_>>()?)
            }
            Kind::Enum(cases) => {
                let cases = cases.cases.iter().map(|case| {
                    member(
                        &case.name,
                        &case.docs,
                        quote::ToTokens::to_token_stream(&camel(&case.name)),
                    )
                });
                (quote!(enum), quote!(enum), cases.collect())
            }
            Kind::Flags(flags) => {
                let names = flags.flags.iter().map(|flag| &flag.name);
                let constants = names
                    .clone()
                    .map(|name| format_ident!("{}", name.to_shouty_snake_case()));
                return Ok(
                    quote!(::breakeven_component::flags!(#about #name { #(#[component(name = #names)] const #constants;)* });),
                );
            }
            Kind::Resource if self.is_export => {
                return Ok(
                    quote!(#about #[allow(missing_docs)] pub type #name = ::breakeven_component::ResourceAny;),
                );
            }
            Kind::Resource => {
                return Ok(match self.given(&self.names(Some(wit))) {
                    Some(path) => quote!(#about pub use #path as #name;),
                    None => quote!(#about pub enum #name {}),
                });
            }
            _ => {
                let structure = self.anonymous(id, false)?;
                return Ok(quote!(#about #[allow(missing_docs)] pub type #name = #structure;));
            }
        };
        let Contents { list, handle } = self.contents(&Type::Id(id));
        let is_enum = matches!(ty.kind, Kind::Enum(_));
        let own = [
            ("Debug", true),
            ("Clone", !handle),
            ("Copy", !handle && !list),
            ("PartialEq", is_enum),
            ("Eq", is_enum),
        ];
        let own: Vec<_> = own
            .iter()
            .filter(|(_, has)| *has)
            .map(|(name, _)| format_ident!("{name}"))
            .collect();
        let more = self.bindings.options.additional_derives.iter();
        let more = more.filter(|path| !handle && !own.iter().any(|name| path.is_ident(name)));
        let error = self.is_error(id).then(|| {
            quote! {
                impl ::core::fmt::Display for #name {
                    fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                        ::core::fmt::Debug::fmt(self, f)
                    }
                }

                impl ::core::error::Error for #name {}
            }
        });
        Ok(quote! {
            #about
            #[derive(::breakeven_component::ComponentType, ::breakeven_component::Lift, ::breakeven_component::Lower, #(#own,)* #(#more,)*)]
            #[component(#word)]
            pub #item #name { #members }
            #error
        })
    }

    /// Whether a type is the error of any `result`.
    fn is_error(&self, id: TypeId) -> bool {
        let is_this = |mut ty: Type| {
            while let Type::Id(alias) = ty
                && let Kind::Type(original) = self.kind(alias)
            {
                ty = *original;
            }
            ty == Type::Id(id)
        };
        let mut kinds = self.bindings.resolve.types.iter().map(|(_, ty)| &ty.kind);
        kinds.any(|kind| matches!(kind, Kind::Result(result) if result.err.is_some_and(is_this)))
    }
}
