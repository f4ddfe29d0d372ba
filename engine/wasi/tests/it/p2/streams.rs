//! Reading, writing and waiting, as a guest of 0.2 does them.

use crate::components::guest::{Answer, Guest};

impl Guest {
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
