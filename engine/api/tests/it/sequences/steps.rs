//! What a host may do, drawn at random. Steps that overlap in time use different stores.

use crate::generated::Random;

/// Store `n` belongs to engine `n % 2`.
pub const STORES: usize = 4;

/// How deeply steps and calls nest.
const NESTING: usize = 4;

#[derive(Clone, Debug)]
pub enum Step {
    /// Replaces an engine's module, dropping the last. The salt makes its code, data and types its own.
    Compile {
        engine: usize,
        salt: u8,
    },
    /// Adds an instance of the engine's module to a store.
    Instantiate(usize),
    /// Drops a store, and makes another with one instance.
    Renew(usize),
    Collect(usize),
    /// Grows the memory of a store's newest instance, from outside.
    Grow(usize),
    Call(usize, Call),
    /// Polls an async call once, takes other steps, and then finishes or drops it on another thread.
    Suspend {
        store: usize,
        call: Call,
        meanwhile: Vec<Step>,
        finish: bool,
    },
    /// Each list has a new thread.
    Threads([Vec<Step>; 2]),
}

/// A recursion, each frame of which holds a local, an operand and an object while the last does `op`.
#[derive(Clone, Debug)]
pub struct Call {
    /// Modulo the store's number of instances.
    pub instance: usize,
    pub depth: i32,
    pub value: i64,
    pub op: Op,
}

#[derive(Clone, Debug)]
pub enum Op {
    /// Adds the value to a list on the heap.
    Push,
    /// Adds up that list and the number of frames that have returned.
    Sum,
    Grow,
    /// Exchanges the value with the first word of a page, which the value picks and which may be absent.
    Swap,
    /// Throws the value. The frame at depth 2 catches it, if there is one.
    Throw,
    Overflow,
    Host(HostOp),
    /// An async host function makes this call in the same store, or with none is pending once.
    Await(Option<Box<Call>>),
}

#[derive(Clone, Debug)]
pub enum HostOp {
    Collect,
    Fail,
    Panic,
    /// Calls into the same store, and passes any failure on.
    Reenter(Box<Call>),
    /// Takes steps in other stores.
    Visit(Vec<Step>),
    /// The same, while another thread is deep in a call into this store.
    Lend(Box<Call>, Vec<Step>),
}

impl Step {
    pub fn outermost(random: &mut Random, stores: &[usize]) -> Self {
        match random.below(30) {
            0 => Self::Compile {
                engine: random.below(2),
                salt: random.next() as u8,
            },
            _ => Self::new(random, stores, NESTING),
        }
    }

    fn new(random: &mut Random, stores: &[usize], room: usize) -> Self {
        let store = random.pick(stores);
        let others: Vec<_> = stores.iter().copied().filter(|&s| s != store).collect();
        match random.below(20) {
            0 => Self::Instantiate(store),
            1 => Self::Renew(store),
            2 => Self::Collect(store),
            3 => Self::Grow(store),
            4..=7 => Self::Suspend {
                store,
                call: Call::suspending(random),
                meanwhile: Self::several(random, &others, room),
                finish: random.below(2) == 0,
            },
            8..=10 => {
                let (left, right) = stores.split_at(random.below(stores.len()));
                Self::Threads([left, right].map(|stores| Self::several(random, stores, room)))
            }
            _ => Self::Call(store, Call::new(random, &others, room)),
        }
    }

    fn several(random: &mut Random, stores: &[usize], room: usize) -> Vec<Self> {
        if stores.is_empty() || room == 0 {
            return Vec::new();
        }
        let count = 1 + random.below(3);
        let step = |_| Self::new(random, stores, room - 1);
        (0..count).map(step).collect()
    }
}

impl Call {
    fn new(random: &mut Random, others: &[usize], room: usize) -> Self {
        let inner = |random: &mut Random, others| Box::new(Self::new(random, others, room - 1));
        let op = match random.below(if room == 0 { 12 } else { 21 }) {
            0 | 1 => Op::Push,
            2 | 3 => Op::Sum,
            4 => Op::Grow,
            5 | 6 => Op::Swap,
            7 => Op::Throw,
            8 => Op::Overflow,
            9 => Op::Host(HostOp::Collect),
            10 => Op::Host(HostOp::Fail),
            11 => Op::Host(HostOp::Panic),
            12..=14 => Op::Host(HostOp::Reenter(inner(random, others))),
            15..=17 => Op::Host(HostOp::Visit(Step::several(random, others, room))),
            _ => {
                let (lent, kept) = others.split_at(others.len() / 2);
                let call = inner(random, lent);
                Op::Host(HostOp::Lend(call, Step::several(random, kept, room)))
            }
        };
        Self::of(op, random)
    }

    /// A call that is pending exactly once.
    fn suspending(random: &mut Random) -> Self {
        let inner = (random.below(3) == 0).then(|| Box::new(Self::suspending(random)));
        Self::of(Op::Await(inner), random)
    }

    fn of(op: Op, random: &mut Random) -> Self {
        Self {
            instance: random.below(12),
            depth: random.pick(&[0, 1, 2, 3, 8, 40]),
            value: random.next() as i64,
            op,
        }
    }
}
