//! What a guest is given: arguments, variables, streams, folders and sockets.

use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::net::TcpListener;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use breakeven_sys::io as sys;
use rand_core::Rng;

use crate::host::{Clocks, Dir, Listener, Network, Random, Stream, Table};
use crate::p1::Descriptor;
use crate::trace::Tracer;
use crate::{Access, HostMonotonicClock, HostWallClock, ResolvedHost};

/// The state of one guest's WASI. Keep it in the store's data.
///
/// The default gives the guest nothing: no arguments, variables, folders or sockets, an empty
/// standard input, and outputs that discard what is written.
pub struct WasiCtx {
    pub(crate) args: Vec<Vec<u8>>,
    /// Each is `NAME=VALUE`.
    pub(crate) env: Vec<Vec<u8>>,
    pub(crate) descriptors: Table<Descriptor>,
    /// How many descriptors the guest was given.
    pub(crate) given: u32,
    #[cfg(feature = "p2")]
    pub(crate) shares: crate::common::Shares,
    #[cfg(feature = "p2")]
    pub(crate) bell: std::sync::Arc<crate::host::Bell>,
    /// Drawn when a component first asks for it.
    pub(crate) insecure_seed: Option<(u64, u64)>,
    #[cfg(feature = "http")]
    pub(crate) http: crate::common::http::Allowance,
    pub(crate) initial_cwd: Option<String>,
    pub(crate) network: Network,
    pub(crate) clocks: Clocks,
    pub(crate) random: Random,
    pub(crate) exit_on_broken_pipe: bool,
    pub(crate) tracer: Option<Tracer>,
}

impl WasiCtx {
    /// Starts describing a context.
    pub fn builder() -> WasiCtxBuilder {
        WasiCtxBuilder::new()
    }
}

impl Default for WasiCtx {
    fn default() -> Self {
        WasiCtxBuilder::new().build()
    }
}

/// Builds a [`WasiCtx`]. The guest gets only what is named here.
#[derive(Default)]
pub struct WasiCtxBuilder {
    args: Vec<Vec<u8>>,
    env: Vec<Vec<u8>>,
    stdin: Option<Stream>,
    stdout: Option<Stream>,
    stderr: Option<Stream>,
    directories: Vec<Descriptor>,
    listeners: Vec<Descriptor>,
    max_descriptors: Option<usize>,
    initial_cwd: Option<String>,
    network: Network,
    clocks: Clocks,
    random: Random,
    exit_on_broken_pipe: bool,
    tracer: Option<Tracer>,
}

impl WasiCtxBuilder {
    /// The highest that the default for [`max_descriptors`](Self::max_descriptors) goes.
    pub const MOST_DESCRIPTORS_BY_DEFAULT: usize = crate::host::MOST_BY_DEFAULT;

    /// A builder that has given nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an argument. By convention the first is the program's name.
    pub fn arg(&mut self, arg: impl AsRef<OsStr>) -> &mut Self {
        self.args.push(arg.as_ref().as_bytes().to_vec());
        self
    }

    /// Adds several arguments.
    pub fn args(&mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> &mut Self {
        args.into_iter().fold(self, Self::arg)
    }

    /// Adds this process's arguments.
    pub fn inherit_args(&mut self) -> &mut Self {
        self.args(std::env::args_os())
    }

    /// Sets an environment variable, replacing an earlier one of that name.
    pub fn env(&mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> &mut Self {
        let mut entry = [name.as_ref().as_bytes(), b"="].concat();
        self.env.retain(|earlier| !earlier.starts_with(&entry));
        entry.extend(value.as_ref().as_bytes());
        self.env.push(entry);
        self
    }

    /// Sets several environment variables.
    pub fn envs(&mut self, vars: &[(impl AsRef<OsStr>, impl AsRef<OsStr>)]) -> &mut Self {
        vars.iter()
            .fold(self, |builder, (name, value)| builder.env(name, value))
    }

    /// Sets all of this process's environment variables.
    pub fn inherit_env(&mut self) -> &mut Self {
        std::env::vars_os().fold(self, |builder, (name, value)| builder.env(name, value))
    }

    /// Makes `reader` the guest's standard input.
    ///
    /// Under a deadline or in an async call, a reader that may block is read on another thread, up
    /// to 64 KiB ahead. The standard library's files, pipes, sockets and bytes need no thread.
    pub fn stdin(&mut self, reader: impl Read + Send + 'static) -> &mut Self {
        self.stdin = Some(Stream::reader(reader));
        self
    }

    /// Makes `writer` the guest's standard output.
    ///
    /// The standard library's files, pipes and sockets are polled, so a deadline ends a wait on
    /// them. Any other writer is called as a host function is, and should not block for long.
    pub fn stdout(&mut self, writer: impl Write + Send + 'static) -> &mut Self {
        self.stdout = Some(Stream::writer(writer));
        self
    }

    /// Makes `writer` the guest's standard error. See [`stdout`](Self::stdout).
    pub fn stderr(&mut self, writer: impl Write + Send + 'static) -> &mut Self {
        self.stderr = Some(Stream::writer(writer));
        self
    }

    /// Lets the guest read this process's standard input.
    pub fn inherit_stdin(&mut self) -> &mut Self {
        self.stdin = Some(Stream::stdio(sys::stdin()));
        self
    }

    /// Lets the guest write to this process's standard output, unbuffered.
    pub fn inherit_stdout(&mut self) -> &mut Self {
        self.stdout = Some(Stream::stdio(sys::stdout()));
        self
    }

    /// Lets the guest write to this process's standard error.
    pub fn inherit_stderr(&mut self) -> &mut Self {
        self.stderr = Some(Stream::stdio(sys::stderr()));
        self
    }

    /// Gives the guest all three of this process's standard streams.
    pub fn inherit_stdio(&mut self) -> &mut Self {
        self.inherit_stdin().inherit_stdout().inherit_stderr()
    }

    /// Gives the guest the folder `host`, under the name `guest`. No path leads out of it.
    ///
    /// # Errors
    ///
    /// If `host` cannot be opened as a folder.
    pub fn preopened_dir(
        &mut self,
        host: impl AsRef<Path>,
        guest: impl Into<String>,
        access: Access,
    ) -> io::Result<&mut Self> {
        let dir = Dir::grant(host.as_ref(), access)?;
        self.directories
            .push(Descriptor::preopen(dir, guest.into()));
        Ok(self)
    }

    /// Gives the guest a listening socket. Sockets are numbered after the folders, because a guest
    /// looks for folders from descriptor 3 up and stops at the first that is not one.
    pub fn preopened_listener(&mut self, listener: TcpListener) -> &mut Self {
        self.listeners
            .push(Descriptor::listener(Listener::new(listener)));
        self
    }

    /// Tells a component which of its folders to start in.
    pub fn initial_cwd(&mut self, path: impl AsRef<str>) -> &mut Self {
        self.initial_cwd = Some(path.as_ref().into());
        self
    }

    /// Lets a component connect to one host and port, such as `db.internal:5432` or `[::1]:80`, and look
    /// that name up. The name is resolved now, and the guest may reach only the addresses that it has now.
    ///
    /// # Errors
    ///
    /// If there is no port, or the name cannot be resolved.
    pub fn allow_host(&mut self, host_and_port: &str) -> io::Result<&mut Self> {
        Ok(self.allow_resolved_host(ResolvedHost::new(host_and_port)?))
    }

    /// The same, for a name that was resolved earlier, as when many contexts are given it.
    pub fn allow_resolved_host(&mut self, host: ResolvedHost) -> &mut Self {
        self.network.hosts.push(host);
        self
    }

    /// Lets a component send `wasi:http` requests to any address, though it opens no socket by this. The
    /// default is only to those that it may connect to.
    pub fn allow_http(&mut self, enable: bool) -> &mut Self {
        self.network.sends_any_http = enable;
        self
    }

    /// Lets a component bind, listen and connect at any address that this process can.
    pub fn inherit_network(&mut self) -> &mut Self {
        self.network.is_open = true;
        self
    }

    /// Lets a component look up any name. The default is not to.
    pub fn allow_ip_name_lookup(&mut self, enable: bool) -> &mut Self {
        self.network.looks_up_any_name = enable;
        self
    }

    /// With `false`, a component has no TCP sockets, whatever else it is granted.
    pub fn allow_tcp(&mut self, enable: bool) -> &mut Self {
        self.network.forbids_tcp = !enable;
        self
    }

    /// With `false`, a component has no UDP sockets, whatever else it is granted.
    pub fn allow_udp(&mut self, enable: bool) -> &mut Self {
        self.network.forbids_udp = !enable;
        self
    }

    /// Limits how many descriptors the guest may hold, counting those that it is given. Past that,
    /// opening and accepting fail with `mfile`.
    ///
    /// The default is half of what the process may hold, and at most 16,384.
    pub fn max_descriptors(&mut self, limit: usize) -> &mut Self {
        self.max_descriptors = Some(limit);
        self
    }

    /// Replaces the guest's calendar clock.
    pub fn wall_clock(&mut self, clock: impl HostWallClock + 'static) -> &mut Self {
        self.clocks.wall = Some(Box::new(clock));
        self
    }

    /// Replaces the guest's monotonic clock, and its clocks of CPU time. Sleeps still take real
    /// time: as long as the clock says is left when they start.
    pub fn monotonic_clock(&mut self, clock: impl HostMonotonicClock + 'static) -> &mut Self {
        self.clocks.monotonic = Some(Box::new(clock));
        self
    }

    /// Replaces the source of `random_get`. Guests make keys from it, so outside tests it should be
    /// unpredictable.
    pub fn secure_random(&mut self, random: impl Rng + Send + 'static) -> &mut Self {
        self.random = Random(Some(Box::new(random)));
        self
    }

    /// Ends a guest that writes again to a pipe which it was told is closed, with the status that a
    /// shell reports for `SIGPIPE`: [`I32Exit(141)`](crate::I32Exit). Sockets that the guest
    /// accepted are exempt.
    pub fn exit_on_broken_pipe(&mut self, enable: bool) -> &mut Self {
        self.exit_on_broken_pipe = enable;
        self
    }

    /// Does nothing, since files on a disk are always read and written on the calling thread.
    /// Programs for other engines call it.
    pub fn allow_blocking_current_thread(&mut self, _enable: bool) -> &mut Self {
        self
    }

    /// Records every call that the guest makes.
    pub fn trace(&mut self, tracer: Tracer) -> &mut Self {
        self.tracer = Some(tracer);
        self
    }

    /// Makes the context, leaving the builder empty.
    pub fn build(&mut self) -> WasiCtx {
        let given = std::mem::take(self);
        let input = given.stdin.unwrap_or_else(|| Stream::reader(io::empty()));
        let outputs = [given.stdout, given.stderr]
            .map(|output| Descriptor::output(output.unwrap_or_else(|| Stream::writer(io::sink()))));
        let count = 3 + given.directories.len() + given.listeners.len();
        let descriptors = std::iter::once(Descriptor::input(input))
            .chain(outputs)
            .chain(given.directories)
            .chain(given.listeners);
        WasiCtx {
            args: given.args,
            env: given.env,
            descriptors: Table::new(descriptors, given.max_descriptors),
            given: count as u32,
            #[cfg(feature = "p2")]
            shares: Default::default(),
            #[cfg(feature = "p2")]
            bell: Default::default(),
            #[cfg(feature = "http")]
            http: Default::default(),
            insecure_seed: None,
            initial_cwd: given.initial_cwd,
            network: given.network,
            clocks: given.clocks,
            random: given.random,
            exit_on_broken_pipe: given.exit_on_broken_pipe,
            tracer: given.tracer,
        }
    }

    /// The same as [`build`](Self::build), under wasmtime's name.
    pub fn build_p1(&mut self) -> WasiCtx {
        self.build()
    }
}
