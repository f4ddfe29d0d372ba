//! `breakeven compile`, and `--allow-precompiled`.

use super::*;

const RUN: &str = "run -v --allow-precompiled --gate baseline=lazy";

#[test]
fn its_file_runs_without_the_module_or_a_compiler() {
    let scene = cold();
    scene.run("compile --gate baseline=lazy m.wasm").output();
    fs::remove_file(scene.path("m.wasm")).unwrap();
    for file in ["m.cwasm", "-"] {
        let mut command = scene.command(&format!("{RUN} --invoke answer {file}"));
        let ran = Ran::of(command.stdin(File::open(scene.path("m.cwasm")).unwrap()));
        assert!(!ran.stderr.contains("baseline func"), "{ran:#?}");
        assert_eq!(ran.hit(), ANSWERS[0]);
    }
    assert!(!scene.cache().exists());
}

#[test]
fn what_cannot_be_run_is_refused_with_the_cause() {
    let scene = cold().file("other.cwasm", b"\x7fELF\x02\x01\x01\xc8");
    scene.run("compile m.wasm -o m.bin").output();
    let whole = fs::read(scene.path("m.bin")).unwrap();
    let scene = scene.file("cut.bin", &whole[..whole.len() - 1]);
    for (line, cause) in [
        ("m.bin", "--allow-precompiled"),
        ("--allow-precompiled cut.bin", "cut short"),
        ("--allow-precompiled other.cwasm", "another engine"),
        (
            "--allow-precompiled --fuel 9 m.bin",
            "with fuel=off, and here it is fuel=on",
        ),
        ("--allow-precompiled --gate simd=off m.bin", "with simd=on"),
    ] {
        scene
            .run(&format!("run --invoke answer {line}"))
            .ends(1, &[cause]);
    }
    scene
        .run("compile m.wasm -o m.wasm")
        .ends(1, &["is a module"]);
    assert_eq!(fs::read(scene.path("m.wasm")).unwrap(), binary());
}

#[test]
fn a_sample_run_leaves_nothing_for_the_optimizer() {
    let scene = cold();
    let is_optimizing = |options| {
        // With a profile, what is optimized would depend on how soon a thread gets to it.
        let gates = "--gate optimize-threshold=50 --gate recompile=off";
        scene
            .run(&format!("compile {gates} m.wasm {options}"))
            .output();
        let line = format!("run -v --allow-precompiled {gates} --invoke spin m.cwasm 300000000");
        let ran = scene.run(&line);
        assert_eq!(ran.stdout, "3\n");
        ran.stderr.contains("optimized func")
    };
    assert!(is_optimizing(""));
    assert!(!is_optimizing("--train --invoke spin -- 300000"));
}

#[test]
fn a_sample_run_that_fails_writes_nothing() {
    let scene = cold();
    let ran = scene.run("compile m.wasm --train --invoke peek -- 2000000000");
    ran.ends(134, &["the sample run failed"]);
    assert!(!scene.path("m.cwasm").exists());
}

#[cfg(feature = "components")]
#[test]
fn a_component_is_compiled_whole() {
    let scene = Scene::new().file("c.wasm", component());
    scene.run("compile --gate baseline=lazy c.wasm").output();
    for (export, answer) in [("answer", ANSWERS[0]), ("one", "1\n")] {
        let ran = scene.run(&format!("{RUN} --invoke {export}() c.cwasm"));
        assert!(!ran.stderr.contains("baseline func"), "{ran:#?}");
        assert_eq!(ran.hit(), answer);
    }
}
