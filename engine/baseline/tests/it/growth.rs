//! Code grows in step with a function, whatever its shape.

use crate::{COUNTING, compile};

fn each(count: usize, text: impl Fn(usize) -> String) -> String {
    (0..count).map(text).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_linear(body: impl Fn(usize) -> String) {
    let [small, large] = [200, 1600].map(|size| {
        let text = format!(
            "(func (param i32) (local {}) {})",
            "i32 ".repeat(size),
            body(size)
        );
        compile(&text, "on", COUNTING).unwrap().bytes.len()
    });
    // Eight times the size, and up to twice that for longer offsets. A square would be 64 times.
    assert!(
        large > 4 * small && large < 16 * small,
        "{small} bytes became {large}"
    );
}

#[test]
fn with_many_locals_in_deeply_nested_loops() {
    assert_linear(|size| {
        let open = each(size, |at| {
            format!(
                "loop local.get {at} i32.const 1 i32.add local.set {}",
                at + 1
            )
        });
        format!(
            "{open} {}",
            each(size, |at| format!(
                "local.get {at} br_if {} end",
                (size - at) / 2
            ))
        )
    });
}

#[test]
fn with_many_loops_above_many_operands() {
    assert_linear(|size| {
        let operands = each(size, |at| format!("local.get {at}"));
        format!(
            "{operands} {} return",
            "loop local.get 0 br_if 0 end ".repeat(size)
        )
    });
}

#[test]
fn with_many_handlers_around_many_calls() {
    assert_linear(|size| {
        format!(
            "{} {}",
            "try_table (catch_all 0) local.get 0 call 0 ".repeat(size),
            "end ".repeat(size)
        )
    });
}

#[test]
fn a_function_that_would_swell_is_declined() {
    let results = format!("(result {})", "i64 ".repeat(1000));
    let branches = "local.get 0 br_if 0 ".repeat(200);
    let text = format!("(func (param i32) {results} local.get 0 call 0 {branches})");
    assert_eq!(
        compile(&text, "on", COUNTING).unwrap_err().reason(),
        "its code would be too large"
    );
}
