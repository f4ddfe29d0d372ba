//! Checks that are made of every row of the op table.

use std::collections::BTreeSet;

use breakeven_module::{Immediates, OPS, Observer, Op, OpInfo, Operand};

use crate::support::{Guest, every_mode, settings};

const ITEMS: &str = r#"
    (type $s (struct (field (mut i32)) (field (mut i8))))
    (type $a (array (mut i32))) (type $b (array (mut i8))) (type $r (array (mut funcref)))
    (type $f (func))
    (import "" "" (func $probe))
    (memory 1 1 shared) (table 2 funcref) (elem (i32.const 0) func $probe $leaf) (tag $t)
    (elem $e func $leaf) (data $d "data") (global $g (mut i32) (i32.const 0))
    (func $leaf) (func $pair (result i32 i32) i32.const 0 i32.const 0)
    (func $tail return_call $leaf)
    (func $tail_indirect (return_call_indirect (i32.const 1)))
    (func $tail_ref (return_call_ref $f (ref.func $leaf)))
    (func $early return)
"#;

/// Statements for the opcodes whose operands the table leaves open. None traps.
const STATEMENTS: &str = "
    nop
    block block block end end end
    loop end
    (if (i32.const 1) (then) (else nop))
    (if (i32.const 0) (then) (else nop))
    (block br 0)
    (block (i32.const 0) br 0)
    (block (br_if 0 (i32.const 0)))
    (block (br_if 0 (i32.const 1)))
    (block (br_table 0 0 (i32.const 0)))
    (local.set 0 (i32.const 2)) (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1)))))
    (block (drop (br_on_null 0 (ref.null any))))
    (drop (block (result anyref) (br_on_non_null 0 (ref.null any)) (ref.null any)))
    (drop (block (result anyref) (br_on_cast 0 anyref i31ref (ref.null any))))
    (drop (block (result anyref) (br_on_cast_fail 0 anyref i31ref (ref.null any))))
    call $leaf call $early
    call $leaf call $early
    call $pair drop drop
    (call_indirect (i32.const 1))
    (call_ref $f (ref.func $leaf))
    call $tail call $tail_indirect call $tail_ref
    (try_table)
    (block (try_table (catch $t 0) (throw $t)))
    (block (try_table (catch_all 0) (throw_ref (block (result exnref) (try_table (catch_all_ref 0) (throw $t)) unreachable))))
    (drop (select (local.get 0) (local.get 0) (i32.const 0)))
    (drop (select (result i32) (local.get 0) (i32.const 1000) (i32.const 0)))
    (local.set 200 (local.tee 200 (local.get 200)))
    (local.set 0 (i32.add (local.get 0) (i32.const 1)))
    (global.set $g (global.get $g))
    (drop (f32x4.add (v128.const i64x2 0 0) (f32x4.mul (v128.const i64x2 0 0) (v128.const i64x2 0 0))))
    (drop (i32.load offset=1000 (i32.const 0)))
    (memory.copy (i32.const 0) (i32.const 8) (i32.const 8))
    (memory.fill (i32.const 0) (i32.const 0) (i32.const 8))
    (table.set (i32.const 1) (table.get (i32.const 1)))
    (drop (table.grow (ref.null func) (i32.const 0)))
    (table.fill (i32.const 0) (ref.null func) (i32.const 0))
    (drop (ref.is_null (ref.as_non_null (ref.func $leaf))))
    (drop (ref.eq (ref.null eq) (ref.null eq)))
    (drop (struct.get $s 0 (struct.new $s (i32.const 0) (i32.const 0))))
    (drop (struct.get_s $s 1 (struct.new_default $s))) (drop (struct.get_u $s 1 (struct.new_default $s)))
    (struct.set $s 0 (struct.new_default $s) (i32.const 0))
    (drop (array.get $a (array.new $a (i32.const 0) (i32.const 1)) (i32.const 0)))
    (drop (array.get_s $b (array.new_default $b (i32.const 1)) (i32.const 0)))
    (drop (array.get_u $b (array.new_fixed $b 1 (i32.const 1)) (i32.const 0)))
    (array.set $a (array.new_default $a (i32.const 1)) (i32.const 0) (i32.const 0))
    (drop (array.len (array.new_data $b $d (i32.const 0) (i32.const 0))))
    (array.fill $a (array.new_fixed $a 0) (i32.const 0) (i32.const 0) (i32.const 0))
    (array.copy $a $a (array.new_fixed $a 0) (i32.const 0) (array.new_fixed $a 0) (i32.const 0) (i32.const 0))
    (array.init_data $a $d (array.new_fixed $a 0) (i32.const 0) (i32.const 0) (i32.const 0))
    (array.init_elem $r $e (array.new_elem $r $e (i32.const 0) (i32.const 0)) (i32.const 0) (i32.const 0) (i32.const 0))
    (drop (ref.test (ref i31) (ref.null any))) (drop (ref.test i31ref (ref.null any)))
    (drop (i31.get_s (ref.cast (ref i31) (ref.i31 (i32.const 0)))))
    (drop (i31.get_u (ref.cast i31ref (any.convert_extern (extern.convert_any (ref.i31 (i32.const 0)))))))
";

/// For the same opcodes, statements whose last opcode traps.
const TRAPS: &str = "
    unreachable
    (call_indirect (i32.const 9))
    (return_call_indirect (i32.const 9))
    (call_ref $f (ref.null $f))
    (return_call_ref $f (ref.null $f))
    (throw_ref (ref.null exn))
    (table.get (i32.const 9))
    (table.set (i32.const 9) (ref.null func))
    (table.fill (i32.const 9) (ref.null func) (i32.const 9))
    (ref.as_non_null (ref.null any))
    (struct.get $s 0 (ref.null $s))
    (struct.get_s $s 1 (ref.null $s))
    (struct.get_u $s 1 (ref.null $s))
    (struct.set $s 0 (ref.null $s) (i32.const 0))
    (array.new_default $a (i32.const -1))
    (array.new $a (i32.const 0) (i32.const -1))
    (array.new_data $a $d (i32.const 9) (i32.const 9))
    (array.new_elem $r $e (i32.const 9) (i32.const 9))
    (array.get $a (ref.null $a) (i32.const 0))
    (array.get_s $b (ref.null $b) (i32.const 0))
    (array.get_u $b (ref.null $b) (i32.const 0))
    (array.set $a (ref.null $a) (i32.const 0) (i32.const 0))
    (array.len (ref.null $a))
    (array.fill $a (ref.null $a) (i32.const 0) (i32.const 0) (i32.const 0))
    (array.copy $a $a (ref.null $a) (i32.const 0) (ref.null $a) (i32.const 0) (i32.const 0))
    (array.init_data $a $d (ref.null $a) (i32.const 0) (i32.const 0) (i32.const 0))
    (array.init_elem $r $e (ref.null $r) (i32.const 0) (i32.const 0) (i32.const 0))
    (ref.cast (ref i31) (ref.null any))
    (ref.cast structref (ref.i31 (i32.const 0)))
    (i31.get_s (ref.null i31))
    (i31.get_u (ref.null i31))
";

fn lines(text: &str) -> impl Iterator<Item = String> {
    text.trim().lines().map(str::to_owned)
}

fn type_name(operand: Operand) -> String {
    format!("{operand:?}").to_lowercase().replace("addr", "i32")
}

fn has_fixed_signature(info: &&OpInfo) -> bool {
    !info
        .params
        .iter()
        .chain(info.results)
        .any(|&operand| operand == Operand::Varies)
}

/// The opcode after its operands, which make it trap if it can and `traps`, and otherwise not.
fn expression(info: &OpInfo, traps: bool) -> String {
    let is_bulk = info.params.len() == 3;
    let operand = |&operand| match operand {
        Operand::V128 => "v128.const i64x2 1 1 ".to_owned(),
        Operand::Addr if traps => "i32.const -16 ".to_owned(),
        Operand::Addr => "i32.const 0 ".to_owned(),
        Operand::F32 | Operand::F64 if traps => format!("{}.const nan ", type_name(operand)),
        _ => format!(
            "{}.const {} ",
            type_name(operand),
            u8::from(!traps && !is_bulk)
        ),
    };
    let immediates = match info.immediates {
        Immediates::V128 => "i64x2 0 0".to_owned(),
        Immediates::Shuffle => "0 ".repeat(16),
        Immediates::Data | Immediates::DataMemory => "$d".to_owned(),
        Immediates::Elem | Immediates::ElemTable => "$e".to_owned(),
        Immediates::I32 | Immediates::I64 | Immediates::F32 | Immediates::F64 => "0".to_owned(),
        Immediates::Lane(_) | Immediates::MemLane(..) => "0".to_owned(),
        _ => String::new(),
    };
    format!(
        "{}{} {immediates}",
        info.params.iter().map(operand).collect::<String>(),
        info.text
    )
}

/// The opcode followed by each thing that its handler may run in line.
fn statements(info: &OpInfo) -> Vec<String> {
    let expression = expression(info, false);
    let followers = match info.results {
        [] => vec![String::new(), "local.get 0 drop".to_owned()],
        [Operand::V128] => vec!["drop".to_owned()],
        &[result] => {
            let local = format!("${}", type_name(result));
            let mut followers = vec!["drop".to_owned(), format!("local.set {local}")];
            followers.push(format!(
                "local.tee {local} local.get 0 i32.const 1 i32.add drop drop"
            ));
            followers.extend((result == Operand::I32).then(|| "br_if 0".to_owned()));
            followers
        }
        _ => vec!["drop drop".to_owned()],
    };
    followers
        .iter()
        .map(|follower| format!("block {expression} {follower} end"))
        .collect()
}

/// Each opcode in the body of a function, with its offset.
fn opcodes_of(guest: &Guest, func: u32) -> Vec<(Op, u32)> {
    let info = &guest.module.info;
    let mut reader = info.reader(info.facts(func).code_start);
    let mut opcodes = Vec::new();
    while !reader.is_past(info.body(func).span) {
        let (offset, op) = (reader.offset(), reader.op());
        reader.skip_immediates(op);
        opcodes.push((op, offset));
    }
    opcodes
}

/// A handler whose last call did not become a jump would leave a frame under the probe after it.
#[test]
fn no_opcode_grows_the_native_stack() {
    let generated = OPS.iter().filter(has_fixed_signature).flat_map(statements);
    let (wide, narrow): (Vec<_>, Vec<_>) = generated
        .chain(lines(STATEMENTS))
        .partition(|text| text.contains("v128") || text.contains("splat"));
    let all = [narrow.clone(), wide].concat();
    let function = |name: &str, statements: &[String]| {
        let locals = "(local $i32 i32) (local $i64 i64) (local $f32 f32) (local $f64 f64)";
        let body = statements.join(" call $probe\n");
        format!(
            "(func (export \"{name}\") {locals} (local {}) call $probe {body} call $probe)",
            "i32 ".repeat(200)
        )
    };
    let source = format!(
        "(module {ITEMS} {} {})",
        function("narrow", &narrow),
        function("wide", &all)
    );
    let binary = wat::parse_str(source).unwrap();
    for mode in every_mode() {
        let mut guest = Guest::with_policy(mode, &binary, None);
        for (name, statements) in [("narrow", &narrow), ("wide", &all)] {
            guest.call(name, 0).unwrap();
            let depths = std::mem::take(&mut *guest.depths.lock().unwrap());
            assert_eq!(depths.len(), statements.len() + 1);
            for (statement, depth) in statements.iter().zip(&depths[1..]) {
                assert_eq!(*depth, depths[0], "after {statement}");
            }
        }
        let defined = guest.module.slots().iter().map(|slot| slot.index);
        let seen: BTreeSet<_> = defined
            .flat_map(|func| opcodes_of(&guest, func))
            .map(|(op, _)| op)
            .collect();
        let missed: Vec<_> = OPS
            .iter()
            .map(|info| info.op)
            .filter(|op| !seen.contains(op))
            .collect();
        assert_eq!(missed, []);
    }
}

/// The position is written back only as the class says, so a wrong class leaves a stale one.
#[test]
fn exactly_the_opcodes_that_trap_have_a_class_that_reports_their_position() {
    let generated = OPS
        .iter()
        .filter(has_fixed_signature)
        .map(|info| expression(info, true));
    let statements: Vec<_> = generated.chain(lines(TRAPS)).collect();
    let function =
        |(index, statement)| format!("(func (export \"{index}\") call $leaf {statement} return)");
    let source = format!(
        "(module {ITEMS} {})",
        statements
            .iter()
            .enumerate()
            .map(function)
            .collect::<String>()
    );
    let mut guest = Guest::new(settings(&["defer-state=on"]), &source);
    let mut trapped = BTreeSet::new();
    for (index, statement) in statements.iter().enumerate() {
        let Err(fault) = guest.try_call(&index.to_string(), 0) else {
            continue;
        };
        let opcodes = opcodes_of(
            &guest,
            guest.module.info.export(&index.to_string()).unwrap().index,
        );
        let (op, offset) = opcodes[opcodes.len() - 3];
        assert_eq!(fault.backtrace[0].offset, offset, "{statement}");
        trapped.insert(op);
    }
    // `loop` traps only when fuel or time runs out, which `metering` checks.
    let never_trapped =
        |info: &&OpInfo| info.observer == Observer::DIAG && !trapped.contains(&info.op);
    assert_eq!(
        OPS.iter()
            .filter(never_trapped)
            .map(|info| info.op)
            .collect::<Vec<_>>(),
        [Op::Loop]
    );
}
