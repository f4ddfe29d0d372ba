//! Compiles `gates.toml` into the enum `Gate` and the table that describes each gate.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

use toml::{Table, Value};

const SOURCE: &str = "gates.toml";

const KEYS: [&str; 7] = [
    "name",
    "description",
    "kind",
    "values",
    "default",
    "state",
    "record",
];

fn main() {
    println!("cargo::rerun-if-changed={SOURCE}");
    if let Err(error) = generate() {
        for line in format!("{SOURCE}: {error}").lines() {
            println!("cargo::error={line}");
        }
    }
}

fn generate() -> Result<(), Box<dyn Error>> {
    let registry: Table = fs::read_to_string(SOURCE)?.parse()?;
    let gates = registry.get("gate").and_then(Value::as_array);
    let gates = gates.ok_or("there is no [[gate]]")?;
    let (mut variants, mut rows) = (String::new(), String::new());
    for (number, gate) in (1..).zip(gates) {
        let name = text(gate, "name").map_err(|error| format!("gate {number}: {error}"))?;
        let (variant, row) = declare(name, gate).map_err(|error| format!("{name}: {error}"))?;
        variants += &variant;
        rows += &row;
    }
    let code = format!(
        "/// A gate.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Gate {{ {variants} }}

        pub(super) const COUNT: usize = {};

        /// A static and not a constant, so that no other crate's code depends on a default.
        pub(super) static REGISTRY: [GateInfo; COUNT] = [{rows}];",
        gates.len()
    );
    let folder = env::var_os("OUT_DIR").ok_or("cargo did not set OUT_DIR")?;
    Ok(fs::write(Path::new(&folder).join("gates.rs"), code)?)
}

/// A gate's variant of the enum, and its row of the table.
fn declare(name: &str, gate: &Value) -> Result<(String, String), String> {
    let mut keys = gate.as_table().into_iter().flat_map(Table::keys);
    if let Some(key) = keys.find(|key| !KEYS.contains(&key.as_str())) {
        return Err(format!("`{key}` is not one of {}", KEYS.join(", ")));
    }
    let optional = |key, default| gate.get(key).map_or(Ok(default), |_| text(gate, key));
    let (description, default) = (text(gate, "description")?, text(gate, "default")?);
    let (variant, kind) = (camel_case(name), camel_case(text(gate, "kind")?));
    let state = camel_case(optional("state", "experimental")?);
    let record = optional("record", "")?;
    let values: Vec<String> = (gate.get("values").cloned())
        .map_or(Ok(Vec::new()), Value::try_into)
        .map_err(|_| "`values` must be a list of strings")?;
    Ok((
        format!("#[doc = {description:?}] {variant},\n"),
        format!(
            "GateInfo {{ gate: Gate::{variant}, name: {name:?}, description: {description:?}, \
             kind: GateKind::{kind}, values: &{values:?}, default: {default:?}, \
             state: GateState::{state}, record: {record:?} }},\n"
        ),
    ))
}

fn text<'a>(gate: &'a Value, key: &str) -> Result<&'a str, String> {
    (gate.get(key).and_then(Value::as_str)).ok_or_else(|| format!("`{key}` must be a string"))
}

/// `tail-call` as `TailCall`.
fn camel_case(name: &str) -> String {
    let capitalized = |word: &str| {
        let mut letters = word.chars();
        let first = letters.next().map(|first| first.to_ascii_uppercase());
        first.into_iter().chain(letters).collect::<String>()
    };
    name.split('-').map(capitalized).collect()
}
