//! What a world imports: a trait for the host to implement, and a function that links it.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use syn::Result;
use wit_parser::{Function, FunctionKind};

use super::options::Style;
use super::{Scope, camel, docs, snake};

/// A method of a host's trait.
struct Method {
    name: Ident,
    about: TokenStream,
    params: Vec<Ident>,
    types: Vec<TokenStream>,
    result: TokenStream,
    style: Style,
    /// Whether other tasks run while it waits.
    is_concurrent: bool,
}

impl Method {
    fn signature(&self) -> TokenStream {
        let Self {
            name,
            params,
            types,
            ..
        } = self;
        let mut result = self.result.clone();
        if self.style.is_trappable {
            result = quote!(::breakeven::Result<#result>);
        }
        if self.style.is_async {
            result = quote!(impl ::core::future::Future<Output = #result> + ::core::marker::Send);
        }
        let receiver = match (self.is_concurrent, self.style.has_store) {
            (true, _) => quote!(accessor: &::breakeven_component::Accessor<T, Self>),
            (_, true) => quote!(host: ::breakeven_component::Access<'_, T, Self>),
            _ => quote!(&mut self),
        };
        quote!(fn #name(#receiver, #(#params: #types),*) -> #result)
    }

    /// The linker's method that defines it, of those that start with `stem`.
    fn definer(&self, stem: &str) -> Ident {
        match (self.is_concurrent, self.style.is_async) {
            (true, _) => format_ident!("{stem}_concurrent"),
            (_, true) => format_ident!("{stem}_async"),
            _ => format_ident!("{stem}"),
        }
    }

    /// A closure for the linker, which binds `pattern`, calls the method and gives what `finish` makes of `result`.
    fn closure(
        &self,
        owner: &Ident,
        pattern: TokenStream,
        arguments: TokenStream,
        finish: TokenStream,
    ) -> TokenStream {
        let name = &self.name;
        let (wait, check) = (
            self.style.is_async.then(|| quote!(.await)),
            self.style.is_trappable.then(|| quote!(?)),
        );
        let with_store = with_store(owner);
        let call = match (self.is_concurrent, self.style.has_store) {
            (true, _) => {
                quote!(<D as #with_store<T>>::#name(&accessor.with_getter::<D>(host_getter), #arguments))
            }
            (_, true) => {
                quote!(<D as #with_store<T>>::#name(::breakeven_component::Access::new(store, host_getter), #arguments))
            }
            _ => quote!(#owner::#name(&mut host_getter(store.data_mut()), #arguments)),
        };
        let mut body = quote!({
            let result = #call #wait #check;
            ::core::result::Result::Ok(#finish)
        });
        if self.is_concurrent {
            let accessor = quote!(accessor: &::breakeven_component::Accessor<T>);
            return quote!(move |#accessor, #pattern| ::std::boxed::Box::pin(async move #body));
        } else if self.style.is_async {
            body = quote!(::std::boxed::Box::new(async move #body));
        }
        quote!(move |mut store: ::breakeven::StoreContextMut<'_, T>, #pattern| #body)
    }
}

fn with_store(host: &Ident) -> Ident {
    format_ident!("{host}WithStore")
}

/// A trait of the host's data, with its implementation for a reference to that, and a trait of the methods
/// that take the store instead. Each includes those of `resources`.
fn host_traits(
    name: &Ident,
    resources: &[Ident],
    send: &[TokenStream],
    methods: Vec<Method>,
) -> TokenStream {
    let (stored, methods): (Vec<_>, Vec<_>) = methods
        .into_iter()
        .partition(|method| method.style.has_store);
    let declared = |methods: &[Method]| {
        let about = methods.iter().map(|method| &method.about);
        let signatures = methods.iter().map(Method::signature);
        quote!(#(#about #signatures;)*)
    };
    let forwarded = methods.iter().map(|method| {
        let (signature, params, method) = (method.signature(), &method.params, &method.name);
        quote!(#signature { #name::#method(*self, #(#params),*) })
    });
    let (other, others) = (with_store(name), resources.iter().map(with_store));
    let bounds = quote!(::breakeven_component::HasData #(+ #others<T>)*);
    let blanket = (stored.is_empty())
        .then(|| quote!(impl<T, D: #bounds + ?::core::marker::Sized> #other<T> for D {}));
    let (own, stored) = (declared(&methods), declared(&stored));
    quote! {
        #[allow(missing_docs, clippy::all)]
        pub trait #name: #(#send +)* #(#resources +)* { #own }

        impl<Inner: #name + ?::core::marker::Sized> #name for &mut Inner { #(#forwarded)* }

        #[allow(missing_docs, clippy::all)]
        pub trait #other<T>: #bounds { #stored }

        #blanket
    }
}

fn resource_trait(resource: &str) -> Ident {
    format_ident!("Host{}", camel(resource))
}

impl Scope<'_> {
    fn method(&self, function: &Function) -> Result<Method> {
        let is_constructor = matches!(function.kind, FunctionKind::Constructor(_));
        Ok(Method {
            name: snake(if is_constructor {
                "new"
            } else {
                function.item_name()
            }),
            about: docs(&function.docs),
            params: function
                .params
                .iter()
                .map(|param| snake(&param.name))
                .collect(),
            types: function
                .params
                .iter()
                .map(|param| self.rust(&param.ty, false))
                .collect::<Result<_>>()?,
            result: self.optional(function.result.as_ref(), false)?,
            style: self.style_of(function),
            is_concurrent: function.kind.is_async(),
        })
    }

    fn destructor(&self, resource: &str) -> Method {
        let (ty, style) = (camel(resource), self.style(&format!("[drop]{resource}")));
        Method {
            name: snake("drop"),
            about: quote!(#[doc = "Called when a guest drops one that it owns."]),
            params: vec![snake("rep")],
            types: vec![quote!(::breakeven_component::Resource<#ty>)],
            result: quote!(()),
            style: Style {
                is_trappable: true,
                ..style
            },
            is_concurrent: style.is_async && style.has_store,
        }
    }

    /// `Send`, if the host's data is to be held by futures.
    fn send(&self) -> Option<TokenStream> {
        self.bindings
            .options
            .imports
            .has_async()
            .then(|| quote!(::core::marker::Send))
    }

    /// The host's traits: one for each resource type, and the one called `name`.
    pub(super) fn host(&self, name: &Ident) -> Result<TokenStream> {
        let methods = |functions: Vec<&Function>| {
            functions
                .into_iter()
                .map(|function| self.method(function))
                .collect::<Result<Vec<_>>>()
        };
        let (mut traits, mut resources) = (TokenStream::new(), Vec::new());
        let send = Vec::from_iter(self.send());
        for (resource, functions) in self.resources() {
            let (name, mut methods) = (resource_trait(resource), methods(functions)?);
            methods.push(self.destructor(resource));
            traits.extend(host_traits(&name, &[], &send, methods));
            resources.push(name);
        }
        let methods = methods(self.functions_of(None))?;
        traits.extend(host_traits(name, &resources, &send, methods));
        Ok(traits)
    }

    /// Statements that define each item in `instance`.
    fn links(&self, host: &Ident) -> Result<TokenStream> {
        let mut links = TokenStream::new();
        let mut groups = vec![(host.clone(), self.functions_of(None))];
        for (resource, functions) in self.resources() {
            let (ty, owner, method) = (
                camel(resource),
                resource_trait(resource),
                self.destructor(resource),
            );
            let closure = method.closure(
                &owner,
                quote!(rep),
                quote!(::breakeven_component::Resource::new_own(rep)),
                quote!(result),
            );
            let define = method.definer("resource");
            links.extend(quote!(instance.#define(#resource, ::breakeven_component::ResourceType::host::<#ty>(), #closure)?;));
            groups.push((owner, functions));
        }
        for (owner, function) in groups
            .iter()
            .flat_map(|(owner, functions)| functions.iter().map(move |function| (owner, function)))
        {
            let (name, method) = (&function.name, self.method(function)?);
            let (types, arguments): (_, Vec<_>) = (
                &method.types,
                (0..method.types.len())
                    .map(|index| format_ident!("argument{index}"))
                    .collect(),
            );
            let finish = if function.result.is_some() {
                quote!((result,))
            } else {
                quote!(result)
            };
            let closure = method.closure(
                owner,
                quote!((#(#arguments,)*): (#(#types,)*)),
                quote!(#(#arguments),*),
                finish,
            );
            let define = method.definer("func_wrap");
            links.extend(quote!(instance.#define(#name, #closure)?;));
        }
        Ok(links)
    }

    /// `hosts` has the module and the name of each trait that is needed.
    fn linker(&self, hosts: &[(TokenStream, Ident)], body: TokenStream) -> TokenStream {
        let stored = hosts.iter().map(|(module, name)| {
            let name = with_store(name);
            quote!(#module::#name<T>)
        });
        let hosts = hosts.iter().map(|(module, name)| quote!(#module::#name));
        let send = self.send().into_iter();
        quote! {
            /// Defines these imports, as methods of what `host_getter` finds in a store's data.
            #[allow(unused_mut, unused_variables, clippy::all)]
            pub fn add_to_linker<T: 'static #(+ #send)*, D: ::breakeven_component::HasData #(+ #stored)*>(
                linker: &mut ::breakeven_component::Linker<T>,
                host_getter: fn(&mut T) -> D::Data<'_>,
            ) -> ::breakeven::Result<()>
            where
                for<'a> D::Data<'a>: #(#hosts +)*
            {
                #body
                ::core::result::Result::Ok(())
            }
        }
    }

    pub(super) fn interface_linker(&self) -> Result<TokenStream> {
        let (name, links) = (&self.name, self.links(&format_ident!("Host"))?);
        Ok(self.linker(
            &[(quote!(self), format_ident!("Host"))],
            quote!(let mut instance = linker.instance(#name)?; #links),
        ))
    }

    /// The traits for the world's own imports, and the function that links those and all its interfaces.
    pub(super) fn world_linker(
        &self,
        world: &Ident,
        interfaces: &[Scope<'_>],
    ) -> Result<TokenStream> {
        let (own, has_own) = (
            format_ident!("{world}Imports"),
            !self.functions.is_empty() || self.resources().next().is_some(),
        );
        let modules: Vec<_> = interfaces
            .iter()
            .map(|interface| self.module(&interface.path))
            .collect();
        let hosts = modules
            .iter()
            .map(|module| (module.clone(), format_ident!("Host")))
            .chain(has_own.then(|| (quote!(self), own.clone())));
        let (traits, links) = (
            has_own.then(|| self.host(&own)).transpose()?,
            self.links(&own)?,
        );
        let body = quote! {
            #(#modules::add_to_linker::<T, D>(linker, host_getter)?;)*
            let mut instance = linker.root();
            #links
        };
        let linker = self.linker(&hosts.collect::<Vec<_>>(), body);
        Ok(quote!(#traits #[allow(dead_code)] impl #world { #linker }))
    }
}
