//! What the compilers make names what it refers to, and the runtime links it.

#![allow(unsafe_code, reason = "these tests publish code, and read it back")]

use std::sync::Arc;

use breakeven_module::{Gates, ModuleInfo, Proposals};
use breakeven_runtime::code::{self, Compiled, Fixup, Symbol};
use breakeven_runtime::{Engine, Module, Settings, Tier};

/// Loads modules into a new engine, and returns the last.
fn load(texts: &[&str]) -> Arc<Module> {
    let gates = Gates::default().with_proposals(Proposals::ALL);
    let settings = Settings {
        gates,
        epochs: true,
        ..Settings::default()
    };
    let engine = Engine::new(settings, breakeven_interpreter::INTERPRETER);
    let modules = texts.iter().map(|text| {
        let info = ModuleInfo::decode(
            wat::parse_str(text).unwrap(),
            engine.types.registry(),
            &gates,
        );
        Module::new(engine.clone(), info.unwrap(), None)
    });
    modules.collect::<Vec<_>>().pop().unwrap()
}

fn compile<T>(module: &Module, func: u32, tier: Tier, take: impl FnOnce(Compiled) -> T) -> T {
    if tier == Tier::Baseline {
        let options = breakeven_baseline::Options {
            pin_locals: true,
            repeat_dispatch: true,
            count_heat: true,
            osr: true,
            ..Default::default()
        };
        let mut compiler = breakeven_baseline::Compiler::default();
        return take(
            compiler
                .compile(
                    module,
                    func,
                    options,
                    breakeven_baseline::Guidance::None,
                    None,
                )
                .unwrap(),
        );
    }
    let mut compiler = breakeven_optimizer::Compiler::new().unwrap();
    take(
        compiler
            .compile(module, func, Default::default(), None)
            .unwrap(),
    )
}

/// Compiles and installs a function, and returns its code's address and its fixups.
fn install(module: &Module, func: u32, tier: Tier) -> (*const u8, Vec<Fixup>) {
    // SAFETY: the code, its tables and its entry are what a compiler made of this function.
    compile(module, func, tier, |compiled| unsafe {
        let start = module.publish(compiled.code, compiled.fixups, compiled.info);
        let start = start.unwrap();
        module.install(
            module.slot(func),
            start.add(compiled.entry.unwrap() as usize),
            tier,
        );
        (start, compiled.fixups.to_vec())
    })
}

#[test]
fn code_is_the_same_wherever_its_module_and_types_lie() {
    let text =
        "(type $open (sub (func))) (type $base (sub (struct))) (type $leaf (struct (field i32)))
        (type $list (array i32)) (tag $tag (param i64)) (table 1 funcref) (memory 1)
        (func (param $any anyref) (param $func funcref) (param $len i32) (result i32)
          (loop (call $other) (br_if 0 (local.get $len)))
          (call_indirect (type $open) (local.get $len))
          (memory.copy (i32.const 0) (i32.const 8) (local.get $len))
          (memory.fill (i32.const 0) (i32.const 8) (local.get $len))
          (drop (memory.grow (array.len (array.new_default $list (local.get $len)))))
          (if (ref.test (ref $base) (local.get $any)) (then (throw $tag (i64.const 1))))
          (if (ref.test (ref $open) (local.get $func)) (then (return (i32.const 1))))
          (ref.test (ref $leaf) (local.get $any)))
        (func $other)";
    let earlier = "(type (array i8)) (type (struct (field f32))) (type (func (param f64)))";
    let modules = [load(&[text]), load(&[earlier, text])];
    assert_ne!(modules[0].info.types, modules[1].info.types);
    for tier in [Tier::Baseline, Tier::Optimized] {
        let [first, second] = modules.each_ref().map(|module| {
            compile(module, 0, tier, |made| {
                (made.code.to_vec(), made.fixups.to_vec())
            })
        });
        assert_eq!(first, second, "{tier:?}");
        let named = [
            Symbol::Func(1),
            Symbol::Type(0),
            Symbol::Shape(3),
            Symbol::Epoch,
        ];
        for symbol in named {
            assert!(
                first.1.iter().any(|fixup| fixup.symbol == symbol),
                "{symbol:?}"
            );
        }
    }
}

/// Where the call or jump whose four bytes of distance are at an address leads.
fn destination(distance: *const u8) -> *const u8 {
    // SAFETY: published code can be read.
    let bytes = unsafe { distance.cast::<i32>().read_unaligned() };
    distance.wrapping_offset(4 + bytes as isize)
}

#[test]
fn earlier_callers_follow_a_function_up_the_tiers() {
    let calls: String = (0..16)
        .map(|i| format!("(call $callee (i64.const {}))", 1u64 << (4 * i)))
        .collect();
    let text = format!("(func $callee (param i64)) (func {calls}) (func {calls})");
    for caller_tier in [Tier::Baseline, Tier::Optimized] {
        let module = load(&[&text]);
        let mut sites = Vec::new();
        for (caller, tier) in [(1, Tier::Baseline), (2, Tier::Optimized)] {
            let (start, fixups) = install(&module, caller, caller_tier);
            let calls = fixups.iter().filter(|f| f.symbol == Symbol::Func(0));
            sites.extend(calls.map(|fixup| start.wrapping_add(fixup.offset as usize)));
            install(&module, 0, tier);

            assert_eq!(sites.len(), 16 * caller as usize);
            for &site in &sites {
                let mut reached = destination(site);
                if !code::can_repoint(site.addr()) {
                    assert_eq!(caller_tier, Tier::Optimized, "baseline code pads its calls");
                    // The jump that starts a veneer.
                    reached = destination(reached.wrapping_add(1));
                }
                assert_eq!(reached, module.slot(0).entry());
            }
        }
    }
}
