//! Seven assertions about the op table's column of observer classes.
//!
//! The compiler already makes a row have exactly one class, from a closed set. These hold the column
//! against a list of opcodes from elsewhere, and each is shown to fail on a mutation that it alone
//! catches. Whether each class is the right one is for the interpreter's poisoning build to find.

use std::collections::{BTreeMap, BTreeSet};

use breakeven_module::{OPS, Observer};

use crate::opcodes::wasmparser_operators;

const OPCODE_FLOOR: usize = 570;
const READS_FLOOR: usize = 17;

/// Parts of a name which say that an opcode runs other code, unwinds, allocates or blocks.
const SUSPECT: [&str; 5] = ["call", "throw", "_new", "_grow", "_wait"];

/// The suspect opcodes that are not `READS`, and why.
const EXEMPTIONS: [(&str, &str); 2] = [
    (
        "memory_atomic_wait32",
        "it blocks, but needs its position only to report a trap",
    ),
    (
        "memory_atomic_wait64",
        "it blocks, but needs its position only to report a trap",
    ),
];

#[derive(Clone)]
struct Census {
    /// The opcodes, according to wasmparser.
    opcodes: BTreeSet<String>,
    classes: BTreeMap<String, &'static str>,
    exemptions: BTreeSet<&'static str>,
}

impl Census {
    fn take() -> Self {
        Self {
            opcodes: wasmparser_operators()
                .into_iter()
                .map(|(_, name, _)| name)
                .collect(),
            classes: OPS
                .iter()
                .map(|info| (info.name.into(), info.observer.name()))
                .collect(),
            exemptions: EXEMPTIONS.iter().map(|&(name, _)| name).collect(),
        }
    }

    fn count(&self, class: &str) -> usize {
        self.classes
            .values()
            .filter(|&&other| other == class)
            .count()
    }

    fn reclass(&mut self, name: &str, class: &'static str) {
        self.classes.insert(name.into(), class);
    }

    fn remove(&mut self, name: &str) {
        self.opcodes.remove(name);
        self.classes.remove(name);
    }

    fn failures(&self) -> Vec<&'static str> {
        ASSERTIONS
            .iter()
            .filter(|assertion| !(assertion.holds)(self))
            .map(|assertion| assertion.claim)
            .collect()
    }
}

struct Assertion {
    claim: &'static str,
    holds: fn(&Census) -> bool,
    mutation: fn(&mut Census),
}

const ASSERTIONS: &[Assertion] = &[
    Assertion {
        claim: "the population is not empty, in any class",
        holds: |census| {
            Observer::ALL
                .iter()
                .all(|class| census.count(class.name()) > 0)
        },
        mutation: |census| {
            census
                .classes
                .values_mut()
                .filter(|class| **class == "WRITES")
                .for_each(|class| *class = "NONE")
        },
    },
    Assertion {
        claim: "no class lacks its opcode",
        holds: |census| {
            census
                .classes
                .keys()
                .all(|name| census.opcodes.contains(name))
        },
        mutation: |census| census.reclass("i32_frobnicate", "NONE"),
    },
    Assertion {
        claim: "no opcode lacks its class",
        holds: |census| {
            census
                .opcodes
                .iter()
                .all(|name| census.classes.contains_key(name))
        },
        mutation: |census| _ = census.classes.remove("i32_add"),
    },
    Assertion {
        claim: "the vocabulary is closed",
        holds: |census| {
            census
                .classes
                .values()
                .all(|class| ["READS", "WRITES", "DIAG", "NONE"].contains(class))
        },
        mutation: |census| census.reclass("i32_add", "MAYBE"),
    },
    Assertion {
        claim: "the exemptions are exactly the suspect opcodes that are not READS",
        holds: |census| {
            let is_suspect = |name: &str| SUSPECT.iter().any(|part| name.contains(part));
            let excused = census
                .classes
                .iter()
                .filter(|&(name, &class)| is_suspect(name) && class != "READS");
            excused.map(|(name, _)| name).eq(&census.exemptions)
        },
        mutation: |census| census.reclass("memory_atomic_wait32", "READS"),
    },
    Assertion {
        claim: "the opcodes reach their floor",
        holds: |census| census.opcodes.len() >= OPCODE_FLOOR,
        mutation: |census| census.remove("i32_add"),
    },
    Assertion {
        claim: "READS reaches its floor",
        holds: |census| census.count("READS") >= READS_FLOOR,
        mutation: |census| {
            census.reclass("call", "NONE");
            census.exemptions.insert("call");
        },
    },
];

#[test]
fn all_seven_assertions_hold() {
    assert_eq!(ASSERTIONS.len(), 7);
    assert_eq!(Census::take().failures(), [] as [&str; 0]);
}

#[test]
fn each_assertion_alone_fails_on_its_mutation() {
    for assertion in ASSERTIONS {
        let mut census = Census::take();
        (assertion.mutation)(&mut census);
        assert_eq!(census.failures(), [assertion.claim]);
    }
}
