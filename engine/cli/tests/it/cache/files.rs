//! Its bound, and `breakeven cache`.

use super::*;

/// The module, with a custom section that gives it another key.
fn variant(number: u8) -> Vec<u8> {
    [binary(), &[0, 2, 1, b'a' + number]].concat()
}

fn names(scene: &Scene) -> Vec<String> {
    let shown = scene.run("cache --json").json();
    let entries = shown["entries"].as_array().unwrap().iter();
    (entries.map(|it| it["name"].as_str().unwrap().into())).collect()
}

#[test]
fn what_was_used_longest_ago_goes_first() {
    let scene = (0..3).fold(warm(), |scene, n| {
        scene.file(&format!("{n}.wasm"), variant(n))
    });
    let each = scene.run("cache --json").json()["bytes"].as_u64().unwrap();
    scene.run("cache clear").output();
    let run = |n: u8, limit: u64| {
        let mut command = scene.command(&format!("run --invoke answer {n}.wasm"));
        let ran = Ran::of(command.env("BREAKEVEN_CACHE_SIZE", limit.to_string()));
        assert_eq!(ran.output(), ANSWERS[0]);
        std::thread::sleep(Duration::from_millis(15));
    };
    [0, 0, 1, 1, 0, 2, 2]
        .into_iter()
        .for_each(|n| run(n, each * 5 / 2));
    assert_eq!(names(&scene), ["2.wasm", "0.wasm"]);
    // An entry that cannot fit pushes nothing out.
    [1, 1].into_iter().for_each(|n| run(n, each - 1000));
    assert_eq!(names(&scene), ["2.wasm", "0.wasm"]);
}

#[test]
fn clearing_removes_only_its_own_files() {
    let scene = warm();
    let shown = scene.run("cache").output();
    assert!(
        shown.contains("m.wasm") && shown.contains("of 1024.0 MiB"),
        "{shown}"
    );
    fs::write(scene.cache().join("notes.entry"), "mine").unwrap();
    assert!(scene.run("cache clear").output().contains(": 0.0 MiB"));
    assert_eq!(fs::read_dir(scene.cache()).unwrap().count(), 1);
    assert_eq!(scene.run(ANSWER).miss(), ANSWERS[0]);
}

#[test]
fn an_empty_cache_is_shown_and_a_bad_size_is_refused() {
    let scene = Scene::new();
    assert!(names(&scene).is_empty());
    scene.run("cache clear").output();
    let mut command = scene.command("cache");
    Ran::of(command.env("BREAKEVEN_CACHE_SIZE", "plenty"))
        .ends(2, &["BREAKEVEN_CACHE_SIZE", "64MiB"]);
}
