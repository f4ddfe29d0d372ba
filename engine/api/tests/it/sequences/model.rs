//! What each step should give, worked out on one thread with no engine.

use std::collections::BTreeMap;

use breakeven::Trap;

use super::steps::{Call, HostOp, Op, STORES, Step};
use super::{Failure, Outcome, digest};

const MOST_PAGES: usize = 3;

struct Instance {
    salt: i64,
    /// Of the list's values, and 1 for each frame that has returned.
    sum: i64,
    /// The first word of each.
    pages: Vec<i64>,
}

impl Instance {
    fn new(salt: u8) -> Self {
        let salt = salt.into();
        let (sum, pages) = (0, vec![salt]);
        Self { salt, sum, pages }
    }

    fn grow(&mut self) -> i64 {
        if self.pages.len() == MOST_PAGES {
            return -1;
        }
        self.pages.push(0);
        self.pages.len() as i64 - 1
    }
}

pub struct Model<'a> {
    salts: [u8; 2],
    stores: [Vec<Instance>; STORES],
    /// The instance that threw last. No other has its tag.
    thrower: usize,
    /// How often each kind of thing has happened.
    counts: &'a mut BTreeMap<&'static str, u64>,
}

impl<'a> Model<'a> {
    pub fn new(counts: &'a mut BTreeMap<&'static str, u64>) -> Self {
        Self {
            salts: [0; 2],
            stores: [(); STORES].map(|()| vec![Instance::new(0)]),
            thrower: 0,
            counts,
        }
    }

    fn count(&mut self, kind: &'static str) {
        *self.counts.entry(kind).or_default() += 1;
    }

    pub fn step(&mut self, step: &Step) -> Outcome {
        self.count("steps");
        match *step {
            Step::Compile { engine, salt } => self.salts[engine] = salt,
            Step::Instantiate(store) => {
                self.stores[store].push(Instance::new(self.salts[store % 2]));
            }
            Step::Renew(store) => self.stores[store] = vec![Instance::new(self.salts[store % 2])],
            Step::Collect(_) => {}
            Step::Grow(store) => return Ok(self.stores[store].last_mut().unwrap().grow()),
            Step::Call(store, ref call) => return self.call(store, call, true),
            Step::Suspend {
                store,
                ref call,
                ref meanwhile,
                finish,
            } => {
                self.count(if finish { "resumed" } else { "dropped" });
                return digest([self.steps(meanwhile), self.call(store, call, finish)]);
            }
            Step::Threads(ref lists) => {
                self.count("pairs of threads");
                return digest(lists.each_ref().map(|steps| self.steps(steps)));
            }
        }
        Ok(0)
    }

    fn steps(&mut self, steps: &[Step]) -> Outcome {
        digest(steps.iter().map(|step| self.step(step)).collect::<Vec<_>>())
    }

    fn call(&mut self, store: usize, call: &Call, finish: bool) -> Outcome {
        self.count("calls");
        let index = call.instance % self.stores[store].len();
        let instance = &mut self.stores[store][index];
        let mut outcome = match &call.op {
            Op::Push => {
                instance.sum = instance.sum.wrapping_add(call.value);
                Ok(0)
            }
            Op::Sum => Ok(instance.sum),
            Op::Grow => Ok(instance.grow()),
            Op::Swap => match instance.pages.get_mut(call.value as usize % 4) {
                Some(word) => Ok(std::mem::replace(word, call.value)),
                None => Err(Failure::Trap(Trap::MemoryOutOfBounds)),
            },
            Op::Throw => {
                self.thrower = index;
                Err(Failure::Exception(call.value))
            }
            Op::Overflow => Err(Failure::Trap(Trap::StackOverflow)),
            Op::Host(op) => self.host(store, op),
            Op::Await(Some(inner)) => self.call(store, inner, finish),
            Op::Await(None) if finish => Ok(0),
            Op::Await(None) => Err(Failure::Dropped),
        };
        let instance = &mut self.stores[store][index];
        for depth in 0..=call.depth {
            if let (2, Err(Failure::Exception(value))) = (depth, outcome)
                && self.thrower == index
            {
                outcome = Ok(value);
            }
            if let Ok(result) = &mut outcome {
                let boxed = call.value.wrapping_add(depth.into());
                *result = (*result ^ instance.salt ^ call.value)
                    .rotate_left(7)
                    .wrapping_add(boxed);
                instance.sum = instance.sum.wrapping_add(1);
            }
        }
        outcome.inspect_err(|_| self.count("failed calls"))
    }

    fn host(&mut self, store: usize, op: &HostOp) -> Outcome {
        match op {
            HostOp::Collect => Ok(0),
            HostOp::Fail => Err(Failure::HostError),
            HostOp::Panic => Err(Failure::HostPanic),
            HostOp::Reenter(call) => self.call(store, call, true),
            HostOp::Visit(steps) => self.steps(steps),
            HostOp::Lend(call, steps) => {
                self.count("lent stores");
                digest([self.steps(steps), self.call(store, call, true)])
            }
        }
    }
}
