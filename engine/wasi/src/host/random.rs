//! A guest's randomness, which is the system's unless the embedder replaces it.

use std::iter::Cycle;
use std::vec;

use rand_core::{Infallible, Rng, TryRng, utils};

use super::{Errno, Result};

#[derive(Default)]
pub(crate) struct Random(pub Option<Box<dyn Rng + Send>>);

impl Random {
    pub fn fill(&mut self, bytes: &mut [u8]) -> Result {
        match &mut self.0 {
            Some(generator) => generator.fill_bytes(bytes),
            None => getrandom::fill(bytes).map_err(|_| Errno::Io)?,
        }
        Ok(())
    }
}

/// A generator for tests, which repeats the bytes that it is given. With none, it gives zeros.
#[derive(Debug, Clone)]
pub struct Deterministic(Cycle<vec::IntoIter<u8>>);

impl Deterministic {
    /// A generator that starts at the first of `bytes`.
    pub fn new(bytes: Vec<u8>) -> Self {
        Self(bytes.into_iter().cycle())
    }
}

impl TryRng for Deterministic {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        utils::next_word_via_fill(self)
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        utils::next_word_via_fill(self)
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        bytes.fill_with(|| self.0.next().unwrap_or(0));
        Ok(())
    }
}
