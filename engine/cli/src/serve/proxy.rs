//! A handler of WASI 0.2, which has a fresh instance for each request.

use anyhow::{Result, anyhow};
use breakeven::Trap;
use breakeven_wasi::p2::http::{ProxyPre, Responder};
use hyper::Request;
use tokio::sync::{SemaphorePermit, oneshot};

use super::handler::Bounded;
use super::reply::{Answer, Reply, complain};
use super::stores::Stores;
use crate::run::{self, Host};

/// The guest runs in the caller's task until it responds, so it stops if its client goes before then.
pub async fn answer(
    proxy: &'static ProxyPre<Host>,
    stores: &'static Stores,
    request: Request<Bounded>,
    slot: SemaphorePermit<'static>,
) -> Answer {
    let (responder, mut response) = oneshot::channel();
    let mut guest = Box::pin(async move {
        let _slot = slot;
        run_guest(proxy, stores, request, responder)
            .await
            .map_err(complain)
            .is_ok()
    });
    let (has_failed, response) = tokio::select! {
        biased;
        has_returned = &mut guest => (!has_returned, response.try_recv().ok()),
        response = &mut response => match response {
            Ok(response) => {
                tokio::spawn(guest);
                (false, Some(response))
            }
            Err(_) => (!guest.await, None),
        }
    };
    match response {
        Some(Ok(response)) if has_failed && response.body().is_broken() => Answer::Failed,
        Some(response) => Answer::Given(response.map(|response| response.map(Reply::from))),
        None if has_failed => Answer::Failed,
        None => {
            complain(anyhow!("the guest returned without a response"));
            Answer::Failed
        }
    }
}

async fn run_guest(
    proxy: &ProxyPre<Host>,
    stores: &Stores,
    request: Request<Bounded>,
    responder: Responder,
) -> Result<()> {
    let (mut store, options) = (stores.make()?, stores.options);
    let handling = proxy.handle_async(&mut store, request, responder);
    let outcome = tokio::time::timeout(options.timeout(), handling).await;
    let outcome = outcome.unwrap_or_else(|_| Err(Trap::Interrupt.into()));
    outcome.map_err(|error| run::explain(error, &store, &options.guest))
}
