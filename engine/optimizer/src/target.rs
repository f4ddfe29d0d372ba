//! Cranelift's settings, and what else depends on the processor.

use breakeven_runtime::code::{self, Declined, Fixup, Symbol};
use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::ir::ExternalName;
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable, Flags};
use cranelift_codegen::{FinalizedMachReloc, FinalizedRelocTarget};

const SETTINGS: [(&str, &str); 5] = [
    // The e-graph pass is run by hand, on the functions that gain by it.
    ("opt_level", "none"),
    (
        "enable_verifier",
        if cfg!(debug_assertions) {
            "true"
        } else {
            "false"
        },
    ),
    ("enable_pinned_reg", "true"),
    ("preserve_frame_pointers", "true"),
    ("unwind_info", "false"),
];

/// The backend for this machine, with every feature that its processor has.
pub(crate) fn native() -> Result<OwnedTargetIsa, Declined> {
    let mut flags = settings::builder();
    for (name, value) in SETTINGS {
        flags.set(name, value).expect("Cranelift has the setting");
    }
    let mut isa = cranelift_native::builder().map_err(|reason| Declined::System(reason.into()))?;
    // Cranelift turns this on for Apple silicon, and the stack walker could not read a signed address.
    // Only aarch64 has the setting.
    let _ = isa.set("sign_return_address", "false");
    let isa = isa.finish(Flags::new(flags)).map_err(crate::refused)?;
    if !isa.has_round() {
        // Without it, Cranelift calls a library to round and to shuffle.
        return Err(Declined::System("the processor lacks SSE4.1".into()));
    }
    Ok(isa)
}

/// Turns relocations into fixups, given the symbol for each of the function's names. The name without
/// one is the function's own, and calls of it are pointed at the code's first byte.
pub(crate) fn fixups(
    code: &mut [u8],
    relocs: &[FinalizedMachReloc],
    symbols: &[Option<Symbol>],
) -> Result<Vec<Fixup>, Declined> {
    let mut fixups = Vec::with_capacity(relocs.len());
    for reloc in relocs {
        let offset = reloc.offset;
        let (
            FinalizedRelocTarget::ExternalName(ExternalName::User(name)),
            Reloc::Abs8 | Reloc::X86CallPCRel4 | Reloc::Arm64Call,
        ) = (&reloc.target, reloc.kind)
        else {
            return Err(Declined::Bug(format!("it needs {:?}", reloc.target).into()));
        };
        if let Some(symbol) = symbols[name.as_u32() as usize] {
            fixups.push(Fixup { offset, symbol });
            continue;
        }
        let field = code[offset as usize..]
            .first_chunk_mut()
            .expect("a relocation is in the code");
        let aimed = code::aim(u32::from_le_bytes(*field), offset as usize, 0);
        *field = aimed.expect("a function's start is in reach").to_le_bytes();
    }
    Ok(fixups)
}
