//! Answering one request, within the server's limits.

use anyhow::{Context, Result, anyhow, bail, ensure};
use breakeven::Engine;
use breakeven_component::Linker;
use breakeven_wasi::p2::http::{ErrorCode, ProxyPre};
use breakeven_wasi::p3::http::ServicePre;
use http_body_util::combinators::MapErr;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Body as _, Incoming};
use hyper::{Method, Request, Response, StatusCode};
use tokio::sync::Semaphore;

use super::pool::Pool;
use super::reply::{Answer, Reply, complain};
use super::stores::Stores;
use super::{Options, proxy};
use crate::exit::Usage;
use crate::run::{self, Host};
use crate::source::{Program, Source};

pub struct Handler {
    pub options: &'static Options,
    stores: &'static Stores,
    guest: Guest,
    /// One for each request that may be under way.
    slots: Semaphore,
}

enum Guest {
    Proxy(ProxyPre<Host>),
    Service(Pool),
}

impl Handler {
    pub fn new(options: &'static Options) -> Result<Self> {
        let (engine, path) = (Engine::new(&options.guest.config()?)?, &options.component);
        let stores = Box::leak(Box::new(Stores::new(&engine, options)?));
        let source = Source::read_or_map(path, &engine, options.guest.allow_precompiled)?;
        let Program::Component(component) = source.decode()? else {
            bail!(
                "`{}` is a core module, and `serve` takes a component",
                path.display()
            );
        };
        let mut linker = Linker::new(&engine);
        run::component::define_async(&mut linker, &component, true, true)?;
        let linked = run::component::link(linker, &component, &options.guest, path)?;
        let exports = |interface| run::component::exports(&component, interface);
        let guest = if exports("wasi:http/handler@0.3.0") {
            ServicePre::new(linked)
                .map(|service| Guest::Service(Pool::new(service, stores, options)))
        } else if exports("wasi:http/incoming-handler@0.2.0") {
            ensure!(
                options.max_instance_reuse_count.is_none_or(|count| count == 1),
                Usage("--max-instance-reuse-count is for a service of WASI 0.3; a handler of 0.2 has an instance for each request".into())
            );
            ProxyPre::new(linked).map(Guest::Proxy)
        } else {
            Err(anyhow!(
                "it exports neither `wasi:http/handler@0.3` nor `wasi:http/incoming-handler@0.2`"
            ))
        };
        Ok(Self {
            guest: guest.with_context(|| format!("cannot serve `{}`", path.display()))?,
            slots: Semaphore::new(options.max_concurrent_requests as usize),
            options,
            stores,
        })
    }

    pub fn engine(&self) -> &Engine {
        &self.stores.engine
    }

    /// Waits until no guest is running.
    pub async fn drain(&self) {
        let _all = self
            .slots
            .acquire_many(self.options.max_concurrent_requests)
            .await;
        if let Guest::Service(pool) = &self.guest {
            pool.drain().await;
        }
    }

    pub async fn answer(&'static self, request: Request<Incoming>) -> Response<Reply> {
        let most = self.options.max_body_size;
        if request.body().size_hint().lower() > most {
            return bare(StatusCode::PAYLOAD_TOO_LARGE);
        }
        let Ok(slot) = self.slots.try_acquire() else {
            return bare(StatusCode::SERVICE_UNAVAILABLE);
        };
        let wants_body = request.method() != Method::HEAD;
        let request = request.map(|body| limit(body, most));
        let answer = match &self.guest {
            Guest::Proxy(guest) => proxy::answer(guest, self.stores, request, slot).await,
            Guest::Service(pool) => pool.answer(request, slot).await,
        };
        match answer {
            Answer::Given(Ok(response)) if wants_body && response.body().is_broken() => {
                complain(anyhow!("the guest did not finish its response's body"));
            }
            Answer::Given(Ok(response)) => return response,
            Answer::Given(Err(ErrorCode::HttpRequestBodySize(_))) => {
                return bare(StatusCode::PAYLOAD_TOO_LARGE);
            }
            Answer::Given(Err(code)) => {
                complain(anyhow!("the guest answered with the error {code}"))
            }
            Answer::Failed => {}
        }
        bare(StatusCode::INTERNAL_SERVER_ERROR)
    }
}

/// A request's body, which fails past `--max-body-size`.
pub type Bounded = MapErr<Limited<Incoming>, fn(BoxError) -> ErrorCode>;
type BoxError = Box<dyn std::error::Error + Send + Sync>;

fn limit(body: Incoming, most: u64) -> Bounded {
    Limited::new(body, most as usize).map_err(|error| match error.is::<LengthLimitError>() {
        true => ErrorCode::HttpRequestBodySize(None),
        false => ErrorCode::HttpProtocolError,
    })
}

fn bare(status: StatusCode) -> Response<Reply> {
    let mut response = Response::default();
    *response.status_mut() = status;
    response
}
