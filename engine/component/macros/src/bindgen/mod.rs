//! Rust bindings for a WIT world, with the names that wasmtime's `bindgen!` gives.
//!
//! Each interface is a module, under `exports` if it is exported. Generated code names everything in
//! full, since a world's own names can shadow any other.

mod exports;
mod imports;
mod options;
mod types;

use std::collections::BTreeMap;
use std::path::PathBuf;

use heck::{ToSnakeCase, ToUpperCamelCase};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};
use syn::{Error, Result};
use wit_parser::{Docs, Function, InterfaceId, Resolve, TypeId, World, WorldItem, WorldKey};

pub use options::Options;

/// The world, and how it is to be bound.
struct Bindings<'a> {
    resolve: &'a Resolve,
    world: &'a World,
    options: &'a Options,
}

/// An interface as it is imported or exported, or the world's own items.
struct Scope<'a> {
    bindings: &'a Bindings<'a>,
    /// The name by which a component knows it.
    name: Option<String>,
    /// Its module.
    path: Vec<Ident>,
    is_export: bool,
    types: Vec<TypeId>,
    functions: Vec<&'a Function>,
}

/// Nested modules.
#[derive(Default)]
struct Modules {
    items: TokenStream,
    inner: BTreeMap<Ident, Modules>,
}

impl Modules {
    fn add(&mut self, path: &[Ident], items: TokenStream) {
        let module = path.iter().fold(self, |module, name| {
            module.inner.entry(name.clone()).or_default()
        });
        module.items.extend(items);
    }

    fn finish(self) -> TokenStream {
        let items = self.items;
        let inner = self.inner.into_iter().map(|(name, module)| {
            let module = module.finish();
            quote!(#[allow(missing_docs, dead_code, clippy::all)] pub mod #name { #module })
        });
        quote!(#items #(#inner)*)
    }
}

/// A name for a function, a field or a module. A keyword gets an underscore.
fn snake(name: &str) -> Ident {
    let name = name.to_snake_case();
    syn::parse_str(&name).unwrap_or_else(|_| format_ident!("{name}_"))
}

fn camel(name: &str) -> Ident {
    match name.to_upper_camel_case() {
        name if ["Self", "Host", "Guest"].contains(&name.as_str()) => format_ident!("{name}_"),
        name => format_ident!("{name}"),
    }
}

fn docs(docs: &Docs) -> TokenStream {
    // An indented example in WIT is not Rust, and must not be run as a test.
    let lines = docs
        .contents
        .iter()
        .flat_map(|text| text.lines())
        .map(|line| line.trim_start().replace("```", "``"));
    quote!(#(#[doc = #lines])*)
}

/// The name, where the macro is called, of an entry of `with`.
fn with_alias(index: usize) -> Ident {
    format_ident!("__with_{index}")
}

/// A name with any version left out.
fn unversioned(name: &str) -> &str {
    name.split_once('@').map_or(name, |(name, _)| name)
}

impl<'a> Bindings<'a> {
    fn items(&self, is_export: bool) -> impl Iterator<Item = (&'a WorldKey, &'a WorldItem)> {
        if is_export {
            &self.world.exports
        } else {
            &self.world.imports
        }
        .iter()
    }

    fn path(&self, key: &WorldKey, is_export: bool) -> Vec<Ident> {
        let names = match key {
            WorldKey::Name(name) => vec![snake(name)],
            WorldKey::Interface(id) => {
                let interface = &self.resolve.interfaces[*id];
                let package =
                    &self.resolve.packages[interface.package.expect("it has a name")].name;
                let namesakes = self.resolve.package_names.keys().filter(|other| {
                    (&other.namespace, &other.name) == (&package.namespace, &package.name)
                });
                let version = package.version.as_ref().filter(|_| namesakes.count() > 1);
                let version = version
                    .map(|version| version.to_string().replace(['.', '+'], "-"))
                    .unwrap_or_default();
                let name = interface.name.as_deref().expect("it has a name");
                vec![
                    snake(&package.namespace),
                    snake(&format!("{}{version}", package.name)),
                    snake(name),
                ]
            }
        };
        is_export
            .then(|| snake("exports"))
            .into_iter()
            .chain(names)
            .collect()
    }

    /// An interface's module. An export refers to an interface that is exported too, if there is one.
    fn path_of(&self, interface: InterfaceId, from_export: bool) -> Vec<Ident> {
        let find = |is_export| {
            let mut items = self.items(is_export);
            let (key, _) = items.find(
                |(_, item)| matches!(item, WorldItem::Interface { id, .. } if *id == interface),
            )?;
            Some(self.path(key, is_export))
        };
        find(from_export)
            .or_else(|| find(!from_export))
            .expect("a world has every interface that it uses")
    }

    fn interfaces(&'a self, is_export: bool) -> impl Iterator<Item = Scope<'a>> {
        self.items(is_export).filter_map(move |(key, item)| {
            let WorldItem::Interface { id, .. } = item else {
                return None;
            };
            let interface = &self.resolve.interfaces[*id];
            Some(Scope {
                bindings: self,
                name: Some(self.resolve.name_world_key(key)),
                path: self.path(key, is_export),
                is_export,
                types: interface.types.values().copied().collect(),
                functions: interface.functions.values().collect(),
            })
        })
    }

    fn own_items(&'a self, is_export: bool) -> Scope<'a> {
        let mut scope = Scope {
            bindings: self,
            name: None,
            path: Vec::new(),
            is_export,
            types: Vec::new(),
            functions: Vec::new(),
        };
        for (_, item) in self.items(is_export) {
            match item {
                WorldItem::Function(function) => scope.functions.push(function),
                WorldItem::Type { id, .. } => scope.types.push(*id),
                WorldItem::Interface { .. } => {}
            }
        }
        scope
    }

    fn generate(&'a self) -> Result<TokenStream> {
        let (mut modules, world) = (Modules::default(), camel(&self.world.name));
        let (imported, exported): (Vec<_>, Vec<_>) = (
            self.interfaces(false).collect(),
            self.interfaces(true).collect(),
        );
        for scope in imported.iter().chain(&exported) {
            let items = match scope.replacement() {
                Some(path) => quote!(pub use #path::*;),
                None if scope.is_export => {
                    [scope.definitions()?, scope.guest()?].into_iter().collect()
                }
                None => [
                    scope.definitions()?,
                    scope.host(&format_ident!("Host"))?,
                    scope.interface_linker()?,
                ]
                .into_iter()
                .collect(),
            };
            modules.add(&scope.path, items);
        }
        let own = self.own_items(false);
        modules.add(&[], own.definitions()?);
        modules.add(&[], own.world_linker(&world, &imported)?);
        modules.add(&[], self.own_items(true).world(&world, &exported)?);
        Ok(modules.finish())
    }
}

impl Scope<'_> {
    /// The path from here to a module.
    fn module(&self, path: &[Ident]) -> TokenStream {
        let ups = self.path.iter().map(|_| quote!(super));
        quote!(self #(::#ups)* #(::#path)*)
    }

    /// What `with` gives for any of these names, as a path from here.
    fn given(&self, names: &[String]) -> Option<TokenStream> {
        let index = self
            .bindings
            .options
            .with
            .iter()
            .position(|(name, _)| names.contains(name))?;
        Some(self.module(&[with_alias(index)]))
    }

    /// The ways to name it, or one of its items.
    fn names(&self, item: Option<&str>) -> Vec<String> {
        let spellings = self
            .name
            .iter()
            .flat_map(|name| [name.as_str(), unversioned(name)]);
        match (&self.name, item) {
            (None, item) => item.map(String::from).into_iter().collect(),
            (Some(_), None) => spellings.map(String::from).collect(),
            (Some(_), Some(item)) => spellings
                .flat_map(|name| ['.', '/'].map(|mark| format!("{name}{mark}{item}")))
                .collect(),
        }
    }

    /// The module that `with` puts in place of this interface's, by its own name, its package's or its namespace's.
    fn replacement(&self) -> Option<TokenStream> {
        let name = unversioned(self.name.as_deref().filter(|_| !self.is_export)?);
        self.given(&self.names(None)).or_else(|| {
            [('/', 2), (':', 1)].into_iter().find_map(|(mark, depth)| {
                let (path, rest) = (
                    self.given(&[name.split_once(mark)?.0.into()])?,
                    &self.path[depth..],
                );
                Some(quote!(#path #(::#rest)*))
            })
        })
    }

    fn style(&self, function: &str) -> options::Style {
        let options = self.bindings.options;
        let rules = if self.is_export {
            &options.exports
        } else {
            &options.imports
        };
        rules.style(&[self.names(Some(function)), self.names(None)].concat())
    }

    /// An `async func` runs beside others, whatever the rules say.
    fn style_of(&self, function: &Function) -> options::Style {
        let mut style = self.style(&function.name);
        style.is_async |= function.kind.is_async();
        style.has_store |= function.kind.is_async();
        style
    }

    /// Its resource types, each with its functions.
    fn resources(&self) -> impl Iterator<Item = (&str, Vec<&Function>)> {
        self.types.iter().filter_map(|&id| {
            let ty = &self.bindings.resolve.types[id];
            let name = ty
                .name
                .as_deref()
                .filter(|_| ty.kind == wit_parser::TypeDefKind::Resource)?;
            Some((name, self.functions_of(Some(id))))
        })
    }

    fn functions_of(&self, resource: Option<TypeId>) -> Vec<&Function> {
        self.functions
            .iter()
            .copied()
            .filter(|function| function.kind.resource() == resource)
            .collect()
    }
}

pub fn bindgen(options: Options) -> Result<TokenStream> {
    let refuse = |error| Error::new(Span::call_site(), format!("{error:#}"));
    let root = PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    let mut paths: Vec<_> = options.paths.iter().map(|path| root.join(path)).collect();
    if paths.is_empty() && options.inline.is_none() {
        paths.push(root.join("wit"));
    }
    let (mut resolve, mut packages, mut files) = (Resolve::default(), Vec::new(), Vec::new());
    resolve.all_features = true;
    for path in paths {
        let (package, sources) = resolve.push_path(path).map_err(refuse)?;
        packages.push(package);
        files.extend(sources.paths().map(|file| file.display().to_string()));
    }
    if let Some(text) = &options.inline {
        packages = vec![resolve.push_str("inline.wit", text).map_err(refuse)?];
    }
    let world = &resolve.worlds[resolve
        .select_world(&packages, options.world.as_deref())
        .map_err(refuse)?];
    let bindings = Bindings {
        resolve: &resolve,
        world,
        options: &options,
    }
    .generate()?;
    let aliases = options.with.iter().enumerate().map(|(index, (_, path))| {
        let alias = with_alias(index);
        quote!(#[doc(hidden)] #[allow(unused_imports)] pub use #path as #alias;)
    });
    // Naming each file makes cargo build again when one changes.
    Ok(quote!(#(#aliases)* #bindings #(const _: &[u8] = include_bytes!(#files);)*))
}
