//! Streams and futures, as a guest of 0.3 uses them.

use std::sync::LazyLock;

use breakeven::Engine;
use breakeven_component::Linker;
use breakeven_wasi::{WasiCtxBuilder, p3};

use crate::components::guest::{Answer, Guest, Program, program};

pub const BLOCKED: u64 = u32::MAX as u64;
const DROPPED: u64 = 1;
/// Where what is read goes.
pub const BUFFER: u64 = 256;

static P3: LazyLock<Program> = LazyLock::new(|| program("wasip3", "0.3.2", "client", "async"));

pub fn guest(given: &mut WasiCtxBuilder) -> Guest {
    let mut linker = Linker::new(&Engine::default());
    p3::add_to_linker(&mut linker).unwrap();
    #[cfg(feature = "http")]
    p3::http::add_to_linker(&mut linker).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    Guest::link(&linker, &P3, given, Some(runtime.unwrap()))
}

impl Guest {
    /// The readable and the writable end of a new stream of bytes.
    pub fn new_stream(&mut self) -> [u64; 2] {
        let ends = self.call("[stream-new-0]read-via-stream", &[]);
        [ends.word(0), ends.word(4)]
    }

    /// Waits for the read or the write on an end that has blocked, and gives its result.
    pub fn await_end(&mut self, end: u64) -> u64 {
        let set = self.handle("[waitable-set-new]", &[]);
        self.call("[waitable-join]", &[end, set]);
        self.call("[waitable-set-wait]", &[set, 8]);
        self.call("[waitable-join]", &[end, 0]);
        Answer(self.peek(8, 8)).word(4)
    }

    /// Makes a read or a write, and gives how many items it moved and whether the other end has gone.
    pub fn transfer(&mut self, name: &str, args: &[u64]) -> (u64, bool) {
        let result = match self.handle(name, args) {
            BLOCKED => self.await_end(args[0]),
            result => result,
        };
        (result >> 4, result & 15 == DROPPED)
    }

    /// Reads until the stream is closed, three bytes at a time.
    pub fn collect(&mut self, stream: u64) -> String {
        let mut bytes = Vec::new();
        loop {
            let (count, is_over) =
                self.transfer("[stream-read-0]read-via-stream", &[stream, BUFFER, 3]);
            bytes.extend(self.peek(BUFFER, count));
            if is_over {
                self.call("[stream-drop-readable-0]read-via-stream", &[stream]);
                return String::from_utf8(bytes).unwrap();
            }
        }
    }

    /// Writes until all is taken or the stream is closed, and then closes it.
    pub fn write_and_close(&mut self, stream: u64, bytes: &str) {
        let ([mut at, mut left], mut is_over) = (self.poke(bytes), false);
        while left > 0 && !is_over {
            let count;
            (count, is_over) =
                self.transfer("[stream-write-0]read-via-stream", &[stream, at, left]);
            (at, left) = (at + count, left - count);
        }
        self.call("[stream-drop-writable-0]read-via-stream", &[stream]);
    }

    /// The case of the error in the future that `function` gave, which is at `offset`.
    pub fn failure(&mut self, function: &str, future: u64, offset: usize) -> Option<u8> {
        self.transfer(&format!("[future-read-1]{function}"), &[future, BUFFER]);
        Answer(self.peek(BUFFER, 32)).error(offset)
    }

    /// Calls a function that takes a stream after `before`, writes it, and gives the future's error.
    pub fn write_via(
        &mut self,
        function: &str,
        before: &[u64],
        after: &[u64],
        bytes: &str,
    ) -> Option<u8> {
        let [readable, writable] = self.new_stream();
        let future = self.handle(function, &[before, &[readable], after].concat());
        self.write_and_close(writable, bytes);
        self.failure(function, future, if before.is_empty() { 1 } else { 4 })
    }
}
