//! The cache never changes an answer.

use std::process::Stdio;

use super::*;

#[test]
fn an_edit_in_place_is_noticed_though_the_size_and_time_are_the_same() {
    let scene = warm();
    for version in [1, 0, 1] {
        overwrite(&scene.path("m.wasm"), constant_offset(), &CONSTANT[version]);
        assert_eq!(scene.run(ANSWER).miss(), ANSWERS[version]);
        scene.run(ANSWER);
        assert_eq!(scene.run(ANSWER).hit(), ANSWERS[version]);
    }
}

#[test]
fn an_edit_that_makes_it_invalid_is_refused() {
    let scene = warm();
    overwrite(&scene.path("m.wasm"), constant_offset() + 4, &[0x7c]);
    scene.run(ANSWER).ends(1, &["type mismatch"]);
}

/// The second write to a page that is dirty already changes no time.
#[test]
#[expect(unsafe_code, reason = "it maps a file")]
fn an_edit_through_a_shared_mapping_is_noticed() {
    use std::os::fd::AsRawFd;

    let (scene, len) = (cold(), binary().len());
    let file = (File::options().read(true).write(true)).open(scene.path("m.wasm"));
    let (file, access) = (file.unwrap(), libc::PROT_READ | libc::PROT_WRITE);
    // SAFETY: the mapping is new, as long as the file, and never unmapped.
    let mapped = unsafe {
        let base = libc::mmap(
            std::ptr::null_mut(),
            len,
            access,
            libc::MAP_SHARED,
            file.as_raw_fd(),
            0,
        );
        assert_ne!(base, libc::MAP_FAILED);
        std::slice::from_raw_parts_mut(base.cast::<u8>(), len)
    };
    drop(file);
    let constant = &mut mapped[constant_offset() as usize..][..5];
    constant.copy_from_slice(&CONSTANT[1]);
    std::thread::sleep(Duration::from_millis(30));
    scene.warm_up(ANSWER);
    constant.copy_from_slice(&CONSTANT[0]);
    assert_eq!(scene.run(ANSWER).miss(), ANSWERS[0]);
}

#[test]
fn another_module_with_the_same_key_gets_its_own_answer() {
    let scene = warm().file("other.wasm", edited_binary());
    assert_eq!(
        scene.run("run -v --invoke answer other.wasm").miss(),
        ANSWERS[1]
    );
    assert_eq!(scene.run(ANSWER).output(), ANSWERS[0]);
}

#[test]
fn another_gate_or_limit_is_noticed() {
    let scene = warm();
    let with = |options| scene.run(&format!("run -v {options} --invoke answer m.wasm"));
    with("--fuel 100").ends(134, &["--fuel"]);
    with("--max-memory 1MiB").ends(1, &["--max-memory"]);
    for options in [
        "--timeout 100s",
        "--deterministic",
        "--gate guard-pages=off",
        "--gate simd=off",
        "-W max-wasm-stack=100000",
    ] {
        assert_eq!(with(options).miss(), ANSWERS[0], "{options}");
    }
    // Memories then have no guard pages.
    let capped = scene.run_limited("-v 2000000", ANSWER);
    assert_eq!(capped.miss(), ANSWERS[0]);
}

#[test]
fn another_build_is_noticed() {
    let scene = warm();
    // Copied by another process, so that no child of this one finds it open for writing.
    let mut command = std::process::Command::new("sh");
    let script = format!(r#"cp "$0" other && ./other {ANSWER}"#);
    command.args(["-c", &script, crate::scene::BINARY]);
    assert_eq!(Ran::of(scene.within(&mut command)).miss(), ANSWERS[0]);
}

#[test]
fn a_file_that_is_cut_or_overwritten_is_replaced() {
    let damages: [fn(&Path, u64); 4] = [
        |path, len| overwrite(path, len / 3, &vec![0xcc; len as usize / 2]),
        |path, _| overwrite(path, 0, &[0xff; 8]),
        |path, len| cut(path, len / 2),
        |path, _| cut(path, 0),
    ];
    fn cut(path: &Path, len: u64) {
        set_mode(path, 0o600);
        let file = File::options().write(true).open(path).unwrap();
        file.set_len(len).unwrap();
        set_mode(path, 0o500);
    }
    let scene = warm();
    for extension in ["entry", "seal"] {
        for damage in damages {
            let path = &scene.cached(extension)[0];
            damage(path, fs::metadata(path).unwrap().len());
            assert_eq!(scene.run(ANSWER).miss(), ANSWERS[0]);
            assert_eq!(scene.run(ANSWER).hit(), ANSWERS[0]);
        }
    }
}

#[test]
fn twenty_processes_at_once_agree() {
    let scene = cold();
    for _ in 0..2 {
        let start = |_| {
            let mut command = scene.command(ANSWER);
            (command.stdout(Stdio::piped()).stderr(Stdio::null())).spawn()
        };
        for child in (0..20).map(start).collect::<Vec<_>>() {
            let ran = Ran::from(child.unwrap().wait_with_output().unwrap());
            assert_eq!(ran.output(), ANSWERS[0]);
        }
    }
    scene.run(ANSWER);
    assert_eq!(scene.run(ANSWER).hit(), ANSWERS[0]);
    assert!(scene.cached("entry-draft").is_empty());
}

#[test]
fn a_kill_while_it_is_written_costs_only_time() {
    let scene = cold();
    scene.run(ANSWER);
    // It may finish before it is seen at work.
    while scene.cached("entry-draft").is_empty() {
        (scene.cached("seal").iter()).for_each(|seal| fs::remove_file(seal).unwrap());
        let mut command = scene.command("run --invoke answer m.wasm");
        let mut child = command.stdout(Stdio::null()).spawn().unwrap();
        while scene.cached("entry-draft").is_empty() && child.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_micros(200));
        }
        child.kill().unwrap();
        child.wait().unwrap();
    }
    let draft = fs::metadata(&scene.cached("entry-draft")[0]).unwrap();
    assert!(draft.permissions().readonly(), "a guest could write to it");
    assert_eq!(scene.run(ANSWER).miss(), ANSWERS[0]);
    assert_eq!(scene.run(ANSWER).hit(), ANSWERS[0]);
    assert!(scene.cached("entry-draft").is_empty());
}

#[test]
fn a_disk_that_takes_no_more_costs_only_time() {
    let scene = cold();
    for blocks in [0, 100, 100, 100] {
        let ran = scene.run_limited(&format!("-f {blocks}"), "run --invoke answer m.wasm");
        assert_eq!(ran.stderr, "");
        assert_eq!(ran.output(), ANSWERS[0]);
    }
    assert_eq!(
        fs::read_dir(scene.cache()).unwrap().count(),
        scene.cached("seen").len()
    );
}

#[test]
fn a_cache_that_cannot_be_made_costs_only_time() {
    let scene = cold().file("plain", "");
    for home in [Some(scene.path("plain")), None] {
        for _ in 0..3 {
            let mut command = scene.command("run --invoke answer m.wasm");
            command.env_remove("XDG_CACHE_HOME").env_remove("HOME");
            let ran = Ran::of(command.envs(home.iter().map(|home| ("XDG_CACHE_HOME", home))));
            assert_eq!((&*ran.stdout, &*ran.stderr), (ANSWERS[0], ""));
        }
    }
}

#[test]
fn a_cache_that_is_read_only_still_serves() {
    let scene = warm();
    set_mode(&scene.cache(), 0o500);
    assert_eq!(scene.run(ANSWER).hit(), ANSWERS[0]);
    set_mode(&scene.cache(), 0o700);
}

impl Scene {
    /// Runs a line under `ulimit`.
    fn run_limited(&self, limit: &str, line: &str) -> Ran {
        let mut command = std::process::Command::new("sh");
        let script = format!(r#"ulimit {limit} && exec "$0" {line}"#);
        Ran::of(self.within(command.args(["-c", &script, crate::scene::BINARY])))
    }
}
