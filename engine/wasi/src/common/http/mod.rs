//! `wasi:http`: fields, the parts of messages, bodies on their way to and from hyper, and the client.

mod allowance;
pub(crate) mod client;
pub(crate) mod fields;
pub(crate) mod pipe;
pub(crate) mod reader;
pub(crate) mod target;
pub(crate) mod types;

use breakeven::Result;
use breakeven_component::{ComponentExportIndex, ComponentType, InstancePre};

pub(crate) use allowance::Allowance;

/// The function `handle` of the interface that a component exports for requests.
pub(crate) fn find_handle<T, Params: ComponentType, Results: ComponentType>(
    linked: &InstancePre<T>,
    interface: &str,
) -> Result<ComponentExportIndex> {
    let component = linked.component();
    let interface = component.require_export(None, interface)?;
    let handle = component.require_export(Some(&interface), "handle")?;
    linked.check_func::<Params, Results>(&handle)?;
    Ok(handle)
}
