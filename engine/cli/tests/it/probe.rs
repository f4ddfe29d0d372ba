use std::collections::HashMap;

use breakeven_probe::{Command, Host, Observation, Report, State, Trial, probe};
use breakeven_wasi::{FUNCTIONS, Signature};

use crate::scene::{BINARY, Ran, Scene};

const OURS: [&str; 6] = [
    BINARY,
    "run",
    "--dir={dir}",
    "--env=A=1",
    "--listen={listen}",
    "{module}",
];

/// Breakeven with one function replaced. Modules that do not import it behave as they do on the
/// sound host, so they are run only once.
struct Broken<'a> {
    function: &'a str,
    command: Command,
    sound: &'a mut HashMap<String, Option<Observation>>,
}

impl Host for Broken<'_> {
    fn observe(&mut self, trial: &Trial) -> anyhow::Result<Option<Observation>> {
        if trial.text.contains(&format!("\"{}\"", self.function)) {
            return self.command.observe(trial);
        }
        if !self.sound.contains_key(&trial.text) {
            self.sound
                .insert(trial.text.clone(), Command::new(OURS)?.observe(trial)?);
        }
        Ok(self.sound[&trial.text].clone())
    }
}

#[derive(Default)]
struct Workshop(HashMap<String, Option<Observation>>);

impl Workshop {
    /// Probes a host in which `function` is the WebAssembly function `stub`.
    fn probe_with(&mut self, function: &str, stub: &str) -> Report {
        let scene = Scene::with_module(&format!(r#"(module (func (export "{function}") {stub}))"#));
        let preload = format!(
            "--preload=wasi_snapshot_preview1={}",
            scene.path("m.wat").display()
        );
        let mut words = OURS.to_vec();
        words.insert(2, &preload);
        probe(&mut Broken {
            function,
            command: Command::new(words).unwrap(),
            sound: &mut self.0,
        })
        .unwrap()
    }
}

/// A function of the right type that does nothing and returns `errno`.
fn stub(function: &Signature, errno: u16) -> String {
    let params: String = function
        .params
        .iter()
        .map(|param| if param.wide { " i64" } else { " i32" })
        .collect();
    let result = if function.returns_errno {
        format!("(result i32) (i32.const {errno})")
    } else {
        String::new()
    };
    format!("(param{params}) {result}")
}

/// Asserts that `function` is in `state`, and that no other function is blamed.
#[track_caller]
fn assert_blames(report: &Report, function: &str, state: State) {
    for finding in report.findings() {
        let allowed = if finding.function == function {
            [state, state]
        } else {
            [State::Pass, State::Untrusted]
        };
        assert!(
            allowed.contains(&finding.state),
            "with {function} broken: {finding:?}"
        );
    }
}

#[test]
fn breakeven_passes_all_46_functions() {
    let report = Scene::new().run("probe --json").json();
    let functions = report["functions"].as_object().unwrap();
    assert_eq!(
        functions.values().filter(|state| *state == "pass").count(),
        46,
        "{report:#}"
    );
}

#[test]
fn a_stub_that_lies_is_partial_whichever_function_it_is() {
    let mut workshop = Workshop::default();
    // To do nothing and succeed is a fair `sched_yield`.
    for function in FUNCTIONS
        .iter()
        .filter(|function| function.name != "sched_yield")
    {
        assert_blames(
            &workshop.probe_with(function.name, &stub(function, 0)),
            function.name,
            State::Partial,
        );
    }
}

#[test]
fn a_function_that_returns_an_error_is_failed_whichever_it_is() {
    let (mut workshop, nosys) = (Workshop::default(), 52);
    for function in FUNCTIONS.iter().filter(|function| function.returns_errno) {
        let report = workshop.probe_with(function.name, &stub(function, nosys));
        assert_blames(&report, function.name, State::Failed);
        // The errno leaves the guest through `fd_write`.
        let errno = if function.name == "fd_write" {
            "an error"
        } else {
            "`nosys`"
        };
        assert!(
            report
                .to_string()
                .contains(&format!("{} returned {errno}", function.name)),
            "{report}"
        );
    }
}

#[test]
fn a_crash_is_failed_and_an_import_that_does_not_resolve_is_absent() {
    let mut workshop = Workshop::default();
    assert_blames(
        &workshop.probe_with("sched_yield", "(result i32) unreachable"),
        "sched_yield",
        State::Failed,
    );
    for function in ["random_get", "fd_write", "proc_exit"] {
        let report = workshop.probe_with(function, "(param f64)");
        assert_blames(&report, function, State::Absent);
        assert_eq!(
            report.state("clock_time_get"),
            Some(State::Pass),
            "one channel is enough"
        );
    }
}

#[test]
fn what_depends_on_a_broken_function_is_untrusted_and_the_rest_is_not() {
    let report = Workshop::default().probe_with("path_open", "(param f64)");
    for dependent in ["fd_read", "fd_seek", "fd_readdir"] {
        assert_eq!(
            report.state(dependent).unwrap().to_string(),
            "untrusted: dependency failed"
        );
    }
    assert_eq!(report.state("path_rename"), Some(State::Pass));
    assert_eq!(report.state("fd_write"), Some(State::Pass));
}

#[test]
fn a_trace_gives_the_states_of_a_host_with_no_working_output() {
    let liar = stub(Signature::named("random_get").unwrap(), 0);
    let scene = Scene::with_module(&format!(
        r#"(module (func (export "random_get") {liar}) (func (export "sched_yield") (param f64)))"#
    ));
    let mute = r#""$0" run --trace-host t.jsonl --preload wasi_snapshot_preview1=m.wat --dir "$1" "$2" >/dev/null; true"#;
    let live = Ran::of(
        scene
            .command("probe --json -- sh -c")
            .args([mute, BINARY, "{dir}", "{module}"]),
    )
    .json();
    assert_eq!(live["functions"]["fd_read"], "untrusted: dependency failed");

    let mut rebuilt = scene.run("probe --json --from-trace t.jsonl").json()["functions"]
        .as_object()
        .unwrap()
        .clone();
    rebuilt.retain(|_, state| state != "pass");
    assert_eq!(
        serde_json::Value::from(rebuilt),
        serde_json::json!({"random_get": "partial", "sched_yield": "absent"})
    );
}

#[test]
fn a_host_that_cannot_be_probed_is_an_error_that_says_why() {
    let scene = Scene::new()
        .file("junk", "{\"module\":\"m.wasm\"}\nnot json")
        .file("empty", "");
    scene
        .run("probe -- ./no-such-engine {module}")
        .ends(1, &["cannot start `./no-such-engine`"]);
    scene
        .run("probe -- false")
        .ends(1, &["cannot run a module that imports nothing"]);
    scene.run("probe --from-trace junk").ends(1, &["line 2"]);
    scene
        .run("probe --from-trace empty")
        .ends(1, &["whole `breakeven probe`"]);
}
