//! What a guest is given: arguments, variables, streams, folders and sockets.

use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::net::TcpListener;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{Mode, OFlags};

use crate::abi::Rights;
use crate::descriptor::{Descriptor, Descriptors, Resource};
use crate::trace::Tracer;

/// The state of one guest's WASI. Keep it in the store's data.
///
/// The default gives the guest nothing: no arguments, variables, folders or sockets, an empty
/// standard input, and outputs that discard what is written.
pub struct WasiCtx {
    pub(crate) args: Vec<Vec<u8>>,
    /// Each is `NAME=VALUE`.
    pub(crate) env: Vec<Vec<u8>>,
    pub(crate) descriptors: Descriptors,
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

/// What a guest may do in a folder that it is given.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// List, inspect and read.
    ReadOnly,
    /// Also create, change, rename and remove.
    ReadWrite,
}

/// Builds a [`WasiCtx`]. The guest gets only what is named here.
#[derive(Default)]
pub struct WasiCtxBuilder {
    args: Vec<Vec<u8>>,
    env: Vec<Vec<u8>>,
    stdin: Option<Resource>,
    stdout: Option<Resource>,
    stderr: Option<Resource>,
    directories: Vec<Descriptor>,
    listeners: Vec<Descriptor>,
    tracer: Option<Tracer>,
}

impl WasiCtxBuilder {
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
    pub fn stdin(&mut self, reader: impl Read + Send + 'static) -> &mut Self {
        self.stdin = Some(Resource::Reader(Box::new(reader)));
        self
    }

    /// Makes `writer` the guest's standard output.
    pub fn stdout(&mut self, writer: impl Write + Send + 'static) -> &mut Self {
        self.stdout = Some(Resource::Writer(Box::new(writer)));
        self
    }

    /// Makes `writer` the guest's standard error.
    pub fn stderr(&mut self, writer: impl Write + Send + 'static) -> &mut Self {
        self.stderr = Some(Resource::Writer(Box::new(writer)));
        self
    }

    /// Lets the guest read this process's standard input.
    pub fn inherit_stdin(&mut self) -> &mut Self {
        self.stdin = Some(Resource::Stdio(rustix::stdio::stdin()));
        self
    }

    /// Lets the guest write to this process's standard output, unbuffered.
    pub fn inherit_stdout(&mut self) -> &mut Self {
        self.stdout = Some(Resource::Stdio(rustix::stdio::stdout()));
        self
    }

    /// Lets the guest write to this process's standard error.
    pub fn inherit_stderr(&mut self) -> &mut Self {
        self.stderr = Some(Resource::Stdio(rustix::stdio::stderr()));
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
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let dir = rustix::fs::open(host.as_ref(), flags, Mode::empty())?;
        let revoked = match access {
            Access::ReadOnly => Rights::CHANGE_DIRECTORY | Rights::CHANGE_FILE,
            Access::ReadWrite => Rights::empty(),
        };
        let resource = Resource::directory(dir.into(), Some(guest.into()));
        self.directories
            .push(Descriptor::new(resource, Rights::empty(), revoked));
        Ok(self)
    }

    /// Gives the guest a listening socket. Sockets are numbered after the folders, because a guest
    /// looks for folders from descriptor 3 up and stops at the first that is not one.
    pub fn preopened_listener(&mut self, listener: TcpListener) -> &mut Self {
        let resource = Resource::Listener(listener);
        self.listeners
            .push(Descriptor::new(resource, Rights::empty(), Rights::empty()));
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
        let input = given
            .stdin
            .unwrap_or_else(|| Resource::Reader(Box::new(io::empty())));
        let mut descriptors = Descriptors::default();
        descriptors.insert(Descriptor::new(input, Rights::FD_WRITE, Rights::empty()));
        for output in [given.stdout, given.stderr] {
            let output = output.unwrap_or_else(|| Resource::Writer(Box::new(io::sink())));
            descriptors.insert(Descriptor::new(output, Rights::FD_READ, Rights::empty()));
        }
        for descriptor in given.directories.into_iter().chain(given.listeners) {
            descriptors.insert(descriptor);
        }
        WasiCtx {
            args: given.args,
            env: given.env,
            descriptors,
            tracer: given.tracer,
        }
    }
}
