//! An engine driven through its command line.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::process::{self, Child, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use breakeven_sys::process::{ending_signal, free_address};

use crate::checks::{REQUEST, furnish};
use crate::host::{Ending, Host, Observation, Trial};

const MODULE: &str = "{module}";
const DIR: &str = "{dir}";
const LISTEN: &str = "{listen}";
/// How long one module may take before it counts as hung.
const TIMEOUT: Duration = Duration::from_secs(10);

/// A host that is started afresh for each module.
pub struct Command {
    words: Vec<OsString>,
}

impl Command {
    /// In `words`, `{module}` stands for the module's path and `{dir}` for a folder to give the
    /// guest. `{listen}`, if present, stands for a loopback address at which to give it a listening
    /// socket. Without `{module}`, the path goes last.
    ///
    /// # Errors
    ///
    /// If there are no words.
    pub fn new(words: impl IntoIterator<Item = impl Into<OsString>>) -> Result<Self> {
        let words = words.into_iter().map(Into::into).collect();
        let mut command = Self { words };
        ensure!(!command.words.is_empty(), "the command to probe is empty");
        if !command.mentions(MODULE) {
            command.words.push(MODULE.into());
        }
        Ok(command)
    }

    fn mentions(&self, placeholder: &str) -> bool {
        self.words
            .iter()
            .any(|word| word.to_string_lossy().contains(placeholder))
    }
}

impl Host for Command {
    fn observe(&mut self, trial: &Trial) -> Result<Option<Observation>> {
        if trial.needs_client && !self.mentions(LISTEN) {
            return Ok(None);
        }
        let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
        let [module, dir, stdout, stderr] =
            [&trial.name, "dir", "stdout", "stderr"].map(|name| scratch.path().join(name));
        fs::write(&module, wat::parse_str(&trial.text)?)?;
        fs::create_dir(&dir)?;
        furnish(&dir)?;
        let server = trial.needs_client.then(free_address).transpose()?;
        let listen = OsString::from(
            server
                .unwrap_or((Ipv4Addr::LOCALHOST, 0).into())
                .to_string(),
        );

        let values = [
            (MODULE, module.as_os_str()),
            (DIR, dir.as_os_str()),
            (LISTEN, &listen),
        ];
        let words: Vec<_> = self.words.iter().map(|word| fill(word, &values)).collect();
        let mut child = process::Command::new(&words[0])
            .args(&words[1..])
            .stdin(Stdio::null())
            .stdout(File::create(&stdout)?)
            .stderr(File::create(&stderr)?)
            .spawn()
            .with_context(|| format!("cannot start `{}`", words[0].display()))?;
        let ending = wait(&mut child, server)?;
        let read = |path| fs::read(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ok(Some(Observation {
            ending,
            stdout: read(stdout)?,
            stderr: read(stderr)?,
        }))
    }
}

/// Waits for `child`, playing its client if it has an address.
fn wait(child: &mut Child, mut server: Option<SocketAddr>) -> io::Result<Ending> {
    let start = Instant::now();
    while start.elapsed() < TIMEOUT {
        if let Some(status) = child.try_wait()? {
            let signal = Ending::Signal(ending_signal(status).unwrap_or_default());
            return Ok(status.code().map_or(signal, Ending::Status));
        }
        if let Some(stream) = server.and_then(|address| TcpStream::connect(address).ok()) {
            server = None;
            // It ends when the host does, whose verdict is all that matters.
            std::thread::spawn(move || {
                (&stream).write_all(REQUEST.as_bytes())?;
                io::copy(&mut &stream, &mut &stream)
            });
        }
        std::thread::sleep(Duration::from_micros(500));
    }
    child.kill()?;
    child.wait()?;
    Ok(Ending::Unfinished)
}

/// Replaces placeholders in one pass, so that a path that looks like one stays as it is.
fn fill(word: &OsStr, values: &[(&str, &OsStr)]) -> OsString {
    let Some(mut rest) = word.to_str() else {
        return word.into();
    };
    let mut filled = OsString::new();
    while let Some((at, name, value)) = values
        .iter()
        .filter_map(|(name, value)| Some((rest.find(name)?, name, value)))
        .min()
    {
        filled.push(&rest[..at]);
        filled.push(value);
        rest = &rest[at + name.len()..];
    }
    filled.push(rest);
    filled
}
