//! Past a limit the refusal names it; below, time and memory grow no faster than the module.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::time::Instant;

use breakeven_module::ErrorKind;
use breakeven_module::limits::{self, Limit};

use crate::decode;
use crate::errors::with_bodies;
use crate::oracle::generate::{binary, leb, sized};

thread_local!(static ALLOCATED: Cell<usize> = const { Cell::new(0) });

/// Counts the bytes that each thread asks for.
struct Counting;

#[global_allocator]
static COUNTING: Counting = Counting;

// SAFETY: it passes every call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.set(ALLOCATED.get() + layout.size());
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn allocated_by(job: impl FnOnce()) -> usize {
    let before = ALLOCATED.get();
    job();
    ALLOCATED.get() - before
}

fn repeated(count: usize, item: &[u8]) -> Vec<u8> {
    [leb(count), item.repeat(count)].concat()
}

fn one_body(parts: &[&[u8]]) -> Vec<u8> {
    with_bodies(&[&[&[0], &parts.concat()[..], &[0x0b]].concat()])
}

fn one_type(parts: &[&[u8]]) -> Vec<u8> {
    binary(&[(1, &[&[1], &parts.concat()[..]].concat())])
}

/// A module whose function has the first of `types` and the instructions `code`.
fn typed_body(types: &[u8], code: &[u8]) -> Vec<u8> {
    binary(&[
        (1, types),
        (3, &[1, 0]),
        (
            10,
            &[vec![1], sized(&[&[0], code, &[0x0b]].concat())].concat(),
        ),
    ])
}

type Generator = fn(usize) -> Vec<u8>;

const AT_THE_LIMIT: [(Limit, Generator); 9] = [
    (limits::PARAMS, |n| {
        one_type(&[&[0x60], &repeated(n, &[0x7f]), &[0]])
    }),
    (limits::RESULTS, |n| {
        one_type(&[&[0x60, 0], &repeated(n, &[0x7f])])
    }),
    (limits::FIELDS, |n| {
        one_type(&[&[0x5f], &repeated(n, &[0x7f, 0])])
    }),
    (limits::SUPERTYPES, |n| {
        let subtypes: Vec<u8> = (0..n as u8)
            .flat_map(|above| [0x50, 1, above, 0x5f, 0])
            .collect();
        binary(&[(1, &[leb(n + 1), vec![0x50, 0, 0x5f, 0], subtypes].concat())])
    }),
    (limits::MEMORIES, |n| binary(&[(5, &repeated(n, &[0, 0]))])),
    (limits::TABLES, |n| {
        binary(&[(4, &repeated(n, &[0x70, 0, 0]))])
    }),
    (limits::DATA_SEGMENTS, |n| {
        binary(&[(11, &repeated(n, &[1, 0]))])
    }),
    (limits::LOCALS, |n| {
        with_bodies(&[&[vec![1], leb(n), vec![0x7f, 0x0b]].concat()])
    }),
    (limits::FIXED_ARRAY, |n| {
        typed_body(
            &[2, 0x60, 0, 0, 0x5e, 0x7f, 0],
            &[vec![0, 0xfb, 8, 1], leb(n), vec![0x1a]].concat(),
        )
    }),
];

/// The limits that take too long to reach in an unoptimised build. They are only passed.
const PAST_THE_LIMIT: [(Limit, Generator); 11] = [
    (limits::GROUPS, |n| binary(&[(1, &repeated(n, &[0]))])),
    (limits::TYPES, |n| one_type(&[&[0x4e], &repeated(n, &[0])])),
    (limits::IMPORTS, |n| binary(&[(2, &repeated(n, &[0]))])),
    (limits::FUNCS, |n| binary(&[(3, &repeated(n, &[0]))])),
    (limits::GLOBALS, |n| binary(&[(6, &repeated(n, &[0]))])),
    (limits::EXPORTS, |n| binary(&[(7, &repeated(n, &[0]))])),
    (limits::TAGS, |n| binary(&[(13, &repeated(n, &[0]))])),
    (limits::ELEMENTS, |n| binary(&[(9, &repeated(n, &[0]))])),
    (limits::ELEMENT_ITEMS, |n| {
        binary(&[(9, &[vec![1, 1, 0], repeated(n, &[0])].concat())])
    }),
    (limits::BODY_BYTES, |n| with_bodies(&[&vec![0; n]])),
    (limits::OPERANDS, |n| {
        let types = [vec![1, 0x60, 0], repeated(1000, &[0x7f])].concat();
        typed_body(&types, &[0x10, 0].repeat(n.div_ceil(1000)))
    }),
];

#[test]
fn a_module_at_a_limit_is_accepted() {
    for (limit, shape) in AT_THE_LIMIT {
        assert_eq!(
            decode(&shape(limit.max as usize), &[]).err(),
            None,
            "{}",
            limit.what
        );
    }
}

#[test]
fn a_module_past_a_limit_is_told_which() {
    for (limit, shape) in AT_THE_LIMIT.into_iter().chain(PAST_THE_LIMIT) {
        let error = decode(&shape(limit.max as usize + 1), &[]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Limit, "{error}");
        assert!(
            error.message().contains(limit.what)
                && error.message().contains(&limit.max.to_string()),
            "{error}"
        );
    }
}

#[test]
fn the_manual_states_every_limit() {
    let manual = std::fs::read_to_string(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../docs/running/limits.md"
    ))
    .unwrap();
    for limit in limits::ALL {
        let row = format!("| {} | {} |", limit.what, limit.max);
        assert!(manual.replace([',', '`'], "").contains(&row), "{row}");
    }
}

#[test]
fn a_false_count_sizes_no_allocation() {
    for id in [1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13] {
        for (count, padding) in [(u32::MAX as usize, 0), (900_000, 0), (900_000, 900_000)] {
            let bytes = binary(&[(id, &[leb(count), vec![0xff; padding]].concat())]);
            let allocated = allocated_by(|| assert!(decode(&bytes, &[]).is_err()));
            assert!(
                allocated < 2 * bytes.len() + (2 << 20) * usize::from(padding > 0) + 20_000,
                "section {id}: {allocated}"
            );
        }
    }
}

/// Modules of about `n` items, in shapes that a careless validator would take `n²` steps on.
const AWKWARD: [(&str, Generator); 11] = [
    ("deep nesting", |n| {
        one_body(&[&[0x02, 0x40].repeat(n), &[0x0b].repeat(n)])
    }),
    ("deep nesting over operands", |n| {
        one_body(&[&[0x41, 0, 0x02, 0x40].repeat(n), &[0x0b, 0x1a].repeat(n)])
    }),
    ("far branches", |n| {
        one_body(&[
            &[0x02, 0x40].repeat(n),
            &[vec![0x0c], leb(n)].concat().repeat(n),
            &[0x0b].repeat(n),
        ])
    }),
    ("a chain of else", |n| {
        one_body(&[
            &[0x41, 0, 0x04, 0x40, 0x0c, 0, 0x05].repeat(n),
            &[0x0b].repeat(n),
        ])
    }),
    ("a huge br_table", |n| {
        one_body(&[&[0x02, 0x40, 0x41, 0, 0x0e], &repeated(n, &[1]), &[0, 0x0b]])
    }),
    ("a tall stack", |n| {
        one_body(&[&[0x41, 0].repeat(n), &[0x1a].repeat(n)])
    }),
    ("one vast function", |n| {
        one_body(&[&[0x41, 0, 0x45, 0x0d, 0].repeat(n)])
    }),
    ("functions of 50,000 locals", |n| {
        with_bodies(&vec![
            &[
                1, 0xd0, 0x86, 3, 0x7f, 0x20, 0xcf, 0x86, 3, 0x1a, 0x0b
            ][..];
            n
        ])
    }),
    ("distinct types", |n| {
        // A padded index is positive whatever its top bit.
        let refer = |to: usize| {
            [
                vec![0x5e, 0x63],
                (0..4)
                    .map(|group| (to >> (7 * group)) as u8 | 0x80)
                    .collect(),
                vec![0, 0],
            ]
            .concat()
        };
        binary(&[(
            1,
            &[leb(n + 1), vec![0x5f, 0], (0..n).flat_map(refer).collect()].concat(),
        )])
    }),
    ("allocations of a wide struct", |n| {
        let types = [vec![2, 0x60, 0, 0, 0x5f], repeated(10_000, &[0x7f, 0])].concat();
        typed_body(&types, &[0xfb, 1, 1, 0x1a, 0, 0xfb, 0, 1, 0x1a].repeat(n))
    }),
    ("exports", |n| {
        let export = |index: usize| [sized(index.to_string().as_bytes()), vec![2, 0]].concat();
        binary(&[
            (5, &[1, 0, 0]),
            (7, &[leb(n), (0..n).flat_map(export).collect()].concat()),
        ])
    }),
];

#[test]
fn memory_is_linear_on_awkward_shapes() {
    for (name, shape) in AWKWARD {
        let bytes = shape(20_000);
        let allocated = allocated_by(|| _ = decode(&bytes, &["endtable=eager"]).unwrap());
        assert!(
            allocated < 150 * bytes.len(),
            "{name}: {allocated} bytes for {}",
            bytes.len()
        );
    }
}

#[test]
#[ignore = "prints timings; run it with --release and --nocapture"]
fn time_on_awkward_shapes() {
    for (name, shape) in AWKWARD {
        let [small, large] = [70_000, 700_000].map(|n| {
            let bytes = shape(n);
            let time = |_| {
                let start = Instant::now();
                let _module = decode(&bytes, &["endtable=eager"]).unwrap();
                start.elapsed()
            };
            (0..3).map(time).min().unwrap().as_nanos() as f64 / bytes.len() as f64
        });
        println!("| {name} | {small:.1} | {large:.1} |");
    }
}
