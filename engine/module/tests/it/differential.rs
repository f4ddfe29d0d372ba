//! The validator against wasmparser, on seeded random modules. `just fuzz` runs many more.

use fastrand::Rng;

use crate::oracle::{compare, generate, soup};

#[test]
fn generated_modules_are_valid_with_the_same_facts() {
    for seed in 0..150 {
        let module = generate::smith(&mut Rng::with_seed(seed), |_| {});
        assert!(compare(&module.to_bytes()), "seed {seed}");
    }
}

#[test]
fn damaged_modules_get_the_same_verdict() {
    let mut verdicts = [0; 2];
    for seed in 0..60 {
        let mut rng = Rng::with_seed(seed);
        let bytes = generate::smith(&mut rng, |_| {}).to_bytes();
        for _ in 0..20 {
            verdicts[usize::from(compare(&generate::mutate(&mut rng, &bytes)))] += 1;
        }
    }
    assert!(verdicts.iter().all(|&count| count > 50), "{verdicts:?}");
}

#[test]
fn each_next_instruction_gets_the_same_verdict() {
    let valid: usize = (0..32)
        .map(|seed| soup::grow(&mut Rng::with_seed(seed), 100, compare))
        .sum();
    assert!((800..2400).contains(&valid), "{valid} of 3200");
}

#[test]
fn branches_that_move_many_operands_have_wide_entries() {
    for (keep, drop) in [(0, 126), (1, 126), (0, 127), (1, 127), (2, 1), (300, 300)] {
        let (types, push) = ("i32 ".repeat(keep), "i32.const 0 ".repeat(keep + drop));
        let text = format!(
            "(func (result {types}) (block (result {types}) {push} i32.const 0 br_if 0 br 1)
               (loop (param {types}) {push} br 0) unreachable)"
        );
        // Two functions, because each counts its wide entries from its own first.
        let bytes = wat::parse_str(format!("(module {text} {text})")).unwrap();
        assert!(compare(&bytes));
        let module = crate::decode(&bytes, &["endtable=lazy"]).unwrap();
        assert_eq!(
            module.side_table(1).unwrap().unwrap().wide.is_empty(),
            keep + drop <= 126 && keep <= 1
        );
    }
}

#[test]
fn numbers_of_every_length_get_the_same_verdict() {
    // What comes before the number: the constants, a load's offset, a local, a label and a function.
    let uses: [&[u8]; 6] = [
        &[0x41],
        &[0x42],
        &[0x41, 0, 0x28, 2],
        &[0x20],
        &[0x0c],
        &[0x10],
    ];
    for (before, len) in uses
        .into_iter()
        .flat_map(|before| (0..11).map(move |len| (before, len)))
    {
        for last in [0, 1, 2, 7, 8, 0x0f, 0x10, 0x40, 0x77, 0x78, 0x7f] {
            let body = [&[1, 1, 0x7f], before, &vec![0x80; len], &[last, 0, 0x0b]].concat();
            let code = [vec![1], generate::sized(&body)].concat();
            compare(&generate::binary(&[
                (1, &[1, 0x60, 0, 0]),
                (3, &[1, 0]),
                (5, &[1, 0, 0]),
                (10, &code),
            ]));
        }
    }
}
