//! The project that is built into the lab, for use where there is no `lab.toml`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{TomlFile, cache};
use crate::record::write_whole;

include!(concat!(env!("OUT_DIR"), "/built_in.rs"));

/// Its TOML file at this path.
pub fn toml(path: &Path) -> Option<TomlFile> {
    let (name, bytes) = FILES.iter().find(|(name, _)| path == Path::new(name))?;
    Some(TomlFile {
        name: format!("the built-in {name}"),
        text: str::from_utf8(bytes).ok()?.into(),
    })
}

/// Where its file at this path is, once it has been written out for other programs to read.
pub fn unpack(path: &Path) -> Result<PathBuf> {
    let unpacked = cache().join("built-in").join(HASH).join(path);
    if let Some((_, bytes)) = FILES.iter().find(|(name, _)| path == Path::new(name))
        && fs::read(&unpacked).ok().as_deref() != Some(bytes)
    {
        write_whole(&unpacked, bytes)?;
    }
    Ok(unpacked)
}
