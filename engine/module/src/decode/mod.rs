//! Decoding a module's sections, and checking everything outside function bodies.

mod bodies;
mod cursor;
mod entities;
pub(crate) mod grammar;
mod names;
mod raw_types;
mod segments;
mod summary;
mod system;
mod type_section;

use std::ptr;
use std::sync::Arc;

pub(crate) use cursor::Cursor;
pub(crate) use names::Names;
pub(crate) use raw_types::{Features, Raw};
use summary::Summary;
pub use system::{System, share};

use crate::limits::{self, Limit};
use crate::validate::Scratch;
use crate::{
    Error, ErrorKind, Gate, Gates, ModuleBytes, ModuleInfo, Proposals, Result, Section, Span,
    TypeRegistry,
};

/// The ids of the sections that are not custom, in the order in which they must come.
const SECTION_ORDER: [u8; 13] = [1, 2, 3, 4, 5, 13, 6, 7, 8, 9, 12, 10, 11];

/// How many items a count makes room for, before any has been read.
const ON_TRUST: usize = 1 << 14;

impl ModuleInfo {
    /// Decodes and validates a binary module, on this thread alone.
    pub fn decode(
        bytes: impl Into<ModuleBytes>,
        registry: &Arc<TypeRegistry>,
        gates: &Gates,
    ) -> Result<Self> {
        decode_naming_gates(bytes.into(), registry, gates, None)
    }

    /// Like [`decode`](Self::decode), but `parallel-validate` may use other threads.
    pub fn decode_with(
        bytes: impl Into<ModuleBytes>,
        registry: &Arc<TypeRegistry>,
        gates: &Gates,
        system: &dyn System,
    ) -> Result<Self> {
        decode_naming_gates(bytes.into(), registry, gates, Some(system))
    }
}

/// Decodes, and if a gate is in the way, finds all the others that are, so that one error names them.
fn decode_naming_gates(
    bytes: ModuleBytes,
    registry: &Arc<TypeRegistry>,
    gates: &Gates,
    system: Option<&dyn System>,
) -> Result<ModuleInfo> {
    decode(&bytes, registry, gates, system, None).map_err(|error| {
        if error.missing_proposals().is_empty() {
            return error;
        }
        match decode(
            &bytes,
            &Arc::default(),
            &gates.with_proposals(Proposals::ALL),
            system,
            None,
        ) {
            Ok(module) => error.also_missing(module.needs.without(gates.proposals())),
            Err(_) => error,
        }
    })
}

fn decode(
    bytes: &ModuleBytes,
    registry: &Arc<TypeRegistry>,
    gates: &Gates,
    system: Option<&dyn System>,
    summary: Option<Summary<'_>>,
) -> Result<ModuleInfo> {
    limits::MODULE_BYTES.check(bytes.len(), 0)?;
    let mut decoder = Decoder {
        cursor: Cursor::new(bytes, 0),
        module: ModuleInfo::empty(bytes.clone(), registry.clone(), *gates),
        features: Features {
            allowed: gates.proposals(),
            needs: Proposals::NONE,
        },
        system,
        summary,
        scratch: Scratch::default(),
        refusal: None,
        declared_funcs: 0,
        data_segments: 0,
    };
    decoder.header()?;
    let sections = decoder.sections();
    let Decoder {
        mut module,
        features,
        refusal,
        ..
    } = decoder;
    module.needs = summary.map_or(features.needs, Summary::needs);
    match sections.err().or(refusal) {
        Some(error) if error.kind() == ErrorKind::Limit => Err(error),
        Some(refusal) => Err(module
            .grammar_error(module.imported.funcs)
            .unwrap_or(refusal)),
        None if summary.is_some() || gates.is_on(Gate::LazyValidate) => Ok(module),
        None => bodies::validate_all(module, system),
    }
}

struct Decoder<'a> {
    /// It can read past a section's end, which [`grammar::check_size`] then reports.
    cursor: Cursor<'a>,
    module: ModuleInfo,
    features: Features,
    system: Option<&'a dyn System>,
    /// What an earlier decoding found.
    summary: Option<Summary<'a>>,
    scratch: Scratch,
    /// The first error that is not about the grammar. Decoding goes on, in case one is.
    /// From then on `module` may hold placeholders, so nothing more is checked against it.
    refusal: Option<Error>,
    declared_funcs: usize,
    data_segments: usize,
}

impl Decoder<'_> {
    /// Runs a check unless the module is refused already, and keeps its error for later.
    #[inline]
    fn check<T>(&mut self, check: impl FnOnce(&mut Self) -> Result<T>) -> Option<T> {
        if self.refusal.is_some() {
            return None;
        }
        check(self).map_err(|error| self.refusal = Some(error)).ok()
    }

    /// Reads the length of a vector that is to join `present` items.
    fn count(&mut self, limit: Limit, present: usize) -> Result<usize> {
        let start = self.cursor.position;
        let count = self.cursor.len()?;
        limit.check(present + count, start)?;
        Ok(count)
    }

    /// Reads `count` items, each of which `read` adds to a list of the module's. A count is believed only
    /// once many items have been read, and then the rest get their memory at once.
    #[inline(always)]
    fn fill<T>(
        &mut self,
        count: usize,
        list: impl Fn(&mut ModuleInfo) -> &mut Vec<T>,
        read: impl Fn(&mut Self) -> Result<()>,
    ) -> Result<()> {
        reserve(list(&mut self.module), count);
        for index in 0..count {
            if index == ON_TRUST {
                let items = list(&mut self.module);
                items.reserve_exact(count - index);
                let room = items.spare_capacity_mut();
                let room = ptr::slice_from_raw_parts(room.as_ptr().cast(), size_of_val(room));
                self.system.inspect(|system| system.expect_writes(room));
            }
            read(self)?;
        }
        Ok(())
    }

    fn header(&mut self) -> Result<()> {
        if self.cursor.take(4)? != b"\0asm" {
            return Err(Error::malformed(
                0,
                "magic header not detected: this is not a WebAssembly binary",
            ));
        }
        match self.cursor.array()? {
            [1, 0, 0, 0] => Ok(()),
            [0x0d, 0, 1, 0] => Err(Error::new(
                ErrorKind::Unsupported,
                4,
                "unknown binary version: this is a component, not a core module",
            )),
            version => Err(Error::malformed(
                4,
                format_args!("unknown binary version {:#x}", u32::from_le_bytes(version)),
            )),
        }
    }

    fn sections(&mut self) -> Result<()> {
        let mut still_allowed = SECTION_ORDER.iter();
        while self.cursor.remaining() > 0 {
            let id = self.cursor.byte()?;
            if id != 0 && !SECTION_ORDER.contains(&id) {
                return Err(self
                    .cursor
                    .malformed(format_args!("malformed section id {id}")));
            }
            if id != 0 && !still_allowed.any(|&allowed| allowed == id) {
                let message =
                    "unexpected content after last section: a section is repeated or out of order";
                return Err(self.cursor.malformed(message));
            }
            let len = self.cursor.len()?;
            let start = self.cursor.position;
            limits::SECTIONS.check(self.module.sections.len() + 1, start)?;
            let contents = Span {
                start: start as u32,
                end: (start + len) as u32,
            };
            let mut section = Section {
                id,
                custom_name: None,
                contents,
            };
            self.section(&mut section)?;
            grammar::check_size(&self.cursor, contents, section.kind())?;
            self.module.sections.push(section);
        }
        if self.module.bodies.len() != self.declared_funcs {
            return Err(self
                .cursor
                .malformed("function and code section have inconsistent lengths"));
        }
        if self.module.num_data_segments as usize != self.data_segments {
            return Err(self
                .cursor
                .malformed("data count and data section have inconsistent lengths"));
        }
        Ok(())
    }

    fn section(&mut self, section: &mut Section) -> Result<()> {
        match section.id {
            1 => self.type_section(),
            2 => self.import_section(),
            3 => self.function_section(),
            4 => self.table_section(),
            5 => self.memory_section(),
            6 => self.global_section(),
            7 => self.export_section(),
            8 => self.start_section(),
            9 => self.element_section(),
            10 if let Some(summary) = self.summary => self.known_code_section(section, summary),
            10 => self.code_section(),
            11 if self.summary.is_some() => self.known_data_section(section),
            11 => self.data_section(),
            12 => self.data_count_section(),
            13 => self.tag_section(),
            _ => self.custom_section(section),
        }
    }

    fn custom_section(&mut self, section: &mut Section) -> Result<()> {
        let name = self.cursor.name()?;
        let len = section.contents.end.checked_sub(name.end);
        self.cursor.take(len.ok_or_else(|| {
            self.cursor
                .malformed("unexpected end of section or function")
        })? as usize)?;
        section.custom_name = Some(name);
        section.contents.start = name.end;
        Ok(())
    }
}

/// Makes room for `count` items, but not for so many that a false count could cost much.
fn reserve<T>(items: &mut Vec<T>, count: usize) {
    items.reserve(count.min(ON_TRUST));
}
