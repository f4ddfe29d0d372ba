//! Each opcode with a fixed signature gives the interpreter's answer in every compiler, wherever its
//! operands are. The cases derive from the op table.

use breakeven::ops::{Immediates, OPS, OpInfo, Operand};
use breakeven::*;

use crate::guest::*;

/// The interpreter, and then what is compared with it.
const TIERS: [&str; 4] = [
    "endtable=eager",
    "baseline=eager pin-locals=on guard-pages=on",
    "baseline=eager pin-locals=off guard-pages=off",
    "optimize=eager guard-pages=on",
];

const INTEGERS: [i64; 18] = [
    0,
    1,
    -1,
    2,
    3,
    7,
    10,
    31,
    33,
    64,
    0xff,
    0xffff,
    -0x80,
    0x7fff_ffff,
    -0x8000_0000,
    0xffff_ffff,
    i64::MIN,
    0x7654_3210_89ab_cdef,
];
const FLOATS: [f64; 18] = [
    0.0,
    -0.0,
    1.5,
    -2.5,
    -0.9,
    -1.0,
    2147483647.5,
    2147483648.0,
    -2147483648.5,
    -2147483904.0,
    4294967295.5,
    4294967296.0,
    9223372036854775808.0,
    -9223372036854775808.0,
    18446744073709551616.0,
    f64::NEG_INFINITY,
    f64::NAN,
    1e-40,
];
/// Aligned and not, inside the one page, across its end and beyond.
const ADDRESSES: [i64; 6] = [8, 9, 65504, 65526, 65528, -8];
const OFFSET: u32 = 8;
/// More values of each kind than any target has registers for.
const CROWD: usize = 24;
const PAGE: usize = 65536;

/// The values that an operand takes, as bits.
fn edges(op: &OpInfo, operand: Operand) -> Vec<u128> {
    let lanes = |bits: u32, lanes: Vec<u128>| -> Vec<u128> {
        let join = |lanes: &[u128]| lanes.iter().fold(0, |vector, lane| vector << bits | lane);
        lanes.rchunks(128 / bits as usize).map(join).collect()
    };
    // A conversion's name ends with the type of its operand's lanes.
    let shape = op
        .name
        .rsplit('_')
        .find(|word| word.contains('x') && word.ends_with(char::is_numeric));
    match (operand, shape) {
        (Operand::Addr, _) => ADDRESSES.map(|value| value as u32 as u128).into(),
        (Operand::I32, _) => INTEGERS.map(|value| value as u32 as u128).into(),
        (Operand::I64, _) => INTEGERS.map(|value| value as u64 as u128).into(),
        (Operand::F32, _) => FLOATS.map(|value| (value as f32).to_bits().into()).into(),
        (Operand::F64, _) => FLOATS.map(|value| value.to_bits().into()).into(),
        (_, Some("f32x4")) => lanes(32, edges(op, Operand::F32)),
        (_, Some("f64x2")) => lanes(64, edges(op, Operand::F64)),
        _ => vec![
            0,
            u128::MAX,
            0x8000_8000_8080_8080_8000_0000_0000_0000,
            0x7fff_7f7f_7fff_ffff_8000_0000_8000_0001,
            0x1f10_0f0e_0d0c_0b0a_0908_0706_0504_0302,
            0xfedc_ba98_7654_3210_0123_4567_89ab_cdef,
        ],
    }
}

fn type_name(operand: Operand) -> String {
    match operand {
        Operand::Addr => "i32".into(),
        _ => format!("{operand:?}").to_lowercase(),
    }
}

fn value(operand: Operand, bits: u128) -> Val {
    match operand {
        Operand::I64 => Val::I64(bits as i64),
        Operand::F32 => Val::F32(bits as u32),
        Operand::F64 => Val::F64(bits as u64),
        Operand::V128 => Val::V128(bits.into()),
        _ => Val::I32(bits as i32),
    }
}

fn constant(operand: Operand, bits: u128) -> String {
    let float = |value: f64| format!("{value:e}").to_lowercase();
    let text = match operand {
        Operand::F32 => float(f32::from_bits(bits as u32).into()),
        Operand::F64 => float(f64::from_bits(bits as u64)),
        Operand::V128 => format!("i64x2 {} {}", bits as u64, bits >> 64),
        _ => bits.to_string(),
    };
    format!("{}.const {text}", type_name(operand))
}

/// The opcode with each choice of immediates, or nothing if it is not for this test.
fn instructions(op: &OpInfo) -> Vec<String> {
    let shuffle = |lane: fn(u8) -> u8| each(0..16, lane);
    let immediates = match op.immediates {
        _ if op.params.is_empty() || op.name.starts_with("memory_atomic") => vec![],
        _ if [op.params, op.results].concat().contains(&Operand::Varies) => vec![],
        Immediates::None => vec![String::new()],
        Immediates::MemArg(_) => vec![format!("offset={OFFSET}")],
        Immediates::MemLane(_, lanes) => vec![format!("offset={OFFSET} {}", lanes - 1)],
        Immediates::Lane(lanes) => vec!["0".into(), (lanes - 1).to_string()],
        Immediates::Shuffle => vec![
            shuffle(|at| at * 7 % 32),
            shuffle(|at| 31 - at),
            shuffle(|at| at + 5),
            shuffle(|at| (at + 4) % 16),
            shuffle(|at| (at ^ 4) + at / 8 * 16),
            shuffle(|at| 8 + at / 2 + at % 2 * 16),
            shuffle(|at| at / 4 * 2 + at % 2 + at / 2 % 2 * 16),
            shuffle(|at| at * 2 + 1),
            shuffle(|at| at / 4 * 8 + at % 4),
            shuffle(|at| at % 8 + at / 8 * 16),
            shuffle(|at| 6 + at % 2),
            shuffle(|at| at ^ 3),
            shuffle(|at| at ^ 6),
            shuffle(|at| 8 + at / 8 * 4 + at % 4 + at / 4 % 2 * 16),
        ],
        _ => vec![],
    };
    immediates
        .iter()
        .map(|immediates| format!("{} {immediates}", op.text))
        .collect()
}

/// A function around one instruction, and the operand that it does not take from its arguments.
struct Case {
    op: &'static OpInfo,
    text: String,
    ignored: Option<usize>,
}

fn cases(op: &'static OpInfo, instruction: &str) -> Vec<Case> {
    let names = |operands: &[Operand]| each(operands, |&operand| type_name(operand));
    let (params, results, last) = (names(op.params), names(op.results), op.params.len() - 1);
    let operands = |text: &dyn Fn(usize) -> String| each(0..=last, text);
    let get = |index: usize| format!("local.get {index}");
    let (plain, mut cases) = (operands(&get), Vec::new());
    let mut add = |ignored, results: &str, body: String| {
        cases.push(Case {
            op,
            text: format!("(param {params}) (result {results}) {body}"),
            ignored,
        });
    };

    add(None, &results, format!("{plain} {instruction}"));
    add(
        None,
        &results,
        format!(
            "{} {instruction}",
            operands(&|index| format!("{} (block)", get(index)))
        ),
    );
    // Every register holds something that is needed afterwards, and so do the operands'.
    let crowd = each(0..CROWD, |at| {
        format!("(i64.load (i32.const {at})) (f64.load (i32.const {at}))")
    });
    let sum =
        "i64.reinterpret_f64 i64.add local.get $sum i64.const 1 i64.rotl i64.xor local.set $sum "
            .repeat(CROWD);
    let aside: Vec<_> = (last + 1..).take(op.results.len()).collect();
    let set = each(aside.iter().rev(), |local| format!("local.set {local}"));
    let restored = each(aside, get);
    add(
        None,
        &format!("i64 {results} {params}"),
        format!(
            "(local {results}) (local $sum i64) {crowd} {plain} {instruction} {set} {sum} local.get $sum {restored} {plain}"
        ),
    );
    let ty = type_name(op.params[last]);
    let stored = format!(
        "({ty}.store (i32.const 32) ({})) {}",
        get(last),
        each(0..last, get)
    );
    add(
        None,
        &results,
        format!("{stored} ({ty}.load (i32.const 32)) {instruction}"),
    );
    if last > 0 && op.params[0] == op.params[last] {
        add(
            Some(last),
            &results,
            format!("{} {instruction}", operands(&|index| get(index % last))),
        );
    }
    if op.results == [Operand::I32] {
        let choice = "(if (result i32) (then (i32.const 5)) (else (i32.const 6)))";
        add(None, &results, format!("{plain} {instruction} {choice}"));
        add(
            None,
            &results,
            format!("i32.const 5 i32.const 6 {plain} {instruction} i32.eqz select"),
        );
    }
    for (position, &operand) in op.params.iter().enumerate() {
        // Compilers look hardest at a scalar that comes last.
        let is_thorough = position == last
            && matches!(operand, Operand::I32 | Operand::I64)
            && op.prefix.is_none();
        for bits in edges(op, operand)
            .into_iter()
            .step_by(if is_thorough { 1 } else { 5 })
        {
            let text = |index| {
                if index == position {
                    constant(operand, bits)
                } else {
                    get(index)
                }
            };
            add(
                Some(position),
                &results,
                format!("{} {instruction}", operands(&text)),
            );
        }
    }
    cases
}

/// Every pair of edge values for the last two operands, or for long signatures, a spread of them.
fn inputs(case: &Case) -> Vec<Vec<Val>> {
    let edges = |(index, &operand): (usize, _)| match case.ignored {
        Some(ignored) if ignored == index => vec![0],
        _ => edges(case.op, operand),
    };
    let edges: Vec<_> = case.op.params.iter().enumerate().map(edges).collect();
    let total: usize = edges.iter().map(Vec::len).product();
    let input = |mut number: usize| {
        let pick = |(edges, &operand): (&Vec<u128>, _)| {
            let bits = edges[number % edges.len()];
            number /= edges.len();
            value(operand, bits)
        };
        edges.iter().zip(case.op.params).map(pick).collect()
    };
    // 7,919 is prime, so no input repeats.
    (0..total.min(324))
        .map(|number| input(number * 7919 % total))
        .collect()
}

/// Clears the sign and payload of each NaN that arithmetic made, which the specification leaves open.
fn without_payloads(op: &OpInfo, bits: u128) -> u128 {
    let moves_bits = [
        "abs",
        "neg",
        "copysign",
        "pm",
        "load",
        "splat",
        "lane",
        "reinterpret",
    ];
    let (width, quiet_nan) = match &op.name[..3] {
        _ if moves_bits.iter().any(|word| op.name.contains(word)) => return bits,
        "f32" => (32, 0x7fc0_0000),
        "f64" => (64, 0x7ff8 << 48),
        _ => return bits,
    };
    (0..128).step_by(width).fold(0, |all, shift| {
        let lane = bits >> shift & (u128::MAX >> (128 - width));
        all | if lane & quiet_nan == quiet_nan {
            quiet_nan
        } else {
            lane
        } << shift
    })
}

/// What a call returned or why it trapped, and the parts of memory that it could have written.
fn observe(
    guest: &mut Guest,
    func: Func,
    case: &Case,
    input: &[Val],
) -> (Result<Vec<u128>, Trap>, Vec<u8>) {
    let mut results = vec![Val::I32(0); func.ty(&guest.store).results().len()];
    let outcome = match func.call(&mut guest.store, input, &mut results) {
        Ok(()) => Ok(bits(&results)
            .iter()
            .map(|&(_, bits)| without_payloads(case.op, bits))
            .collect()),
        error => Err(trap_of(error)),
    };
    if case.op.params[0] != Operand::Addr {
        return (outcome, Vec::new());
    }
    let memory = guest.memory("memory");
    (outcome, [&memory[..64], &memory[PAGE - 32..]].concat())
}

/// Whether one of [`TIERS`] names a compiler that this build has for this machine.
fn compiles(tier: &str) -> bool {
    cfg!(target_os = "linux")
        && (tier.starts_with("baseline") && cfg!(feature = "baseline")
            || tier.starts_with("optimize") && cfg!(feature = "optimizer"))
}

fn check(is_chosen: fn(&OpInfo) -> bool) {
    let mut all = Vec::new();
    for op in OPS.iter().filter(|op| is_chosen(op)) {
        all.extend(
            instructions(op)
                .iter()
                .flat_map(|instruction| cases(op, instruction)),
        );
    }
    assert!(all.len() > 100);
    let data = each(0..32, |at| format!("\"\\{:02x}\"", (at * 73 + 129) % 256));
    let module = wat::parse_str(format!(
        "(memory (export \"memory\") 1) (data (i32.const 0) {data}) (data (i32.const {}) {data}) {}",
        PAGE - 32,
        each(all.iter().enumerate(), |(index, case)| format!("(func (export \"{index}\") {})", case.text)),
    ))
    .unwrap();
    let mut guests = TIERS.map(|tier| {
        let mut config = config(tier);
        let (sender, events) = std::sync::mpsc::channel();
        config.on_tier_event(move |event| {
            let _ = sender.send(event.outcome.map_err(|_| event.to_string()));
        });
        let mut guest = Guest::new(&Engine::new(&config).unwrap());
        guest.load(&module);
        let compiled = events.try_iter().map(Result::unwrap).count();
        let expected = if compiles(tier) { all.len() } else { 0 };
        assert_eq!(compiled, expected, "functions compiled under {tier}");
        guest
    });
    for (index, case) in all.iter().enumerate() {
        let inputs = inputs(case);
        let [expected, compiled @ ..] = guests.each_mut().map(|guest| {
            let func = guest
                .instance()
                .require_func(&guest.store, &index.to_string())
                .unwrap();
            inputs
                .iter()
                .map(|input| observe(guest, func, case, input))
                .collect::<Vec<_>>()
        });
        for (tier, seen) in TIERS[1..].iter().zip(compiled) {
            for ((seen, expected), input) in seen.iter().zip(&expected).zip(&inputs) {
                assert_eq!(
                    seen, expected,
                    "under {tier}, given {input:x?}: {}",
                    case.text
                );
            }
        }
    }
}

#[test]
fn integer_opcodes_agree() {
    check(|op| op.prefix.is_none() && op.name.starts_with('i'));
}

#[test]
fn other_scalar_opcodes_agree() {
    check(|op| op.prefix == Some(0xfc) || op.prefix.is_none() && !op.name.starts_with('i'));
}

#[test]
fn vector_opcodes_agree() {
    check(|op| op.prefix == Some(0xfd));
}

#[test]
fn atomic_opcodes_agree() {
    check(|op| op.prefix == Some(0xfe));
}
