//! A component that imports all of one version of WASI, and makes whatever call a test asks for.

use std::fmt::Write;
use std::sync::LazyLock;

use breakeven::{Config, Engine, Result, Store};
use breakeven_component::{Component, Instance, Linker, ResourceTable};
use breakeven_wasi::{WasiCtx, WasiCtxBuilder, WasiCtxView, WasiView, p2};
use tokio::runtime::Runtime;

use super::wit::{Import, World};

/// Where a result that is not one number goes.
const RESULT: u64 = 64;

/// Its imports and its bytes.
pub struct Program(Vec<Import>, Vec<u8>);

static P2: LazyLock<Program> =
    LazyLock::new(|| program("wasip2", "0.2.12", "outgoing-handler", ""));

/// `call` is of that `kind`, and the world has `wasi:http` by way of its `client`.
pub fn program(wit: &str, version: &str, client: &str, kind: &str) -> Program {
    let http = cfg!(feature = "http").then(|| format!("import wasi:http/{client}@{version};"));
    let world = format!(
        "package test:guest;
        world guest {{
            include wasi:cli/imports@{version};
            {}
            export call: {kind} func(index: u32, args: list<u64>) -> u64;
            export poke: func(bytes: list<u8>) -> u32;
            export peek: func(at: u32, len: u32) -> list<u8>;
        }}",
        http.unwrap_or_default()
    );
    let world = World::new(wit, &world);
    let (imports, mut calls) = (world.imports(), String::new());
    for (index, import) in imports.iter().enumerate() {
        let load = |(at, ty)| format!("({ty}.load offset={} (local.get 1))", 8 * at);
        let args: String = import.params.iter().enumerate().map(load).collect();
        let widen = match import.result {
            None => "i64.const 0",
            Some("i64") => "",
            Some(_) => "i64.extend_i32_u",
        };
        write!(calls, "(if (i32.eq (local.get 0) (i32.const {index})) (then (call {index} {args}) {widen} return))").unwrap();
    }
    let text = format!(
        r#"
            (memory (export "memory") 1024)
            (global $top (mut i32) (i32.const 1024))
            (func (export "cabi_realloc") (param i32 i32 i32 i32) (result i32)
                (global.get $top)
                (global.set $top (i32.and (i32.add (global.get $top) (i32.add (local.get 3) (i32.const 7))) (i32.const -8))))
            (func (export "call") (param i32 i32 i32) (result i64) {calls} unreachable)
            (func (export "poke") (param i32 i32) (result i32) (local.get 0))
            (func (export "peek") (param i32 i32) (result i32)
                (i32.store (i32.const 0) (local.get 0))
                (i32.store (i32.const 4) (local.get 1))
                (i32.const 0))"#
    );
    Program(imports, world.component(&text))
}

pub struct Host(WasiCtx, ResourceTable);

impl WasiView for Host {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView {
            ctx: &mut self.0,
            table: &mut self.1,
        }
    }
}

pub struct Guest {
    pub store: Store<Host>,
    instance: Instance,
    program: &'static Program,
    /// What async calls run on, if the guest needs them.
    runtime: Option<Runtime>,
}

/// What a call gave: one number, or the start of a value in memory.
#[derive(Debug)]
pub struct Answer(pub Vec<u8>);

impl Answer {
    pub fn word(&self, offset: usize) -> u64 {
        u32::from_le_bytes(self.0[offset..][..4].try_into().unwrap()).into()
    }

    /// Checks that a `result` is `ok`, and gives the first word of a payload that is aligned to 4.
    #[track_caller]
    pub fn ok(&self) -> u64 {
        assert_eq!(self.0[0], 0, "{self:?}");
        self.word(4)
    }

    /// The case of a `result`'s error, which is at `offset`.
    pub fn error(&self, offset: usize) -> Option<u8> {
        (self.0[0] == 1).then_some(self.0[offset])
    }
}

impl Guest {
    pub fn new(given: &mut WasiCtxBuilder) -> Self {
        Self::with_config(&Config::new(), given)
    }

    pub fn with_config(config: &Config, given: &mut WasiCtxBuilder) -> Self {
        let mut linker = Linker::new(&Engine::new(config).unwrap());
        p2::add_to_linker_sync(&mut linker).unwrap();
        #[cfg(feature = "http")]
        p2::http::add_only_http_to_linker_sync(&mut linker).unwrap();
        Self::link(&linker, &P2, given, None)
    }

    pub fn link(
        linker: &Linker<Host>,
        program: &'static Program,
        given: &mut WasiCtxBuilder,
        runtime: Option<Runtime>,
    ) -> Self {
        let mut store = Store::new(linker.engine(), Host(given.build(), ResourceTable::new()));
        store.set_epoch_deadline(1);
        let component = Component::new(linker.engine(), &program.1).unwrap();
        let instance = linker.instantiate(&mut store, &component).unwrap();
        Self {
            store,
            instance,
            program,
            runtime,
        }
    }

    /// Calls the first import of that name. Arguments that are left out are 0.
    pub fn try_call(&mut self, name: &str, args: &[u64]) -> Result<Answer> {
        let index = self
            .program
            .0
            .iter()
            .position(|import| import.name() == name)
            .expect(name);
        let (import, mut args) = (&self.program.0[index], args.to_vec());
        args.resize(
            import.params.len() - usize::from(import.has_result_pointer),
            0,
        );
        args.push(RESULT);
        let call = self
            .instance
            .get_typed_func::<(u32, Vec<u64>), (u64,)>(&mut self.store, "call")?;
        let (number,) = match &self.runtime {
            Some(runtime) => {
                runtime.block_on(call.call_async(&mut self.store, (index as u32, args)))
            }
            None => call.call(&mut self.store, (index as u32, args)),
        }?;
        Ok(Answer(if import.has_result_pointer {
            self.peek(RESULT, 128)
        } else {
            number.to_le_bytes().into()
        }))
    }

    #[track_caller]
    pub fn call(&mut self, name: &str, args: &[u64]) -> Answer {
        self.try_call(name, args).unwrap()
    }

    /// Calls a function that gives a handle.
    #[track_caller]
    pub fn handle(&mut self, name: &str, args: &[u64]) -> u64 {
        self.call(name, args).word(0)
    }

    /// Puts bytes in memory, and gives their address and length.
    pub fn poke(&mut self, bytes: impl AsRef<[u8]>) -> [u64; 2] {
        let (poke, bytes) = (
            self.instance
                .get_typed_func::<(&[u8],), (u32,)>(&mut self.store, "poke"),
            bytes.as_ref(),
        );
        [
            poke.unwrap()
                .call(&mut self.store, (bytes,))
                .unwrap()
                .0
                .into(),
            bytes.len() as u64,
        ]
    }

    pub fn peek(&mut self, at: u64, len: u64) -> Vec<u8> {
        let peek = self
            .instance
            .get_typed_func::<(u32, u32), (Vec<u8>,)>(&mut self.store, "peek");
        peek.unwrap()
            .call(&mut self.store, (at as u32, len as u32))
            .unwrap()
            .0
    }
}
