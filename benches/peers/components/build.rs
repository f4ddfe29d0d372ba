//! Ports programs of Breakeven's to wasmtime, by changing only their `use` declarations.

use std::path::Path;
use std::{env, fs, io};

const FILES: [&str; 5] = [
    "../../micro/examples/components.rs",
    "../../../engine/component/examples/concurrent.rs",
    "../../../engine/component/examples/concurrent.wat",
    "../../../engine/component/examples/plugin.rs",
    "../../../engine/component/examples/plugin.wat",
];

fn main() -> io::Result<()> {
    let folder = env::var_os("OUT_DIR").expect("cargo sets it");
    for file in FILES.map(Path::new) {
        println!("cargo::rerun-if-changed={}", file.display());
        let text = fs::read_to_string(file)?
            .replace("use breakeven::", "use wasmtime::")
            .replace("use breakeven_component::", "use wasmtime::component::")
            .replace(" ConcurrentStore,", "")
            // An included file cannot document its module.
            .replace("//!", "//");
        let name = file.file_name().expect("it has one");
        fs::write(Path::new(&folder).join(name), text)?;
    }
    Ok(())
}
