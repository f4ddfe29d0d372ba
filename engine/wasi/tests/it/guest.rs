//! A guest that makes whatever call a test asks of it.

use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use breakeven::{Config, Engine, Extern, Instance, Linker, Module, Result, Store, Val};
use breakeven_wasi::{Access, FUNCTIONS, MODULE, Signature, WasiCtx, WasiCtxBuilder, errno_name};

/// Where calls put their results.
pub const OUT: u64 = 0;
pub const MEMORY_SIZE: u64 = 1 << 23;
pub const DIR: u64 = 3;

pub const READ: u64 = 1 << 1;
pub const WRITE: u64 = 1 << 6;
pub const CREAT: u64 = 1;
pub const DIRECTORY: u64 = 2;
pub const EXCL: u64 = 4;
pub const TRUNC: u64 = 8;
pub const APPEND: u64 = 1;
pub const NONBLOCK: u64 = 4;
pub const FOLLOW: u64 = 1;

pub enum Arg<'a> {
    Number(u64),
    /// An address and a length.
    Path(&'a [u8]),
}

impl From<u64> for Arg<'_> {
    fn from(number: u64) -> Self {
        Self::Number(number)
    }
}

impl<'a> From<&'a str> for Arg<'a> {
    fn from(path: &'a str) -> Self {
        Self::Path(path.as_bytes())
    }
}

/// `call!(guest, fd_close(3))` gives the errno's name.
macro_rules! call {
    ($guest:expr, $function:ident($($arg:expr),*)) => {{
        let args = [$($crate::guest::Arg::from($arg)),*];
        $guest.try_call(stringify!($function), &args).unwrap()
    }};
}

/// A call that must succeed.
macro_rules! ok {
    ($($call:tt)*) => { assert_eq!($crate::guest::call!($($call)*), "success") };
}
pub(crate) use {call, ok};

/// How a guest is built and run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Plain,
    /// It has a deadline, so no call may block.
    Timed,
    /// It has a deadline, and is called on tokio.
    #[cfg(feature = "tokio")]
    Async,
    SharedMemory,
    /// It imports `wasi_unstable`.
    Unstable,
}

impl Form {
    /// The forms in which a deadline ends a call.
    pub const TIMED: &[Self] = &[
        Self::Timed,
        #[cfg(feature = "tokio")]
        Self::Async,
    ];

    /// The forms that must all give the same answers.
    pub fn alike() -> impl Iterator<Item = Self> {
        [Self::Plain, Self::SharedMemory]
            .into_iter()
            .chain(Self::TIMED.iter().copied())
    }
}

/// A context with `folder` at descriptor [`DIR`].
pub fn given(folder: &Path) -> WasiCtxBuilder {
    let mut wasi = WasiCtx::builder();
    wasi.preopened_dir(folder, "/", Access::ReadWrite).unwrap();
    wasi
}

pub struct Guest {
    pub form: Form,
    store: Store<WasiCtx>,
    instance: Instance,
    next_free: u64,
}

impl Guest {
    pub fn new(wasi: &mut WasiCtxBuilder) -> Self {
        Self::of(Form::Plain, wasi)
    }

    pub fn of(form: Form, wasi: &mut WasiCtxBuilder) -> Self {
        let module = if form == Form::Unstable {
            "wasi_unstable"
        } else {
            MODULE
        };
        let (mut imports, mut exports) = (String::new(), String::new());
        for Signature {
            name,
            params,
            returns_errno,
        } in FUNCTIONS
            .iter()
            .filter(|function| module == MODULE || function.name != "sock_accept")
        {
            let types: String = params
                .iter()
                .map(|param| if param.wide { " i64" } else { " i32" })
                .collect();
            let ty = format!(
                "(param{types}) (result {})",
                if *returns_errno { "i32" } else { "" }
            );
            let args: String = (0..params.len())
                .map(|index| format!("(local.get {index})"))
                .collect();
            imports += &format!(r#"(import "{module}" "{name}" (func ${name} {ty}))"#);
            exports += &format!(r#"(func (export "{name}") {ty} (call ${name} {args}))"#);
        }
        let pages = MEMORY_SIZE >> 16;
        let shared = if form == Form::SharedMemory {
            "shared"
        } else {
            ""
        };
        let text = format!(
            r#"(module {imports} {exports} (memory (export "memory") {pages} {pages} {shared}))"#
        );
        let is_timed = Form::TIMED.contains(&form);
        let engine = Engine::new(Config::new().epoch_interruption(is_timed)).unwrap();
        let mut linker = Linker::new(&engine);
        match form {
            Form::Unstable => breakeven_wasi::p0::add_to_linker_sync(&mut linker, |wasi| wasi),
            #[cfg(feature = "tokio")]
            Form::Async => breakeven_wasi::p1::add_to_linker_async(&mut linker, |wasi| wasi),
            _ => breakeven_wasi::add_to_linker(&mut linker, |wasi| wasi),
        }
        .unwrap();
        let mut store = Store::new(&engine, wasi.build());
        store.set_epoch_deadline(1);
        let instance = linker
            .instantiate(&mut store, &Module::new(&engine, text).unwrap())
            .unwrap();
        Self {
            form,
            store,
            instance,
            next_free: 256,
        }
    }

    pub fn in_folder(folder: &Path) -> Self {
        Self::new(&mut given(folder))
    }

    /// Starts again with another context.
    pub fn restart(&mut self, wasi: &mut WasiCtxBuilder) {
        *self.store.data_mut() = wasi.build();
        self.next_free = 256;
    }

    /// Runs `calls` with a deadline that passes after `time`.
    pub fn within<T>(&mut self, time: Duration, calls: impl FnOnce(&mut Self) -> T) -> T {
        let (engine, (done, is_done)) = (self.store.engine().clone(), mpsc::channel::<()>());
        let result = std::thread::scope(|scope| {
            scope.spawn(move || {
                if is_done.recv_timeout(time) == Err(RecvTimeoutError::Timeout) {
                    engine.increment_epoch();
                }
            });
            let _done = done;
            calls(self)
        });
        self.store.set_epoch_deadline(1);
        result
    }

    pub fn try_call(&mut self, function: &str, args: &[Arg]) -> Result<String> {
        let signature = Signature::named(function).unwrap();
        let numbers = args.iter().flat_map(|arg| match arg {
            Arg::Number(number) => vec![*number],
            Arg::Path(path) => vec![self.put(path), path.len() as u64],
        });
        let values = numbers.zip(signature.params);
        let values: Vec<_> = values
            .map(|(n, param)| {
                if param.wide {
                    Val::I64(n as i64)
                } else {
                    Val::I32(n as i32)
                }
            })
            .collect();
        let mut results = vec![Val::I32(0); signature.returns_errno.into()];
        let func = self.instance.get_func(&mut self.store, function).unwrap();
        match self.form {
            #[cfg(feature = "tokio")]
            Form::Async => crate::asynchronous::RUNTIME.block_on(func.call_async(
                &mut self.store,
                &values,
                &mut results,
            )),
            _ => func.call(&mut self.store, &values, &mut results),
        }?;
        Ok(errno_name(results[0].unwrap_i32() as u16).unwrap())
    }

    pub fn bytes(&mut self, address: u64, len: u64) -> Vec<u8> {
        let range = address as usize..(address + len) as usize;
        match self.instance.get_export(&mut self.store, "memory") {
            Some(Extern::SharedMemory(memory)) => memory.atomic_data()[range]
                .iter()
                .map(|byte| byte.load(Relaxed))
                .collect(),
            memory => memory.unwrap().into_memory().unwrap().data(&self.store)[range].to_vec(),
        }
    }

    pub fn u32_at(&mut self, address: u64) -> u64 {
        self.u64_at(address) & 0xffff_ffff
    }

    pub fn u64_at(&mut self, address: u64) -> u64 {
        u64::from_le_bytes(self.bytes(address, 8).try_into().unwrap())
    }

    pub fn reserve(&mut self, len: u64) -> u64 {
        self.next_free += len;
        self.next_free - len
    }

    pub fn put(&mut self, bytes: &[u8]) -> u64 {
        let address = self.reserve(bytes.len() as u64);
        match self.instance.get_export(&mut self.store, "memory") {
            Some(Extern::SharedMemory(memory)) => {
                let cells = memory.atomic_data()[address as usize..].iter();
                cells
                    .zip(bytes)
                    .for_each(|(cell, &byte)| cell.store(byte, Relaxed));
            }
            memory => {
                let memory = memory.unwrap().into_memory().unwrap();
                memory
                    .write(&mut self.store, address as usize, bytes)
                    .unwrap();
            }
        }
        address
    }

    pub fn put_words(&mut self, words: &[u64]) -> u64 {
        self.put(
            &words
                .iter()
                .flat_map(|word| word.to_le_bytes())
                .collect::<Vec<_>>(),
        )
    }

    pub fn iovecs(&mut self, buffers: &[(u64, u64)]) -> u64 {
        self.put_words(
            &buffers
                .iter()
                .map(|(address, len)| address | len << 32)
                .collect::<Vec<_>>(),
        )
    }

    pub fn open(&mut self, path: &str, oflags: u64, rights: u64, fdflags: u64) -> u64 {
        ok!(
            self,
            path_open(DIR, FOLLOW, path, oflags, rights, 0, fdflags, OUT)
        );
        self.u32_at(OUT)
    }

    /// Writes `text`, and gives the errno's name.
    pub fn write(&mut self, fd: u64, text: &str) -> String {
        let address = self.put(text.as_bytes());
        call!(
            self,
            fd_write(fd, self.iovecs(&[(address, text.len() as u64)]), 1, OUT)
        )
    }

    /// What one read gives, or the errno's name.
    pub fn read(&mut self, fd: u64) -> Result<String, String> {
        let buffer = self.reserve(256);
        let errno = call!(self, fd_read(fd, self.iovecs(&[(buffer, 256)]), 1, OUT));
        let len = self.u32_at(OUT);
        if errno == "success" {
            Ok(String::from_utf8_lossy(&self.bytes(buffer, len)).into())
        } else {
            Err(errno)
        }
    }
}
