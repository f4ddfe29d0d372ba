//! The gates of the component model and its extensions.

use std::fmt;

use breakeven::gates::Proposal;
use breakeven::{Engine, Result};
use wasmparser::WasmFeatures;

const FEATURES: [(Proposal, WasmFeatures); 9] = [
    (Proposal::ComponentModel, WasmFeatures::COMPONENT_MODEL),
    (Proposal::ComponentModelAsync, WasmFeatures::CM_ASYNC),
    (
        Proposal::ComponentModelAsyncStackful,
        WasmFeatures::CM_ASYNC_STACKFUL,
    ),
    (
        Proposal::ComponentModelMoreAsyncBuiltins,
        WasmFeatures::CM_MORE_ASYNC_BUILTINS,
    ),
    (
        Proposal::ComponentModelThreading,
        WasmFeatures::CM_THREADING,
    ),
    (
        Proposal::ComponentModelErrorContext,
        WasmFeatures::CM_ERROR_CONTEXT,
    ),
    (
        Proposal::ComponentModelFixedLengthLists,
        WasmFeatures::CM_FIXED_LENGTH_LISTS,
    ),
    (Proposal::ComponentModelMap, WasmFeatures::CM_MAP),
    (
        Proposal::ComponentModelImplements,
        WasmFeatures::CM_IMPLEMENTS,
    ),
];

/// What core modules may use is the engine's to say, when it decodes them.
const CORE: WasmFeatures = WasmFeatures::WASM3
    .union(WasmFeatures::THREADS)
    .union(WasmFeatures::WIDE_ARITHMETIC)
    .union(WasmFeatures::CUSTOM_PAGE_SIZES)
    .union(WasmFeatures::LEGACY_EXCEPTIONS);

/// A valid component that needs gates which are off.
#[derive(Clone, Debug)]
pub struct GatedError(Vec<Proposal>);

impl fmt::Display for GatedError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the component needs a proposal that is off; pass")?;
        self.0
            .iter()
            .try_for_each(|proposal| write!(f, " --gate {proposal}=on"))
    }
}

impl std::error::Error for GatedError {}

/// Validates with the engine's gates. If that fails, tells a gated component from an invalid one.
pub(super) fn validated<R>(
    engine: &Engine,
    validate: impl Fn(WasmFeatures) -> Result<R>,
) -> Result<R> {
    let on = engine.config().get_gates().proposals();
    let off = || {
        FEATURES
            .iter()
            .filter(|(proposal, _)| !on.contains(*proposal))
    };
    let all = FEATURES
        .iter()
        .fold(CORE, |all, (_, feature)| all | *feature);
    validate(off().fold(all, |rest, (_, feature)| rest - *feature)).or_else(|_| {
        validate(all)?;
        let needed = off().filter(|(_, feature)| validate(all - *feature).is_err());
        Err(GatedError(needed.map(|(proposal, _)| *proposal).collect()).into())
    })
}
