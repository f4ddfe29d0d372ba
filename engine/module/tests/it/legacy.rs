//! Legacy exceptions: their refusals, and the size and offsets of their translations.

use breakeven_module::{ErrorKind, Op, Proposal, Proposals, limits};

use crate::{decode, parse};

#[test]
fn a_module_needs_the_gate_and_no_proposal_that_only_its_translation_uses() {
    let text = "(tag (param i32 i32)) (func try catch 0 rethrow 0 end)";
    let proposal = Proposal::LegacyExceptions;
    let error = parse(text, &["legacy-exceptions=off"]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Gated { proposal });
    let needs = Proposals::NONE.with(proposal).with(Proposal::Exceptions);
    assert_eq!(
        parse(text, &["function-references=off"]).unwrap().needs,
        needs
    );
}

#[test]
fn misplaced_clauses_are_malformed_and_wrong_labels_invalid() {
    use ErrorKind::{Invalid, Malformed};
    for (text, kind) in [
        ("(func catch_all)", Malformed),
        ("(func try catch_all catch 0 end)", Malformed),
        ("(func try catch 0 delegate 0)", Malformed),
        ("(func try else end)", Malformed),
        ("(func try delegate 1)", Invalid),
        ("(func try rethrow 0 end)", Invalid),
        ("(func try catch 1 end)", Invalid),
        ("(global i32 try (result i32) i32.const 0 end)", Invalid),
    ] {
        let error = parse(&format!("(tag) {text}"), &[]).unwrap_err();
        assert_eq!(error.kind(), kind, "{text}: {error}");
    }
}

#[test]
fn an_error_has_its_offset_in_the_module_even_when_validation_is_put_off() {
    let bytes = wat::parse_str("(tag) (func try catch 0 rethrow 0 i64.eqz i64.eqz end)").unwrap();
    let lazy = decode(&bytes, &["lazy-validate=on"]).unwrap();
    let error = decode(&bytes, &[]).unwrap_err();
    assert_eq!(error.offset(), bytes.len() - 3);
    assert_eq!(lazy.ensure_valid(0).unwrap_err(), error);
}

#[test]
fn translations_grow_no_faster_than_their_bodies() {
    let count = 20_000;
    let delegates: String = (0..count).map(|n| format!("try delegate {n} ")).collect();
    for code in [
        [
            "try ".repeat(count),
            delegates,
            "catch 0 drop end ".repeat(count),
        ]
        .concat(),
        ["try catch 0 rethrow 0 ", "end "]
            .map(|part| part.repeat(count))
            .concat(),
        format!("try {} end", "catch 0 br 1 ".repeat(count)),
    ] {
        let module = parse(&format!("(tag (param i32)) (func {code})"), &[]).unwrap();
        assert!(module.code(0).len() < 8 * module.body(0).span.len());
    }
}

#[test]
fn a_function_with_the_most_locals_can_still_rethrow() {
    let most = limits::LOCALS.max as usize;
    let nested = |count| {
        let code = ["try catch_all rethrow 0 ", "end "].map(|part| part.repeat(count));
        let locals = "i32 ".repeat(most);
        parse(&format!("(func (local {locals}) {})", code.concat()), &[])
    };
    let room = limits::LOCALS_AND_RETHROWS.max as usize - most;
    let module = nested(room).unwrap();
    let error = nested(room + 1).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit);
    assert!(error.offset() < module.bytes.len());
}

#[test]
fn other_bodies_run_from_the_module_and_translations_lie_where_any_thread_would_put_them() {
    let text = "(tag) (func try catch_all end) (func nop) (func try call 1 catch 0 end)";
    let eager = parse(text, &[]).unwrap();
    let lazy = parse(text, &["lazy-validate=on"]).unwrap();
    for func in [2, 1, 0] {
        assert_eq!(lazy.ensure_valid(func).unwrap(), eager.facts(func));
        assert_eq!(eager.func_at(eager.code(func).end - 1), Some(func));
    }
    assert_eq!(eager.code(1), eager.body(1).span);
    let mut reader = eager.reader(eager.facts(1).code_start);
    reader.seek(eager.facts(2).code_start);
    assert_eq!(reader.op(), Op::Block);
}
