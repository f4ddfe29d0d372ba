//! Random programs in the shapes that strain a compiler.
//!
//! wasm-smith covers the whole language, but its functions seldom loop and have few live values.
//! These have many locals, nested loops, operands that wait across calls, branches and assignments,
//! and long signatures. They always end, seldom trap, and leave every local in memory.

mod expressions;
mod statements;

use fastrand::Rng;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Type {
    I32,
    I64,
    F32,
    F64,
    V128,
    /// A reference to a struct, which is never null unless it is read from a field.
    Node,
}

use Type::*;

const TYPES: [Type; 6] = [I32, I64, F32, F64, V128, Node];

impl Type {
    fn name(self) -> &'static str {
        ["i32", "i64", "f32", "f64", "v128", "node"][self as usize]
    }

    fn text(self) -> &'static str {
        if self == Node {
            "(ref null $node)"
        } else {
            self.name()
        }
    }
}

fn list(types: &[Type]) -> String {
    types.iter().map(|ty| format!(" {}", ty.text())).collect()
}

#[derive(Clone)]
struct Signature {
    params: Vec<Type>,
    results: Vec<Type>,
}

/// The state of generating one module. Code is text, in stack order.
struct Generator<'a> {
    rng: &'a mut Rng,
    /// The types that the module uses, the likelier ones more than once.
    types: Vec<Type>,
    relaxed: bool,
    exceptions: bool,
    /// The type of an address in the memory.
    address: Type,
    /// A function calls only those after it.
    signatures: Vec<Signature>,
    func: usize,
    locals: Vec<Type>,
    /// What a branch to each open block takes; `None` for a loop, which only its own counter repeats.
    labels: Vec<Option<Vec<Type>>>,
    /// How many more expressions and statements the function may have.
    budget: i32,
}

/// How deep loops may nest.
const COUNTERS: usize = 2;

/// A valid module that exports a function, a memory and globals. With `relaxed`, it may use relaxed SIMD.
pub fn generate(rng: &mut Rng, relaxed: bool) -> Vec<u8> {
    let mut types = vec![I32, I32, I64];
    for (optional, chance) in [
        (&[F32, F64][..], 2),
        (&[V128, V128], if relaxed { 1 } else { 4 }),
        (&[Node], 4),
    ] {
        if rng.u8(..chance) == 0 {
            types.extend(optional);
        }
    }
    let (exceptions, address) = (rng.u8(..5) == 0, if rng.u8(..8) == 0 { I64 } else { I32 });
    let mut generator = Generator {
        rng,
        types,
        relaxed,
        exceptions,
        address,
        signatures: vec![],
        func: 0,
        locals: vec![],
        labels: vec![],
        budget: 0,
    };
    let text = generator.module();
    wat::parse_str(&text).unwrap_or_else(|error| panic!("{error}"))
}

impl Generator<'_> {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn one_in(&mut self, odds: u32) -> bool {
        self.rng.u32(..odds) == 0
    }

    fn any_type(&mut self) -> Type {
        self.types[self.rng.usize(..self.types.len())]
    }

    /// Up to `usual` types, and now and then up to `most`.
    fn some_types(&mut self, usual: usize, most: usize) -> Vec<Type> {
        let limit = if self.one_in(4) { most } else { usual };
        (0..self.rng.usize(..=limit))
            .map(|_| self.any_type())
            .collect()
    }

    fn used_types(&self) -> impl Iterator<Item = Type> {
        TYPES.into_iter().filter(|ty| self.types.contains(ty))
    }

    fn module(&mut self) -> String {
        for _ in 0..self.rng.usize(1..=3) {
            let signature = Signature {
                params: self.some_types(4, 14),
                results: self.some_types(1, 10),
            };
            self.signatures.push(signature);
        }
        if self.one_in(3) {
            // Equal results allow tail calls.
            let results = self.signatures[0].results.clone();
            self.signatures
                .iter_mut()
                .for_each(|signature| signature.results.clone_from(&results));
        }
        self.signatures[0].params.retain(|&ty| ty != Node);
        let address = self.address.name();
        let data: String = (0..96)
            .map(|_| format!("\\{:02x}", self.rng.u8(..)))
            .collect();
        let mut text = format!(
            r#"(memory (export "m") {address} 1 2) (data ({address}.const 0) "{data}") (export "f" (func 0))"#
        );
        if self.types.contains(&Node) {
            text += "(type $node (struct (field (mut i32)) (field (mut i64)) (field (mut i8)) (field (mut (ref null $node)))))";
            text += "(type $array (array (mut (ref null $node))))";
        }
        if self.exceptions {
            text += "(tag $e (param i32 i64))";
        }
        for ty in self.used_types().collect::<Vec<_>>() {
            text += &format!(
                r#"(global ${0} (export "{0}") (mut {1}) {2})"#,
                ty.name(),
                ty.text(),
                self.constant(ty)
            );
        }
        if self.signatures.len() > 1 {
            let callees: String = (1..self.signatures.len())
                .map(|func| format!(" {func}"))
                .collect();
            text += &format!("(table funcref (elem {callees}))");
        }
        (0..self.signatures.len()).fold(text, |text, func| text + &self.function(func))
    }

    fn function(&mut self, func: usize) -> String {
        let Signature { params, results } = self.signatures[func].clone();
        let declared: Vec<_> = self
            .some_types(5, 24)
            .into_iter()
            .chain(self.used_types())
            .collect();
        (self.func, self.locals, self.labels) = (
            func,
            [&params[..], &declared].concat(),
            vec![Some(results.clone())],
        );
        let mut text = format!("\n(func (type $t{func}) (local{})", list(&declared));
        text += "(local $tmp_f32 f32) (local $tmp_f64 f64)";
        text += if self.types.contains(&V128) {
            "(local $tmp_v128 v128)"
        } else {
            ""
        };
        (0..COUNTERS).for_each(|depth| text += &format!("(local $counter{depth} i32)"));
        for (local, &ty) in (params.len()..).zip(&declared) {
            if ty == Node || self.one_in(2) {
                text += &format!(" {} local.set {local}", self.constant(ty));
            }
        }
        self.budget = self.pick(&[8, 15, 30, 60]);
        while self.budget > 0 {
            text += &self.statement();
        }
        for (local, &ty) in self.locals.iter().enumerate() {
            let (read, stored) = if ty == Node {
                ("struct.get $node 1", I64)
            } else {
                ("", ty)
            };
            let place = 512 + 1024 * func + 16 * local;
            text += &format!(
                "\n{}.const {place} local.get {local} {read} {}.store",
                self.address.name(),
                stored.name()
            );
        }
        self.budget = 5;
        let values = self.expressions(&results);
        format!(
            "{text}\n{values}) (type $t{func} (func (param{}) (result{})))",
            list(&params),
            list(&results)
        )
    }
}
