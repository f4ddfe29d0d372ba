//! A record of a guest's calls to the host: one JSON object a line.

use std::io::{self, Write};
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::memory::GuestMemory;
use crate::signatures::Signature;

/// How much of a path or of written data a trace keeps.
const MAX_TEXT: usize = 256;

/// One line of a trace.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Event {
    /// A run begins.
    Start {
        /// The module's file name.
        module: String,
    },
    /// The guest called the host.
    Call {
        /// The function's name.
        call: String,
        /// The arguments by name: paths as text and the rest as numbers, with the start of any
        /// bytes written under `data`.
        #[serde(default)]
        args: Map<String, Value>,
        /// What the call returned, or nothing if it ended the guest.
        errno: Option<u16>,
    },
    /// The run is over.
    End {
        /// The status with which the host exits.
        status: i32,
    },
}

/// Writes [`Event`]s, each with one unbuffered write, so that a crash loses none. Clones share the
/// destination.
#[derive(Clone)]
pub struct Tracer(Arc<Mutex<dyn Write + Send>>);

impl Tracer {
    /// A tracer that writes to `destination`.
    pub fn new(destination: impl Write + Send + 'static) -> Self {
        Self(Arc::new(Mutex::new(destination)))
    }

    /// Adds a line.
    ///
    /// # Errors
    ///
    /// If the destination cannot be written.
    pub fn record(&self, event: &Event) -> io::Result<()> {
        let mut line = serde_json::to_vec(event)?;
        line.push(b'\n');
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .write_all(&line)
    }
}

/// Names a call's arguments. This comes before the call, which may overwrite what they point to.
pub(crate) fn describe(
    function: &Signature,
    args: &[i128],
    memory: &GuestMemory,
) -> Map<String, Value> {
    let mut described = Map::new();
    for (index, (param, &arg)) in function.params.iter().zip(args).enumerate() {
        let len = args.get(index + 1).map_or(0, |&len| len as u32);
        let mut value = serde_json::Number::from_i128(arg).map_or(Value::Null, Value::Number);
        if param.name.ends_with("path") {
            value = memory
                .bytes(arg as u32, len)
                .map_or(value, |path| text(path.iter()));
        } else if param.name == "ciovs"
            && let Ok(buffers) = memory.gather(arg as u32, len)
        {
            described.insert(
                "data".into(),
                text(buffers.iter().flat_map(|buffer| buffer.iter())),
            );
        }
        described.insert(param.name.into(), value);
    }
    described
}

fn text<'a>(bytes: impl Iterator<Item = &'a u8>) -> Value {
    let start: Vec<u8> = bytes.take(MAX_TEXT).copied().collect();
    String::from_utf8_lossy(&start).into()
}
