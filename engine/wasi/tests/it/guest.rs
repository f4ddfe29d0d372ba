//! A guest that makes whatever call a test asks of it.

use std::path::Path;

use breakeven::{Engine, Instance, Linker, Module, Result, Store, Val};
use breakeven_wasi::{Access, FUNCTIONS, MODULE, Signature, WasiCtx, WasiCtxBuilder, errno_name};

/// Where calls put their results.
pub const OUT: u64 = 0;
pub const MEMORY_SIZE: u64 = 1 << 22;
pub const DIR: u64 = 3;

pub const READ: u64 = 1 << 1;
pub const WRITE: u64 = 1 << 6;
pub const CREAT: u64 = 1;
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

pub struct Guest {
    store: Store<WasiCtx>,
    instance: Instance,
    next_free: u64,
}

impl Guest {
    pub fn new(wasi: &mut WasiCtxBuilder) -> Self {
        let (mut imports, mut exports) = (String::new(), String::new());
        for Signature {
            name,
            params,
            returns_errno,
        } in &FUNCTIONS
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
            imports += &format!(r#"(import "{MODULE}" "{name}" (func ${name} {ty}))"#);
            exports += &format!(r#"(func (export "{name}") {ty} (call ${name} {args}))"#);
        }
        let text = format!(r#"(module {imports} {exports} (memory (export "memory") 64))"#);
        let engine = Engine::default();
        let mut linker = Linker::new(&engine);
        breakeven_wasi::add_to_linker(&mut linker, |wasi| wasi).unwrap();
        let mut store = Store::new(&engine, wasi.build());
        let instance = linker
            .instantiate(&mut store, &Module::new(&engine, text).unwrap())
            .unwrap();
        Self {
            store,
            instance,
            next_free: 256,
        }
    }

    pub fn in_folder(folder: &Path) -> Self {
        Self::new(
            WasiCtx::builder()
                .preopened_dir(folder, "/", Access::ReadWrite)
                .unwrap(),
        )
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
        func.call(&mut self.store, &values, &mut results)?;
        Ok(errno_name(results[0].unwrap_i32() as u16).unwrap())
    }

    pub fn bytes(&mut self, address: u64, len: u64) -> &mut [u8] {
        let memory = self.instance.get_memory(&mut self.store, "memory").unwrap();
        &mut memory.data_mut(&mut self.store)[address as usize..][..len as usize]
    }

    pub fn u32_at(&mut self, address: u64) -> u64 {
        self.u64_at(address) & 0xffff_ffff
    }

    pub fn u64_at(&mut self, address: u64) -> u64 {
        u64::from_le_bytes((*self.bytes(address, 8)).try_into().unwrap())
    }

    pub fn reserve(&mut self, len: u64) -> u64 {
        self.next_free += len;
        self.next_free - len
    }

    pub fn put(&mut self, bytes: &[u8]) -> u64 {
        let address = self.reserve(bytes.len() as u64);
        self.bytes(address, bytes.len() as u64)
            .copy_from_slice(bytes);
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
            Ok(String::from_utf8_lossy(self.bytes(buffer, len)).into())
        } else {
            Err(errno)
        }
    }
}
