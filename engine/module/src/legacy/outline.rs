//! What a translation must know at the start of a `try`, and its body says only later.

use super::LegacyOp;
use crate::{Op, Reader};

/// A block that an exception can be delegated to: the body, a `try` or a `try_table`.
#[derive(Default)]
pub(super) struct Guard {
    /// The `catch` and `catch_all` arms of a `try`.
    pub arms: Vec<Arm>,
    /// The guard that a `try` delegates to, unless exceptions would go there anyway.
    pub delegate: Option<usize>,
    /// Whether a `try` delegates to it.
    pub is_target: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Arm {
    /// The tag that it catches, or `None` if it catches all.
    pub tag: Option<u32>,
    pub is_rethrown: bool,
}

/// An open block.
#[derive(Clone, Copy)]
struct Block {
    /// Its own number among the guards, if it is one.
    own: usize,
    /// The innermost guard of the code directly in it. A `try` does not guard its own arms.
    guard: usize,
}

/// The guards of the valid code at `reader`, in the order in which they open.
pub(super) fn guards(mut reader: Reader<'_>) -> Vec<Guard> {
    let mut guards = vec![Guard::default()];
    let mut open = vec![Block { own: 0, guard: 0 }];
    while let Some(&innermost) = open.last() {
        let last = open.len() - 1;
        let mut opens_guard = false;
        match reader.legacy_op() {
            Some(LegacyOp::Try) => {
                reader.block_type();
                opens_guard = true;
            }
            Some(op @ (LegacyOp::Catch | LegacyOp::CatchAll)) => {
                guards[innermost.own].arms.push(Arm {
                    tag: (op == LegacyOp::Catch).then(|| reader.u32()),
                    is_rethrown: false,
                });
                open[last].guard = open[last - 1].guard;
            }
            Some(LegacyOp::Delegate) => {
                let target = open[last - 1 - reader.u32() as usize].guard;
                if target != open[last - 1].guard {
                    guards[innermost.own].delegate = Some(target);
                    guards[target].is_target = true;
                }
                open.pop();
            }
            Some(LegacyOp::Rethrow) => {
                let arms = &mut guards[open[last - reader.u32() as usize].own].arms;
                arms.last_mut().expect("the label is an arm's").is_rethrown = true;
            }
            None => {
                let op = reader.op();
                reader.skip_immediates(op);
                match op {
                    Op::Block | Op::Loop | Op::If => open.push(innermost),
                    Op::TryTable => opens_guard = true,
                    Op::End => _ = open.pop(),
                    _ => {}
                }
            }
        }
        if opens_guard {
            let own = guards.len();
            open.push(Block { own, guard: own });
            guards.push(Guard::default());
        }
    }
    guards
}
