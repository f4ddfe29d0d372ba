//! Functions grown one random instruction at a time, aimed at the edges of the fast loop.
//!
//! Each attempt is a whole module that is valid exactly when its last instruction is, so it asks
//! both validators about one instruction in a context that both have accepted.

use breakeven_module::{Immediates, OPS, Op};
use fastrand::Rng;

use super::generate::{binary, leb, sized};

const NUMBERS: [u8; 5] = [0x7f, 0x7e, 0x7d, 0x7c, 0x7b];

/// Function `n` has type `n`, which is `(params, results)`.
const TYPES: [(&[u8], &[u8]); 8] = [
    (&[], &[]),
    (&[], &[0x7f]),
    (&[0x7f, 0x7e], &[0x7c]),
    (&[0x7f], &[0x7f, 0x7e]),
    (&[0x7f; 14], &[]),
    (&[], &[0x7f; 8]),
    (&[0x7f], &[0x7b]),
    (&[0x7f; 15], &[0x70]),
];

/// A LEB128 of `value`, now and then padded, or too long, or with stray bits.
fn number(rng: &mut Rng, value: usize) -> Vec<u8> {
    let mut bytes = leb(value);
    if rng.u8(..6) == 0 {
        bytes.resize(
            bytes
                .len()
                .max(rng.choice([2, 3, 4, 5, 5, 5, 6, 9, 10, 10, 11]).unwrap()),
            0,
        );
        bytes
            .iter_mut()
            .rev()
            .skip(1)
            .for_each(|byte| *byte |= 0x80);
        *bytes.last_mut().unwrap() |= rng
            .choice([0, 0, 0, 0, 0, 0, 1, 7, 8, 0x10, 0x78, 0x7f])
            .unwrap();
    }
    bytes
}

/// Mostly an index under `count`; sometimes one near a boundary of its encoding or of a table.
fn index(rng: &mut Rng, count: usize) -> Vec<u8> {
    let value = match rng.u8(..16) {
        0 => rng.choice([128, 256, 300, 1 << 14]).unwrap() - rng.usize(..2),
        1 => count,
        _ => rng.usize(..count),
    };
    number(rng, value)
}

/// What an instruction does to the open blocks, each of which is known by what closes it.
enum Nesting {
    Opens(&'static [u8]),
    /// It begins the last arm of the innermost.
    Turns,
    Closes,
    Keeps,
}

/// `unreachable` and `end`, and for an `if` the same twice with `else`.
const END: &[u8] = &[0, 0x0b];
const ELSE_END: &[u8] = &[0, 0x05, 0, 0x0b];

/// The types of the tags.
const TAGS: [u8; 2] = [0, 4];

fn block_type(rng: &mut Rng) -> Vec<u8> {
    let plain = [0x40, 0x40, 0x40, 0x7f, 0x7f, 0x7e, 0x7d, 0x7c, 0x7b, 0x70];
    match rng.u8(..8) {
        0 => index(rng, TYPES.len()),
        _ => vec![rng.choice(plain).unwrap()],
    }
}

fn legacy_instruction(rng: &mut Rng, depth: usize) -> (Nesting, Vec<u8>) {
    let (nesting, opcode, immediate) = match rng.u8(..8) {
        0..3 => (Nesting::Opens(END), 0x06, block_type(rng)),
        3 | 4 => (Nesting::Keeps, 0x07, index(rng, TAGS.len())),
        5 => (Nesting::Keeps, 0x19, vec![]),
        6 => (Nesting::Closes, 0x18, index(rng, depth)),
        _ => (Nesting::Keeps, 0x09, index(rng, depth)),
    };
    // Half of the time, what comes before cannot have the wrong operands.
    let start = if rng.bool() {
        vec![0, opcode]
    } else {
        vec![opcode]
    };
    (nesting, [start, immediate].concat())
}

fn instruction(rng: &mut Rng, depth: usize) -> (Nesting, Vec<u8>) {
    use Op::*;
    const COMMON: [Op; 30] = [
        Block,
        Loop,
        If,
        If,
        Else,
        Else,
        End,
        End,
        End,
        Br,
        BrIf,
        BrIf,
        BrTable,
        Return,
        Unreachable,
        Call,
        Call,
        CallIndirect,
        Drop,
        Select,
        LocalGet,
        LocalGet,
        LocalSet,
        LocalTee,
        GlobalGet,
        GlobalSet,
        I32Const,
        I32Const,
        I32Const,
        I64Const,
    ];
    let info = match rng.u8(..8) {
        0 => rng.choice(&OPS).unwrap(),
        1 | 2 => Op::from_byte(rng.u8(0x28..0xc5)).unwrap().info(),
        _ => rng.choice(COMMON).unwrap().info(),
    };
    let mut bytes = match info.prefix {
        Some(prefix) => [vec![prefix], number(rng, info.code as usize)].concat(),
        None => vec![info.code as u8],
    };
    let random = |rng: &mut Rng, len| (0..len).map(|_| rng.u8(..34)).collect();
    bytes.extend(match info.immediates {
        Immediates::None => vec![],
        Immediates::Block | Immediates::TryTable => block_type(rng),
        Immediates::Label => index(rng, depth),
        Immediates::Labels => [
            vec![2],
            index(rng, depth),
            index(rng, depth),
            index(rng, depth),
        ]
        .concat(),
        Immediates::Func => index(rng, TYPES.len()),
        Immediates::Local | Immediates::Global => index(rng, 12),
        Immediates::TypeTable => [index(rng, TYPES.len()), index(rng, 1)].concat(),
        Immediates::I32 | Immediates::I64 => index(rng, 1 << 20),
        Immediates::F32 => random(rng, 4),
        Immediates::F64 => random(rng, 8),
        Immediates::V128 | Immediates::Shuffle => random(rng, 16),
        Immediates::MemArg(natural) => {
            [index(rng, usize::from(natural) + 1), index(rng, 200)].concat()
        }
        Immediates::MemLane(_, lanes) => vec![0, 0, rng.u8(..=lanes)],
        Immediates::Lane(lanes) => vec![rng.u8(..=lanes)],
        Immediates::HeapType => vec![0x70],
        Immediates::ValTypes => vec![1, 0x7f],
        Immediates::MemoryMemory | Immediates::TableTable => {
            [index(rng, 1), index(rng, 1)].concat()
        }
        _ => index(rng, 1),
    });
    if info.op == TryTable {
        bytes.extend([vec![1, 2], index(rng, depth)].concat());
    }
    let nesting = match info.op {
        Block | Loop | TryTable => Nesting::Opens(END),
        If => Nesting::Opens(ELSE_END),
        Else => Nesting::Turns,
        End => Nesting::Closes,
        _ => Nesting::Keeps,
    };
    (nesting, bytes)
}

/// A module in which function 0 has type `ty` and the body `code`.
fn module(ty: u8, memories: &[u8], code: &[u8]) -> Vec<u8> {
    let vector = |items: Vec<Vec<u8>>| [leb(items.len()), items.concat()].concat();
    let types = TYPES.map(|(params, results)| [vec![0x60], sized(params), sized(results)].concat());
    let funcs: Vec<_> = [ty].into_iter().chain(1..TYPES.len() as u8).collect();
    let constants = [
        vec![0x41, 0],
        vec![0x42, 0],
        vec![0x43; 5],
        vec![0x44; 9],
        [vec![0xfd], vec![12; 17]].concat(),
    ];
    let globals = (0..10).map(|n| {
        [
            vec![NUMBERS[n % 5], u8::from(n < 5)],
            constants[n % 5].clone(),
            vec![0x0b],
        ]
        .concat()
    });
    let mut bodies = vec![sized(&[0, 0, 0x0b]); TYPES.len()];
    bodies[0] = sized(code);
    binary(&[
        (1, &vector(types.into())),
        (3, &sized(&funcs)),
        (4, &[1, 0x70, 0, 0]),
        (5, memories),
        (13, &vector(TAGS.map(|ty| vec![0, ty]).into())),
        (6, &vector(globals.collect())),
        (10, &vector(bodies)),
    ])
}

/// Makes `attempts` modules, each of which `is_valid` judges, and returns how many were valid.
pub fn grow(rng: &mut Rng, attempts: usize, mut is_valid: impl FnMut(&[u8]) -> bool) -> usize {
    let ty = rng.u8(..4);
    let memories = rng
        .choice([
            &[1, 0, 1][..],
            &[1, 0, 1],
            &[1, 4, 1],
            &[2, 0, 1, 4, 1],
            &[0],
        ])
        .unwrap();
    let mut code = vec![
        4,
        4,
        0x7f,
        3,
        0x7e,
        2,
        rng.choice([0x7d, 0x7c, 0x7b, 0x70]).unwrap(),
    ];
    code.extend([leb(rng.choice([1, 290]).unwrap()), vec![0x7f]].concat());
    // The open blocks, the body's first. Some runs start deep, or near the end of a window.
    let mut open = vec![END; rng.choice([1, 1, 1, 1, 110, 300]).unwrap()];
    code.extend([0x02, 0x40].repeat(open.len() - 1));
    let (mut valid, has_legacy) = (0, rng.u8(..3) == 0);
    for _ in 0..attempts {
        let (nesting, bytes) = match has_legacy && rng.u8(..3) == 0 {
            true => legacy_instruction(rng, open.len().min(5)),
            false => instruction(rng, open.len().min(5)),
        };
        let mut then_open = open.clone();
        match nesting {
            Nesting::Opens(closer) => then_open.push(closer),
            Nesting::Turns => *then_open.last_mut().unwrap() = END,
            Nesting::Closes => _ = then_open.pop(),
            Nesting::Keeps => {}
        }
        let closers: Vec<u8> = then_open.iter().rev().copied().flatten().copied().collect();
        if is_valid(&module(
            ty,
            memories,
            &[&code[..], &bytes, &closers].concat(),
        )) {
            valid += 1;
            if !then_open.is_empty() {
                code.extend(bytes);
                open = then_open;
            }
        }
    }
    valid
}
