//! A service of WASI 0.3.

use std::io::{BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::LazyLock;
use std::thread;
use std::time::Duration;

use super::server::{SERVE, Server, rest, status};
use super::wit::World;
use super::{DENIED, eventually};
use crate::http::Message;
use crate::scene::{Scene, signal};

/// It imports all of `wasi:http`, which checks each signature.
static GUEST: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let world = "package test:guest; world guest { include wasi:http/service@0.3.2; export wasi:cli/run@0.3.2; }";
    let imports = r#"
        (import "[export]wasi:http/handler@0.3.2" "[task-return]handle" (func $task-return (param i32 i32 i32 i64 i32 i32 i32 i32)))
        (import "wasi:clocks/monotonic-clock@0.3.2" "[async-lower]wait-for" (func $start-wait (param i64) (result i32)))"#;
    World::new("wasip3", world).component(&[imports, include_str!("service.wat")].concat())
});

fn scene() -> Scene {
    Scene::new().file("guest.wasm", &*GUEST)
}

fn start(options: &str) -> Server {
    Server::spawn(&mut scene().command(&format!("{SERVE} {options} guest.wasm")))
}

/// Starts a request whose body stays open, and gives how many its instance has had.
fn hold(server: &Server) -> (TcpStream, u8) {
    let (mut stream, mut hello) = (server.send("GET /h HTTP/1.0", ""), [0; 7]);
    assert_eq!(status(&mut stream), 200);
    stream.read_exact(&mut hello).unwrap();
    (stream, hello[6] - b'0')
}

/// Whether a whole response of 200 comes.
fn is_whole(stream: TcpStream) -> bool {
    Message::read(&mut BufReader::new(stream)).is_some_and(|response| response.line[1] == "200")
}

#[test]
fn an_instance_is_reused_as_often_as_it_may_be() {
    let counts = |options: &str| {
        let server = start(&format!("--idle-instance-timeout 1h {options}"));
        (0..9)
            .map(|_| server.get("/").1.replace("hello ", ""))
            .max()
            .unwrap()
    };
    assert_eq!(counts("--max-instance-reuse-count 3"), "3");
    assert_eq!(counts("--max-instance-reuse-count 1"), "1");
    let server = start("--idle-instance-timeout 1ms");
    server.get("/");
    eventually(|| server.get("/").1 == "hello 1");
}

#[test]
fn an_instance_has_several_requests_at_once_but_not_with_fuel() {
    for (options, most) in [
        ("--max-instance-concurrent-reuse-count 3", 3),
        ("--fuel 100000", 1),
    ] {
        let server = start(options);
        let held: Vec<_> = (0..9).map(|_| hold(&server)).collect();
        assert_eq!(held.iter().map(|(_, count)| *count).max(), Some(most));
    }
    let server = start("--fuel 2000");
    assert!((0..40).all(|_| server.get("/").0 == 200));
}

#[test]
fn a_long_body_and_its_trailers_stream_both_ways() {
    let (server, body) = (
        start("-S http"),
        (0..500_000).map(|n| format!("{n},")).collect::<String>(),
    );
    let other = start("");
    for path in ["/e", "/c", &format!("/f{}", other.address)] {
        let headers = "transfer-encoding: chunked\r\nte: trailers\r\ntrailer: sum\r\n";
        let stream = server.send(&format!("POST {path} HTTP/1.1"), headers);
        let echo = thread::scope(|scope| {
            scope.spawn(|| {
                write!(&stream, "{:x}\r\n{body}\r\n0\r\nsum: 7\r\n\r\n", body.len()).unwrap()
            });
            Message::read(&mut BufReader::new(&stream)).expect(path)
        });
        assert!(echo.body == body, "{path}");
        assert_eq!(echo.trailers, [("sum".into(), "7".into())], "{path}");
    }
}

#[test]
fn a_guest_that_fails_never_looks_whole_and_the_server_goes_on() {
    let mut server = start("--max-body-size 4");
    assert_eq!(server.get("/t").0, 500);
    server.says("unreachable");
    assert!(!is_whole(server.send("GET /u HTTP/1.1", "")));
    for path in ["/e", "/c"] {
        let mut stream = server.send(
            &format!("POST {path} HTTP/1.1"),
            "transfer-encoding: chunked\r\n",
        );
        stream.write_all(b"5\r\nabcde\r\n0\r\n\r\n").unwrap();
        assert!(!is_whole(stream), "{path}");
    }
    assert_eq!(server.get("/").0, 200);
}

#[test]
fn a_request_ends_when_its_time_is_up() {
    let mut server = start("--timeout 500ms");
    for stream in ["/h", "/w", "/s"].map(|path| server.send(&format!("GET {path} HTTP/1.1"), "")) {
        assert!(!is_whole(stream));
        server.says("--timeout 500ms");
    }
}

#[test]
fn a_guest_that_spins_holds_up_no_new_request() {
    let server = start("--timeout 1h");
    for _ in 0..3 {
        let _spinning = server.send("GET /s HTTP/1.1", "");
        thread::sleep(Duration::from_millis(100));
        assert_eq!(server.get("/").0, 200);
    }
}

#[test]
fn load_is_shed_and_a_client_that_vanishes_frees_its_slot() {
    let server = start("--max-concurrent-requests 1 --timeout 1h");
    let mut endless = server.send("GET /i HTTP/1.1", "");
    endless.read_exact(&mut [0; 1000]).unwrap();
    assert_eq!(server.get("/").0, 503);
    drop(endless);
    for path in ["/w", "/s"] {
        eventually(|| server.get("/").0 == 200);
        let _waiting = server.send(&format!("GET {path} HTTP/1.1"), "");
        thread::sleep(Duration::from_millis(100));
    }
    eventually(|| server.get("/").0 == 200);
}

#[test]
fn sigterm_lets_requests_finish() {
    let mut server = start("--idle-instance-timeout 1h");
    let mut held = server.send("POST /c HTTP/1.0", "content-length: 2\r\n");
    assert_eq!(status(&mut held), 200);
    signal(&server.child, "TERM");
    server.says("finishing");
    held.write_all(b"ok").unwrap();
    assert_eq!(rest(held), "ok");
    assert_eq!(server.child.wait().unwrap().code(), Some(0));
}

#[test]
fn requests_go_only_where_they_are_granted_and_their_futures_say_so() {
    let (granted, other) = (start(""), start(""));
    let server = start(&format!("--allow-host {}", granted.address));
    for letter in ['f', 'g'] {
        let statuses =
            [&granted, &other].map(|to| server.get(&format!("/{letter}{}", to.address)).0);
        assert_eq!(statuses, [200, DENIED], "{letter}");
    }
}

#[test]
fn a_command_runs_until_its_time_is_up() {
    let ran = scene().run("run -S http --timeout 2s guest.wasm");
    assert_eq!(ran.stdout, "hello 1");
    assert!(
        ran.stderr.contains("--timeout 2s") && !ran.stderr.contains("stuck"),
        "{ran:?}"
    );
    scene()
        .run("run guest.wasm")
        .ends(1, &["-S http", "wasi:http/types"]);
}
