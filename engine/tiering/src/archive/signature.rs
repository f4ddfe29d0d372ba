//! All that compiled code depends on, besides its module.

use breakeven_module::{Gate, Gates};
use breakeven_runtime::{Engine, Instance, Settings, Store};

use super::ArchiveError;

const BUILD: &str = "build";
const FEATURES: &str = "processor";

/// Lines of `name=value`.
pub(crate) struct Signature(pub(crate) String);

impl Signature {
    pub(crate) fn of(engine: &Engine) -> Self {
        let Settings {
            gates,
            fuel,
            epochs,
            deterministic,
            count_work,
            time_deferred: _,
            stack_bytes,
        } = &engine.settings;
        let switch = |on: &bool| if *on { "on" } else { "off" };
        let layout = [size_of::<Store>(), size_of::<Instance>()];
        let mut text = format!(
            "{BUILD}={} {layout:?}\n{FEATURES}={}\nfuel={}\nepoch-interruption={}\ndeterministic={}\n\
             count-work={}\nmax-wasm-stack={stack_bytes}\nsingle-table={}\n",
            env!("BREAKEVEN_BUILD"),
            processor_features().collect::<Vec<_>>().join(" "),
            switch(fuel),
            switch(epochs),
            switch(deterministic),
            switch(count_work),
            switch(&gates.single_table()),
        );
        for info in Gates::all() {
            let value = match info.gate {
                Gate::Cache => continue,
                // A cap on the address space overrules the gate.
                Gate::GuardPages => switch(&engine.guard_pages).into(),
                gate => gates.get(gate),
            };
            text.extend([info.name, "=", &value, "\n"]);
        }
        Self(text)
    }

    /// Fails unless code that was made under `stored` can run under this one.
    pub(crate) fn admit(&self, stored: &[u8]) -> Result<(), ArchiveError> {
        let stored = String::from_utf8_lossy(stored);
        let mut theirs = stored.lines().map(|line| line.split_once('='));
        for (name, ours) in self.0.lines().filter_map(|line| line.split_once('=')) {
            let (_, theirs) = theirs.next().flatten().ok_or(ArchiveError::Damaged)?;
            let is_lacking = |needed: &&str| !ours.split(' ').any(|it| it == *needed);
            let reason = match name {
                _ if theirs == ours => continue,
                BUILD => format!("by another build of Breakeven, {theirs}, and this is {ours}"),
                FEATURES => match theirs.split_whitespace().find(is_lacking) {
                    Some(feature) => {
                        format!("for a processor with {feature}, which this one lacks")
                    }
                    None => continue,
                },
                _ => format!("with {name}={theirs}, and here it is {name}={ours}"),
            };
            return Err(ArchiveError::Incompatible(reason));
        }
        Ok(())
    }
}

/// Those that this processor has, of the ones that either compiler asks about.
fn processor_features() -> impl Iterator<Item = &'static str> {
    macro_rules! detect {
        ($is_detected:ident: $($feature:tt)+) => {
            [$(($feature, std::arch::$is_detected!($feature))),+]
        };
    }
    let features = cfg_select! {
        target_arch = "x86_64" => {
            detect!(is_x86_feature_detected: "cmpxchg16b" "sse3" "ssse3" "sse4.1" "sse4.2" "popcnt"
                "avx" "avx2" "fma" "avxvnni" "bmi1" "bmi2" "lzcnt" "avx512f" "avx512vl" "avx512dq"
                "avx512vbmi" "avx512vnni" "avx512bitalg")
        }
        target_arch = "aarch64" => {
            detect!(is_aarch64_feature_detected: "lse" "paca" "fp16" "dotprod" "i8mm")
        }
    };
    (features.into_iter()).filter_map(|(name, is_there)| is_there.then_some(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_build_or_a_missing_feature_is_named() {
        let ours = Signature("build=1\nprocessor=avx bmi2\nfuel=off\n".into());
        let refusal = |stored: &str| ours.admit(stored.as_bytes()).err().map(|it| it.to_string());
        assert_eq!(refusal("build=1\nprocessor=avx\nfuel=off\n"), None);
        for (stored, words) in [
            ("build=2\nprocessor=avx\nfuel=off\n", "another build"),
            ("build=1\nprocessor=avx avx2\nfuel=off\n", "with avx2"),
            ("build=1\nprocessor=avx\nfuel=on\n", "with fuel=on"),
            ("build=1\n", "damaged"),
        ] {
            assert!(refusal(stored).unwrap().contains(words), "{stored}");
        }
    }
}
