//! The op table against its two authorities: the reference interpreter for Wasm 3.0, and wasmparser
//! for the proposals that the reference lacks.

use std::collections::BTreeSet;

use breakeven_module::{ErrorKind, Immediates, OPS, Op, OpInfo, Operand, Proposal, Proposals};
use wasmparser::{BinaryReader, OperatorsReader};

use crate::oracle::generate::{binary, leb, sized};
use crate::oracle::{compare, features};
use crate::{decode, parse};

/// The opcodes of Wasm 3.0, so that an extraction that finds too few cannot pass.
const REFERENCE_FLOOR: usize = 499;

fn reference_facts() -> BTreeSet<&'static str> {
    include_str!("../reference-opcodes.tsv")
        .lines()
        .filter(|line| !line.starts_with('#'))
        .collect()
}

/// The immediates in the extractor's words, as bytes, and as text.
fn samples(immediates: Immediates) -> (&'static str, &'static [u8], &'static str) {
    use Immediates as I;
    match immediates {
        I::None => ("-", &[], ""),
        I::Block => ("blocktype", &[0x40], ""),
        I::TryTable => ("blocktype catch*", &[0x40, 1, 2, 0], "(catch_all 0)"),
        I::Labels => ("index* index", &[1, 0, 0], "0 0"),
        I::Cast => (
            "byte index heaptype heaptype",
            &[3, 0, 0x6e, 0x6d],
            "0 anyref eqref",
        ),
        I::ValTypes => ("valtype*", &[1, 0x7f], "(result i32)"),
        I::HeapType => ("heaptype", &[0x6e], "any"),
        I::Label | I::Func | I::Local | I::Global | I::Tag => ("index", &[0], "0"),
        I::Table | I::Memory | I::Data | I::Elem | I::Type => ("index", &[0], "0"),
        I::TypeTable => ("index index", &[0, 0], "(type 0)"),
        I::TypeField | I::TypeCount | I::TypeData | I::TypeElem | I::TypeType => {
            ("index index", &[0, 0], "0 0")
        }
        I::DataMemory | I::ElemTable | I::MemoryMemory | I::TableTable => {
            ("index index", &[0, 0], "0 0")
        }
        I::I32 => ("i32", &[0], "0"),
        I::I64 => ("i64", &[0], "0"),
        I::F32 => ("f32", &[0; 4], "0"),
        I::F64 => ("f64", &[0; 8], "0"),
        I::V128 => ("v128", &[0; 16], "i64x2 0 0"),
        I::Shuffle => ("lane*16", &[0; 16], "0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0"),
        I::MemArg(_) => ("memarg", &[0], ""),
        I::MemLane(..) => ("memarg lane", &[0, 0], "0"),
        I::Lane(_) => ("lane", &[0], "0"),
        I::ZeroByte => ("byte", &[0], ""),
    }
}

fn alignment(info: &OpInfo) -> Option<u8> {
    match info.immediates {
        Immediates::MemArg(natural) | Immediates::MemLane(natural, _) => Some(natural),
        _ => None,
    }
}

fn opcode(prefix: Option<u8>, code: u32) -> Vec<u8> {
    prefix.map_or(vec![code as u8], |prefix| {
        [vec![prefix], leb(code as usize)].concat()
    })
}

fn encode(info: &OpInfo) -> Vec<u8> {
    [
        &opcode(info.prefix, info.code),
        alignment(info).as_slice(),
        samples(info.immediates).1,
    ]
    .concat()
}

fn as_fact(info: &OpInfo) -> String {
    let prefix = info
        .prefix
        .map_or("-".into(), |prefix| format!("{prefix:#04x}"));
    let alignment = alignment(info).map_or("-".into(), |natural| natural.to_string());
    format!(
        "{prefix}\t{:#04x}\t{}\t{}\t{alignment}",
        info.code,
        info.text,
        samples(info.immediates).0
    )
}

#[test]
fn the_table_and_the_reference_interpreter_have_the_same_opcodes() {
    let in_wasm3 = |info: &&OpInfo| {
        info.proposal
            .is_none_or(|proposal| Proposals::WASM3.contains(proposal))
    };
    let ours: Vec<_> = OPS.iter().filter(in_wasm3).map(as_fact).collect();
    let ours: BTreeSet<_> = ours.iter().map(String::as_str).collect();
    let theirs = reference_facts();
    assert_eq!(
        Vec::from_iter(theirs.difference(&ours)),
        [] as [&&str; 0],
        "missing from the table"
    );
    assert_eq!(
        Vec::from_iter(ours.difference(&theirs)),
        [] as [&&str; 0],
        "unknown to the reference"
    );
    assert!(theirs.len() >= REFERENCE_FLOOR);
}

/// wasmparser's name and proposal for each of its operators.
macro_rules! their_operators {
    ($(@$proposal:ident $op:ident $({ $($fields:tt)* })? => $visit:ident ($($arity:tt)*))*) => {
        [$((stringify!($op), stringify!($visit), stringify!($proposal))),*]
    };
}

/// The names of the operators that wasmparser has for Wasm 2.0 and our proposals, each with its proposal.
/// The table has no rows for legacy exceptions, which no tier sees.
pub fn wasmparser_operators() -> BTreeSet<(String, String, String)> {
    let core = [
        "mvp",
        "sign_extension",
        "saturating_float_to_int",
        "bulk_memory",
        "reference_types",
    ];
    let gated: Vec<_> = Proposals::CORE
        .iter()
        .filter(|&proposal| proposal != Proposal::LegacyExceptions)
        .map(|proposal| proposal.name().replace('-', "_"))
        .collect();
    let all = wasmparser::for_each_operator!(their_operators).into_iter();
    // wasmparser has an operator for a `select` with several results, which is never valid.
    all.filter(|(op, _, _)| *op != "TypedSelectMulti")
        .map(|(op, visit, proposal)| {
            (
                op,
                visit,
                if core.contains(&proposal) {
                    ""
                } else {
                    proposal
                },
            )
        })
        .filter(|(_, _, proposal)| proposal.is_empty() || gated.iter().any(|name| name == proposal))
        .map(|(op, visit, proposal)| (op.into(), visit["visit_".len()..].into(), proposal.into()))
        .collect()
}

#[test]
fn the_table_and_wasmparser_have_the_same_names_and_proposals() {
    let row = |info: &OpInfo| {
        let proposal = info
            .proposal
            .map_or(String::new(), |proposal| proposal.name().replace('-', "_"));
        (format!("{:?}", info.op), info.name.to_owned(), proposal)
    };
    let (ours, theirs) = (
        OPS.iter().map(row).collect::<BTreeSet<_>>(),
        wasmparser_operators(),
    );
    assert_eq!(
        Vec::from_iter(ours.symmetric_difference(&theirs)),
        [] as [&(String, String, String); 0]
    );
}

#[test]
fn wasmparser_decodes_each_row_as_that_operator() {
    for info in &OPS {
        let bytes = [&[0x04, 0x40], &encode(info)[..]].concat();
        let mut reader = OperatorsReader::new(BinaryReader::new_features(
            &bytes,
            0,
            features(Proposals::ALL),
        ));
        reader.read().unwrap();
        let theirs = format!("{:?}", reader.read().unwrap());
        assert_eq!(theirs.split(' ').next().unwrap(), format!("{:?}", info.op));
        assert!(reader.eof(), "{}", info.text);
    }
}

#[test]
fn every_opcode_parses_and_decodes() {
    for info in &OPS {
        let immediates = match info.op {
            Op::RefTestNonNull | Op::RefCastNonNull => "(ref any)",
            Op::RefTestNullable | Op::RefCastNullable => "(ref null any)",
            _ => samples(info.immediates).2,
        };
        let ends = match info.immediates {
            Immediates::Block | Immediates::TryTable => "end end",
            _ if info.op == Op::End => "",
            _ => "end",
        };
        let bytes = wat::parse_str(format!("(func if {} {immediates} {ends})", info.text)).unwrap();
        let expected = [&[0x04, 0x40], &encode(info)[..]].concat();
        assert!(
            bytes.windows(expected.len()).any(|found| found == expected),
            "{}",
            info.text
        );
        // The `if` has no condition, so the module is invalid, but only once its grammar has passed.
        assert_eq!(
            decode(&bytes, &[]).unwrap_err().kind(),
            ErrorKind::Invalid,
            "{}",
            info.text
        );
    }
}

#[test]
fn every_other_encoding_is_an_illegal_opcode() {
    let legacy = [0x06, 0x07, 0x09, 0x18, 0x19];
    let one_byte = (0..=255)
        .filter(|&byte| !Op::is_prefix(byte as u8) && !legacy.contains(&byte))
        .map(|code| (None, code));
    let prefixed =
        (0xfb..=0xfe).flat_map(|prefix| (0..0x200).map(move |code| (Some(prefix), code)));
    let known: BTreeSet<_> = OPS.iter().map(|info| (info.prefix, info.code)).collect();
    for (prefix, code) in one_byte
        .chain(prefixed)
        .filter(|encoding| !known.contains(encoding))
    {
        let body = [vec![0, 0], opcode(prefix, code), vec![0, 0, 0x0b]].concat();
        let bytes = binary(&[
            (1, &[1, 0x60, 0, 0]),
            (3, &[1, 0]),
            (10, &[vec![1], sized(&body)].concat()),
        ]);
        let error = decode(&bytes, &[]).unwrap_err();
        assert!(
            error.message().starts_with("illegal opcode"),
            "{prefix:?} {code}: {error}"
        );
    }
}

#[test]
fn each_listed_signature_is_the_one_that_wasmparser_checks() {
    let listed = OPS.iter().filter(|info| {
        ![info.params, info.results]
            .concat()
            .contains(&Operand::Varies)
    });
    let mut count = 0;
    for (info, address) in listed.flat_map(|info| [(info, "i32"), (info, "i64")]) {
        let types = |operands: &[Operand]| {
            let name = |operand| {
                format!("{operand:?} ")
                    .to_lowercase()
                    .replace("addr", address)
            };
            operands.iter().map(name).collect::<String>()
        };
        let gets: String = (0..info.params.len())
            .map(|index| format!("local.get {index} "))
            .collect();
        let text = |immediates: &str| {
            format!(
                "(memory {address} 1) (table {address} 1 funcref) (data) (elem func)
                 (func (param {}) (result {}) {gets} {} {immediates})",
                types(info.params),
                types(info.results),
                info.text
            )
        };
        let valid = text(samples(info.immediates).2);
        assert!(compare(&wat::parse_str(&valid).unwrap()), "{valid}");
        if let Immediates::Lane(lanes) | Immediates::MemLane(_, lanes) = info.immediates {
            assert!(compare(
                &wat::parse_str(text(&(lanes - 1).to_string())).unwrap()
            ));
            assert!(!compare(&wat::parse_str(text(&lanes.to_string())).unwrap()));
        }
        if let Some(proposal) = info.proposal {
            let error = parse(&valid, &[&format!("{proposal}=off")]).unwrap_err();
            assert!(error.missing_proposals().contains(proposal), "{valid}");
        }
        count += 1;
    }
    assert!(count >= 2 * 500);
}
