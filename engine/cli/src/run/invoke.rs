//! Choosing the export to call, reading its arguments and showing its results.

use anyhow::Result;
use breakeven::{ExternType, FuncType, Module, Val, ValType};
use wast::parser::{Parse, ParseBuffer};
use wast::token::{F32, F64};

use super::Options;
use crate::exit::{self, Usage};

/// The export that sets up a reactor.
pub const INITIALIZE: &str = "_initialize";
/// The exports that start a command, the preferred one first.
const DEFAULTS: [&str; 2] = ["", "_start"];

/// A call to make.
pub struct Entry<'a> {
    pub name: &'a str,
    pub args: Vec<Val>,
    pub result_count: usize,
}

impl<'a> Entry<'a> {
    /// The call that the command line asks for, if any. It is checked before any guest code runs.
    pub fn choose(module: &Module, options: &'a Options) -> Result<Option<Self>> {
        let is_func = |name: &&str| matches!(module.get_export(name), Some(ExternType::Func(_)));
        let Some(name) = options
            .invoke
            .as_deref()
            .or_else(|| DEFAULTS.into_iter().find(is_func))
        else {
            if let Err(no_start) = module.require_func_type("_start")
                && module.info().start.is_none()
                && !is_func(&INITIALIZE)
            {
                exit::note(&format!(
                    "nothing was run: {no_start}. Put --invoke before the module to call an export"
                ));
            }
            return Ok(None);
        };
        let ty = module.require_func_type(name)?;
        let args = arguments(module, name, &ty, options).map_err(Usage)?;
        Ok(Some(Self {
            name,
            args,
            result_count: ty.results().len(),
        }))
    }
}

fn arguments(
    module: &Module,
    name: &str,
    ty: &FuncType,
    options: &Options,
) -> Result<Vec<Val>, String> {
    let wanted = ty.params().len();
    let words = match options.args() {
        [first, rest @ ..] if first == "--" => rest,
        words => words,
    };
    // Further words are the guest's own arguments, if it can ask for them.
    let takes_more =
        || options.invoke.is_none() || module.imports().any(|import| import.name() == "args_get");
    if words.len() < wanted || words.len() > wanted && !takes_more() {
        let plural = if wanted == 1 { "" } else { "s" };
        return Err(format!(
            "`{name}` takes {wanted} argument{plural}, not {}; its type is {ty}",
            words.len()
        ));
    }
    let values = ty
        .params()
        .zip(words)
        .zip(1..)
        .map(|((param, word), position)| {
            let word = word.to_string_lossy();
            let value = parse(&param, &word);
            value.ok_or_else(|| {
                format!(
                    "argument {position} of `{name}` must be of type {param}, and `{word}` is not"
                )
            })
        });
    values.collect()
}

/// Reads a value as Rust or the text format writes it: signed or unsigned, decimal or hexadecimal.
fn parse(ty: &ValType, word: &str) -> Option<Val> {
    fn literal<T: for<'a> Parse<'a>>(word: &str) -> Option<T> {
        wast::parser::parse(&ParseBuffer::new(word).ok()?).ok()
    }
    match ty {
        ValType::I32 => literal(word).map(Val::I32),
        ValType::I64 => literal(word).map(Val::I64),
        ValType::F32 => literal(word)
            .map(|F32 { bits }| Val::F32(bits))
            .or(word.parse::<f32>().ok().map(Val::from)),
        ValType::F64 => literal(word)
            .map(|F64 { bits }| Val::F64(bits))
            .or(word.parse::<f64>().ok().map(Val::from)),
        ValType::V128 => {
            let (digits, radix) = word
                .strip_prefix("0x")
                .map_or((word, 10), |digits| (digits, 16));
            u128::from_str_radix(&digits.replace('_', ""), radix)
                .ok()
                .map(|bits| Val::V128(bits.into()))
        }
        ValType::Ref(_) => ty.default_value().filter(|_| word == "null"),
    }
}

pub fn show(value: &Val) -> String {
    let reference = |kind, is_null| format!("<{}{kind}>", if is_null { "null " } else { "" });
    match value {
        Val::I32(value) => value.to_string(),
        Val::I64(value) => value.to_string(),
        Val::F32(bits) => f32::from_bits(*bits).to_string(),
        Val::F64(bits) => f64::from_bits(*bits).to_string(),
        Val::V128(value) => value.as_u128().to_string(),
        Val::FuncRef(value) => reference("funcref", value.is_none()),
        Val::ExternRef(value) => reference("externref", value.is_none()),
        Val::AnyRef(value) => reference("anyref", value.is_none()),
        Val::ExnRef(value) => reference("exnref", value.is_none()),
    }
}
