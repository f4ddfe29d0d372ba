//! The corpus's manifest and built modules, embedded so that they need no files at run time.
//!
//! Each module is a WASI command that takes a work size and prints a checksum.

/// The workloads, their sizes and the hashes of their expected outputs, in TOML.
pub const MANIFEST: &str = include_str!("../manifest.toml");

macro_rules! modules {
    ($($name:literal)*) => {
        &[$((
            concat!("modules/", $name, ".wasm"),
            include_bytes!(concat!("../modules/", $name, ".wasm")),
        )),*]
    };
}

/// Every module, with the path that the manifest gives it.
pub static MODULES: &[(&str, &[u8])] = modules! {
    "json" "lzh" "raytrace" "script" "digest" "linalg" "routes" "gofmt"
    "simd-image" "simd-network" "gc-tree" "gc-algebra" "exceptions"
    "gc-forest" "gc-index" "gc-query"
    "sat" "synth" "reversi"
};

/// The bytes of the module at `path`, which is a workload's `module` in [`MANIFEST`].
pub fn module(path: &str) -> Option<&'static [u8]> {
    let (_, bytes) = MODULES.iter().find(|(known, _)| *known == path)?;
    Some(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manifest_lists_exactly_the_embedded_modules() {
        let listed: Vec<_> = MANIFEST
            .lines()
            .filter_map(|line| line.strip_prefix("module = \"")?.strip_suffix('"'))
            .collect();
        let embedded: Vec<_> = MODULES.iter().map(|(path, _)| *path).collect();
        assert_eq!(listed, embedded);
        for path in listed {
            assert!(module(path).unwrap().starts_with(b"\0asm"), "{path}");
        }
        assert_eq!(module("modules/absent.wasm"), None);
    }

    #[test]
    fn the_modules_fit_in_eight_megabytes() {
        let total: usize = MODULES.iter().map(|(_, bytes)| bytes.len()).sum();
        assert!(total <= 8_000_000, "{total}");
    }

    #[test]
    fn no_module_names_a_folder_of_the_machine_that_built_it() {
        for (path, bytes) in MODULES {
            let text = String::from_utf8_lossy(bytes);
            for folder in ["/home/", "/root/", "/Users/", "/.cache/", "/.cargo/"] {
                assert!(!text.contains(folder), "{path} has {folder}");
            }
        }
    }
}
