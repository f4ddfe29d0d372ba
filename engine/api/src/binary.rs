//! A module's or a component's bytes, with whatever the cache or a precompiled file has of them.
#![allow(unsafe_code, reason = "precompiled code is trusted")]

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};

use breakeven_module::{ModuleBytes, System};
use breakeven_tiering::archive::{self, Archive, ArchiveWriter, Effort};
use breakeven_tiering::cache::{Source, Visit};

use crate::{DeserializeError, Engine, Module, Result, Sections, ensure, read_file, to_binary};

/// A module or a component that is being loaded: its bytes, and any code that was kept for them.
///
/// [`Module`] and `Component` have a constructor for each way to make one. This type is for a program
/// that takes either, and looks before it chooses.
pub struct Binary {
    engine: Engine,
    bytes: ModuleBytes,
    archive: Option<Archive>,
    /// Its place in the cache.
    visit: Option<Visit>,
    lookup_time: Duration,
}

impl Binary {
    /// Takes bytes in the binary format or, with the `wat` feature, text.
    pub fn new(engine: &Engine, bytes: ModuleBytes) -> Self {
        Self {
            engine: engine.clone(),
            bytes,
            archive: None,
            visit: None,
            lookup_time: Duration::ZERO,
        }
    }

    /// Reads a file, unless the engine's cache has it.
    pub fn open(engine: &Engine, path: &Path, sections: Sections) -> io::Result<Self> {
        let (file, mut this) = (File::open(path)?, Self::new(engine, Vec::new().into()));
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        this.look_up(Source::File(&file), &name);
        if this.archive.is_none() {
            let will_store = this.visit.as_ref().is_some_and(Visit::will_store);
            let sections = if will_store { Sections::All } else { sections };
            this.bytes = read_file(file, engine.config(), sections)?;
        }
        Ok(this)
    }

    /// Copies what `serialize` made.
    ///
    /// # Safety
    /// As for [`Module::deserialize`].
    pub unsafe fn deserialize(engine: &Engine, bytes: &[u8]) -> Result<Self> {
        // SAFETY: as required of the caller.
        Self::of_archive(engine, || unsafe { Archive::copy(engine.raw(), bytes) })
    }

    /// Maps a file of what `serialize` made.
    ///
    /// # Safety
    /// As for [`Module::deserialize_file`].
    pub unsafe fn deserialize_open_file(engine: &Engine, file: File) -> Result<Self> {
        // SAFETY: as required of the caller.
        Self::of_archive(engine, || unsafe { Archive::map(engine.raw(), file) })
    }

    fn of_archive(
        engine: &Engine,
        open: impl FnOnce() -> Result<Archive, DeserializeError>,
    ) -> Result<Self> {
        let (start, archive) = (Instant::now(), open()?);
        let bytes = archive.binary();
        Ok(Self {
            archive: Some(archive),
            lookup_time: start.elapsed(),
            ..Self::new(engine, bytes)
        })
    }

    /// Whether bytes start as those that `serialize` makes do.
    pub fn is_precompiled(bytes: &[u8]) -> bool {
        bytes.starts_with(&archive::MAGIC)
    }

    fn look_up(&mut self, source: Source<'_>, name: &str) {
        let Some(cache) = &self.engine.config().cache else {
            return;
        };
        let start = Instant::now();
        if let Some((visit, archive)) = Visit::begin(cache, self.engine.raw(), source, name) {
            if let Some(archive) = &archive {
                self.bytes = archive.binary();
            }
            (self.visit, self.archive) = (Some(visit), archive);
        }
        self.lookup_time += start.elapsed();
    }

    /// Its engine.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Its bytes.
    pub fn bytes(&self) -> &ModuleBytes {
        &self.bytes
    }

    /// How long it has taken to look for it in the cache, or to deserialize it.
    pub fn lookup_time(&self) -> Duration {
        self.lookup_time
    }

    /// Turns text into the binary format. An error names `path`.
    pub fn assemble(mut self, path: Option<&Path>) -> Result<Self> {
        self.bytes = to_binary(self.bytes, path)?;
        Ok(self)
    }

    /// Gives `load` its bytes, and a way to make each core module in them.
    ///
    /// # Safety
    /// `load` makes the same modules, in the same order, whenever it is given the same bytes.
    #[doc(hidden)]
    pub unsafe fn load<T>(
        mut self,
        load: impl FnOnce(&ModuleBytes, &mut dyn FnMut(Range<usize>) -> Result<Module>) -> Result<T>,
    ) -> Result<T> {
        ensure!(
            !Self::is_precompiled(&self.bytes),
            "it is precompiled, and has to be deserialized"
        );
        if self.visit.is_none() && self.archive.is_none() && self.bytes.is_whole() {
            self.look_up(Source::Bytes(&self.bytes.clone()), "");
        }
        let mut modules = Vec::new();
        let loaded = load(&self.bytes, &mut |range| {
            let bytes = match range.len() == self.bytes.len() {
                true => self.bytes.clone(),
                false => self.bytes.part(range),
            };
            let engine = &self.engine;
            // A component may be taken for a module, which decoding then refuses.
            let archive = (self.archive.as_ref()).filter(|it| modules.len() < it.module_count());
            let raw = match archive {
                None => engine.prepare(engine.decode(bytes)?),
                // SAFETY: the archive was opened for this engine, and its modules come in order.
                Some(archive) => unsafe {
                    archive.module(
                        modules.len(),
                        bytes,
                        engine.raw(),
                        engine.tiering(),
                        engine.config(),
                    )
                }?,
            };
            modules.push(raw.clone());
            Ok(Module::from_raw(&self.engine, raw))
        })?;
        if let Some(visit) = self.visit {
            self.engine
                .visits()
                .add(&self.engine, visit, self.bytes, modules);
        }
        Ok(loaded)
    }

    /// Writes `bytes` with code for every function of `modules`, which are what [`load`](Self::load) made
    /// of them.
    #[doc(hidden)]
    pub fn serialize(
        engine: &Engine,
        bytes: &ModuleBytes,
        modules: &[Module],
        out: impl Write,
    ) -> Result<()> {
        let modules: Vec<_> = modules.iter().map(|it| it.raw.clone()).collect();
        let effort = Effort {
            is_whole: true,
            deadline: None,
            threads: engine.config().threads(),
        };
        ArchiveWriter::new(out, engine.raw(), bytes)?.finish(&modules, effort)?;
        Ok(())
    }
}
