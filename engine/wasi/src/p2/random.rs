//! `wasi:random`. The insecure interfaces have the same source as the secure one.

use super::WasiView;
use super::link::{Call, Definer, Failure, Result};

/// The most that one call gives, since the host holds it all.
const MOST_BYTES: u64 = 64 << 20;

pub(super) fn define<T: WasiView>(definer: &mut Definer<T>) -> breakeven::Result<()> {
    for [name, get_bytes, get_number] in [
        ["random/random", "get-random-bytes", "get-random-u64"],
        [
            "random/insecure",
            "get-insecure-random-bytes",
            "get-insecure-random-u64",
        ],
    ] {
        let mut interface = definer.interface(name)?;
        interface.func(get_bytes, |call, &(len,): &(u64,)| {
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
    definer
        .interface("random/insecure-seed")?
        .func("insecure-seed", |call, &()| {
            Ok((number(call)?, number(call)?))
        })
}

fn number(call: &mut Call) -> Result<u64> {
    let mut bytes = [0; 8];
    call.ctx.random.fill(&mut bytes)?;
    Ok(u64::from_le_bytes(bytes))
}
