//! Signs, in a scan that was weighed by a profile, that this compiler will serve a function badly.

use super::{Access, Scan};

/// In optimized code up to half of the accesses are to temporaries, and after `wasm-opt --flatten` at least 63%.
const TEMPORARIES: f32 = 0.6;
/// A function with fewer accesses says nothing of its producer.
const FEWEST_ACCESSES: u32 = 8;
/// Unwinding costs about as much as this many accesses to locals.
const CATCH_COST: f32 = 200.0;

impl Scan {
    /// Whether its producer did not optimize it, or it spends a tenth of its time on exceptions.
    pub fn calls_for_optimizer(&self) -> bool {
        let accesses: f32 = self.weights.iter().sum();
        let labels = self.scopes.iter().filter(|scope| scope.is_caught_to);
        let caught: f32 = labels.map(|scope| scope.from_tables).sum();
        let is_unoptimized =
            self.access_count >= FEWEST_ACCESSES && self.temporaries() > TEMPORARIES * accesses;
        is_unoptimized || 10.0 * CATCH_COST * caught > accesses
    }

    /// How many of the accesses that ran only passed a value on to one read in the same straight code.
    ///
    /// A compiler that optimizes leaves such values on the operand stack.
    fn temporaries(&self) -> f32 {
        let is_last_read = |read: Access| read.is_dead() && !read.is_write();
        let (mut temporaries, mut start) = (0.0, 0);
        for step in &self.steps {
            for at in start..step.accesses as usize {
                let access = self.accesses[at];
                if access.is_write()
                    && access.next < step.accesses
                    && is_last_read(self.accesses[access.next as usize])
                {
                    temporaries += 2.0 * self.weights[at];
                }
            }
            start = step.accesses as usize;
        }
        temporaries
    }
}
