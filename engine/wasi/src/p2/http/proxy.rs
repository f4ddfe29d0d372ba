//! The export of the world `wasi:http/proxy`.

use std::error::Error;

use breakeven::{Result, Store};
use breakeven_component::{ComponentExportIndex, InstancePre, Resource};
use bytes::Bytes;
use hyper::{Request, Response};

use super::request::IncomingRequest;
use super::response::ResponseOutparam;
use super::{Body, ErrorCode};
use crate::WasiView;
use crate::common::http::find_handle;
use crate::common::http::reader::Reader;
use crate::common::http::target::Target;

/// Where a guest's response goes. It is sent before its body is complete.
pub type Responder = tokio::sync::oneshot::Sender<std::result::Result<Response<Body>, ErrorCode>>;

type Params = (Resource<IncomingRequest>, Resource<ResponseOutparam>);

/// A linked component that exports `wasi:http/incoming-handler`.
pub struct ProxyPre<T: 'static> {
    linked: InstancePre<T>,
    handle: ComponentExportIndex,
}

impl<T: WasiView> ProxyPre<T> {
    /// Finds the export.
    ///
    /// # Errors
    ///
    /// If it is missing, or has another type.
    pub fn new(linked: InstancePre<T>) -> Result<Self> {
        let handle = find_handle::<T, Params, ()>(&linked, "wasi:http/incoming-handler@0.2.0")?;
        Ok(Self { linked, handle })
    }

    /// Makes an instance, and has it handle one request. Read the response's body meanwhile, since the guest
    /// waits when that is full. The request's scheme is `http` unless its URI has another.
    ///
    /// # Errors
    ///
    /// If instantiation fails, or the guest traps.
    pub async fn handle_async<B>(
        &self,
        store: &mut Store<T>,
        request: Request<B>,
        responder: Responder,
    ) -> Result<()>
    where
        B: hyper::body::Body<Data = Bytes, Error: Into<Box<dyn Error + Send + Sync>>>
            + Send
            + 'static,
    {
        let instance = self.linked.instantiate_async(&mut *store).await?;
        let handle = instance.get_typed_func::<Params, ()>(&mut *store, self.handle)?;
        let (head, body) = request.into_parts();
        let table = store.data_mut().ctx().table;
        let request = table.push(IncomingRequest {
            target: Target::of(&head),
            headers: head.headers,
            body: Some(Reader::new(body)),
        })?;
        let outparam = table.push(ResponseOutparam(responder))?;
        handle.call_async(store, (request, outparam)).await
    }
}
