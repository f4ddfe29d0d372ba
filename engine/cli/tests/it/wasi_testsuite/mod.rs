//! Runs the tests of WebAssembly/wasi-testsuite. `just wasi-testsuite PATH` is the way in.

mod servers;
mod specification;

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

use anyhow::{Context, Result, bail, ensure};
use specification::{Operation, Specification};

use crate::http::{Message, lines};
use crate::scene::{Scene, signal};

/// The tests that name a socket or a host which is not theirs on loopback. They run only when asked for.
const OUTREACHING: [(&str, &str); 8] = [
    ("http-client-send-errors", "looks up a name in DNS"),
    ("http-client-sent", "looks up a name in DNS"),
    (
        "sockets-tcp-bind",
        "binds to multicast and other hosts' addresses",
    ),
    (
        "sockets-tcp-connect",
        "connects to multicast addresses, and to port 42",
    ),
    ("sockets-tcp-listen", "listens on every interface"),
    (
        "sockets-udp-bind",
        "binds to every interface, and to other hosts' addresses",
    ),
    ("sockets-udp-connect", "connects to ports 42 and 43"),
    ("sockets-udp-send", "sends to port 42"),
];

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

/// A test's process, and what the steps so far have opened.
struct Running {
    child: Child,
    stdout: Box<dyn BufRead>,
    stderr: Box<dyn BufRead>,
    address: Option<String>,
    socket: Option<TcpStream>,
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Running {
    fn start(scene: &Scene, test: &Path, specification: &mut Specification) -> Result<Self> {
        let serves = specification.world == "wasi:http/service";
        let mut command = scene.command(if serves {
            "serve --addr 127.0.0.1:0"
        } else {
            "run"
        });
        command.arg("--timeout=60s");
        for proposal in &specification.proposals {
            command.args(["-S", &proposal.replace("sockets", "inherit-network")]);
        }
        for server in specification.servers.drain(..) {
            let name = server.name.to_uppercase();
            command.arg(format!(
                "--env=HTTP_SERVER_{name}={}",
                servers::start(server)
            ));
        }
        let run = specification.operations.remove(0);
        command.args(
            run.env
                .iter()
                .map(|(name, value)| format!("--env={name}={value}")),
        );
        if let Some(root) = &run.root {
            copy_tree(&test.with_file_name(root), &scene.path("root"));
            command.arg("--dir=root::/");
        }
        let is_fed = specification
            .operations
            .iter()
            .any(|step| step.r#type == "write");
        command.stdin(if is_fed {
            Stdio::piped()
        } else {
            Stdio::null()
        });
        let mut child = command
            .arg(test)
            .args(&run.args)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let stdout = Box::new(BufReader::new(child.stdout.take().unwrap()));
        let stderr = Box::new(BufReader::new(child.stderr.take().unwrap()));
        let mut running = Self {
            child,
            stdout,
            stderr,
            address: None,
            socket: None,
        };
        if serves {
            let note = first_line(&mut running.stderr)?;
            running.address = Some(note.split('/').nth(2).context(note.clone())?.into());
        }
        Ok(running)
    }

    fn take(&mut self, step: &Operation) -> Result<()> {
        let payload = step.payload.as_bytes();
        match (&*step.r#type, &*step.id) {
            ("write", _) => self.child.stdin.as_ref().unwrap().write_all(payload)?,
            ("read", "stdout") => expect(&mut self.stdout, payload)?,
            ("read", _) => expect(&mut self.stderr, payload)?,
            ("connect", _) => {
                let address: std::net::SocketAddr = first_line(&mut self.stdout)?.trim().parse()?;
                ensure!(address.ip().is_loopback(), "{address} is not on loopback");
                self.socket = Some(TcpStream::connect(address)?);
            }
            ("send", _) => self.socket.as_ref().unwrap().write_all(payload)?,
            ("recv", _) => expect(self.socket.as_ref().unwrap(), payload)?,
            ("request", _) => self.request(step)?,
            ("kill", _) => signal(&self.child, step.signal.trim_start_matches("SIG")),
            ("wait", _) => {
                std::io::copy(&mut self.stdout, &mut std::io::sink())?;
                let status = self.child.wait()?;
                ensure!(
                    status.code() == Some(step.exit_code),
                    "it ended with {status}"
                );
            }
            (other, _) => bail!("no such step as `{other}`"),
        }
        Ok(())
    }

    fn request(
        &self,
        Operation {
            method,
            path,
            headers,
            body,
            response,
            ..
        }: &Operation,
    ) -> Result<()> {
        let address = self.address.as_ref().unwrap();
        let (mut stream, headers, len) = (TcpStream::connect(address)?, lines(headers), body.len());
        write!(
            stream,
            "{method} {path} HTTP/1.1\r\nhost: {address}\r\ncontent-length: {len}\r\n{headers}\r\n{body}"
        )?;
        let got =
            Message::read(&mut BufReader::new(stream)).context("the response was cut short")?;
        let is_right = got.line[1] == response.status.to_string()
            && response.body.as_ref().is_none_or(|body| *body == got.body)
            && (response.headers.iter()).all(|(name, value)| got.header(name) == Some(value));
        ensure!(is_right, "{method} {path} gave {got:?}");
        Ok(())
    }
}

fn first_line(from: impl BufRead) -> Result<String> {
    Ok(from.lines().next().context("it printed nothing")??)
}

fn expect(mut from: impl Read, wanted: &[u8]) -> Result<()> {
    let mut got = vec![0; wanted.len()];
    from.read_exact(&mut got)?;
    ensure!(got == wanted, "it gave `{}`", got.escape_ascii());
    Ok(())
}

fn run(test: &Path) -> Result<()> {
    let (scene, mut specification) = (Scene::new(), Specification::of(test));
    let mut running = Running::start(&scene, test, &mut specification)?;
    let outcome = specification
        .operations
        .iter()
        .try_for_each(|step| running.take(step));
    outcome.with_context(|| {
        let _ = running.child.kill();
        std::io::read_to_string(&mut running.stderr).unwrap_or_default()
    })
}

fn run_all(version: &str) {
    let suite = PathBuf::from(
        std::env::var_os("WASI_TESTSUITE").expect("WASI_TESTSUITE names the checkout"),
    );
    let reaches_out =
        std::env::var_os("WASI_TESTSUITE_NETWORK").is_some_and(|network| network == "any");
    let languages = entries(&suite.join("tests"));
    let mut tests: Vec<_> = languages
        .iter()
        .flat_map(|folder| entries(&folder.join("testsuite").join(version)))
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
    let (mut failed, mut skipped) = (0, 0);
    for test in &tests {
        let outreach = OUTREACHING
            .iter()
            .find(|(name, _)| test.file_stem().unwrap() == *name);
        if let Some((name, reason)) = outreach.filter(|_| !reaches_out) {
            println!("SKIP {name}: it {reason}");
            skipped += 1;
        } else if let Err(error) = run(test) {
            println!("FAIL {}: {error:#}", test.display());
            failed += 1;
        }
    }
    println!(
        "{version}: {} pass, {failed} fail, {skipped} skipped",
        tests.len() - failed - skipped
    );
    assert_eq!(failed, 0);
}

#[test]
#[ignore = "needs a checkout of the suite"]
fn every_preview_1_test_passes() {
    run_all("wasm32-wasip1");
}

#[test]
#[cfg(feature = "serve")]
#[ignore = "needs a checkout of the suite"]
fn every_test_of_0_3_passes() {
    run_all("wasm32-wasip3");
}
