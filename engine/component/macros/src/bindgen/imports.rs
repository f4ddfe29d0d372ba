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
        quote!(fn #name(&mut self, #(#params: #types),*) -> #result)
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
        let mut body = quote!({
            let result = #owner::#name(&mut host_getter(store.data_mut()), #arguments) #wait #check;
            ::core::result::Result::Ok(#finish)
        });
        if self.style.is_async {
            body = quote!(::std::boxed::Box::new(async move #body));
        }
        quote!(move |mut store: ::breakeven::StoreContextMut<'_, T>, #pattern| #body)
    }
}

/// A trait, and its implementation for a reference to whatever has it.
fn host_trait(name: &Ident, bounds: &[TokenStream], methods: &[Method]) -> TokenStream {
    let about = methods.iter().map(|method| &method.about);
    let signatures: Vec<_> = methods.iter().map(Method::signature).collect();
    let calls = methods.iter().map(
        |Method {
             name: method,
             params,
             ..
         }| quote!(#name::#method(*self, #(#params),*)),
    );
    quote! {
        #[allow(missing_docs, clippy::all)]
        pub trait #name: #(#bounds +)* { #(#about #signatures;)* }

        impl<Inner: #name + ?::core::marker::Sized> #name for &mut Inner { #(#signatures { #calls })* }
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
            style: self.style(&function.name),
        })
    }

    fn destructor(&self, resource: &str) -> Method {
        let ty = camel(resource);
        Method {
            name: snake("drop"),
            about: quote!(#[doc = "Called when a guest drops one that it owns."]),
            params: vec![snake("rep")],
            types: vec![quote!(::breakeven_component::Resource<#ty>)],
            result: quote!(()),
            style: Style {
                is_trappable: true,
                ..self.style(&format!("[drop]{resource}"))
            },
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
        let (mut traits, mut bounds) = (TokenStream::new(), Vec::from_iter(self.send()));
        for (resource, functions) in self.resources() {
            let (name, mut methods) = (resource_trait(resource), methods(functions)?);
            methods.push(self.destructor(resource));
            traits.extend(host_trait(&name, self.send().as_slice(), &methods));
            bounds.push(quote!(#name));
        }
        traits.extend(host_trait(
            name,
            &bounds,
            &methods(self.functions_of(None))?,
        ));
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
            let define = if method.style.is_async {
                quote!(resource_async)
            } else {
                quote!(resource)
            };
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
            let define = if method.style.is_async {
                quote!(func_wrap_async)
            } else {
                quote!(func_wrap)
            };
            links.extend(quote!(instance.#define(#name, #closure)?;));
        }
        Ok(links)
    }

    fn linker(&self, hosts: &[TokenStream], body: TokenStream) -> TokenStream {
        let send = self.send().into_iter();
        quote! {
            /// Defines these imports, as methods of what `host_getter` finds in a store's data.
            #[allow(unused_mut, unused_variables, clippy::all)]
            pub fn add_to_linker<T: 'static #(+ #send)*, D: ::breakeven_component::HasData>(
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
            &[quote!(Host)],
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
            .map(|module| quote!(#module::Host))
            .chain(has_own.then(|| quote!(#own)));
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
