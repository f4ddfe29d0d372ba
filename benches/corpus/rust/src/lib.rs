//! What every Rust workload shares: its entry point, seeded inputs and the checksum.
//!
//! Nothing here depends on the width of `usize`, so a native build prints what the module prints.

#[cfg(target_family = "wasm")]
mod wasi;

#[cfg(target_family = "wasm")]
use wasi::{argument, print};

#[cfg(not(target_family = "wasm"))]
fn argument() -> Option<String> {
    std::env::args().nth(1)
}

#[cfg(not(target_family = "wasm"))]
fn print(text: &str) {
    print!("{text}");
}

/// Makes `$run`, a `fn(work: u32, &mut Checksum)`, the program.
#[macro_export]
macro_rules! main {
    ($run:path) => {
        fn main() {
            $crate::start($run);
        }

        #[cfg(target_family = "wasm")]
        #[unsafe(no_mangle)]
        extern "C" fn _start() {
            main();
        }
    };
}

/// Reads the work size, runs the workload and prints its checksum.
pub fn start(run: fn(u32, &mut Checksum)) {
    let work = argument()
        .and_then(|text| text.parse().ok())
        .expect("the only argument is the work size");
    let mut sum = Checksum(0xcbf2_9ce4_8422_2325);
    run(work, &mut sum);
    print(&format!("{:016x}\n", sum.0));
}

/// Cuts `work` into batches of at most `size`, which keeps time linear and memory bounded.
pub fn batches(work: u32, size: u32) -> impl Iterator<Item = u32> {
    (0..work.div_ceil(size)).map(move |batch| size.min(work - batch * size))
}

/// A running hash of a workload's results.
pub struct Checksum(u64);

impl Checksum {
    /// Mixes in a number.
    pub fn add(&mut self, value: u64) {
        self.0 = (self.0 ^ value)
            .wrapping_mul(0x100_0000_01b3)
            .rotate_left(23);
    }

    /// Mixes in bytes, eight at a time so that checking stays a small part of the run.
    pub fn add_bytes(&mut self, bytes: impl AsRef<[u8]>) {
        let (words, rest) = bytes.as_ref().as_chunks();
        words
            .iter()
            .for_each(|word| self.add(u64::from_le_bytes(*word)));
        rest.iter().for_each(|byte| self.add(u64::from(*byte)));
    }
}

/// A SplitMix64 generator, the source of every input.
#[derive(Default)]
pub struct Rng(u64);

#[rustfmt::skip]
const WORDS: [&str; 48] = [
    "the", "of", "and", "a", "to", "in", "is", "that", "for", "with", "river", "stone", "market",
    "window", "letter", "garden", "engine", "winter", "harbour", "number", "carried", "opened",
    "measured", "follows", "between", "against", "quietly", "northern", "copper", "lantern",
    "orchard", "signal", "bridge", "ledger", "thread", "meadow", "compass", "furnace", "journey",
    "whisper", "balance", "granite", "village", "morning", "distance", "yellow", "café", "naïve",
];

impl Rng {
    /// 64 random bits.
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ (z >> 31)
    }

    /// A number in `0..limit`.
    pub fn below(&mut self, limit: u32) -> u32 {
        (((self.bits() >> 32) * u64::from(limit)) >> 32) as u32
    }

    /// A number in `0.0..1.0`.
    pub fn unit(&mut self) -> f64 {
        (self.bits() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// One of `choices`.
    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u32) as usize]
    }

    /// A word, the short common ones more often.
    pub fn word(&mut self) -> &'static str {
        let limit = self.below(WORDS.len() as u32) + 1;
        WORDS[self.below(limit) as usize]
    }

    /// `count` words with spaces and punctuation between them.
    pub fn prose(&mut self, count: u32) -> String {
        let mut text = String::new();
        for _ in 0..count {
            text += self.word();
            text += match self.below(16) {
                0 => ". ",
                1 => ", ",
                _ => " ",
            };
        }
        text
    }
}
