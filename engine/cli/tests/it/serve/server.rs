//! A `breakeven serve` on a free port of loopback, and a client for it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStderr, Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use super::wit::World;
use crate::scene::Scene;

/// It imports all of `wasi:http`, which checks each signature.
static GUEST: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let world = "package test:guest; world guest { include wasi:http/proxy@0.2.12; export wasi:cli/run@0.2.12; }";
    World::new("wasip2", world).component(include_str!("guest.wat"))
});

pub const SERVE: &str = "serve --addr 127.0.0.1:0";

pub fn scene() -> Scene {
    Scene::new().file("guest.wasm", &*GUEST)
}

pub struct Server {
    pub child: Child,
    pub address: String,
    stderr: BufReader<ChildStderr>,
}

impl Server {
    pub fn start(options: &str) -> Self {
        let scene = scene();
        Self::spawn(&mut scene.command(&format!("{SERVE} {options} guest.wasm")))
    }

    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let stderr = BufReader::new(child.stderr.take().unwrap());
        let mut server = Self {
            child,
            address: String::new(),
            stderr,
        };
        server.address = server.says("http://").split('/').nth(2).unwrap().into();
        server
    }

    /// Checks and gives its next note or error.
    #[track_caller]
    pub fn says(&mut self, phrase: &str) -> String {
        let mut lines = (&mut self.stderr).lines().map(Result::unwrap);
        let line = lines
            .find(|line| line.starts_with("note:") || line.starts_with("error:"))
            .unwrap();
        assert!(line.contains(phrase), "{line}");
        line
    }

    /// Sends a request's head. With HTTP/1.0, the response's body is not in chunks.
    pub fn send(&self, line: &str, headers: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream
            .set_read_timeout(Some(Duration::from_secs(60)))
            .unwrap();
        stream
            .write_all(format!("{line}\r\nhost: test\r\n{headers}\r\n").as_bytes())
            .unwrap();
        stream
    }

    pub fn get(&self, path: &str) -> (u16, String) {
        let mut stream = self.send(&format!("GET {path} HTTP/1.0"), "");
        (status(&mut stream), rest(stream))
    }

    /// Starts an echo of two bytes, and sends neither.
    pub fn hold(&self) -> TcpStream {
        let mut stream = self.send("POST /e HTTP/1.0", "content-length: 2\r\n");
        assert_eq!(status(&mut stream), 200);
        stream
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Reads a response's head.
pub fn status(stream: &mut TcpStream) -> u16 {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        let mut byte = [0];
        stream.read_exact(&mut byte).unwrap();
        head.push(byte[0].into());
    }
    head[9..12].parse().unwrap()
}

pub fn rest(stream: TcpStream) -> String {
    std::io::read_to_string(stream).unwrap()
}
