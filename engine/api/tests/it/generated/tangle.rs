//! Modules that keep many locals and operands alive through loops, branches, calls, collections and
//! exceptions. wasm-smith's seldom run for long, and seldom read an object after it has moved.

use super::Random;

const FUNCTIONS: usize = 6;
const LOCALS_OF_A_TYPE: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Type {
    Int,
    Long,
    Float,
    Vector,
    Node,
    Any,
}
use Type::*;

const TYPES: [Type; 6] = [Int, Long, Float, Vector, Node, Any];

impl Type {
    fn text(self) -> &'static str {
        ["i32", "i64", "f64", "v128", "(ref null $node)", "anyref"][self as usize]
    }
}

const PRELUDE: &str = r#"
    (type $node (sub (struct (field (mut i32)) (field (mut (ref null $node))))))
    (type $leaf (sub final $node (struct (field (mut i32)) (field (mut (ref null $node))) (field f64))))
    (type $row (array (mut (ref null $node))))
    (type $step (func (param i32 (ref null $node)) (result i32)))
    (tag $Int (param i32)) (tag $Node (param (ref null $node)))
    (memory (export "memory") 1)
    (global $steps (mut i32) (i32.const 0))
    (global $hash (export "hash") (mut i32) (i32.const 0))
    (global $kept (mut (ref null $node)) (ref.null none))
    (func $again (result i32)
      (global.set $steps (i32.add (global.get $steps) (i32.const 1)))
      (i32.and (i32.lt_u (global.get $steps) (i32.const 400)) (i32.ne (i32.rem_u (global.get $steps) (i32.const 5)) (i32.const 0))))
    (func $note (param i32) (global.set $hash (i32.add (i32.mul (global.get $hash) (i32.const 31)) (local.get 0))))
    (func $value (param anyref) (result i32)
      (struct.get $node 0 (block (result (ref $node))
        (return (ref.is_null (br_on_cast 0 anyref (ref $node) (local.get 0)))))))
    (type $look (func (param (ref null $node)) (result i32)))
    (func $look (type $look) (call $value (local.get 0)))
    (func $copy (type $look) (call $value (struct.new $node (call $value (local.get 0)) (local.get 0))))
    (func $walk (param (ref null $node) i32) (result i32)
      (if (i32.eqz (local.get 1)) (then (return_call_indirect $lookers (type $look) (local.get 0) (i32.const 1))))
      (return_call $grow (local.get 0) (i32.sub (local.get 1) (i32.const 1))))
    (func $grow (param (ref null $node) i32) (result i32)
      (return_call $walk (struct.new $node (i32.add (call $value (local.get 0)) (local.get 1)) (local.get 0)) (local.get 1)))
    (func $some (param (ref null $node)) (result (ref $node))
      (br_on_non_null 0 (local.get 0)) (struct.new_default $leaf))"#;

/// The ways to make a value of a type. `<Int>` stands for an expression, `<>` for a statement, and `#`
/// for a number.
fn forms(ty: Type) -> &'static [&'static str] {
    match ty {
        Int => &[
            "(i32.const #)",
            "(i32.add <Int> <Int>)",
            "(i32.div_u (i32.wrap_i64 <Long>) (i32.const 1#))",
            "(i32.rem_s (i32.wrap_i64 <Long>) (i32.const 1#))",
            "(call_ref $look <Node> (ref.cast (ref $look) (table.get $lookers (i32.and <Int> (i32.const 1)))))",
            "(call_indirect $lookers (type $look) <Node> (i32.and <Int> (i32.const 1)))",
            "(call $walk <Node> (i32.and <Int> (i32.const 7)))",
            "(i32.xor <Int> (i32.wrap_i64 <Long>))",
            "(i32.eqz (i32.lt_u <Int> <Int>))",
            "(f64.gt <Float> <Float>)",
            "(i32x4.extract_lane 2 <Vector>)",
            "(i32.load offset=# (i32.and <Int> (i32.const 255)))",
            "(call $value <Node>)",
            "(call $value <Any>)",
            "(ref.eq <Node> <Node>)",
            "(ref.test (ref $leaf) <Any>)",
            "(ref.test (ref null eq) <Any>)",
        ],
        Long => &[
            "(i64.const #)",
            "(i64.mul <Long> (i64.extend_i32_s <Int>))",
            "(i64.rotl <Long> <Long>)",
            "(i64.mul <Long> (i64.const 0x9e3779b97f4a7c15))",
            "(i64.rem_u <Long> (i64.const 1#))",
            "(i64.div_s <Long> (i64.const 1#))",
        ],
        Float => &[
            "(f64.const #)",
            "(f64.add <Float> (f64.convert_i32_s <Int>))",
            "(f64.max <Float> <Float>)",
        ],
        Vector => &[
            "(v128.const i32x4 # # # #)",
            "(i16x8.add <Vector> (i32x4.splat <Int>))",
        ],
        Node => &[
            "(global.get $kept)",
            "(ref.null none)",
            "(struct.new $node <Int> <Node>)",
            "(struct.new $leaf <Int> <Node> <Float>)",
            "(struct.get $node 1 (call $some <Node>))",
            "(array.get $row (array.new $row <Node> (i32.const 3)) (i32.const 2))",
            "(array.get $row (array.new_fixed $row 2 <Node> <Node>) (i32.and <Int> (i32.const 1)))",
        ],
        Any => &[
            "(ref.i31 (i32.const #))",
            "<Node>",
            "(array.new_default $row (i32.const #))",
        ],
    }
}

const STATEMENTS: &[&str] = &[
    "(call $note <Int>)",
    "(call $note (call $value <Node>))",
    "(global.set $kept <Node>)",
    "(if (i32.eq <Int> (i32.const -77)) (then (call $note <Int>) (drop (i32.const 0)) (unreachable)))",
    "(struct.set $node 0 (call $some <Node>) <Int>)",
    "(struct.set $node 1 (call $some <Node>) <Node>)",
    "(i64.store offset=# (i32.and <Int> (i32.const 255)) <Long>)",
    "(memory.copy (i32.const #) (i32.and <Int> (i32.const 63)) (i32.const #))",
    "(memory.fill (i32.and <Int> (i32.const 63)) <Int> (i32.const #))",
];

/// What may end the function, or the whole call.
const EXITS: &[&str] = &[
    "(throw $Int <Int>)",
    "(throw $Node <Node>)",
    "(throw $Int <Int>)",
    "(throw $Node <Node>)",
    "(return <Int>)",
    "(return_call $walk <Node> (i32.const 2))",
    "(call $note (i32.add <Int> (i32.load <Int>)))",
    "(call $note (struct.get $node 0 <Node>))",
];

struct Writer {
    random: Random,
    /// The function being written. It calls only earlier ones.
    func: usize,
    /// What each label that may be branched to takes, outermost first. A loop's is left out.
    labels: Vec<Option<Type>>,
    /// How many more constructs the function may have.
    budget: usize,
}

impl Writer {
    /// Fills in a form's blanks.
    fn expand(&mut self, form: &str) -> String {
        let (mut text, mut rest) = (String::new(), form);
        while let Some(start) = rest.find(['<', '#']) {
            let end = if rest[start..].starts_with('#') {
                start
            } else {
                start + rest[start..].find('>').unwrap()
            };
            text += &rest[..start];
            text += &match &rest[start..=end] {
                "#" => self.random.below(70).to_string(),
                "<>" => self.statements(),
                blank => self.expression(
                    TYPES
                        .into_iter()
                        .find(|ty| blank == format!("<{ty:?}>"))
                        .unwrap(),
                ),
            };
            rest = &rest[end + 1..];
        }
        text + rest
    }

    /// Expands a form in which `$l` names a new label.
    fn labelled(&mut self, takes: Option<Type>, form: &str) -> String {
        let form = form.replace("$l ", &format!("$l{} ", self.labels.len()));
        self.labels.push(takes);
        let text = self.expand(&form);
        self.labels.pop();
        text
    }

    fn local(&mut self, ty: Type) -> String {
        format!("${ty:?}{}", self.random.below(LOCALS_OF_A_TYPE))
    }

    fn label(&mut self, takes: Option<Type>) -> Option<String> {
        let fitting: Vec<_> = (0..self.labels.len())
            .filter(|&label| self.labels[label] == takes)
            .collect();
        (!fitting.is_empty()).then(|| format!("$l{}", self.random.pick(&fitting)))
    }

    fn spend(&mut self) -> bool {
        self.budget = self.budget.saturating_sub(1);
        self.budget > 0 && self.labels.len() < 7
    }

    fn expression(&mut self, ty: Type) -> String {
        let (text, blank, local) = (ty.text(), format!("<{ty:?}>"), self.local(ty));
        let choice = if self.spend() {
            self.random.below(32)
        } else {
            0
        };
        let form = match (choice, self.label(Some(ty))) {
            (0..14, _) => format!("(local.get {local})"),
            (14, _) => format!("(local.tee {local} {blank})"),
            (15, _) => format!("(select (result {text}) {blank} {blank} <Int>)"),
            (16, _) => return self.labelled(Some(ty), &format!("(block $l (result {text}) <> {blank})")),
            (17, _) => return self.labelled(Some(ty), &format!("(block $l (result {text}) (if (result {text}) <Int> (then {blank}) (else <> {blank})))")),
            (18, _) => format!("(block (result {text}) {blank} (loop (param {text}) (result {text}) <> (br_if 0 (call $again))))"),
            (19, Some(label)) => format!("(br_if {label} {blank} <Int>)"),
            (20 | 21, _) if matches!(ty, Int | Node) => {
                return self.labelled(Some(ty), &format!("(block $l (result {text}) (try_table (result {text}) (catch ${ty:?} 0) <> {blank}))"));
            }
            (22..25, _) if ty == Int && self.func > 0 => {
                let callee = self.random.below(self.func);
                match choice {
                    22 => format!("(call_indirect (type $step) <Int> <Node> (i32.const {callee}))"),
                    _ => format!("(call $f{callee} <Int> <Node>)"),
                }
            }
            _ => self.random.pick(forms(ty)).into(),
        };
        self.expand(&form)
    }

    fn statements(&mut self) -> String {
        (0..1 + self.random.below(3))
            .map(|_| self.statement())
            .collect()
    }

    fn statement(&mut self) -> String {
        let ty = self
            .random
            .pick(&[Int, Int, Long, Float, Vector, Node, Node, Any]);
        let choice = if self.spend() {
            self.random.below(20)
        } else {
            0
        };
        let form = match (choice, self.label(None), self.label(None)) {
            (0..7, ..) => format!("(local.set {} <{ty:?}>)", self.local(ty)),
            (7, ..) => return self.labelled(None, "(block $l (if <Int> (then <>)) <>)"),
            (8, ..) => return self.labelled(None, "(block $l (if <Int> (then <>) (else <>)))"),
            (9 | 10, ..) => return self.labelled(None, "(block $l (loop <> (br_if 0 (call $again)) <> (br_if 0 (call $again))))"),
            (11, ..) => return self.labelled(None, "(block $l (try_table (catch_all 0) <>) <>)"),
            (12, ..) => return self.labelled(None, "(block $l (throw_ref (block (result exnref) (try_table (catch_all_ref 0) <>) (br 1)) <>))"),
            (13, Some(label), _) => format!("(br_if {label} <Int>)"),
            (14, Some(a), Some(b)) => format!("(block (br_table {a} 0 {b} 0 (i32.and <Int> (i32.const 7))))"),
            (15, Some(label), _) => format!("(local.set {} (br_on_null {label} <Node>))", self.local(Node)),
            (16, ..) => format!("(if (i32.eqz (call $again)) (then {}))", self.random.pick(EXITS)),
            _ => self.random.pick(STATEMENTS).into(),
        };
        self.expand(&form)
    }

    fn function(&mut self, func: usize) -> String {
        // The first few are small enough to be inlined.
        (self.func, self.budget) = (func, [12, 25, 40, 150, 150, 300][func]);
        let locals = TYPES
            .iter()
            .flat_map(|ty| (0..LOCALS_OF_A_TYPE).map(move |index| (ty, index)));
        let locals = locals.filter(|local| !matches!(local, (Int | Node, 0)));
        let locals: String = locals
            .map(|(ty, index)| format!("(local ${ty:?}{index} {})", ty.text()))
            .collect();
        let mut body = String::new();
        while self.budget > 0 {
            body += &self.statement();
        }
        let result = self.expand("(i32.add <Int> (call $value <Node>))");
        format!(
            r#"(func $f{func} (type $step) (param $Int0 i32) (param $Node0 (ref null $node)) (result i32) {locals} {body} {result})
            (func (export "f{func}") (param i32) (result i32)
              (global.set $steps (i32.const 0))
              (call $f{func} (local.get 0) (struct.new $node (local.get 0) (global.get $kept))))"#
        )
    }
}

/// A module's text. Every call of it ends.
pub fn module(random: Random) -> String {
    let mut writer = Writer {
        random,
        func: 0,
        labels: Vec::new(),
        budget: 0,
    };
    let functions: String = (0..FUNCTIONS).map(|func| writer.function(func)).collect();
    let table: String = (0..FUNCTIONS).map(|func| format!("$f{func} ")).collect();
    format!(
        "(module {PRELUDE} (table funcref (elem {table})) (table $lookers funcref (elem $look $copy)) {functions})"
    )
}
