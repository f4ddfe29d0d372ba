//! Answering one request, with an instance of its own.

use std::thread;
use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow, bail};
use breakeven::{Engine, Trap, UpdateDeadline};
use breakeven_component::Linker;
use breakeven_wasi::p2::http::{self, Body, ErrorCode, ProxyPre, Responder};
use breakeven_wasi::{WasiView, p2};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Body as _, Incoming};
use hyper::{Request, Response, StatusCode};
use tokio::sync::{Semaphore, oneshot};

use super::Options;
use crate::exit;
use crate::run::{self, Host, grants};
use crate::source::{Program, Source};

/// How long a guest computes before other requests have a turn.
const TIME_SLICE: Duration = Duration::from_millis(10);
/// What one request's guest may hold.
const MOST_DESCRIPTORS: usize = 128;
const MOST_HANDLES: usize = 16_384;

pub struct Handler {
    pub options: Options,
    engine: Engine,
    proxy: ProxyPre<Host>,
    /// One for each instance that there may be.
    slots: Semaphore,
}

impl Handler {
    pub fn new(options: Options) -> Result<Self> {
        let (guest, path) = (&options.guest, &options.component);
        // A folder that is missing is told of now, and not at each request.
        grants::builder(guest)?;
        let engine = Engine::new(&guest.config()?)?;
        let source = Source::read_or_map(path, &engine, guest.allow_precompiled)?;
        let Program::Component(component) = source.decode()? else {
            bail!(
                "`{}` is a core module, and `serve` takes a component",
                path.display()
            );
        };
        let mut linker = Linker::new(&engine);
        p2::add_to_linker_async(&mut linker)?;
        http::add_only_http_to_linker_async(&mut linker)?;
        let proxy = ProxyPre::new(run::component::link(linker, &component, guest, path)?)
            .with_context(|| format!("cannot serve `{}`", path.display()))?;

        let ticking = engine.clone();
        let tick = move || {
            loop {
                thread::sleep(TIME_SLICE);
                ticking.increment_epoch();
            }
        };
        // A server may never be let to end, so it keeps what it has learned at ever longer intervals.
        let saving = engine.clone();
        let save = move || {
            for seconds in (0..).map(|round| 1 << round.min(10)) {
                thread::sleep(Duration::from_secs(seconds));
                let _ = saving.save_cache();
            }
        };
        (thread::Builder::new().spawn(tick))
            .and_then(|_| thread::Builder::new().spawn(save))
            .context("cannot start the server's threads")?;
        let slots = Semaphore::new(options.max_concurrent_requests as usize);
        Ok(Self {
            options,
            engine,
            proxy,
            slots,
        })
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Waits until no guest is running.
    pub async fn idle(&self) {
        let _all = self
            .slots
            .acquire_many(self.options.max_concurrent_requests)
            .await;
    }

    /// The guest runs in the caller's task until it responds, so it stops if its client goes before then.
    pub async fn answer(&'static self, request: Request<Incoming>) -> Response<Body> {
        if request.body().size_hint().lower() > self.options.max_body_size {
            return bare(StatusCode::PAYLOAD_TOO_LARGE);
        }
        let Ok(slot) = self.slots.try_acquire() else {
            return bare(StatusCode::SERVICE_UNAVAILABLE);
        };
        let (responder, mut response) = oneshot::channel();
        let mut guest = Box::pin(async move {
            let _slot = slot;
            self.run_guest(request, responder)
                .await
                .map_err(complain)
                .is_ok()
        });
        let (has_returned, response) = tokio::select! {
            biased;
            has_returned = &mut guest => (has_returned, response.try_recv().ok()),
            response = &mut response => match response {
                Ok(response) => {
                    tokio::spawn(guest);
                    (false, Some(response))
                }
                Err(_) => (guest.await, None),
            }
        };
        match response {
            Some(Ok(response)) if !response.body().is_broken() => return response,
            Some(Err(ErrorCode::HttpRequestBodySize(_))) => {
                return bare(StatusCode::PAYLOAD_TOO_LARGE);
            }
            Some(Err(code)) => complain(anyhow!("the guest answered with the error {code}")),
            Some(Ok(_)) if has_returned => {
                complain(anyhow!("the guest did not finish its response's body"))
            }
            None if has_returned => complain(anyhow!("the guest returned without a response")),
            _ => {}
        }
        bare(StatusCode::INTERNAL_SERVER_ERROR)
    }

    async fn run_guest(&self, request: Request<Incoming>, responder: Responder) -> Result<()> {
        let Options {
            guest,
            component,
            max_body_size,
            ..
        } = &self.options;
        let wasi = grants::builder(guest)?
            .arg(component.file_name().unwrap_or_default())
            .max_descriptors(guest.wasmtime.max_resources.unwrap_or(MOST_DESCRIPTORS))
            .build();
        let mut store = run::new_store(&self.engine, guest, wasi)?;
        store.data_mut().ctx().table.set_max_capacity(MOST_HANDLES);
        store.epoch_deadline_callback(|_| {
            Ok(UpdateDeadline::YieldCustom(
                1,
                Box::pin(tokio::task::yield_now()),
            ))
        });

        let limit = |body| {
            Limited::new(body, *max_body_size as usize).map_err(|error| {
                match error.is::<LengthLimitError>() {
                    true => ErrorCode::HttpRequestBodySize(None),
                    false => ErrorCode::HttpProtocolError,
                }
            })
        };
        let handling = self
            .proxy
            .handle_async(&mut store, request.map(limit), responder);
        let outcome = tokio::time::timeout(self.options.timeout(), handling).await;
        let outcome = outcome.unwrap_or_else(|_| Err(Trap::Interrupt.into()));
        outcome.map_err(|error| run::explain(error, &store, guest))
    }
}

fn bare(status: StatusCode) -> Response<Body> {
    let mut response = Response::default();
    *response.status_mut() = status;
    response
}

fn complain(error: Error) {
    exit::say(anstyle::AnsiColor::Red, "error", &exit::describe(&error));
}
