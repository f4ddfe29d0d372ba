//! The cache, and `compile`.

mod answers;
mod compile;
mod files;
mod trust;

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use crate::scene::{Ran, Scene};

const ANSWER: &str = "run -v --invoke answer m.wasm";
/// A constant in the code, outside the parts that a key covers, and the same one greater.
const CONSTANT: [[u8; 5]; 2] = [
    [0x41, 0xc0, 0x84, 0x3d, 0x6a],
    [0x41, 0xc1, 0x84, 0x3d, 0x6a],
];
/// What `answer` gives with each.
const ANSWERS: [&str; 2] = ["1000642\n", "1000643\n"];

/// The fields of a module that is large enough to be cached, with enough code and data to be mapped.
fn fields() -> String {
    let reads = "(i32.add (i32.load (local.get 0)))".repeat(40);
    let steps =
        (0..600).map(|n| format!("(func $s{n} (param i32) (result i32) (i32.const 1) {reads})"));
    let calls = (0..600).map(|n| format!("(i32.add (call $s{n} (i32.const 0)))"));
    format!(
        r#"(memory 20) (data (i32.const 65536) "\2a{}")
        {}
        (func (export "answer") (result i32)
            (i32.load8_u (i32.const 65536))
            (i32.store8 (i32.const 65536) (i32.const 0))
            {} (i32.add (i32.const 1000000)))
        (func $half (param f64) (result f64) (f64.mul (local.get 0) (f64.const 0.5)))
        (func (export "spin") (param $n i32) (result f64) (local $x f64)
            (loop (local.set $x (call $half (f64.add (local.get $x) (f64.const 3))))
                (br_if 0 (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
            (local.get $x))
        (func (export "peek") (param i32) (result i32) (call $s7 (local.get 0)))"#,
        "x".repeat(1 << 20),
        steps.collect::<String>(),
        calls.collect::<String>(),
    )
}

fn binary() -> &'static [u8] {
    static BINARY: LazyLock<Vec<u8>> =
        LazyLock::new(|| wat::parse_str(format!("(module {})", fields())).unwrap());
    &BINARY
}

fn constant_offset() -> u64 {
    let offset = binary().windows(5).position(|it| it == CONSTANT[0]);
    offset.unwrap() as u64
}

fn edited_binary() -> Vec<u8> {
    let mut bytes = binary().to_vec();
    bytes[constant_offset() as usize..][..5].copy_from_slice(&CONSTANT[1]);
    bytes
}

/// A scene with `m.wasm`, written long enough ago for its stamp to be believed.
fn cold() -> Scene {
    let scene = Scene::new().file("m.wasm", binary());
    std::thread::sleep(Duration::from_millis(30));
    scene
}

/// The same, once it is in the cache.
fn warm() -> Scene {
    let scene = cold();
    scene.warm_up(ANSWER);
    scene
}

/// Writes to a file in place, and puts back its mode and its time of modification.
fn overwrite(path: &Path, offset: u64, bytes: &[u8]) {
    let before = fs::metadata(path).unwrap();
    set_mode(path, 0o600);
    let file = File::options().write(true).open(path).unwrap();
    file.write_all_at(bytes, offset).unwrap();
    file.set_modified(before.modified().unwrap()).unwrap();
    file.set_permissions(before.permissions()).unwrap();
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

impl Scene {
    fn cache(&self) -> PathBuf {
        self.cache_home().join("breakeven")
    }

    /// The cache's files with an extension.
    fn cached(&self, extension: &str) -> Vec<PathBuf> {
        let files = fs::read_dir(self.cache()).into_iter().flatten();
        let paths = files.map(|file| file.unwrap().path());
        (paths.filter(|path| path.extension().is_some_and(|it| it == extension))).collect()
    }

    /// Runs a line with `-v` until the cache has its module, which is by the third time.
    #[track_caller]
    fn warm_up(&self, line: &str) {
        let runs = [(); 3].map(|()| self.run(line));
        assert!(!runs[0].is_hit() && runs[2].is_hit(), "{runs:#?}");
        assert!(
            runs.iter().all(|it| it.stdout == runs[0].stdout),
            "{runs:#?}"
        );
    }
}

impl Ran {
    fn is_hit(&self) -> bool {
        self.stderr.contains("comes with its code")
    }

    #[track_caller]
    fn hit(self) -> String {
        assert!(self.is_hit(), "{self:#?}");
        self.output()
    }

    #[track_caller]
    fn miss(self) -> String {
        assert!(!self.is_hit(), "{self:#?}");
        self.output()
    }
}

#[test]
fn the_third_run_compiles_nothing() {
    let scene = cold();
    let line = "run -v --gate baseline=lazy --invoke answer m.wasm";
    scene.run(line).ends(0, &["baseline func"]);
    scene.run(line).output();
    let third = scene.run(line);
    assert_eq!(third.stderr.lines().count(), 1, "{third:#?}");
    assert_eq!(third.hit(), ANSWERS[0]);
}

#[test]
fn each_instance_starts_with_the_data_segments() {
    let scene = warm();
    let line = "run -v --repeat 3 --invoke answer m.wasm";
    assert_eq!(scene.run(line).hit(), ANSWERS[0]);
}

#[test]
fn other_input_is_right_and_tiers_up_and_is_added() {
    let scene = cold();
    let spin = |turns| format!("run -v --gate optimize-threshold=50 --invoke spin m.wasm {turns}");
    scene.warm_up(&spin(1));
    let hot = scene.run(&spin(300_000_000));
    hot.ends(0, &["optimized func"]);
    assert_eq!(hot.hit(), "3\n");

    let scene = cold();
    let lazily = |export| format!("run -v --gate baseline=lazy --invoke {export}");
    scene.warm_up(&lazily("spin m.wasm 1"));
    let other = scene.run(&lazily("answer m.wasm"));
    other.ends(0, &["baseline func", "cache: stored"]);
    assert_eq!(other.hit(), ANSWERS[0]);
    for line in ["answer m.wasm", "spin m.wasm 1"] {
        let again = scene.run(&lazily(line));
        assert!(
            again.is_hit() && !again.stderr.contains("func"),
            "{again:#?}"
        );
    }
}

#[test]
fn a_trap_in_cached_code_has_the_same_backtrace() {
    let scene = cold();
    scene.warm_up("run -v --invoke peek m.wasm 0");
    let trap = |flag| scene.run(&format!("run {flag} --invoke peek m.wasm 2000000000"));
    let cached = trap("");
    cached.ends(134, &["out of bounds", "s7"]);
    assert_eq!(cached.stderr, trap("--no-cache").stderr);
}

#[test]
fn text_standard_input_and_a_copy_find_the_same_entry() {
    let scene = warm().file("m.wat", format!("(module {})", fields()));
    let scene = scene.file("copy.wasm", binary());
    assert_eq!(
        scene.run("run -v --invoke answer copy.wasm").hit(),
        ANSWERS[0]
    );
    for file in ["m.wat", "-"] {
        let mut command = scene.command(&format!("run -v --invoke answer {file}"));
        let ran = Ran::of(command.stdin(File::open(scene.path("m.wasm")).unwrap()));
        assert_eq!(ran.hit(), ANSWERS[0]);
    }
    assert_eq!(scene.cached("entry").len(), 1);
}

#[cfg(feature = "components")]
fn component() -> Vec<u8> {
    let text = format!(
        r#"(component
            (core module $small (func (export "one") (result i32) (i32.const 1)))
            (core module $large {})
            (core instance $small (instantiate $small))
            (core instance $large (instantiate $large))
            (func (export "one") (result u32) (canon lift (core func $small "one")))
            (func (export "answer") (result u32) (canon lift (core func $large "answer"))))"#,
        fields()
    );
    wat::parse_str(text).unwrap()
}

#[cfg(feature = "components")]
#[test]
fn the_core_modules_of_a_component_are_cached() {
    let scene = Scene::new().file("c.wasm", component());
    let call = |name| format!("run -v --gate baseline=lazy --invoke {name}() c.wasm");
    scene.warm_up(&call("answer"));
    let ran = scene.run(&call("answer"));
    assert!(!ran.stderr.contains("baseline func"), "{ran:#?}");
    assert_eq!(ran.hit(), ANSWERS[0]);
    assert_eq!(scene.run(&call("one")).hit(), "1\n");
}

#[test]
fn it_is_neither_read_nor_written_when_it_is_off() {
    let (warm, cold) = (warm(), cold());
    for off in ["--no-cache", "-C cache=n", "--gate cache=off"] {
        let line = format!("run -v {off} --invoke answer m.wasm");
        for scene in [&warm, &cold] {
            assert_eq!(scene.run(&line).miss(), ANSWERS[0]);
        }
    }
    assert!(!cold.cache().exists());
    warm.run("run -v -C cache=y --invoke answer m.wasm").hit();
}

#[test]
fn a_small_module_leaves_nothing() {
    let scene = Scene::with_module(r#"(module (func (export "f")))"#);
    (0..3).for_each(|_| drop(scene.run("run -v --invoke f m.wat").miss()));
    assert!(!scene.cache().exists());
}
