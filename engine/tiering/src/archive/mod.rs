//! Archives: a valid module or component, with code for each of its core modules.
//!
//! An entry of the [cache](crate::cache) is one, and so is what `Module::serialize` returns. Its
//! [parts](container) are the [signature](signature), the binary, and then for each core module what
//! validation found, its memory's initial contents, and the parts of its [`Image`].

#![expect(
    unsafe_code,
    reason = "an archive is trusted to hold what the compilers made"
)]

mod container;
mod learned;
mod signature;

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;
use std::{array, fmt};

use breakeven_module::{ModuleBytes, ModuleInfo, System};
use breakeven_runtime::code::Image;
use breakeven_runtime::{Engine, Module};
use breakeven_sys::MappedBytes;
pub use container::MAGIC;
pub(crate) use container::{to_bytes, to_words};
pub use learned::Effort;
pub(crate) use learned::{Learned, compiled_bytes};
pub(crate) use signature::Signature;

use crate::Tiering;

const SIGNATURE: usize = 0;
const BINARY: usize = 1;
const FIRST_MODULE: usize = 2;
/// A module's summary, its memory's address and contents, and its code.
const MODULE_PARTS: usize = 3 + Image::PARTS;

/// Why precompiled bytes cannot be used.
#[derive(Debug)]
#[non_exhaustive]
pub enum ArchiveError {
    /// Breakeven did not write them.
    Foreign,
    /// They are cut short, or have been changed.
    Damaged,
    /// They are for another build, processor or configuration, as the words say.
    Incompatible(String),
    /// They cannot be read or mapped.
    Io(io::Error),
}

impl fmt::Display for ArchiveError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Foreign => f.write_str("it was not precompiled by Breakeven"),
            Self::Damaged => f.write_str("it is cut short or damaged; compile it again"),
            Self::Incompatible(reason) => write!(f, "it was compiled {reason}"),
            Self::Io(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for ArchiveError {}

/// An archive that this engine can run.
pub struct Archive {
    bytes: ModuleBytes,
    /// What they map, unless they are a copy.
    file: Option<Arc<File>>,
    parts: Vec<Range<usize>>,
}

/// An archive that has its binary, and lacks its code.
pub struct ArchiveWriter<W>(container::Writer<W>);

impl<W: Write> ArchiveWriter<W> {
    /// Starts one.
    pub fn new(out: W, engine: &Engine, binary: &ModuleBytes) -> io::Result<Self> {
        let changed = || io::Error::other("the module's file has changed since it was loaded");
        let (binary, mut writer) = (
            binary.whole().ok_or_else(changed)?,
            container::Writer::new(out)?,
        );
        writer.part(Signature::of(engine).0.as_bytes())?;
        writer.part(&binary)?;
        Ok(Self(writer))
    }

    /// Ends it. `modules` are the core modules in the binary, in order.
    pub fn finish(self, modules: &[Arc<Module>], effort: Effort) -> io::Result<W> {
        let Self(mut writer) = self;
        for module in modules {
            writer.part(&module.info.summary())?;
            let (address, contents) = module.initial_memory().unwrap_or_default();
            writer.part(&address.to_le_bytes())?;
            writer.part(&contents)?;
            for part in learned::gather(module, effort).view().parts() {
                writer.part(part)?;
            }
        }
        writer.finish()
    }
}

impl Archive {
    /// Copies one, and checks all of it for damage.
    ///
    /// # Safety
    /// If the bytes look like an archive, an [`ArchiveWriter`] made them.
    pub unsafe fn copy(engine: &Engine, bytes: &[u8]) -> Result<Self, ArchiveError> {
        let parts = container::parts(bytes)?;
        if !container::is_intact(bytes) {
            return Err(ArchiveError::Damaged);
        }
        let bytes = ModuleBytes::new(MappedBytes::copy_of(bytes).map_err(ArchiveError::Io)?);
        let file = None;
        Self { bytes, file, parts }.admitted(&Signature::of(engine))
    }

    /// Maps one, and reads next to none of it.
    ///
    /// # Safety
    /// If the file looks like an archive, an [`ArchiveWriter`] made it. Nothing changes it while
    /// anything that comes of this lives.
    pub unsafe fn map(engine: &Engine, file: File) -> Result<Self, ArchiveError> {
        let len = file.metadata().map_err(ArchiveError::Io)?.len();
        // SAFETY: as required of the caller.
        unsafe { Self::map_for(&Signature::of(engine), file, len) }
    }

    /// # Safety
    /// As for [`map`](Self::map), and the file has `len` bytes.
    pub(crate) unsafe fn map_for(
        signature: &Signature,
        file: File,
        len: u64,
    ) -> Result<Self, ArchiveError> {
        if len == 0 {
            return Err(ArchiveError::Foreign);
        }
        // SAFETY: as required of the caller.
        let bytes = unsafe { MappedBytes::of_file(&file, len as usize) };
        let bytes = ModuleBytes::new(bytes.map_err(ArchiveError::Io)?);
        let (parts, file) = (container::parts(&bytes)?, Some(Arc::new(file)));
        Self { bytes, file, parts }.admitted(signature)
    }

    fn admitted(self, signature: &Signature) -> Result<Self, ArchiveError> {
        if self.parts.len() < FIRST_MODULE {
            return Err(ArchiveError::Damaged);
        }
        signature.admit(&self.part(SIGNATURE)).map(|()| self)
    }

    fn part(&self, index: usize) -> ModuleBytes {
        self.bytes.part(self.parts[index].clone())
    }

    /// The file and the offset at which a part can be mapped.
    fn place(&self, index: usize) -> Option<(&Arc<File>, u64)> {
        Some((self.file.as_ref()?, self.parts[index].start as u64))
    }

    /// Reads all of it, and says whether it is as it was written.
    pub(crate) fn is_intact(&self) -> bool {
        container::is_intact(&self.bytes)
    }

    /// Its size in bytes.
    pub(crate) fn size(&self) -> u64 {
        self.bytes.len() as u64
    }

    /// The module or component.
    pub fn binary(&self) -> ModuleBytes {
        self.part(BINARY)
    }

    /// How many core modules it has.
    pub fn module_count(&self) -> usize {
        (self.parts.len() - FIRST_MODULE) / MODULE_PARTS
    }

    /// Makes a core module ready to run, with its code in place and none of its bodies read.
    ///
    /// # Safety
    /// `bytes` are those of the core module at that `position` in the [binary](Self::binary), and the
    /// engine is the one that this was opened for.
    pub unsafe fn module(
        &self,
        position: usize,
        bytes: ModuleBytes,
        engine: &Arc<Engine>,
        tiering: &Tiering,
        system: &dyn System,
    ) -> breakeven_module::Result<Arc<Module>> {
        let summary = FIRST_MODULE + position * MODULE_PARTS;
        let [address, contents, code] = [1, 2, 3].map(|after| summary + after);
        let (registry, gates) = (engine.types.registry(), &engine.settings.gates);
        // SAFETY: the summary was made of these bytes, under the same gates.
        let info = unsafe {
            ModuleInfo::decode_valid(bytes, &self.part(summary), registry, gates, system)
        }?;
        let image = Image(array::from_fn(|part| self.part(code + part)));
        Ok(tiering.prepare_with(engine.clone(), info, |module| {
            if let (Some((file, offset)), Some([start])) =
                (self.place(contents), to_words(&self.part(address)))
            {
                let start = start as usize;
                module.use_memory_file(file, offset, start..start + self.parts[contents].len());
            }
            if image.view().funcs.is_empty() {
                return;
            }
            let place = self.place(code).map(|(file, offset)| (&**file, offset));
            // SAFETY: the signature covers the build, the settings and the processor, and the module is
            // new. If the system refuses the code, the module starts without it.
            let start = unsafe { module.publish_image(&image, place) };
            if let (Ok(start), Some(observers)) = (start, tiering.observers()) {
                observers.tell_of_image(module, &image.view(), start);
            }
        }))
    }
}
