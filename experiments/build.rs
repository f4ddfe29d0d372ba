//! Lists the plans, so that an installed lab has them, and links the lab at a fixed address.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    // Linux counts the pages that a child inherits towards its peak memory. Relocating the lab
    // would dirty 3 MB of them, which is more than a small program ever uses.
    if env::var("TARGET").is_ok_and(|target| target.ends_with("-linux-gnu")) {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }

    println!("cargo::rerun-if-changed=plans");
    let mut plans: Vec<PathBuf> = fs::read_dir("plans")?
        .map(|entry| entry.map(|entry| entry.path()))
        .collect::<io::Result<_>>()?;
    plans.retain(|path| {
        path.extension()
            .is_some_and(|extension| extension == "toml")
    });
    plans.sort();
    let mut list = String::from("&[");
    for path in plans {
        list += &format!(
            "({:?}, {:?}),",
            path.file_stem().unwrap_or_default(),
            fs::read_to_string(&path).unwrap_or_default()
        );
    }
    fs::write(
        Path::new(&env::var_os("OUT_DIR").expect("cargo sets it")).join("plans.rs"),
        list + "]",
    )
}
