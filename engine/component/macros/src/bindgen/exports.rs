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
    /// The statements of `check`, which has `pre` and, in an interface, that export's index in `interface`.
    checks: TokenStream,
}

impl Scope<'_> {
    fn field(&self, function: &Function) -> Ident {
        let index = self
            .functions
            .iter()
            .position(|other| other.name == function.name);
        format_ident!("function{}", index.expect("it is this interface's"))
    }

    /// Whether a function is called with an accessor, and so owns its arguments.
    fn is_concurrent(&self, function: &Function) -> bool {
        let style = self.style_of(function);
        style.is_async && style.has_store
    }

    /// A function's parameters and results, as tuples.
    fn tuples(&self, function: &Function) -> Result<(Vec<TokenStream>, TokenStream)> {
        let params = function
            .params
            .iter()
            .map(|param| self.rust(&param.ty, !self.is_concurrent(function)));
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
            fields.checks.extend(quote!(pre.check_func::<(#(#params,)*), #results>(&pre.component().require_export(interface.as_ref(), #name)?)?;));
        }
        Ok(fields)
    }

    /// The methods that call `functions`, which are fields of `holder`.
    fn calls(&self, functions: &[&Function], holder: TokenStream) -> Result<TokenStream> {
        let call = |function: &&Function| {
            let is_constructor = matches!(function.kind, FunctionKind::Constructor(_));
            let name = match is_constructor {
                true => "constructor".into(),
                false => heck::AsSnakeCase(function.item_name()).to_string(),
            };
            let (name, getter) = (format_ident!("call_{name}"), format_ident!("func_{name}"));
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
            let send = quote!(<Data: ::core::marker::Send>);
            let is_async = self.style_of(function).is_async;
            let (store, call) = match (self.is_concurrent(function), is_async) {
                (true, _) => (
                    quote!(::breakeven_component::AsAccessor #send),
                    quote!(call_concurrent),
                ),
                (_, true) => (quote!(::breakeven::AsContextMut #send), quote!(call_async)),
                _ => (quote!(::breakeven::AsContextMut), quote!(call)),
            };
            let (asyncness, wait) = is_async.then(|| (quote!(async), quote!(.await))).unzip();
            let func = quote!(::breakeven_component::TypedFunc::<(#(#types,)*), #results>);
            Ok(quote! {
                pub fn #getter(&self) -> #func {
                    #func::new_unchecked(#holder.#field)
                }

                #about
                pub #asyncness fn #name(&self, store: impl #store, #(#params: #types),*) -> ::breakeven::Result<#result> {
                    let func = #func::new_unchecked(#holder.#field);
                    ::core::result::Result::Ok(func.#call(store, (#(#params,)*)) #wait ? #first)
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
                checks,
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

                #[doc(hidden)]
                #[allow(unused_variables)]
                pub fn check<T>(pre: &::breakeven_component::InstancePre<T>) -> ::breakeven::Result<()> {
                    let interface = ::core::option::Option::Some(pre.component().require_export(::core::option::Option::None, #name)?);
                    #checks
                    ::core::result::Result::Ok(())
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
                checks,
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
                    #pre::new(linker.instantiate_pre(component)?)?.instantiate(store)
                }

                pub async fn instantiate_async<T: ::core::marker::Send + 'static>(
                    store: impl ::breakeven::AsContextMut<Data = T>,
                    component: &::breakeven_component::Component,
                    linker: &::breakeven_component::Linker<T>,
                ) -> ::breakeven::Result<Self> {
                    #pre::new(linker.instantiate_pre(component)?)?.instantiate_async(store).await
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

            #[allow(missing_docs, dead_code, unused_variables)]
            impl<T> #pre<T> {
                /// Checks the component's exports, before any of its code runs.
                pub fn new(pre: ::breakeven_component::InstancePre<T>) -> ::breakeven::Result<Self> {
                    let interface: ::core::option::Option<::breakeven_component::ComponentExportIndex> = ::core::option::Option::None;
                    #checks
                    #(#modules::Guest::check(&pre)?;)*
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
