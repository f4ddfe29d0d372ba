//! Folders to test in, and seeded paths into them.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::Path;

use fastrand::Rng;
use tempfile::TempDir;

/// The seeds of a seeded test: `usual` of them, or those of `BREAKEVEN_SEEDS=A..B`.
pub fn seeds(usual: u64) -> std::ops::Range<u64> {
    std::env::var("BREAKEVEN_SEEDS").map_or(0..usual, |range| {
        let bounds: Vec<_> = range.split("..").map(|n| n.parse().unwrap()).collect();
        bounds[0]..bounds[1]
    })
}

pub fn make_fifo(path: &Path) {
    let path = std::ffi::CString::new(path.as_os_str().as_encoded_bytes()).unwrap();
    #[allow(unsafe_code)]
    // SAFETY: the path ends in a NUL.
    let result = unsafe { libc::mkfifo(path.as_ptr(), 0o666) };
    assert_eq!(result, 0);
}

/// A folder of files with long names.
pub fn crowded_folder(files: usize) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let name = |number: usize| folder.path().join(format!("{number:0250}"));
    fs::write(name(0), "").unwrap();
    (1..files).for_each(|number| fs::hard_link(name(0), name(number)).unwrap());
    folder
}

/// What `describe` says of everything beneath `folder`, after its path from there.
pub fn survey(folder: &Path, describe: fn(&fs::Metadata) -> String) -> Vec<String> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (path, name, metadata) = (entry.path(), entry.file_name(), entry.metadata().unwrap());
        let contents = metadata
            .is_file()
            .then(|| fs::read_to_string(&path).unwrap());
        let (mode, links, target) = (metadata.mode(), metadata.nlink(), fs::read_link(&path).ok());
        let more = describe(&metadata);
        entries.push(format!(
            "{name:?} {mode:o} {links} {contents:?} {target:?} {more}"
        ));
        if metadata.is_dir() {
            let inner = survey(&path, describe).into_iter();
            entries.extend(inner.map(|entry| format!("{name:?}/{entry}")));
        }
    }
    entries.sort();
    entries
}

/// A record that any change beneath `folder` alters.
pub fn snapshot(folder: &Path) -> Vec<String> {
    survey(folder, |found| {
        format!("{:?} {}", found.modified().unwrap(), found.ctime_nsec())
    })
}

/// Makes a folder with every kind of file, and symlinks to each, to nothing, and out of it.
pub fn plant(root: &Path) {
    fs::create_dir_all(root.join("dir/dir")).unwrap();
    fs::create_dir(root.join("empty")).unwrap();
    for file in ["file", "other", "dir/file"] {
        fs::write(root.join(file), file).unwrap();
    }
    make_fifo(&root.join("fifo"));
    for (link, target) in [
        ("to-file", "file"),
        ("to-dir", "dir"),
        ("to-link", "to-dir/"),
        ("to-new", "new"),
        ("loop", "loop"),
        ("out", ".."),
        ("dir/to-file", "../file/"),
        ("dir/to-dir", ".."),
    ] {
        symlink(target, root.join(link)).unwrap();
    }
}

/// A relative path of the names that [`plant`] makes, with dots and slashes.
pub fn path(rng: &mut Rng) -> String {
    const FOLDERS: [&str; 7] = ["dir", "dir", "empty", "to-dir", "to-link", ".", ".."];
    const OTHERS: [&str; 10] = [
        "file", "file", "other", "new", "new", "fifo", "to-file", "to-new", "loop", "out",
    ];
    let mut path = String::new();
    for left in (0..[1, 1, 1, 2, 2, 3, 4][rng.usize(..7)]).rev() {
        let is_folder = rng.u8(..10) < if left > 0 { 9 } else { 4 };
        let names = if is_folder { &FOLDERS[..] } else { &OTHERS };
        path += names[rng.usize(..names.len())];
        if rng.u8(..100) == 0 {
            path += &"n".repeat(256);
        }
        let slashes = ["", "", "", "", "/", "/", "/", "//"];
        path += slashes[rng.usize(if left > 0 { 4..8 } else { 0..6 })];
    }
    match rng.u8(..60) {
        0 => String::new(),
        1 => path + "//",
        _ => path,
    }
}
