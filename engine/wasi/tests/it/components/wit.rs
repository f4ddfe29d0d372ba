//! Components that import every function of a WASI world, with the signatures that its WIT gives.
//! The command line's tests use this file too.

use std::path::{Path, PathBuf};
use std::process::Command;

use wit_component::{ComponentEncoder, StringEncoding};
use wit_parser::abi::{AbiVariant, WasmType};
use wit_parser::{Resolve, TypeDefKind, WorldId, WorldItem};

pub struct World(Resolve, WorldId);

/// A function as a core module imports it.
pub struct Import {
    module: String,
    field: String,
    pub params: Vec<&'static str>,
    pub result: Option<&'static str>,
    #[allow(dead_code)]
    pub has_result_pointer: bool,
}

impl Import {
    /// A built-in, whose parameters are all `i32`s.
    fn intrinsic(module: &str, field: String, params: usize, result: Option<&'static str>) -> Self {
        Self {
            module: module.into(),
            field,
            params: vec!["i32"; params],
            result,
            has_result_pointer: false,
        }
    }

    pub fn name(&self) -> String {
        self.field
            .replace("[method]", "")
            .replace("[async-lower][", "[")
    }
}

/// The folder of WIT files in a crate.
fn wit_folder(name: &str) -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args([
        "metadata",
        "--format-version=1",
        "--locked",
        "--filter-platform=host-tuple",
    ]);
    let output = cargo.output().unwrap();
    let metadata: serde_json::Value =
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    let mut packages = metadata["packages"].as_array().unwrap().iter();
    let package = packages.find(|package| package["name"] == name).unwrap();
    Path::new(package["manifest_path"].as_str().unwrap()).with_file_name("wit")
}

impl World {
    /// A world, on the WIT of the crate `wasip2` or `wasip3`.
    pub fn new(wit: &str, text: &str) -> Self {
        let mut resolve = Resolve::default();
        resolve.push_dir(wit_folder(wit)).unwrap();
        let package = resolve.push_str("guest.wit", text).unwrap();
        let world = resolve.select_world(&[package], None).unwrap();
        Self(resolve, world)
    }

    pub fn imports(&self) -> Vec<Import> {
        let (Self(resolve, world), mut imports) = (self, Vec::new());
        let text = |ty: &WasmType| match ty {
            WasmType::I64 | WasmType::PointerOrI64 => "i64",
            _ => "i32",
        };
        for (key, item) in &resolve.worlds[*world].imports {
            let WorldItem::Interface { id, .. } = item else {
                continue;
            };
            let (module, interface) = (resolve.name_world_key(key), &resolve.interfaces[*id]);
            for (name, function) in &interface.functions {
                let ty = resolve.wasm_signature(AbiVariant::GuestImport, function);
                imports.push(Import {
                    module: module.clone(),
                    field: name.clone(),
                    params: ty.params.iter().map(text).collect(),
                    result: ty.results.first().map(text),
                    has_result_pointer: ty.retptr,
                });
                for (index, id) in function
                    .find_futures_and_streams(resolve)
                    .into_iter()
                    .enumerate()
                {
                    // Reads and writes never block. Those of a stream also take a count.
                    let (kind, params) = match resolve.types[id].kind {
                        TypeDefKind::Stream(_) => ("stream", 3),
                        _ => ("future", 2),
                    };
                    for (manner, verb, params, result) in [
                        ("", "new", 0, Some("i64")),
                        ("[async-lower]", "read", params, Some("i32")),
                        ("[async-lower]", "write", params, Some("i32")),
                        ("", "cancel-read", 1, Some("i32")),
                        ("", "drop-readable", 1, None),
                        ("", "drop-writable", 1, None),
                    ] {
                        let field = format!("{manner}[{kind}-{verb}-{index}]{name}");
                        imports.push(Import::intrinsic(&module, field, params, result));
                    }
                }
            }
            for (name, id) in &interface.types {
                if resolve.types[*id].kind == TypeDefKind::Resource {
                    imports.push(Import::intrinsic(
                        &module,
                        format!("[resource-drop]{name}"),
                        1,
                        None,
                    ));
                }
            }
        }
        for (field, params, result) in [
            ("[waitable-set-new]", 0, Some("i32")),
            ("[waitable-set-wait]", 2, Some("i32")),
            ("[waitable-join]", 2, None),
        ] {
            imports.push(Import::intrinsic("$root", field.into(), params, result));
        }
        imports
    }

    /// A component whose module has the imports and then `fields`. The first import of each name is `$"NAME"`.
    pub fn component(&self, fields: &str) -> Vec<u8> {
        let mut named = std::collections::HashSet::new();
        let declare = |import: Import| {
            let name = import.name();
            let id = if named.insert(name.clone()) {
                format!("${name:?}")
            } else {
                String::new()
            };
            let (params, result) = (import.params.join(" "), import.result.unwrap_or_default());
            format!(
                "(import {:?} {:?} (func {id} (param {params}) (result {result})))",
                import.module, import.field
            )
        };
        let imports: String = self.imports().into_iter().map(declare).collect();
        let mut module =
            breakeven::to_binary(format!("(module {imports} {fields})").into_bytes(), None)
                .unwrap();
        wit_component::embed_component_metadata(&mut module, &self.0, self.1, StringEncoding::UTF8)
            .unwrap();
        ComponentEncoder::default()
            .module(&module)
            .unwrap()
            .encode()
            .unwrap()
    }
}
