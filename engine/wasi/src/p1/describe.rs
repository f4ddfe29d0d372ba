//! A call's arguments, as a trace shows them.

use serde_json::{Map, Value};

use super::memory::{Buffers, GuestMemory};
use crate::Signature;

/// How much of a path or of written data a trace keeps.
const MAX_TEXT: usize = 256;

/// Names a call's arguments. This comes before the call, which may overwrite what they point to.
pub(super) fn describe(
    function: &Signature,
    args: &[i128],
    memory: &GuestMemory,
) -> Map<String, Value> {
    let text = |buffers: Buffers| {
        let bytes = memory.copy_out(&buffers, 0..buffers.len().min(MAX_TEXT));
        Value::from(String::from_utf8_lossy(&bytes))
    };
    let mut described = Map::new();
    for (index, (param, &arg)) in function.params.iter().zip(args).enumerate() {
        let len = args.get(index + 1).map_or(0, |&len| len as u32);
        let mut value = serde_json::Number::from_i128(arg).map_or(Value::Null, Value::Number);
        if param.name.ends_with("path") {
            value = memory.buffer(arg as u32, len).map_or(value, text);
        } else if param.name == "ciovs"
            && let Ok(buffers) = memory.iovecs(arg as u32, len)
        {
            described.insert("data".into(), text(buffers));
        }
        described.insert(param.name.into(), value);
    }
    described
}
