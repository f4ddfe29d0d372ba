//! The names, files and lines in a backtrace.

use breakeven::*;

use crate::guest::{Guest, each, each_mix, engine, error_of};

fn backtrace(guest: &mut Guest, module: &str) -> WasmBacktrace {
    error_of(guest.load(module).run("run", &[]))
        .downcast()
        .unwrap()
}

#[test]
fn names_are_demangled_and_cannot_drive_the_terminal() {
    // Each pair has two of the one before, so the name in full would take 2^30 bytes.
    let pairs = "0123456789ABCDEFGHIJKLMNOPQRST".chars();
    let pairs: String = pairs.map(|id| format!("S_IS{id}_S{id}_E")).collect();
    let bomb = format!("_Z1f1PIiiE{pairs}");
    for (symbol, name) in [
        (
            "_ZN4shop6Basket3addERKNS_4ItemEi",
            "shop::Basket::add(shop::Item const&, int)",
        ),
        (
            "_ZN4core9panicking5panic17h0123456789abcdefE",
            "core::panicking::panic",
        ),
        ("_RNvNtCs1234_4shop6basket5total", "shop::basket::total"),
        ("f", "f"),
        ("it's\\1b[2J", "it's\\u{1b}[2J"),
        (&bomb, &bomb),
    ] {
        let module = format!(r#"(func (@name "{symbol}") (export "run") unreachable)"#);
        let frame = backtrace(&mut Guest::new(&engine()), &module).frames()[0].to_string();
        assert_eq!(frame.split_once(" - ").unwrap().1, name);
    }
}

/// In the code section, `$inner` lies at 2 to 6 with its `unreachable` at 4, and `$outer` at 7 to 11.
const CODE: &str = r#"(func $inner nop unreachable) (func $outer (export "run") call $inner)"#;

/// DWARF 4 for [`CODE`]: `check` is inlined in `inner` at line 7, and traps at line 3.
#[rustfmt::skip]
fn dwarf() -> [(&'static str, Vec<u8>); 3] {
    let sized = |parts: &[&[u8]]| [&(parts.concat().len() as u32).to_le_bytes()[..], &parts.concat()].concat();
    // Each has a name, a start and a length. The unit also has lines, and the inlined call a place.
    let named_range = [0x03, 0x08, 0x11, 0x01, 0x12, 0x0b];
    let abbreviations = [
        &[1, 0x11, 1][..], &named_range, &[0x10, 0x17, 0, 0],
        &[2, 0x2e, 1], &named_range, &[0, 0],
        &[3, 0x1d, 0], &named_range, &[0x58, 0x0b, 0x59, 0x0b, 0, 0],
        &[0],
    ];
    let info = sized(&[
        &[4, 0, 0, 0, 0, 0, 4],
        b"\x01main.c\0", &[2, 0, 0, 0, 9, 0, 0, 0, 0],
        b"\x02inner\0", &[2, 0, 0, 0, 4],
        b"\x03_Z5checki\0", &[4, 0, 0, 0, 1, 1, 7], &[0],
        b"\x02outer\0", &[7, 0, 0, 0, 4], &[0],
        &[0],
    ]);
    let header = sized(&[&[1, 1, 1, 0, 1, 13], &[0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1], b"\0main.c\0\0\0\0\0"]);
    let lines = sized(&[
        &[4, 0], &header,
        // At address 4, line 3 and column 9; at 7, line 12 and no column; the end at 11.
        &[0, 5, 2, 4, 0, 0, 0], &[3, 2, 5, 9, 1],
        &[2, 3, 3, 9, 5, 0, 1],
        &[2, 4, 0, 1, 1],
    ]);
    [("abbrev", abbreviations.concat()), ("info", info), ("line", lines)]
}

fn with_sections(sections: &[(&str, Vec<u8>)]) -> String {
    let sections = each(sections, |(name, bytes)| {
        let bytes: String = bytes.iter().map(|byte| format!("\\{byte:02x}")).collect();
        format!(r#"(@custom ".debug_{name}" "{bytes}")"#)
    });
    format!("(module {CODE} {sections})")
}

#[test]
#[cfg_attr(not(feature = "addr2line"), ignore)]
fn dwarf_gives_files_lines_and_inlined_calls_in_every_tier() {
    each_mix(|guest| {
        let backtrace = backtrace(guest, &with_sections(&dwarf()));
        let symbol = &backtrace.frames()[0].symbols()[0];
        assert_eq!(
            (symbol.name(), symbol.file(), symbol.line(), symbol.column()),
            (Some("_Z5checki"), Some("main.c"), Some(3), Some(9))
        );
        assert_eq!(
            backtrace.to_string(),
            "error while executing at wasm backtrace:
    0:     0x22 - check(int)
                    at main.c:3:9
                - inner
                    at main.c:7
    1:     0x26 - outer
                    at main.c:12"
        );
    });
}

#[test]
fn damaged_dwarf_costs_only_its_own_lines() {
    let mut guest = Guest::new(&engine());
    for section in 0..3 {
        for at in 0..dwarf()[section].1.len() {
            let mut sections = dwarf();
            sections[section].1[at] ^= 0xff;
            let shown = backtrace(&mut guest, &with_sections(&sections)).to_string();
            assert!(
                shown.contains("- inner") && shown.contains("- outer"),
                "{shown}"
            );
        }
    }
}
