//! The name section, which is read only when a name is asked for.

use super::Cursor;
use crate::{ModuleInfo, Result, Span};

/// The names that the engine shows, by their places in the section.
#[derive(Debug, Default)]
pub(crate) struct Names {
    module: Option<Span>,
    /// Sorted by function index.
    funcs: Vec<(u32, Span)>,
}

impl Names {
    fn read(&mut self, mut cursor: Cursor<'_>) -> Result<()> {
        while cursor.remaining() > 0 {
            let (id, contents) = (cursor.byte()?, cursor.blob()?);
            let mut inner = Cursor::new(&cursor.bytes[..contents.end as usize], contents.start);
            match id {
                0 => self.module = Some(inner.name()?),
                1 => {
                    for _ in 0..inner.len()? {
                        self.funcs.push((inner.u32()?, inner.name()?));
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }
}

impl ModuleInfo {
    fn names(&self) -> &Names {
        let read = || {
            let mut names = Names::default();
            if let Some(section) = self.custom_sections("name").next() {
                // A fault in a custom section must not refuse a module: the names before it stay.
                let _ = names.read(Cursor::new(section, 0));
            }
            names.funcs.sort_by_key(|&(func, _)| func);
            names
        };
        (self.names.get()).unwrap_or_else(|| {
            self.registry
                .registry()
                .critical(|| self.names.get_or_init(read))
        })
    }

    fn name_at(&self, span: Span) -> Option<&str> {
        str::from_utf8(&self.custom_sections("name").next()?[span.range()]).ok()
    }

    /// The name that the name section gives to the module.
    pub fn module_name(&self) -> Option<&str> {
        self.name_at(self.names().module?)
    }

    /// The name that the name section gives to the function `func`.
    pub fn func_name(&self, func: u32) -> Option<&str> {
        let funcs = &self.names().funcs;
        let found = funcs.binary_search_by_key(&func, |&(func, _)| func).ok()?;
        self.name_at(funcs[found].1)
    }
}
