//! Cranelift's settings, and what else depends on the processor.

use breakeven_runtime::code::Declined;
use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::ir::ExternalName;
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable, Flags};
use cranelift_codegen::{FinalizedMachReloc, FinalizedRelocTarget};

const SETTINGS: [(&str, &str); 4] = [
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
    ("preserve_frame_pointers", "true"),
    ("unwind_info", "false"),
];

/// The backend for this machine, with every feature that its processor has.
pub(crate) fn native() -> Result<OwnedTargetIsa, Declined> {
    let mut flags = settings::builder();
    for (name, value) in SETTINGS {
        flags.set(name, value).expect("Cranelift has the setting");
    }
    let isa = cranelift_native::builder()
        .map_err(|reason| Declined::System(reason.into()))?
        .finish(Flags::new(flags))
        .map_err(crate::refused)?;
    if !isa.has_round() {
        // Without it, Cranelift calls a library to round and to shuffle.
        return Err(Declined::System("the processor lacks SSE4.1".into()));
    }
    Ok(isa)
}

/// Points the function's direct calls, which are all to itself, at its first byte.
pub(crate) fn link_recursion(
    code: &mut [u8],
    relocs: &[FinalizedMachReloc],
) -> Result<(), Declined> {
    for reloc in relocs {
        let is_recursion = matches!(
            reloc.target,
            FinalizedRelocTarget::ExternalName(ExternalName::User(_))
        );
        let distance = (reloc.addend - i64::from(reloc.offset)) as u32;
        let field = code[reloc.offset as usize..]
            .first_chunk_mut()
            .expect("a relocation is in the code");
        let patched = match reloc.kind {
            Reloc::X86CallPCRel4 if is_recursion => distance,
            Reloc::Arm64Call if is_recursion => {
                u32::from_le_bytes(*field) | (distance >> 2) & 0x03ff_ffff
            }
            _ => return Err(Declined::Bug(format!("it needs {:?}", reloc.target).into())),
        };
        *field = patched.to_le_bytes();
    }
    Ok(())
}
