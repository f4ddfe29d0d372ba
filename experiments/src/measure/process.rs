//! Running one process to its end, and leaving none behind. The lab's OS calls are all here.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{fmt, mem, thread};

use anyhow::{Context, Result, bail};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::callgrind::Callgrind;
use crate::record::json;

/// The most that a process may print before it is stopped, so that it cannot fill the disk.
const MOST_OUTPUT: u64 = 1 << 30;

/// How much of the end of its standard error is shown.
const STDERR_SHOWN: u64 = 4000;

/// The error of a lab that was told to stop. It unwinds as any other does, which removes what
/// was half written.
#[derive(Debug)]
pub struct Interrupted;

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("interrupted")
    }
}

impl std::error::Error for Interrupted {}

/// A running process that the watchdog may have to stop.
struct Watched {
    pid: libc::pid_t,
    deadline: Instant,
    outputs: [Arc<File>; 2],
    stopped: Option<Stop>,
}

#[derive(Clone, Copy)]
enum Stop {
    Hung,
    Flooded,
}

fn watched() -> MutexGuard<'static, Vec<Watched>> {
    static WATCHED: Mutex<Vec<Watched>> = Mutex::new(Vec::new());
    WATCHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Set by a signal. Its first use takes over those signals and starts the watchdog.
static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
    let flag = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register(signal, Arc::clone(&flag))
            .expect("these signals can be caught");
    }
    thread::spawn(watchdog);
    flag
});

fn watchdog() {
    loop {
        thread::sleep(Duration::from_millis(100));
        for child in watched().iter_mut() {
            if Instant::now() > child.deadline {
                child.stopped = Some(Stop::Hung);
            } else if child
                .outputs
                .iter()
                .any(|file| file.metadata().is_ok_and(|file| file.len() > MOST_OUTPUT))
            {
                child.stopped = Some(Stop::Flooded);
            }
            if child.stopped.is_some() || INTERRUPTED.load(Ordering::Relaxed) {
                kill_group(child.pid);
            }
        }
    }
}

/// Fails with [`Interrupted`] if the lab has been told to stop.
pub fn check_interrupt() -> Result<()> {
    if INTERRUPTED.load(Ordering::Relaxed) {
        Err(Interrupted.into())
    } else {
        Ok(())
    }
}

fn kill_group(leader: libc::pid_t) {
    // SAFETY: `kill` touches no memory. The group is the one made for our own child.
    unsafe { libc::kill(-leader, libc::SIGKILL) };
}

/// Where a process's standard output goes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Output {
    /// To a temporary file, which [`Finished`] reads.
    #[default]
    Kept,
    /// To the null device.
    Null,
    /// Through a pipe, and no further.
    Pipe,
    /// To the lab's standard error, since its standard output may be JSON.
    Shown,
    /// To this file.
    File(PathBuf),
}

/// A command, and the limits that it runs under.
pub struct Job {
    command: Command,
    limit: Duration,
    cores: Option<usize>,
    input: Option<PathBuf>,
    output: Output,
    shows_stderr: bool,
    counts_instructions: bool,
    spares_children: bool,
}

/// A process that has ended.
pub struct Finished {
    /// What went wrong, as a predicate, if anything did.
    pub problem: Option<String>,
    /// Its exit status, unless a signal ended it.
    pub code: Option<i32>,
    /// From before it started until it ended.
    pub wall_ns: i64,
    /// Its user and system time.
    pub cpu_us: i64,
    /// Its user time.
    pub user_us: i64,
    /// The instructions that each function of it and its children ran, if they were counted.
    pub instructions: BTreeMap<String, i64>,
    /// Its peak resident memory.
    pub peak_kib: i64,
    stdout: Arc<File>,
    stderr: Arc<File>,
}

impl Job {
    /// A job of a program and its arguments, which no shell sees.
    pub fn new(words: &[OsString], limit: Duration) -> Self {
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]);
        Self::of(command, limit)
    }

    /// A job of a prepared command.
    pub fn of(command: Command, limit: Duration) -> Self {
        Self {
            command,
            limit,
            cores: None,
            input: None,
            output: Output::Kept,
            shows_stderr: false,
            counts_instructions: false,
            spares_children: false,
        }
    }

    /// Runs it in this folder.
    pub fn dir(mut self, folder: &Path) -> Self {
        self.command.current_dir(folder);
        self
    }

    /// Sets a variable in its environment.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Gives it a file as its standard input, which is otherwise empty.
    pub fn input(self, file: Option<&Path>) -> Self {
        let input = file.map(Path::to_owned);
        Self { input, ..self }
    }

    /// Says where its standard output goes.
    pub fn output(self, output: Output) -> Self {
        Self { output, ..self }
    }

    /// Runs it under callgrind, which makes its times meaningless.
    pub fn counting_instructions(self, counts_instructions: bool) -> Self {
        Self {
            counts_instructions,
            ..self
        }
    }

    /// Leaves running what it starts in the background, such as a server for later jobs.
    pub fn sparing_children(self) -> Self {
        Self {
            spares_children: true,
            ..self
        }
    }

    /// The same job, with these words before its own.
    pub fn under(self, wrapper: &[OsString]) -> Self {
        let mut command = Command::new(&wrapper[0]);
        command
            .args(&wrapper[1..])
            .arg(self.command.get_program())
            .args(self.command.get_args());
        for (name, value) in self.command.get_envs() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        if let Some(folder) = self.command.get_current_dir() {
            command.current_dir(folder);
        }
        Self { command, ..self }
    }

    /// Holds it to this many of the cores that the lab may use: the same ones every time.
    pub fn cores(self, cores: Option<usize>) -> Self {
        Self { cores, ..self }
    }

    /// Passes its standard error through.
    pub fn showing_stderr(self) -> Self {
        Self {
            shows_stderr: true,
            ..self
        }
    }

    /// Runs it to its end. It is an error only if it could not be run at all.
    pub fn run(self) -> Result<Finished> {
        if !self.counts_instructions {
            return self.run_as_it_is();
        }
        let callgrind = Callgrind::new()?;
        let limit = self.limit * Callgrind::SLOWDOWN;
        let job = Self { limit, ..self }.under(&callgrind.words());
        let mut finished = job.run_as_it_is()?;
        finished.instructions = callgrind.by_function()?;
        Ok(finished)
    }

    fn run_as_it_is(mut self) -> Result<Finished> {
        check_interrupt()?;
        // Files, not pipes: the lab stays asleep while the process is timed.
        let file = || {
            tempfile::tempfile()
                .map(Arc::new)
                .context("cannot make a temporary file")
        };
        let (stdout, stderr) = (file()?, file()?);
        let input = match &self.input {
            Some(path) => File::open(path)
                .with_context(|| format!("cannot read the input {}", path.display()))?
                .into(),
            None => Stdio::null(),
        };
        let output = match &self.output {
            Output::Kept => stdout.try_clone()?.into(),
            Output::Null => Stdio::null(),
            Output::Pipe => {
                let (mut reader, writer) = io::pipe()?;
                thread::spawn(move || io::copy(&mut reader, &mut io::sink()));
                writer.into()
            }
            Output::Shown => io::stderr().into(),
            Output::File(path) => File::create(path)
                .with_context(|| format!("cannot write the output {}", path.display()))?
                .into(),
        };
        self.command.stdin(input).stdout(output).process_group(0);
        if !self.shows_stderr && self.output != Output::Shown {
            self.command.stderr(stderr.try_clone()?);
        }
        confine(&mut self.command, self.cores)?;

        let start = Instant::now();
        let program = self.command.get_program().to_owned();
        let pid = self
            .command
            .spawn()
            .with_context(|| format!("cannot run {}", program.display()))?
            .id() as libc::pid_t;
        let outputs = [Arc::clone(&stdout), Arc::clone(&stderr)];
        watched().push(Watched {
            pid,
            deadline: start + self.limit,
            outputs,
            stopped: None,
        });
        let ended = wait(pid);
        let wall_ns = start.elapsed().as_nanos() as i64;
        if !self.spares_children {
            kill_group(pid);
        }
        let stopped = watched()
            .extract_if(.., |child| child.pid == pid)
            .last()
            .and_then(|child| child.stopped);
        check_interrupt()?;

        let (status, usage) = ended?;
        let problem = match (stopped, status.code()) {
            (_, Some(0)) => None,
            (Some(Stop::Hung), _) => Some(format!(
                "hung, and was stopped after {} s",
                self.limit.as_secs_f64()
            )),
            (Some(Stop::Flooded), _) => Some("printed more than 1 GiB, and was stopped".into()),
            (None, Some(code)) => Some(format!("exited with status {code}")),
            (None, None) => Some(format!("crashed with {status}")),
        };
        let micros = |time: libc::timeval| {
            Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000).as_micros() as i64
        };
        let peak_kib = usage.ru_maxrss / if cfg!(target_os = "macos") { 1024 } else { 1 };
        Ok(Finished {
            problem,
            code: status.code(),
            wall_ns,
            cpu_us: micros(usage.ru_utime) + micros(usage.ru_stime),
            user_us: micros(usage.ru_utime),
            instructions: BTreeMap::new(),
            peak_kib,
            stdout,
            stderr,
        })
    }
}

impl Finished {
    /// The hash of its standard output.
    pub fn output_hash(&self) -> io::Result<String> {
        (&*self.stdout).rewind()?;
        json::hash_stream(&*self.stdout)
    }

    /// Its standard output.
    pub fn stdout(&self) -> io::Result<String> {
        (&*self.stdout).rewind()?;
        io::read_to_string(&*self.stdout)
    }

    /// The end of its standard error.
    pub fn stderr(&self) -> String {
        let (mut file, mut bytes) = (&*self.stderr, Vec::new());
        let length = file.metadata().map_or(0, |file| file.len());
        let _ = file
            .seek(SeekFrom::Start(length.saturating_sub(STDERR_SHOWN)))
            .and_then(|_| file.read_to_end(&mut bytes));
        String::from_utf8_lossy(&bytes).trim_end().to_owned()
    }

    /// Itself if it succeeded, and otherwise an error that calls it `name`.
    pub fn succeeded(self, name: &str) -> Result<Self> {
        match &self.problem {
            Some(problem) => bail!(
                "{}",
                format!("{name} {problem}\n{}", self.stderr()).trim_end()
            ),
            None => Ok(self),
        }
    }
}

fn wait(pid: libc::pid_t) -> io::Result<(ExitStatus, libc::rusage)> {
    let mut status = 0;
    // SAFETY: `rusage` is plain integers, for which zero is valid.
    let mut usage: libc::rusage = unsafe { mem::zeroed() };
    // SAFETY: both pointers are to live locals, and nothing else waits for this child.
    while unsafe { libc::wait4(pid, &mut status, 0, &mut usage) } < 0 {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    Ok((ExitStatus::from_raw(status), usage))
}

/// Makes the child die with the lab, even if the lab is killed outright, and pins it.
///
/// Having a hook at all also makes the child a true fork. Under `vfork` it would inherit the
/// lab's peak memory as its own.
#[cfg(target_os = "linux")]
fn confine(command: &mut Command, cores: Option<usize>) -> Result<()> {
    let size = size_of::<libc::cpu_set_t>();
    // SAFETY: `cpu_set_t` is a bit array, for which zero is valid.
    let mut set: libc::cpu_set_t = unsafe { mem::zeroed() };
    if let Some(cores) = cores {
        // SAFETY: `set` is `size` bytes long, and every index is below `CPU_SETSIZE`.
        unsafe {
            anyhow::ensure!(
                libc::sched_getaffinity(0, size, &mut set) == 0,
                io::Error::last_os_error()
            );
            // The last cores are kept, since the first takes most of the interrupts.
            let mut spare = (libc::CPU_COUNT(&set) as usize).saturating_sub(cores);
            for core in 0..libc::CPU_SETSIZE as usize {
                if spare == 0 {
                    break;
                }
                spare -= usize::from(libc::CPU_ISSET(core, &set));
                libc::CPU_CLR(core, &mut set);
            }
        }
    }
    // SAFETY: between fork and exec the hook makes only system calls, on data that it owns.
    unsafe {
        command.pre_exec(move || {
            let confined = libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) == 0
                && (cores.is_none() || libc::sched_setaffinity(0, size, &set) == 0);
            if confined {
                Ok(())
            } else {
                Err(io::Error::last_os_error())
            }
        });
    }
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn confine(_: &mut Command, cores: Option<usize>) -> Result<()> {
    anyhow::ensure!(
        cores.is_none(),
        "only Linux can hold a process to some cores; take `cores` out of the plan"
    );
    Ok(())
}
