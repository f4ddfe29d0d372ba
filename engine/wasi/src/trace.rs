//! A record of a guest's calls to the host: one JSON object a line.

use std::io::{self, Write};
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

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
