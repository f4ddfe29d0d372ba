//! `run --profile`.

use serde_json::Value;

use crate::scene::Scene;

/// `_start` spends its run in `$spin`, under `$depth` frames of `$down`, and never returns.
fn spinner(depth: u32) -> Scene {
    Scene::with_module(&format!(
        r#"(module
          (func $spin (@name "_ZN4shop4spinEv") (loop (br 0)))
          (func $down (@name "a;b <script> 1") (param i32)
            (if (local.get 0) (then (call $down (i32.sub (local.get 0) (i32.const 1)))))
            (call $spin))
          (func $main (export "_start") (call $down (i32.const {depth}))))"#
    ))
}

/// The frames of the deepest folded stack. Which has the most time depends on the machine's load.
fn deepest(folded: &str) -> Vec<&str> {
    let stacks = folded.lines().map(|line| line.rsplit_once(' ').unwrap().0);
    let stacks = stacks.map(|stack| Vec::from_iter(stack.split(';')));
    stacks.max_by_key(Vec::len).unwrap()
}

#[test]
fn every_tier_is_sampled_until_the_timeout() {
    let compiled = [
        (
            "--gate baseline=eager --gate optimize=off",
            cfg!(feature = "baseline"),
        ),
        (
            "--gate baseline=off --gate optimize=eager",
            cfg!(feature = "optimizer"),
        ),
    ];
    let compiled = compiled
        .into_iter()
        .filter_map(|(tier, has)| has.then_some(tier));
    for tier in compiled.chain(["--gate baseline=off --gate optimize=off"]) {
        let scene = spinner(0);
        let ran = scene.run(&format!("run --profile --timeout 1s {tier} m.wat"));
        ran.ends(134, &["ran past --timeout", "breakeven-profile.json"]);
        assert_eq!(
            deepest(&scene.read("breakeven-profile.folded")),
            ["m.wat", "main", "a,b_<script>_1", "shop::spin()"],
            "{tier}"
        );
        let graph = scene.read("breakeven-profile.flame.svg");
        assert!(graph.contains("a,b_&lt;script&gt;_1") && graph.contains("shop::spin()"));

        let profile: Value = scene.json("breakeven-profile.json");
        let thread = &profile["threads"][0];
        let follow = |table: &str, column: &str, row: &Value| {
            thread[table][column][row.as_u64().unwrap() as usize].clone()
        };
        let stack = thread["samples"]["stack"]
            .as_array()
            .unwrap()
            .last()
            .unwrap();
        let func = follow("frameTable", "func", &follow("stackTable", "frame", stack));
        let name = follow("funcTable", "name", &func).as_u64().unwrap();
        assert_eq!(thread["stringArray"][name as usize], "shop::spin()");
    }
}

#[test]
fn stacks_are_kept_past_a_backtraces_depth_and_cut_where_it_shows() {
    for (depth, frames, outermost) in [(200, 204, "main"), (2000, 514, "<outer frames>")] {
        let scene = spinner(depth);
        let ran = scene.run("run --profile guest,p.json,5ms --timeout 1s m.wat");
        ran.ends(134, &["p.flame.svg"]);
        let folded = scene.read("p.folded");
        let stack = deepest(&folded);
        assert_eq!((stack.len(), stack[1]), (frames, outermost));
    }
}

#[test]
fn the_shortest_run_has_a_profile_and_a_bad_request_runs_nothing() {
    let scene = Scene::with_module(r#"(func (export "_start"))"#);
    scene.run("run --profile=guest m.wat").ends(0, &[]);
    assert!(
        scene
            .read("wasmtime-guest-profile.flame.svg")
            .contains("m.wat")
    );

    let ran = spinner(0).run("run --profile=guest,nowhere/p.json m.wat");
    ran.ends(1, &["cannot write the profile `nowhere/p.json`"]);
    for (value, why) in [
        ("jitdump", "expected guest"),
        ("guest,p.svg", "the JSON file"),
        ("guest,p.json,0", "at least 10us"),
    ] {
        scene
            .run(&format!("run --profile={value} m.wat"))
            .ends(2, &[why]);
    }
}
