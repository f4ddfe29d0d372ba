//! `breakeven serve`.

mod connections;
mod handler;
mod instance;
mod pool;
mod proxy;
mod reply;
mod stores;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::ValueHint;

use crate::exit;
use crate::run::GuestOptions;
use crate::run::options::{parse_size, parse_time};
use handler::Handler;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const DEFAULT_REUSE_COUNT: u32 = 128;
const DEFAULT_MAX_MEMORY: u64 = 256 << 20;

#[derive(clap::Args)]
#[command(
    after_help = "Here --timeout is for each request, and 30s by default. --max-memory is for each instance, and 256MiB by default."
)]
pub struct Options {
    /// Listen on this address; with port 0, on any that is free
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:8080")]
    addr: SocketAddr,
    /// Refuse a request's body past this size
    #[arg(long, value_name = "SIZE", default_value = "64MiB", value_parser = parse_size, help_heading = "Limits")]
    max_body_size: u64,
    /// Answer 503 while this many requests are under way
    #[arg(long, value_name = "N", default_value_t = 256, help_heading = "Limits")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    max_concurrent_requests: u32,
    /// Give one instance of a WASI 0.3 service this many requests in all [default: 128]
    #[arg(long, value_name = "N", help_heading = "Instances")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    max_instance_reuse_count: Option<u32>,
    /// Give it this many at once; with --fuel, one
    #[arg(
        long,
        value_name = "N",
        default_value_t = 16,
        help_heading = "Instances"
    )]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    max_instance_concurrent_reuse_count: u32,
    /// Keep it for this long with no request
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = parse_time, help_heading = "Instances")]
    idle_instance_timeout: Duration,
    /// A .wasm or .wat file that exports `wasi:http/handler` or `wasi:http/incoming-handler`
    #[arg(value_hint = ValueHint::FilePath)]
    component: PathBuf,
    #[command(flatten)]
    guest: GuestOptions,
}

impl Options {
    fn timeout(&self) -> Duration {
        self.guest.timeout.unwrap_or(DEFAULT_TIMEOUT)
    }

    fn reuse_count(&self) -> u32 {
        self.max_instance_reuse_count.unwrap_or(DEFAULT_REUSE_COUNT)
    }

    /// Fuel is a store's, so requests that have their own take turns.
    fn concurrent_reuse_count(&self) -> usize {
        match self.guest.fuel {
            Some(_) => 1,
            None => self.max_instance_concurrent_reuse_count as usize,
        }
    }
}

pub fn run(mut options: Options) -> Result<i32> {
    options.guest.resolve()?;
    options.guest.timeout = Some(options.timeout());
    let each_memory = options.guest.wasmtime.max_memory_size.unwrap_or(0) as u64;
    options
        .guest
        .max_memory
        .get_or_insert(DEFAULT_MAX_MEMORY.max(each_memory));
    // Requests would race for it.
    options.guest.wasmtime.withheld[0] = true;

    // It lasts as long as the process.
    let handler = &*Box::leak(Box::new(Handler::new(Box::leak(Box::new(options)))?));
    let runtime = tokio::runtime::Runtime::new().context("cannot start the server's threads")?;
    let outcome = runtime.block_on(connections::serve(handler));
    // A lookup that is stuck must not hold the process up.
    runtime.shutdown_background();
    // A cache that cannot be written to costs only time.
    let _ = handler.engine().save_cache();
    outcome.map(|()| exit::SUCCESS)
}
