//! Runs the preview 1 tests of WebAssembly/wasi-testsuite. `just wasi-testsuite PATH` is the way in.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::scene::{Ran, Scene};

/// The JSON file beside a test.
#[derive(Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Specification {
    args: Vec<String>,
    env: BTreeMap<String, String>,
    root: Option<String>,
    exit_code: i32,
    stdout: Option<String>,
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path())
        .collect();
    paths.sort();
    paths
}

fn copy_tree(from: &Path, to: &Path) {
    if from.is_dir() {
        fs::create_dir(to).unwrap();
        for entry in entries(from) {
            copy_tree(&entry, &to.join(entry.file_name().unwrap()));
        }
    } else {
        fs::copy(from, to).unwrap();
    }
}

fn passes(test: &Path) -> bool {
    let specification =
        fs::read(test.with_extension("json")).map(|json| serde_json::from_slice(&json).unwrap());
    let specification: Specification = specification.unwrap_or_default();
    let scene = Scene::new();
    let mut command = scene.command("run --timeout 20s");
    command.args(
        specification
            .env
            .iter()
            .map(|(name, value)| format!("--env={name}={value}")),
    );
    if let Some(root) = &specification.root {
        copy_tree(&test.with_file_name(root), &scene.path("root"));
        command.arg("--dir=root::/");
    }
    let ran = Ran::of(command.arg(test).args(&specification.args));
    let passed = ran.status == Some(specification.exit_code)
        && specification.stdout.is_none_or(|text| text == ran.stdout);
    if !passed {
        println!(
            "FAIL {}: status {:?}\n{}{}",
            test.display(),
            ran.status,
            ran.stdout,
            ran.stderr
        );
    }
    passed
}

#[test]
#[ignore = "needs a checkout of the suite"]
fn every_preview_1_test_passes() {
    let suite = PathBuf::from(
        std::env::var_os("WASI_TESTSUITE").expect("WASI_TESTSUITE names the checkout"),
    );
    let languages = entries(&suite.join("tests"));
    let mut tests: Vec<_> = languages
        .iter()
        .flat_map(|folder| entries(&folder.join("testsuite/wasm32-wasip1")))
        .collect();
    tests.retain(|path| {
        path.extension()
            .is_some_and(|extension| extension == "wasm")
    });
    assert!(
        !tests.is_empty(),
        "no built tests in {}; check out its branch prod/testsuite-base",
        suite.display()
    );
    let passed = tests.iter().filter(|test| passes(test)).count();
    println!("{passed} of {} preview 1 tests pass", tests.len());
    assert_eq!(passed, tests.len());
}
