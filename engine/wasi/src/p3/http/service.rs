//! The export of the world `wasi:http/service`.

use std::error::Error;

use breakeven::{AsContextMut, Result};
use breakeven_component::{Accessor, ComponentExportIndex, InstancePre, Resource, TypedFunc};
use bytes::Bytes;

use super::message::{Answer, respond};
use super::{Body, ErrorCode, Request, Response};
use crate::WasiView;
use crate::common::http::find_handle;
use crate::common::http::reader::Reader;
use crate::common::link::{Failure, Only};
use crate::p3::link::at_once;

type Results = (Answer<Resource<Response>>,);

/// A linked component that exports `wasi:http/handler`.
pub struct ServicePre<T: 'static> {
    linked: InstancePre<T>,
    handle: ComponentExportIndex,
}

/// An instance of one, which may handle many requests at once.
#[derive(Clone, Copy)]
pub struct Service(TypedFunc<Only<Request>, Results>);

impl<T: WasiView> ServicePre<T> {
    /// Finds the export.
    ///
    /// # Errors
    ///
    /// If it is missing, or has another type.
    pub fn new(linked: InstancePre<T>) -> Result<Self> {
        let handle = find_handle::<T, Only<Request>, Results>(&linked, "wasi:http/handler@0.3.0")?;
        Ok(Self { linked, handle })
    }

    /// Makes an instance.
    ///
    /// # Errors
    ///
    /// As for [`InstancePre::instantiate_async`].
    pub async fn instantiate_async(
        &self,
        mut store: impl AsContextMut<Data = T>,
    ) -> Result<Service> {
        let instance = self.linked.instantiate_async(&mut store).await?;
        instance
            .get_typed_func(&mut store, self.handle)
            .map(Service)
    }
}

impl Service {
    /// Has the guest answer a request, whose scheme is `http` unless its URI has another. The guest writes the
    /// response's body afterwards, so keep the store's `run_concurrent` going until that has been read.
    ///
    /// # Errors
    ///
    /// If the guest traps.
    pub async fn handle<T: WasiView, B>(
        self,
        accessor: &Accessor<T>,
        request: hyper::Request<B>,
    ) -> Result<std::result::Result<hyper::Response<Body>, ErrorCode>>
    where
        B: hyper::body::Body<Data = Bytes, Error: Into<Box<dyn Error + Send + Sync>>>
            + Send
            + 'static,
    {
        let trap = |failure: Failure| failure.into_trap("wasi:http/handler#handle");
        let request = request.map(Reader::new);
        let request = accessor
            .with(|mut store| at_once(store.data_mut(), |call| call.receive_request(request)));
        let params = (request.map_err(trap)?,);
        match self.0.call_concurrent(accessor, params).await?.0 {
            Ok(response) => accessor
                .with(|mut store| respond(&mut store.as_context_mut(), &response))
                .map_err(trap),
            Err(code) => Ok(Err(code)),
        }
    }
}
