//! The board: runs `.wast` scripts on the engine and gives each command one of five
//! [verdicts](Verdict).
//!
//! Every command counts once whatever the gates are, so two boards can be subtracted. The harness
//! uses only the engine's public API.

#[cfg(feature = "components")]
mod component;
mod exceptions;
mod expect;
mod feature_set;
mod report;
mod script;
mod spectest;
mod values;
mod world;

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fs, panic, thread};

use breakeven::{Config, Context, Result, ensure};

pub use feature_set::FeatureSet;
pub use report::{Failure, FileReport, Report, Tally, Verdict};
pub use script::run_script;

/// Runs the scripts at `paths` under the gates of `config`, on as many threads as there are cores.
///
/// A folder stands for the `.wast` files directly in it. One that has an `nyi.txt`, as the component
/// model's tests do, stands for those in its subfolders that the file does not list. The report lists the
/// scripts in the order given, a folder's sorted by name.
///
/// # Errors
///
/// If a path cannot be read, a script is not UTF-8, or a folder holds no script.
pub fn run(paths: &[impl AsRef<Path>], config: &Config) -> Result<Report> {
    let mut scripts = Vec::new();
    for path in paths {
        for path in scripts_at(path.as_ref())? {
            let text = fs::read_to_string(&path)
                .with_context(|| format!("cannot read the script `{}`", path.display()))?;
            scripts.push((path, text));
        }
    }

    // Longest first, so that no thread is left with a long script at the end.
    let mut queue: Vec<usize> = (0..scripts.len()).collect();
    queue.sort_by_key(|&index| Reverse(scripts[index].1.len()));
    let next = AtomicUsize::new(0);
    let work = || {
        let mut done = Vec::new();
        while let Some(&index) = queue.get(next.fetch_add(1, Ordering::Relaxed)) {
            let (path, text) = &scripts[index];
            done.push((index, run_script(path, text, config)));
        }
        done
    };

    let cores = thread::available_parallelism().map_or(1, usize::from);
    let mut done = thread::scope(|scope| {
        // A thread that the system refuses leaves its share to the others.
        let others: Vec<_> = (1..cores.min(scripts.len()))
            .filter_map(|_| thread::Builder::new().spawn_scoped(scope, work).ok())
            .collect();
        let mut done = work();
        for other in others {
            done.extend(other.join().unwrap_or_else(|p| panic::resume_unwind(p)));
        }
        done
    });
    done.sort_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, file)| file).collect()
}

fn scripts_at(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    if let Ok(left_out) = fs::read_to_string(path.join("nyi.txt")) {
        return suite_at(path, &left_out);
    }
    let unreadable = || format!("cannot read the folder `{}`", path.display());
    let mut scripts = Vec::new();
    for entry in fs::read_dir(path).with_context(unreadable)? {
        let script = entry.with_context(unreadable)?.path();
        if script.extension().is_some_and(|ext| ext == "wast") && !script.is_dir() {
            scripts.push(script);
        }
    }
    ensure!(
        !scripts.is_empty(),
        "the folder `{}` holds no .wast script (its subfolders are not searched)",
        path.display()
    );
    scripts.sort();
    Ok(scripts)
}

/// The scripts in a suite's subfolders, less those whose paths are lines of `left_out`.
fn suite_at(path: &Path, left_out: &str) -> Result<Vec<PathBuf>> {
    let mut scripts = Vec::new();
    for entry in fs::read_dir(path)? {
        let folder = entry?.path();
        if folder.is_dir() {
            scripts.extend(scripts_at(&folder)?);
        }
    }
    scripts.retain(|script| left_out.lines().all(|line| path.join(line) != *script));
    scripts.sort();
    Ok(scripts)
}
