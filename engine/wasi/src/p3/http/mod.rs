//! `wasi:http` 0.3, on hyper: `types`, `client`, and calls to a guest's `handler`.
//!
//! Define it beside the rest of WASI 0.3, and answer requests with a [`Service`]. A guest's own requests have the
//! grants and the limits that they have [in 0.2](crate::p2::http).

mod content;
mod incoming;
mod message;
mod service;

use breakeven::Result;
use breakeven_component::{Linker, Resource};

pub use crate::p2::http::{Body, ErrorCode};
pub use message::{Request, Response};
pub use service::{Service, ServicePre};

use crate::WasiView;
use crate::common::http::client::{RequestOptions, define_options};
use crate::common::http::fields::{self, Fields};
use crate::common::http::types;
use crate::common::link::{Definer, Only, Version};

wit_variant! {
    /// Why fields could not be changed.
    HeaderError {
        InvalidSyntax = "invalid-syntax", Forbidden = "forbidden", Immutable = "immutable",
        SizeExceeded = "size-exceeded", Other(Option<String>) = "other",
    }
}

impl From<types::HeaderError> for HeaderError {
    fn from(error: types::HeaderError) -> Self {
        match error {
            types::HeaderError::InvalidSyntax => Self::InvalidSyntax,
            types::HeaderError::Forbidden => Self::Forbidden,
            types::HeaderError::Immutable => Self::Immutable,
        }
    }
}

wit_variant! {
    /// Why a request's options could not be changed.
    RequestOptionsError { NotSupported = "not-supported", Immutable = "immutable", Other(Option<String>) = "other", }
}

/// Defines `wasi:http`, for a linker that also has [`add_to_linker`](super::add_to_linker).
///
/// # Errors
///
/// If a function is defined already, and the linker does not allow shadowing.
pub fn add_to_linker<T: WasiView>(linker: &mut Linker<T>) -> Result<()> {
    let definer = &mut Definer::suspending(linker, Version::P3);
    let types = &mut definer.interface("http/types")?;
    fields::define::<HeaderError, T>(types)?;
    types.func(
        ".get-and-delete",
        |call, (this, name): &(Resource<Fields>, String)| {
            let fields = call.get(this)?;
            let values = fields.get(name);
            Ok(fields
                .put(name, &[], true)?
                .map(|()| values)
                .map_err(HeaderError::from))
        },
    )?;
    define_options(types, RequestOptionsError::Immutable)?;
    types.func(".clone", |call, (this,): &Only<RequestOptions>| {
        let mut options = *call.get(this)?;
        options.is_frozen = false;
        call.push(options)
    })?;
    message::define(types)?;
    message::define_send(&mut definer.interface("http/client")?)
}
