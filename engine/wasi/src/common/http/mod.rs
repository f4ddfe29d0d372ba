//! `wasi:http`: fields, the parts of messages, bodies on their way to and from hyper, and the client.

mod allowance;
pub(crate) mod client;
pub(crate) mod fields;
pub(crate) mod pipe;
pub(crate) mod reader;
pub(crate) mod target;
pub(crate) mod types;

use breakeven::{Context, Result};
use breakeven_component::{ComponentExportIndex, InstancePre};

pub(crate) use allowance::Allowance;

/// The function `handle` of the interface that a component exports for requests.
pub(crate) fn find_handle<T>(
    linked: &InstancePre<T>,
    interface: &str,
) -> Result<ComponentExportIndex> {
    let component = linked.component();
    component
        .get_export_index(None, &format!("{interface}.0"))
        .and_then(|interface| component.get_export_index(Some(&interface), "handle"))
        .with_context(|| format!("the component does not export `{interface}`"))
}
