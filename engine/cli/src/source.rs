//! A module's file, and errors that point into it.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::{Context, Error, Result, anyhow, ensure};
use breakeven::text::Unfolded;
use breakeven::{Binary, Engine, Module, ModuleError, Sections};
#[cfg(feature = "components")]
use breakeven_component::Component;
use wast::Wat;
use wast::core::{Expression, FuncKind, Instruction, ItemKind, ModuleField, ModuleKind};
use wast::parser::{self, ParseBuffer};
use wast::token::Span;

/// What a file holds.
#[derive(Clone)]
pub enum Program {
    Module(Module),
    #[cfg(feature = "components")]
    Component(Component),
}

impl Program {
    pub fn is_precompiled(&self) -> bool {
        match self {
            Self::Module(module) => module.is_precompiled(),
            #[cfg(feature = "components")]
            Self::Component(component) => component.is_precompiled(),
        }
    }

    pub fn serialize_to(&self, out: impl Write) -> Result<()> {
        match self {
            Self::Module(module) => module.serialize_to(out),
            #[cfg(feature = "components")]
            Self::Component(component) => component.serialize_to(out),
        }
    }

    pub fn as_module(&self) -> Option<&Module> {
        match self {
            Self::Module(module) => Some(module),
            #[cfg(feature = "components")]
            Self::Component(_) => None,
        }
    }
}

/// A module's or a component's bytes in memory, binary or text.
pub struct Source<'a> {
    path: &'a Path,
    binary: Binary,
}

impl<'a> Source<'a> {
    /// Reads `path`, or standard input for `-`.
    pub fn read(path: &'a Path, engine: &Engine) -> Result<Self> {
        let binary = if path == "-" {
            read_stdin().map(|bytes| Binary::new(engine, bytes.into()))
        } else {
            Binary::open(engine, path, Sections::OnDemand)
        };
        let name = path.display();
        let binary = binary.with_context(|| format!("cannot read `{name}`"))?;
        ensure!(!binary.bytes().is_empty(), "`{name}` is empty");
        Ok(Self { path, binary })
    }

    /// Like [`read`](Self::read), but if it `is_allowed` the file may be one that `compile` wrote.
    #[expect(unsafe_code, reason = "the user vouches for the file")]
    pub fn read_or_map(path: &'a Path, engine: &Engine, is_allowed: bool) -> Result<Self> {
        let unloadable = || format!("cannot load `{}`", path.display());
        if is_allowed && let Some(file) = open_precompiled(path) {
            // SAFETY: that is what `--allow-precompiled` says.
            let binary = unsafe { Binary::deserialize_open_file(engine, file) };
            let binary = binary.with_context(unloadable)?;
            return Ok(Self { path, binary });
        }
        let mut source = Self::read(path, engine)?;
        if is_allowed && Binary::is_precompiled(source.binary.bytes()) {
            // SAFETY: as above.
            let binary = unsafe { Binary::deserialize(engine, source.binary.bytes()) };
            source.binary = binary.with_context(unloadable)?;
        }
        Ok(source)
    }

    pub fn binary(&self) -> &Binary {
        &self.binary
    }

    pub fn decode(self) -> Result<Program> {
        let Self { path, binary } = self;
        let (engine, bytes) = (binary.engine().clone(), binary.bytes().clone());
        let decode = |binary: Binary| {
            ensure!(
                !Binary::is_precompiled(&bytes),
                "it is precompiled machine code; if you trust it, run it with --allow-precompiled"
            );
            #[cfg(feature = "components")]
            if Component::is_component(binary.bytes()) {
                return Component::load(binary).map(Program::Component);
            }
            Module::load(binary).map(Program::Module)
        };
        (binary.assemble(None).and_then(decode))
            .map_err(|error| match bytes[0] {
                0 => error,
                _ if bytes.starts_with(b"\x7fELF") => {
                    anyhow!("it is a native program, or was compiled by another engine")
                }
                _ => locate(&engine, path, &bytes, &error).unwrap_or(error),
            })
            .with_context(|| format!("cannot load `{}`", path.display()))
    }

    /// Decodes what has to be a core module.
    pub fn decode_module(self) -> Result<Module> {
        let path = self.path.display();
        let module = self.decode()?.as_module().cloned();
        module.with_context(|| format!("`{path}` is a component, not a core module"))
    }
}

fn read_stdin() -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes).map(|_| bytes)
}

/// Opens a regular file that starts as those of `compile` do.
fn open_precompiled(path: &Path) -> Option<File> {
    let (mut file, mut head) = (path.is_file().then(|| File::open(path))?.ok()?, [0; 8]);
    (file.read_exact(&mut head).is_ok() && Binary::is_precompiled(&head)).then_some(file)
}

/// Restates the refusal of a module in the text format with its file, line and column.
fn locate(engine: &Engine, path: &Path, text: &[u8], error: &Error) -> Option<Error> {
    let text = str::from_utf8(text).ok()?.trim_start_matches('\u{feff}');
    let cause =
        Unfolded::new(text).and_then(
            |unfolded| match find_cause(engine, unfolded.text(), error) {
                Ok(span) => Ok(span.map(|span| unfolded.original_span(span))),
                Err(syntax_error) => Err(unfolded.original_error(syntax_error)),
            },
        );
    let mut located = match (error.downcast_ref::<ModuleError>(), cause) {
        (_, Err(syntax_error)) if !text.contains('\0') => syntax_error,
        (Some(refusal), Ok(Some(span))) => wast::Error::new(span, refusal.to_string()),
        _ => return None,
    };
    located.set_path(path);
    located.set_text(text);
    Some(anyhow!(located))
}

/// Finds the instruction that the validator refused, which it knows only by a byte offset.
///
/// With a `nop` after each of the function's instructions the module fails in the same way, and the
/// cause lies further from the end by one byte for every instruction from the culprit on.
fn find_cause(engine: &Engine, text: &str, error: &Error) -> Result<Option<Span>, wast::Error> {
    let mut buffer = ParseBuffer::new(text)?;
    buffer.track_instr_spans(true);
    let mut wat: Wat = parser::parse(&buffer)?;
    let plain = wat.encode()?;
    Ok((|| {
        let refusal = error.downcast_ref::<ModuleError>()?;
        let (func_span, body) = body_of(&mut wat, refusal.func()?)?;
        let spans = body.instr_spans.take()?;
        let instructions = std::mem::take(&mut body.instrs).into_iter();
        body.instrs = instructions
            .flat_map(|instruction| [instruction, Instruction::Nop])
            .collect();

        let padded = wat.encode().ok()?;
        let padded_offset = Module::new(engine, &padded)
            .err()?
            .downcast_ref::<ModuleError>()?
            .offset();
        let from_culprit =
            (padded.len() - padded_offset).checked_sub(plain.len() - refusal.offset())?;
        Some(
            *spans
                .get(spans.len().checked_sub(from_culprit)?)
                .unwrap_or(&func_span),
        )
    })())
}

/// The function with index `func` in a module whose inline imports have been expanded.
fn body_of<'w, 'a>(wat: &'w mut Wat<'a>, func: u32) -> Option<(Span, &'w mut Expression<'a>)> {
    let Wat::Module(wast::core::Module {
        kind: ModuleKind::Text(fields),
        ..
    }) = wat
    else {
        return None;
    };
    let mut index = 0;
    for field in fields {
        match field {
            ModuleField::Import(imports) => {
                let is_func = |kind: &ItemKind| matches!(kind, ItemKind::Func(_));
                index += imports
                    .item_sigs()
                    .iter()
                    .filter(|item| is_func(&item.kind))
                    .count();
            }
            ModuleField::Func(defined) if index == func as usize => {
                let FuncKind::Inline { expression, .. } = &mut defined.kind else {
                    return None;
                };
                return Some((defined.span, expression));
            }
            ModuleField::Func(_) => index += 1,
            _ => {}
        }
    }
    None
}
