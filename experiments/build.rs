//! Embeds the project that the lab works on where it finds no `lab.toml`, and links the lab at a
//! fixed address.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// That project's files. They are links, which `cargo package` follows.
const BUILT_IN: &str = "built-in";

fn main() -> io::Result<()> {
    // Linux counts the pages that a child inherits towards its peak memory. Relocating the lab
    // would dirty 3 MB of them, which is more than a small program ever uses.
    if env::var("TARGET").is_ok_and(|target| target.ends_with("-linux-gnu")) {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }

    println!("cargo::rerun-if-changed={BUILT_IN}");
    let (mut list, mut hasher) = (String::new(), DefaultHasher::new());
    for path in files(Path::new(BUILT_IN))? {
        (&path, fs::read(&path)?).hash(&mut hasher);
        let name = path.strip_prefix(BUILT_IN).expect("it was found there");
        list += &format!(
            "({name:?}, include_bytes!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/\", {path:?}))),"
        );
    }
    fs::write(
        Path::new(&env::var_os("OUT_DIR").expect("cargo sets it")).join("built_in.rs"),
        format!(
            "static FILES: &[(&str, &[u8])] = &[{list}]; const HASH: &str = \"{:016x}\";",
            hasher.finish()
        ),
    )
}

/// The files under a folder, in order.
fn files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            found.extend(files(&path)?);
        } else {
            found.push(path);
        }
    }
    found.sort();
    Ok(found)
}
