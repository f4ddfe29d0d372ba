//! The references that the host holds. It never sees an offset, so objects can move.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::Value;

/// A reference that keeps its object alive until the last clone is dropped.
#[derive(Clone, Debug)]
pub struct Root(Arc<AtomicU32>);

impl Root {
    /// The reference, which holds until its store next allocates.
    #[inline]
    pub fn get(&self) -> u32 {
        self.0.load(Relaxed)
    }
}

/// References that the embedding API pushes and truncates by scope, each with a number of its choosing
/// by which it can tell a handle that has outlived its entry.
pub type ScopedRoots = Vec<(u32, u64)>;

/// A store's root table.
#[derive(Debug, Default)]
pub struct Roots {
    /// Those of the running code's scopes.
    pub scoped: ScopedRoots,
    owned: Vec<Root>,
    /// The operands of the constant expression being evaluated, and whether each is traced.
    pub(crate) operands: Vec<(Value, bool)>,
}

impl Roots {
    /// Roots a reference of a traced type.
    pub fn root(&mut self, reference: u32) -> Root {
        if self.owned.len() == self.owned.capacity() {
            self.prune();
            self.owned.reserve(self.owned.len());
        }
        let root = Root(Arc::new(AtomicU32::new(reference)));
        self.owned.push(root.clone());
        root
    }

    fn prune(&mut self) {
        self.owned.retain(|root| Arc::strong_count(&root.0) > 1);
    }

    pub(super) fn visit(&mut self, visit: &mut dyn FnMut(&mut u32)) {
        self.prune();
        for (reference, _) in &mut self.scoped {
            visit(reference);
        }
        for root in &self.owned {
            let mut reference = root.get();
            visit(&mut reference);
            root.0.store(reference, Relaxed);
        }
        for (value, _) in self.operands.iter_mut().filter(|(_, is_traced)| *is_traced) {
            let mut reference = value.low as u32;
            visit(&mut reference);
            value.low = reference.into();
        }
    }
}
