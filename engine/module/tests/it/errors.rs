//! How modules are refused, and that no strategy changes it.

use breakeven_module::{ErrorKind, Proposal};

use crate::oracle::generate::{binary, leb, sized};
use crate::{decode, parse};

/// A module of functions with no parameters and no results.
pub fn with_bodies(bodies: &[&[u8]]) -> Vec<u8> {
    let code: Vec<u8> = bodies.iter().flat_map(|body| sized(body)).collect();
    binary(&[
        (1, &[1, 0x60, 0, 0]),
        (3, &sized(&vec![0; bodies.len()])),
        (10, &[leb(bodies.len()), code].concat()),
    ])
}

const VALID: &[u8] = &[0, 0x0b];
const INVALID: &[u8] = &[0, 0x6a, 0x0b];
const MALFORMED: &[u8] = &[0, 0xff, 0x0b];

#[test]
fn an_error_names_its_cause_function_and_offset() {
    let error = parse(
        "(func) (func (result i32) i32.const 1 i64.const 2 i32.add)",
        &[],
    )
    .unwrap_err();
    assert_eq!(
        error.to_string(),
        "type mismatch: instruction requires [i32 i32] but stack has [i32 i64] for `i32.add` \
         (in function 1, at byte offset 0x23)"
    );
    assert_eq!(
        (error.kind(), error.func(), error.offset()),
        (ErrorKind::Invalid, Some(1), 0x23)
    );
}

#[test]
fn a_defined_type_is_shown_by_its_index_in_the_module() {
    let text = "(type (array i8)) (type (struct)) (func (param (ref 0)) (result (ref null 1)) local.get 0)";
    assert!(
        parse(text, &[])
            .unwrap_err()
            .message()
            .contains("requires [(ref null 1)] but stack has [(ref 0)]")
    );
}

#[test]
fn a_module_that_is_both_malformed_and_invalid_is_malformed() {
    let kind = |bytes: &[u8]| decode(bytes, &[]).unwrap_err().kind();
    assert_eq!(kind(&with_bodies(&[INVALID, VALID])), ErrorKind::Invalid);
    assert_eq!(
        kind(&with_bodies(&[INVALID, MALFORMED])),
        ErrorKind::Malformed
    );
    assert_eq!(
        kind(&with_bodies(&[&[0, 0x6a, 0xff, 0x0b]])),
        ErrorKind::Malformed
    );
    let unknown_start: (u8, &[u8]) = (8, &[5]);
    assert_eq!(kind(&binary(&[unknown_start])), ErrorKind::Invalid);
    assert_eq!(
        kind(&binary(&[unknown_start, (11, &[1, 9])])),
        ErrorKind::Malformed
    );
}

#[test]
fn a_file_cut_short_anywhere_is_malformed_or_a_smaller_module() {
    let bytes = wat::parse_str(r#"(import "a" "b" (func)) (memory 1) (func (result f64) f64.const 1) (data (i32.const 0) "xy")"#).unwrap();
    let refused = (0..bytes.len()).filter_map(|len| decode(&bytes[..len], &[]).err());
    assert!(
        refused
            .inspect(|error| assert_eq!(error.kind(), ErrorKind::Malformed, "{error}"))
            .count()
            > 40
    );
}

#[test]
fn each_proposal_is_gated_by_its_own_flag() {
    let uses = [
        (Proposal::Simd, "(func (local v128))"),
        (
            Proposal::RelaxedSimd,
            "(func unreachable f32x4.relaxed_min drop)",
        ),
        (Proposal::TailCall, "(func return_call 0)"),
        (
            Proposal::ExtendedConst,
            "(global i32 (i32.add (i32.const 1) (i32.const 2)))",
        ),
        (Proposal::MultiMemory, "(memory 0) (memory 0)"),
        (Proposal::Memory64, "(table i64 0 funcref)"),
        (Proposal::FunctionReferences, "(func (param (ref func)))"),
        (Proposal::Exceptions, "(tag)"),
        (Proposal::Gc, "(type (struct))"),
        (Proposal::Threads, "(memory 1 1 shared)"),
        (
            Proposal::WideArithmetic,
            "(func unreachable i64.mul_wide_s drop drop)",
        ),
        (Proposal::CustomPageSizes, "(memory 1 (pagesize 1))"),
        (Proposal::LegacyExceptions, "(func try end)"),
    ];
    assert!(
        breakeven_module::Proposals::CORE
            .iter()
            .eq(uses.map(|(proposal, _)| proposal))
    );
    for (proposal, text) in uses {
        assert_eq!(
            Vec::from_iter(parse(text, &[]).unwrap().needs.iter()),
            [proposal]
        );
        let error = parse(text, &[&format!("{proposal}=off")]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Gated { proposal });
        assert!(
            error
                .to_string()
                .ends_with(&format!("pass --gate {proposal}=on")),
            "{error}"
        );
    }
}

#[test]
fn one_error_names_every_gate_that_is_in_the_way() {
    let error = parse(
        "(tag) (func (local v128) return_call 0)",
        &["simd=off", "exceptions=off"],
    )
    .unwrap_err();
    assert!(
        error
            .to_string()
            .ends_with("pass --gate simd=on --gate exceptions=on"),
        "{error}"
    );
}

#[test]
fn a_component_is_called_a_component() {
    let error = decode(b"\0asm\x0d\0\x01\0", &[]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert!(error.message().contains("is a component"), "{error}");
}

#[test]
fn threads_find_the_same_first_error_and_the_same_tables() {
    let long = [&[0], &[0x02, 0x40, 0x0c, 0, 0x0b].repeat(200)[..], &[0x0b]].concat();
    for bad in [&[][..], &[0], &[399], &[150, 151, 300], &[20, 390]] {
        let bodies: Vec<&[u8]> = (0..400)
            .map(|func| if bad.contains(&func) { INVALID } else { &long })
            .collect();
        let bytes = with_bodies(&bodies);
        let serial = decode(&bytes, &["endtable=eager"]);
        let parallel = decode(&bytes, &["endtable=eager", "parallel-validate=on"]);
        assert_eq!(
            parallel.as_ref().err().and_then(|error| error.func()),
            bad.first().copied()
        );
        assert_eq!(parallel.as_ref().err(), serial.as_ref().err());
        if let (Ok(serial), Ok(parallel)) = (serial, parallel) {
            assert!((0..400).all(|func| serial.side_table(func) == parallel.side_table(func)));
        }
    }
    // While one thread works through the first function, another finds the second's error.
    let slow = [&[0], &[0x01; 1 << 20][..], &INVALID[1..]].concat();
    let both = decode(&with_bodies(&[&slow, INVALID]), &["parallel-validate=on"]);
    assert_eq!(both.unwrap_err().func(), Some(0));
    let empty_last = with_bodies(&[vec![&long[..]; 400], vec![&[]]].concat());
    assert_eq!(
        decode(&empty_last, &["parallel-validate=on"])
            .unwrap_err()
            .func(),
        Some(400)
    );
}

#[test]
fn lazy_validation_refuses_a_body_only_when_it_is_needed() {
    let module = decode(
        &with_bodies(&[VALID, INVALID, MALFORMED]),
        &["lazy-validate=on"],
    )
    .unwrap();
    for _ in 0..2 {
        assert_eq!(
            module.ensure_valid(1).unwrap_err().kind(),
            ErrorKind::Invalid
        );
        assert_eq!(
            module.side_table(2).unwrap_err().kind(),
            ErrorKind::Malformed
        );
        assert_eq!(module.ensure_valid(0).unwrap().max_depth, 1);
    }
}
