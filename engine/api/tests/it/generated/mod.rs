//! Generated modules do in every tier, and in mixes of tiers, what they do in the interpreter.
//!
//! `BREAKEVEN_SEEDS=A..B` runs those seeds instead of the first few.

mod smith;
mod tangle;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use breakeven::*;

use crate::guest::config;

const FUEL: u64 = 4000;

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let bits = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ bits >> 31
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.next() % bound as u64) as usize
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}

pub fn seeds(count: u64) -> Range<u64> {
    let Ok(range) = std::env::var("BREAKEVEN_SEEDS") else {
        return 0..count;
    };
    let (start, end) = range.split_once("..").expect("a range");
    start.parse().unwrap()..end.parse().unwrap()
}

/// Each compiler alone, each entered through a loop, and tiers drawn at random.
fn mixes(seed: u64) -> [String; 5] {
    let mut random = Random(!seed);
    let tiers = [
        "baseline=eager".into(),
        "optimize=eager".into(),
        format!("optimize=eager profile-seed={}", seed + 1),
        format!("osr=on tier-seed={}", 2 * seed + 1),
        format!("osr=on tier-seed={}", 2 * seed + 2),
    ];
    tiers.map(|tiers: String| {
        let switches = [
            "inline",
            "block-layout",
            "guess-callees",
            "pin-locals",
            "repeat-dispatch",
            "guard-pages",
            "gc-stress",
        ];
        switches.iter().fold(tiers, |mix, gate| {
            format!("{mix} {gate}={}", random.pick(&["off", "on", "on"]))
        })
    })
}

fn describe(value: &Val) -> String {
    match value.ref_() {
        Some(reference) => format!("null: {}", reference.is_null()),
        None => format!("{value:?}"),
    }
}

fn describe_error(error: &Error) -> String {
    let frames = error
        .downcast_ref::<WasmBacktrace>()
        .map_or(&[][..], WasmBacktrace::frames);
    let offsets: Vec<_> = frames.iter().filter_map(FrameInfo::module_offset).collect();
    format!("{} at {offsets:x?}", error.root_cause())
}

fn argument(ty: &ValType, random: &mut Random) -> Option<Val> {
    let bits = random.next() >> random.pick(&[0, 32, 56, 61]);
    Some(match ty {
        ValType::I32 => Val::I32(bits as i32),
        ValType::I64 => Val::I64(bits as i64),
        ValType::F32 => Val::from(bits as i32 as f32),
        ValType::F64 => Val::from(bits as i64 as f64),
        _ => ty.default_value()?,
    })
}

/// The memories' hashes, the tables' sizes and the globals.
fn state(store: &mut Store<StoreLimits>, exports: &[Extern]) -> Vec<String> {
    let item = |export: &Extern| match export {
        Extern::Global(global) => Some(describe(&global.get(&mut *store))),
        Extern::Table(table) => Some(table.size(&*store).to_string()),
        Extern::Memory(memory) => {
            let mut hasher = DefaultHasher::new();
            memory.data(&*store).hash(&mut hasher);
            Some(format!("{:x}", hasher.finish()))
        }
        _ => None,
    };
    exports.iter().filter_map(item).collect()
}

/// All that a host sees of calling each export a few times.
fn observe(wasm: &[u8], mix: &str, has_fuel: bool) -> Vec<String> {
    let declines = Arc::new(Mutex::new(Vec::new()));
    let (mut config, log) = (config(mix), declines.clone());
    config.consume_fuel(has_fuel).on_tier_event(move |event| {
        log.lock()
            .unwrap()
            .extend(event.outcome.is_err().then(|| event.to_string()));
    });
    let engine = Engine::new(&config).unwrap();
    let module = Module::new(&engine, wasm).unwrap();
    let mut store = Store::new(
        &engine,
        StoreLimitsBuilder::new()
            .memory_size(8 << 20)
            .table_elements(1 << 12)
            .build(),
    );
    store.limiter(|limits| limits);
    let refuel = |store: &mut Store<_>| has_fuel.then(|| store.set_fuel(FUEL).unwrap());
    refuel(&mut store);
    let exports: Vec<_> = match Instance::new(&mut store, &module, &[]) {
        Ok(instance) => instance
            .exports(&mut store)
            .map(Export::into_extern)
            .collect(),
        Err(error) => return vec![describe_error(&error)],
    };

    let (mut seen, mut random) = (Vec::new(), Random(0));
    let funcs: Vec<_> = exports
        .iter()
        .filter_map(|export| export.clone().into_func())
        .collect();
    for func in funcs.iter().cycle().take(3 * funcs.len()) {
        let ty = func.ty(&store);
        let args: Option<Vec<_>> = ty.params().map(|ty| argument(&ty, &mut random)).collect();
        let (Some(args), mut results) = (args, vec![Val::I32(0); ty.results().len()]) else {
            continue;
        };
        refuel(&mut store);
        seen.push(match func.call(&mut store, &args, &mut results) {
            Ok(()) => format!(
                "{:?}, fuel {:?}",
                results.iter().map(describe).collect::<Vec<_>>(),
                store.get_fuel().ok()
            ),
            Err(error) => describe_error(&error),
        });
        store.take_pending_exception();
    }
    seen.extend(state(&mut store, &exports));
    assert_eq!(*declines.lock().unwrap(), [""; 0], "under {mix}");
    seen
}

fn check(seed: u64, wasm: &[u8], has_fuel: bool) {
    println!("seed {seed}");
    let expected = observe(wasm, "endtable=eager", has_fuel);
    for mix in mixes(seed) {
        let seen = observe(wasm, &mix, has_fuel);
        let difference = seen
            .iter()
            .zip(&expected)
            .enumerate()
            .find(|(_, (seen, expected))| seen != expected);
        if difference.is_some() || seen.len() != expected.len() {
            let path = format!("{}/seed-{seed}.wasm", env!("CARGO_TARGET_TMPDIR"));
            std::fs::write(&path, wasm).unwrap();
            panic!(
                "{path} under {mix}, with fuel {has_fuel}: (step, (seen, expected)) = {difference:#?}"
            );
        }
    }
}

#[test]
fn modules_from_wasm_smith_agree_across_tiers() {
    for seed in seeds(24) {
        let has_fuel = seed % 2 == 0;
        check(seed, &smith::module(Random(seed), has_fuel), has_fuel);
    }
}

#[test]
fn tangled_control_flow_agrees_across_tiers() {
    for seed in seeds(6) {
        check(seed, tangle::module(Random(seed)).as_bytes(), seed % 3 == 0);
    }
}
