//! The JSON file beside a test.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

pub type Map = BTreeMap<String, String>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Specification {
    pub proposals: Vec<String>,
    pub world: String,
    pub servers: Vec<Server>,
    pub operations: Vec<Operation>,
    // The short form, for a test that is only run and waited for.
    args: Vec<String>,
    env: Map,
    root: Option<String>,
    exit_code: i32,
    stdout: String,
}

/// One step. Which of the fields it has goes by its `type`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Operation {
    pub r#type: String,
    pub args: Vec<String>,
    pub env: Map,
    pub root: Option<String>,
    pub exit_code: i32,
    pub id: String,
    pub payload: String,
    pub method: String,
    pub path: String,
    pub headers: Map,
    pub body: String,
    pub response: Response,
    pub signal: String,
    protocol_type: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Server {
    pub name: String,
    pub kind: String,
    pub endpoints: Vec<Endpoint>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Endpoint {
    pub method: String,
    pub path: String,
    pub mode: String,
    pub response: Response,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Response {
    pub status: u16,
    pub headers: Map,
    pub body: Option<String>,
    pub chunks: Option<Vec<String>>,
    pub trailers: Map,
}

impl Specification {
    /// A test's, in the long form.
    pub fn of(test: &Path) -> Self {
        let json = std::fs::read(test.with_extension("json"));
        let mut given: Self = json
            .map(|json| serde_json::from_slice(&json).unwrap())
            .unwrap_or_default();
        if given.operations.is_empty() {
            let step = |kind: &str| Operation {
                r#type: kind.into(),
                ..Operation::default()
            };
            given.operations = vec![
                Operation {
                    args: given.args.clone(),
                    env: given.env.clone(),
                    root: given.root.clone(),
                    ..step("run")
                },
                Operation {
                    id: "stdout".into(),
                    payload: given.stdout.clone(),
                    ..step("read")
                },
                Operation {
                    exit_code: given.exit_code,
                    ..step("wait")
                },
            ];
        }
        given
    }
}
