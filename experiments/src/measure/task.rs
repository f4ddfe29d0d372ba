//! What a cell runs: a program, all that it is given, and what is expected of it.

use std::path::PathBuf;

use crate::record::Cell;

/// What stands for the work size in a command, an argument, a variable or an input's name.
pub const WORK: &str = "{n}";

/// What a cell runs.
#[derive(Clone, Debug, Default)]
pub struct Task {
    /// The cell as the record has it. Its `output` is the answer expected, once one is known.
    pub cell: Cell,
    /// The module, for an engine.
    pub module: PathBuf,
    /// What it is given, and how it should end.
    pub program: Program,
    /// Whether its owner chose its work sizes, so that a search stays between them.
    pub is_bounded: bool,
    /// The fuel after which a run is stopped, whatever it has printed by then.
    pub fuel: Option<i64>,
    /// How many runs in a row make a sample, if a cost is repaid over several.
    pub runs: Option<i64>,
    /// How many untimed runs fill the cache before the first sample.
    pub warm: u16,
    /// The hashes of its output files, once one run has written them.
    pub written: Option<Vec<String>>,
}

/// What a program is given, and how it should end.
#[derive(Clone, Debug)]
pub struct Program {
    /// Its arguments. The work size comes before them, unless [`WORK`] places it.
    pub args: Vec<String>,
    /// The engine's options, by their names in `lab.toml`.
    pub options: Vec<(String, String)>,
    /// The folders that it gets, each as a copy.
    pub dirs: Vec<Dir>,
    /// Its standard input.
    pub input: Option<PathBuf>,
    /// Its exit status; none, if any will do.
    pub status: Option<i32>,
    /// The files that every run must leave the same.
    pub outputs: Vec<PathBuf>,
    /// Whether its standard output differs from run to run.
    pub varies: bool,
    /// The operation whose latency is guarded, if it reports several.
    pub latency: Option<String>,
}

/// A folder for a guest.
#[derive(Clone, Debug)]
pub struct Dir {
    /// Where it is, with no link in the path.
    pub host: PathBuf,
    /// What the guest calls it.
    pub guest: String,
}

impl Default for Program {
    fn default() -> Self {
        Self {
            args: Vec::new(),
            options: Vec::new(),
            dirs: Vec::new(),
            input: None,
            status: Some(0),
            outputs: Vec::new(),
            varies: false,
            latency: None,
        }
    }
}

impl Program {
    /// Whether it says where the work size goes.
    pub fn places_work(&self) -> bool {
        let mut texts = (self.args.iter()).chain(self.options.iter().map(|option| &option.1));
        texts.any(|text| text.contains(WORK)) || self.has_input_by_size()
    }

    /// Whether each size has an input file of its own, so that there is none for other sizes.
    pub fn has_input_by_size(&self) -> bool {
        (self.input.iter()).any(|path| path.to_string_lossy().contains(WORK))
    }
}

impl Task {
    /// The same workload at another work size, whose answer is not known beforehand.
    pub fn at_size(&self, size: String, work: i64) -> Self {
        let cell = Cell {
            size,
            work: Some(work),
            units: None,
            output: None,
            ..self.cell.clone()
        };
        Self {
            cell,
            written: None,
            ..self.clone()
        }
    }

    /// Text with the work size in place of [`WORK`].
    pub fn sized(&self, text: &str) -> String {
        (self.cell.work).map_or(text.into(), |work| text.replace(WORK, &work.to_string()))
    }

    /// All of its arguments.
    pub fn args(&self) -> Vec<String> {
        let first = self.cell.work.filter(|_| !self.program.places_work());
        let rest = self.program.args.iter().map(|arg| self.sized(arg));
        first.iter().map(i64::to_string).chain(rest).collect()
    }

    /// Its standard input.
    pub fn input(&self) -> Option<PathBuf> {
        let path = self.program.input.as_ref()?;
        Some(
            path.to_str()
                .map_or(path.clone(), |path| self.sized(path).into()),
        )
    }
}
