//! `wasi:random`. The insecure interfaces have the same source as the secure one.

use super::link::{Call, Definer, Failure, Result};
use crate::WasiView;

/// The most that one call gives, since the host holds it all.
const MOST_BYTES: u64 = 64 << 20;

pub(crate) fn define<T: WasiView>(definer: &mut Definer<T>) -> breakeven::Result<()> {
    let version = definer.version;
    for [name, get_bytes, get_number] in [
        ["random/random", "get-random-bytes", "get-random-u64"],
        [
            "random/insecure",
            "get-insecure-random-bytes",
            "get-insecure-random-u64",
        ],
    ] {
        let mut interface = definer.interface(name)?;
        interface.func(get_bytes, move |call, &(len,): &(u64,)| {
            // In 0.3, the guest is to ask again for the rest.
            let len = version.pick(len, len.min(MOST_BYTES));
            if len > MOST_BYTES {
                return Err(Failure::trap(format_args!(
                    "the guest asked for {len} random bytes, and one call gives at most {MOST_BYTES}"
                )));
            }
            let mut bytes = vec![0; len as usize];
            call.ctx.random.fill(&mut bytes)?;
            Ok(bytes)
        })?;
        interface.func(get_number, |call, &()| number(call))?;
    }
    definer.interface("random/insecure-seed")?.func(
        &version.getter("insecure-seed"),
        |call, &()| {
            let seed = match call.ctx.insecure_seed {
                Some(seed) => seed,
                None => (number(call)?, number(call)?),
            };
            Ok(*call.ctx.insecure_seed.insert(seed))
        },
    )
}

fn number(call: &mut Call) -> Result<u64> {
    let mut bytes = [0; 8];
    call.ctx.random.fill(&mut bytes)?;
    Ok(u64::from_le_bytes(bytes))
}
