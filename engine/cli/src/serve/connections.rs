//! Accepting connections, closing those that stall, and draining.

use std::convert::Infallible;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

use super::Handler;
use crate::exit;

/// How long a client has to send a request's head, and to read what is left once its guest's time is up.
const PATIENCE: Duration = Duration::from_secs(10);
const LONGEST_HEAD: usize = 128 << 10;
/// How many connections there may be beyond those whose requests are under way.
const SPARE_CONNECTIONS: usize = 8192;
/// How soon to accept again after failing to, as when the process is out of descriptors.
const RETRY: Duration = Duration::from_millis(20);

/// Serves until the first SIGTERM or SIGINT, and then drains until the second.
pub async fn serve(handler: &'static Handler) -> Result<()> {
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    let mut stop = async || {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    let address = handler.options.addr;
    let listener = listen(address)
        .with_context(|| format!("cannot listen on {address}; --addr sets another address"))?;
    exit::note(&format!("serving on http://{}/", listener.local_addr()?));

    let shutdown = GracefulShutdown::new();
    tokio::select! {
        () = accept(listener, handler, &shutdown) => {}
        () = stop() => {}
    }
    exit::note("finishing the requests that are under way");
    let drain = async {
        shutdown.shutdown().await;
        handler.drain().await;
    };
    tokio::select! {
        () = drain => {}
        () = stop() => {}
    }
    Ok(())
}

fn listen(address: std::net::SocketAddr) -> std::io::Result<TcpListener> {
    const BACKLOG: u32 = 4096;
    let socket = if address.is_ipv4() {
        TcpSocket::new_v4()
    } else {
        TcpSocket::new_v6()
    }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

async fn accept(listener: TcpListener, handler: &'static Handler, shutdown: &GracefulShutdown) {
    // The other half of the descriptors is for guests.
    let room = Arc::new(Semaphore::new(
        (breakeven_sys::limits::descriptors() / 2)
            .min(handler.options.max_concurrent_requests as usize + SPARE_CONNECTIONS),
    ));
    while let Ok(place) = Arc::clone(&room).acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            sleep(RETRY).await;
            continue;
        };
        let watcher = shutdown.watcher();
        tokio::spawn(async move {
            converse(stream, handler, watcher).await;
            drop(place);
        });
    }
}

async fn converse(stream: TcpStream, handler: &'static Handler, watcher: Watcher) {
    // Without it, responses are only slower.
    let _ = stream.set_nodelay(true);
    let last_request = Mutex::new(Instant::now());
    let last_request = || last_request.lock().unwrap_or_else(PoisonError::into_inner);
    let service = service_fn(|request| {
        *last_request() = Instant::now();
        async move { Ok::<_, Infallible>(handler.answer(request).await) }
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(PATIENCE)
        .max_buf_size(LONGEST_HEAD)
        .serve_connection(TokioIo::new(stream), service);
    let stalled = async {
        let longest = handler.options.timeout().saturating_add(PATIENCE);
        let time_left = || longest.checked_sub(last_request().elapsed());
        while let Some(left) = time_left() {
            sleep(left).await;
        }
    };
    tokio::select! {
        biased;
        // A connection's errors are its client's.
        _ = watcher.watch(connection) => {}
        () = stalled => {}
    }
}
