//! A component that imports all of WASI 0.2, and makes whatever call a test asks for.

use std::fmt::Write;
use std::sync::LazyLock;

use breakeven::{Config, Engine, Result, Store};
use breakeven_component::{Component, Instance, Linker, ResourceTable};
use breakeven_wasi::{WasiCtx, WasiCtxBuilder, WasiCtxView, WasiView, p2};

use super::wit::{Import, World};

/// Where a result that is not one number goes.
const RESULT: u64 = 64;

const WORLD: &str = "package test:guest;
    world guest {
        include wasi:cli/imports@0.2.12;
        export call: func(index: u32, args: list<u64>) -> u64;
        export poke: func(bytes: list<u8>) -> u32;
        export peek: func(at: u32, len: u32) -> list<u8>;
    }";

static GUEST: LazyLock<(Vec<Import>, Vec<u8>)> = LazyLock::new(|| {
    let world = World::new(WORLD);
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
    (imports, world.component(&text))
});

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
}

/// What a call gave: one number, or the start of a value in memory.
#[derive(Debug)]
pub struct Answer(Vec<u8>);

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
        let engine = Engine::new(config).unwrap();
        let mut linker = Linker::new(&engine);
        p2::add_to_linker_sync(&mut linker).unwrap();
        let mut store = Store::new(&engine, Host(given.build(), ResourceTable::new()));
        store.set_epoch_deadline(1);
        let instance = linker
            .instantiate(&mut store, &Component::new(&engine, &GUEST.1).unwrap())
            .unwrap();
        Self { store, instance }
    }

    /// Calls the first import of that name. Arguments that are left out are 0.
    pub fn try_call(&mut self, name: &str, args: &[u64]) -> Result<Answer> {
        let index = GUEST
            .0
            .iter()
            .position(|import| import.name() == name)
            .expect(name);
        let (import, mut args) = (&GUEST.0[index], args.to_vec());
        args.resize(
            import.params.len() - usize::from(import.has_result_pointer),
            0,
        );
        args.push(RESULT);
        let call = self
            .instance
            .get_typed_func::<(u32, Vec<u64>), (u64,)>(&mut self.store, "call")?;
        let (number,) = call.call(&mut self.store, (index as u32, args))?;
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

    #[track_caller]
    pub fn write(&mut self, stream: u64, bytes: &str) -> Answer {
        let [at, len] = self.poke(bytes);
        self.call("output-stream.blocking-write-and-flush", &[stream, at, len])
    }

    /// Reads until the stream is closed.
    pub fn read_to_end(&mut self, stream: u64) -> String {
        let mut bytes = Vec::new();
        loop {
            let answer = self.call("input-stream.blocking-read", &[stream, 3]);
            if let Some(case) = answer.error(4) {
                assert_eq!(case, 1, "it failed");
                return String::from_utf8(bytes).unwrap();
            }
            bytes.extend(self.peek(answer.word(4), answer.word(8)));
        }
    }

    /// Subscribes to a resource of the type `ty`, and waits.
    pub fn wait(&mut self, ty: &str, handle: u64) {
        let pollable = self.handle(&format!("{ty}.subscribe"), &[handle]);
        self.call("pollable.block", &[pollable]);
        self.call("[resource-drop]pollable", &[pollable]);
    }
}
