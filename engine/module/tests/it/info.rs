//! What a decoded module exposes.

use std::sync::Arc;

use breakeven_module::{
    CompositeType, ConstExpr, DataMode, ExternKind, FuncType, HeapType, ModuleInfo, TypeRegistry,
    ValType,
};

use crate::oracle::generate::binary;
use crate::{decode, gates, parse};

#[test]
fn equivalent_types_have_one_id_across_modules_and_the_host() {
    let registry = Arc::new(TypeRegistry::new());
    let types =
        |text| ModuleInfo::decode(wat::parse_str(text).unwrap(), &registry, &gates(&[])).unwrap();
    let first = types(
        "(type (func (param i32))) (rec (type (struct (field (ref null 2)))) (type (array (ref 1))))",
    );
    let second = types(
        "(rec (type (struct (field (ref null 1)))) (type (array (ref 0)))) (type (func (param i32)))
         (rec (type (array (ref 4))) (type (struct (field (ref null 3))))) (type (sub (func (param i32))))",
    );
    let (view, first, second) = (&first.registry, &first.types, &second.types);
    assert_eq!([first[1], first[2], first[0]], second[..3]);
    assert!(second[3..].iter().all(|id| !first.contains(id)));
    assert_eq!(
        registry
            .intern(CompositeType::Func(FuncType::new([ValType::I32], [])))
            .id(),
        first[0]
    );
    assert_eq!(
        view.get(first[2]).composite.to_string(),
        format!("(array (ref {}))", first[1])
    );
}

#[test]
fn heap_types_match_along_their_hierarchy_alone() {
    use HeapType::*;
    let module = parse(
        "(type (sub (struct))) (type (sub 0 (struct (field i8)))) (type (func))",
        &[],
    )
    .unwrap();
    let [base, derived, func] = [0, 1, 2].map(|index| Concrete(module.types[index]));
    let chains: [&[HeapType]; 6] = [
        &[None, derived, base, Struct, Eq, Any],
        &[None, I31, Eq, Any],
        &[None, Array, Eq, Any],
        &[NoFunc, func, Func],
        &[NoExtern, Extern],
        &[NoExn, Exn],
    ];
    for sub in chains.concat() {
        for sup in chains.concat() {
            let is_below = |chain: &&[HeapType]| {
                chain
                    .iter()
                    .skip_while(|&&ty| ty != sub)
                    .any(|&ty| ty == sup)
            };
            assert_eq!(
                module.registry.heap_matches(sub, sup),
                chains.iter().any(is_below),
                "{sub} <: {sup}"
            );
        }
    }
}

#[test]
fn the_bytes_are_kept_without_a_copy() {
    let bytes = wat::parse_str("(func)").unwrap();
    let address = bytes.as_ptr();
    let boxed: Box<dyn AsRef<[u8]> + Send + Sync> = Box::new(bytes);
    assert_eq!(
        ModuleInfo::decode(boxed, &Arc::default(), &gates(&[]))
            .unwrap()
            .bytes
            .as_ptr(),
        address
    );
}

#[test]
fn escaping_functions_are_numbered_densely() {
    let text = r#"(type $a (array funcref)) (func) (func) (func) (func) (func)
        (global (ref $a) (array.new_fixed $a 1 (ref.func 4)))
        (export "z" (func 1)) (export "é" (func 4)) (export "a" (global 0)) (elem declare func 2 1)"#;
    let module = parse(text, &[]).unwrap();
    assert_eq!(module.escaping_funcs, [4, 1, 2]);
    assert_eq!(
        Vec::from_iter(module.funcs.iter().map(|func| func.ref_index)),
        [None, Some(1), Some(2), None, Some(0)]
    );
    let find = |name| {
        module
            .export(name)
            .map(|export| (export.kind, export.index))
    };
    assert_eq!(
        ["é", "a", "b"].map(find),
        [
            Some((ExternKind::Func, 4)),
            Some((ExternKind::Global, 0)),
            None
        ]
    );
}

#[test]
fn data_segments_read_back_at_every_length_of_address() {
    let addresses = [
        0,
        63,
        64,
        -1,
        -65,
        1 << 13,
        1 << 20,
        (1 << 27) - 1,
        -1 << 27,
        1 << 27,
        i32::MIN,
        5,
    ];
    let contents = |index: usize| "x".repeat([0, 1, 127, 128, 20_000][index % 5]);
    let segments = addresses
        .iter()
        .enumerate()
        .map(|(index, address)| format!(r#"(data (i32.const {address}) "{}")"#, contents(index)));
    let module = parse(&format!("(memory 1) {}", segments.collect::<String>()), &[]).unwrap();
    assert_eq!(module.data_segments().len(), addresses.len());
    for (index, segment) in module.data_segments().enumerate() {
        assert_eq!(segment.bytes, contents(index).as_bytes());
        assert!(
            matches!(segment.mode, DataMode::Active { memory: 0, offset } if offset == ConstExpr::I32(addresses[index]))
        );
    }
}

#[test]
fn names_are_found_and_a_damaged_name_section_is_no_error() {
    let module = parse("(module $m (func) (func $second))", &[]).unwrap();
    assert_eq!(
        (
            module.module_name(),
            module.func_name(0),
            module.func_name(1)
        ),
        (Some("m"), None, Some("second"))
    );
    assert_eq!(module.func_at(module.body(1).span.start), Some(1));
    let damaged = decode(
        &binary(&[(0, b"\x04name\x01\x07\x02\x00\x01a\x01\x01\xff")]),
        &[],
    )
    .unwrap();
    assert_eq!(
        (damaged.func_name(0), damaged.func_name(1)),
        (Some("a"), None)
    );
}

#[test]
fn plain_functions_set_no_flags_that_would_slow_them() {
    let module = parse(
        "(func (param funcref i64) (drop (local.get 0)) (drop (ref.func 0))) (elem declare func 0)",
        &[],
    )
    .unwrap();
    assert_eq!(module.facts(0).flags, Default::default());
}
