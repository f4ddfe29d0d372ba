//! The macros of the crate `breakeven-component`, which documents them.

#[cfg(feature = "bindgen")]
mod bindgen;
mod derive;

use proc_macro::TokenStream;

fn expand<T: syn::parse::Parse>(
    input: TokenStream,
    expander: fn(T) -> syn::Result<proc_macro2::TokenStream>,
) -> TokenStream {
    syn::parse(input)
        .and_then(expander)
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

/// Derives `ComponentType`.
#[proc_macro_derive(ComponentType, attributes(component))]
pub fn component_type(input: TokenStream) -> TokenStream {
    expand(input, derive::component_type)
}

/// Derives `Lift`.
#[proc_macro_derive(Lift, attributes(component))]
pub fn lift(input: TokenStream) -> TokenStream {
    expand(input, derive::lift)
}

/// Derives `Lower`.
#[proc_macro_derive(Lower, attributes(component))]
pub fn lower(input: TokenStream) -> TokenStream {
    expand(input, derive::lower)
}

/// Generates bindings for a WIT world.
#[cfg(feature = "bindgen")]
#[proc_macro]
pub fn bindgen(input: TokenStream) -> TokenStream {
    expand(input, bindgen::bindgen)
}
