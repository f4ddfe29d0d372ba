//! Solves random 3-SAT formulas with watched literals and clause learning.
//! The work is the number of formulas.

use guest::{Checksum, Rng};

const VARIABLES: usize = 24;
/// About 4.3 clauses a variable, where half of all formulas can be satisfied.
const CLAUSES: usize = 104;

/// Twice the variable, plus one if it is negated.
type Literal = usize;

#[derive(Clone, Copy, Default)]
struct Variable {
    /// Which of its literals is true.
    truth: Option<Literal>,
    level: usize,
    /// The clause that forced it.
    reason: usize,
    activity: f32,
}

struct Solver {
    clauses: Vec<Vec<Literal>>,
    /// For each literal, the clauses that have it in one of their first two places.
    watchers: Vec<Vec<usize>>,
    variables: Vec<Variable>,
    trail: Vec<Literal>,
    propagated: usize,
    /// The trail's length at each decision.
    decisions: Vec<usize>,
    conflicts: u32,
}

impl Solver {
    fn new() -> Self {
        Self {
            clauses: Vec::new(),
            watchers: vec![Vec::new(); 2 * VARIABLES],
            variables: vec![Variable::default(); VARIABLES],
            trail: Vec::new(),
            propagated: 0,
            decisions: Vec::new(),
            conflicts: 0,
        }
    }

    fn add(&mut self, clause: Vec<Literal>) -> usize {
        if let [first, second, ..] = clause[..] {
            self.watchers[first].push(self.clauses.len());
            self.watchers[second].push(self.clauses.len());
        }
        self.clauses.push(clause);
        self.clauses.len() - 1
    }

    fn assign(&mut self, literal: Literal, reason: usize) {
        let variable = &mut self.variables[literal / 2];
        variable.truth = Some(literal);
        variable.level = self.decisions.len();
        variable.reason = reason;
        self.trail.push(literal);
    }

    /// Returns a clause that has become false, if any has.
    fn propagate(&mut self) -> Option<usize> {
        while let Some(&assigned) = self.trail.get(self.propagated) {
            self.propagated += 1;
            let falsified = assigned ^ 1;
            let mut next = 0;
            while let Some(&index) = self.watchers[falsified].get(next) {
                let truth =
                    |literal: Literal| self.variables[literal / 2].truth.map(|t| t == literal);
                let clause = &mut self.clauses[index];
                if clause[0] == falsified {
                    clause.swap(0, 1);
                }
                if let Some(free) = (2..clause.len()).find(|&at| truth(clause[at]) != Some(false)) {
                    clause.swap(1, free);
                    self.watchers[clause[1]].push(index);
                    self.watchers[falsified].swap_remove(next);
                    continue;
                }
                let last_hope = clause[0];
                match truth(last_hope) {
                    Some(false) => return Some(index),
                    Some(true) => {}
                    None => self.assign(last_hope, index),
                }
                next += 1;
            }
        }
        None
    }

    /// The clause at the first unique implication point, its literals from the deepest level down.
    fn analyze(&mut self, mut conflict: usize) -> Vec<Literal> {
        let mut seen = [false; VARIABLES];
        let (mut learnt, mut open) = (Vec::new(), 0);
        let mut trail = self.trail.iter().rev();
        loop {
            for &literal in &self.clauses[conflict] {
                if !std::mem::replace(&mut seen[literal / 2], true) {
                    let variable = &mut self.variables[literal / 2];
                    variable.activity = 0.8 * variable.activity + self.conflicts as f32;
                    if variable.level == self.decisions.len() {
                        open += 1;
                    } else {
                        learnt.push(literal);
                    }
                }
            }
            let pivot = *trail.find(|&literal| seen[literal / 2]).expect("a cause");
            open -= 1;
            if open == 0 {
                learnt.push(pivot ^ 1);
                learnt.sort_by_key(|literal| std::cmp::Reverse(self.variables[literal / 2].level));
                return learnt;
            }
            conflict = self.variables[pivot / 2].reason;
        }
    }

    fn solve(&mut self) -> bool {
        loop {
            if let Some(conflict) = self.propagate() {
                if self.decisions.is_empty() {
                    return false;
                }
                self.conflicts += 1;
                let learnt = self.analyze(conflict);
                let level = learnt
                    .get(1)
                    .map_or(0, |second| self.variables[second / 2].level);
                self.propagated = self.decisions[level];
                self.decisions.truncate(level);
                for undone in self.trail.drain(self.propagated..) {
                    self.variables[undone / 2].truth = None;
                }
                let (forced, reason) = (learnt[0], self.add(learnt));
                self.assign(forced, reason);
                continue;
            }
            let free = self
                .variables
                .iter()
                .enumerate()
                .filter(|(_, v)| v.truth.is_none());
            let Some((busiest, _)) = free.max_by(|a, b| a.1.activity.total_cmp(&b.1.activity))
            else {
                return true;
            };
            self.decisions.push(self.trail.len());
            self.assign(2 * busiest, 0);
        }
    }
}

fn run(work: u32, sum: &mut Checksum) {
    let mut rng = Rng::default();
    for _ in 0..work {
        let mut solver = Solver::new();
        while solver.clauses.len() < CLAUSES {
            let [a, b, c] = [(); 3].map(|()| rng.below(2 * VARIABLES as u32) as Literal);
            if a / 2 != b / 2 && b / 2 != c / 2 && a / 2 != c / 2 {
                solver.add(vec![a, b, c]);
            }
        }
        let satisfiable = solver.solve();
        let holds = |literal: &Literal| solver.variables[literal / 2].truth == Some(*literal);
        assert!(!satisfiable || solver.clauses.iter().all(|clause| clause.iter().any(holds)));
        sum.add(u64::from(solver.conflicts) * 2 + u64::from(satisfiable));
    }
}

guest::main!(run);
