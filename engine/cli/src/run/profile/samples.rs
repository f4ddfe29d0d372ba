//! The stacks that have been seen, and when.

use std::collections::HashMap;
use std::time::{Duration, Instant, SystemTime};

use breakeven::info::demangle;
use breakeven::{FrameInfo, Module};

/// The innermost frames that a sample keeps, which bounds its cost.
pub const MOST_FRAMES: usize = 512;

/// The first stack, under all others. It has the first name, which is the program's.
const ROOT: usize = 0;

/// The name that stands for the frames past [`MOST_FRAMES`].
const LEFT_OUT: usize = 1;

/// A function on top of an earlier stack.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Stack {
    pub caller: Option<usize>,
    /// An index into [`Samples::names`].
    pub name: usize,
}

pub struct Sample {
    /// When it was taken, from [`Samples::started`].
    pub at: Duration,
    /// The time since the one before, all of which it stands for.
    pub weight: Duration,
    /// An index into [`Samples::stacks`].
    pub stack: usize,
}

pub struct Samples {
    pub started: SystemTime,
    pub interval: Duration,
    pub names: Vec<String>,
    pub stacks: Vec<Stack>,
    pub taken: Vec<Sample>,
    start: Instant,
    last: Instant,
    /// The main module, unless the program is a component, and then each other that has been seen.
    modules: Vec<Module>,
    /// By a module's place in `modules`, and a function's index in it.
    name_indices: HashMap<(usize, u32), usize>,
    stack_indices: HashMap<Stack, usize>,
}

impl Samples {
    pub fn new(program: &str, main: Option<&Module>, interval: Duration) -> Self {
        let root = Stack {
            caller: None,
            name: ROOT,
        };
        Self {
            started: SystemTime::now(),
            interval,
            names: vec![program.into(), "<outer frames>".into()],
            stacks: vec![root],
            taken: Vec::new(),
            start: Instant::now(),
            last: Instant::now(),
            modules: main.into_iter().cloned().collect(),
            name_indices: HashMap::new(),
            stack_indices: HashMap::new(),
        }
    }

    pub fn program(&self) -> &str {
        &self.names[ROOT]
    }

    /// Charges no sample with the time since the last.
    pub fn resume(&mut self) {
        self.last = Instant::now();
    }

    /// Adds a sample of `frames`, the innermost first.
    pub fn add(&mut self, frames: &[FrameInfo]) {
        let (at, weight) = (self.start.elapsed(), self.last.elapsed());
        let mut stack = match frames.len() {
            MOST_FRAMES => self.on_top(ROOT, LEFT_OUT),
            _ => ROOT,
        };
        for frame in frames.iter().rev() {
            let name = self.name(frame);
            stack = self.on_top(stack, name);
        }
        self.taken.push(Sample { at, weight, stack });
        self.resume();
    }

    fn on_top(&mut self, caller: usize, name: usize) -> usize {
        let caller = Some(caller);
        let stack = Stack { caller, name };
        *self.stack_indices.entry(stack).or_insert_with(|| {
            self.stacks.push(stack);
            self.stacks.len() - 1
        })
    }

    fn name(&mut self, frame: &FrameInfo) -> usize {
        let (module, func) = (frame.module(), frame.func_index());
        let known = (self.modules.iter()).position(|other| Module::same(module, other));
        let place = known.unwrap_or_else(|| {
            self.modules.push(module.clone());
            self.modules.len() - 1
        });
        *self.name_indices.entry((place, func)).or_insert_with(|| {
            let name = frame.func_name().filter(|name| !name.trim().is_empty());
            let name = name.map_or_else(|| format!("<function {func}>"), demangle);
            self.names.push(match (place, module.name()) {
                (0, _) => name,
                (_, Some(module)) => format!("{module}!{name}"),
                (_, None) => format!("<module {place}>!{name}"),
            });
            self.names.len() - 1
        })
    }
}
