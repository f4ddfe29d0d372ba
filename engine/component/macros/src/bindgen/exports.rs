//! What a world exports: a struct for the world and for each interface, with a method for each function.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use syn::Result;
use wit_parser::{Function, FunctionKind};

use super::{Scope, camel, docs, snake};

/// The fields of a struct that holds functions, and their values in `new`.
#[derive(Default)]
struct Fields {
    declarations: TokenStream,
    values: TokenStream,
}

impl Scope<'_> {
    fn field(&self, function: &Function) -> Ident {
        let index = self
            .functions
            .iter()
            .position(|other| other.name == function.name);
        format_ident!("function{}", index.expect("it is this interface's"))
    }

    /// A function's parameters and results, as tuples.
    fn tuples(&self, function: &Function) -> Result<(Vec<TokenStream>, TokenStream)> {
        let params = function
            .params
            .iter()
            .map(|param| self.rust(&param.ty, true));
        let result = function
            .result
            .iter()
            .map(|ty| self.rust(ty, false))
            .collect::<Result<Vec<_>>>()?;
        Ok((params.collect::<Result<_>>()?, quote!((#(#result,)*))))
    }

    /// `new` has `store`, `instance` and, in an interface, that export's index in `interface`.
    fn fields(&self) -> Result<Fields> {
        let mut fields = Fields::default();
        for function in &self.functions {
            let (field, name, (params, results)) =
                (self.field(function), &function.name, self.tuples(function)?);
            fields
                .declarations
                .extend(quote!(#field: ::breakeven_component::Func,));
            fields.values.extend(quote!(#field: *instance.require_typed_func::<(#(#params,)*), #results>(&store, interface.as_ref(), #name)?.func(),));
        }
        Ok(fields)
    }

    /// The methods that call `functions`, which are fields of `holder`.
    fn calls(&self, functions: &[&Function], holder: TokenStream) -> Result<TokenStream> {
        let call = |function: &&Function| {
            let is_constructor = matches!(function.kind, FunctionKind::Constructor(_));
            let name = format_ident!(
                "call_{}",
                heck::AsSnakeCase(if is_constructor {
                    "constructor"
                } else {
                    function.item_name()
                })
                .to_string()
            );
            let (field, about, (types, results)) = (
                self.field(function),
                docs(&function.docs),
                self.tuples(function)?,
            );
            let params: Vec<_> = (0..types.len())
                .map(|index| format_ident!("argument{index}"))
                .collect();
            let (result, first) = (
                self.optional(function.result.as_ref(), false)?,
                function.result.map(|_| quote!(.0)),
            );
            let (asyncness, send, call) = match self.style(&function.name).is_async {
                true => (
                    quote!(async),
                    quote!(<Data: ::core::marker::Send>),
                    quote!(call_async(store, (#(#params,)*)).await),
                ),
                false => (quote!(), quote!(), quote!(call(store, (#(#params,)*)))),
            };
            Ok(quote! {
                #about
                pub #asyncness fn #name(&self, store: impl ::breakeven::AsContextMut #send, #(#params: #types),*) -> ::breakeven::Result<#result> {
                    let func = ::breakeven_component::TypedFunc::<(#(#types,)*), #results>::new_unchecked(#holder.#field);
                    ::core::result::Result::Ok(func.#call? #first)
                }
            })
        };
        functions.iter().map(call).collect()
    }

    /// An exported interface's `Guest`, and a view of it for each resource type.
    pub(super) fn guest(&self) -> Result<TokenStream> {
        let (
            Fields {
                declarations,
                values,
            },
            name,
        ) = (self.fields()?, &self.name);
        let calls = self.calls(&self.functions_of(None), quote!(self))?;
        let resources = self.resources().map(|(resource, functions)| {
            let (view, getter, calls) = (
                format_ident!("Guest{}", camel(resource)),
                snake(resource),
                self.calls(&functions, quote!(self.0))?,
            );
            Ok(quote! {
                pub struct #view<'a>(&'a Guest);

                impl #view<'_> { #calls }

                impl Guest {
                    pub fn #getter(&self) -> #view<'_> { #view(self) }
                }
            })
        });
        let resources = resources.collect::<Result<TokenStream>>()?;
        Ok(quote! {
            #[derive(Clone)]
            pub struct Guest { #declarations }

            impl Guest {
                #[allow(unused_variables)]
                pub fn new(store: impl ::breakeven::AsContext, instance: &::breakeven_component::Instance) -> ::breakeven::Result<Self> {
                    let interface = ::core::option::Option::Some(instance.require_export(&store, ::core::option::Option::None, #name)?);
                    ::core::result::Result::Ok(Self { #values })
                }

                #calls
            }

            #resources
        })
    }

    /// The world's struct, and the one that makes it from a component whose imports have been found.
    pub(super) fn world(&self, world: &Ident, interfaces: &[Scope<'_>]) -> Result<TokenStream> {
        let (
            Fields {
                declarations,
                values,
            },
            calls,
        ) = (self.fields()?, self.calls(&self.functions, quote!(self))?);
        let modules: Vec<_> = interfaces
            .iter()
            .map(|interface| self.module(&interface.path))
            .collect();
        let getter = |interface: &Scope<'_>| {
            let words: Vec<_> = interface.path[1..].iter().map(Ident::to_string).collect();
            snake(&words.join("-"))
        };
        let (getters, pre, about): (Vec<_>, _, _) = (
            interfaces.iter().map(getter).collect(),
            format_ident!("{world}Pre"),
            docs(&self.bindings.world.docs),
        );
        Ok(quote! {
            /// An instance of a component, by its world's exports.
            #about
            #[derive(Clone)]
            pub struct #world { #declarations #(#getters: #modules::Guest,)* }

            #[allow(missing_docs, dead_code, unused_variables, clippy::all)]
            impl #world {
                /// Finds and checks an instance's exports.
                pub fn new(store: impl ::breakeven::AsContext, instance: &::breakeven_component::Instance) -> ::breakeven::Result<Self> {
                    let interface: ::core::option::Option<::breakeven_component::ComponentExportIndex> = ::core::option::Option::None;
                    ::core::result::Result::Ok(Self { #values #(#getters: #modules::Guest::new(&store, instance)?,)* })
                }

                pub fn instantiate<T: 'static>(
                    store: impl ::breakeven::AsContextMut<Data = T>,
                    component: &::breakeven_component::Component,
                    linker: &::breakeven_component::Linker<T>,
                ) -> ::breakeven::Result<Self> {
                    #pre(linker.instantiate_pre(component)?).instantiate(store)
                }

                pub async fn instantiate_async<T: ::core::marker::Send + 'static>(
                    store: impl ::breakeven::AsContextMut<Data = T>,
                    component: &::breakeven_component::Component,
                    linker: &::breakeven_component::Linker<T>,
                ) -> ::breakeven::Result<Self> {
                    #pre(linker.instantiate_pre(component)?).instantiate_async(store).await
                }

                #(pub fn #getters(&self) -> &#modules::Guest { &self.#getters })*

                #calls
            }

            /// A component whose imports have been found, for making any number of instances.
            pub struct #pre<T: 'static>(::breakeven_component::InstancePre<T>);

            impl<T> ::core::clone::Clone for #pre<T> {
                fn clone(&self) -> Self {
                    Self(self.0.clone())
                }
            }

            #[allow(missing_docs, dead_code)]
            impl<T> #pre<T> {
                pub fn new(pre: ::breakeven_component::InstancePre<T>) -> ::breakeven::Result<Self> {
                    ::core::result::Result::Ok(Self(pre))
                }

                pub fn engine(&self) -> &::breakeven::Engine {
                    self.0.engine()
                }

                pub fn instance_pre(&self) -> &::breakeven_component::InstancePre<T> {
                    &self.0
                }

                pub fn instantiate(&self, mut store: impl ::breakeven::AsContextMut<Data = T>) -> ::breakeven::Result<#world> {
                    let instance = self.0.instantiate(&mut store)?;
                    #world::new(store, &instance)
                }

                pub async fn instantiate_async(&self, mut store: impl ::breakeven::AsContextMut<Data = T>) -> ::breakeven::Result<#world>
                where
                    T: ::core::marker::Send,
                {
                    let instance = self.0.instantiate_async(&mut store).await?;
                    #world::new(store, &instance)
                }
            }
        })
    }
}
