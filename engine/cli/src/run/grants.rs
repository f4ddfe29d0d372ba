//! What the command line gives the guest.

use std::ffi::OsStr;
use std::net::TcpListener;
use std::os::unix::ffi::OsStrExt;

use anyhow::{Context, Result};
use breakeven_wasi::trace::Tracer;
use breakeven_wasi::{Access, WasiCtx, WasiCtxBuilder};

use super::guest_options::split_dir;
use super::{GuestOptions, Options};
use crate::exit;

/// The process exists for its guest, so it keeps only a few descriptors for itself.
fn most_descriptors() -> usize {
    const KEPT: usize = 16;
    let limit = breakeven_sys::limits::descriptors();
    (limit - KEPT.min(limit / 2)).min(WasiCtxBuilder::MOST_DESCRIPTORS_BY_DEFAULT)
}

pub fn context(options: &Options, tracer: Option<Tracer>) -> Result<WasiCtx> {
    let mut wasi = builder(&options.guest)?;
    let asked = &options.guest.wasmtime;
    wasi.arg(options.argv0.as_deref().unwrap_or(options.program_name()))
        .args(options.args())
        .exit_on_broken_pipe(true)
        .max_descriptors(asked.max_resources.unwrap_or_else(most_descriptors));
    let blocking = options.listen.iter().map(|address| (address, false));
    let nonblocking = asked.tcplisten.iter().map(|address| (address, true));
    for (address, is_nonblocking) in blocking.chain(nonblocking) {
        let listener = TcpListener::bind(address).with_context(|| {
            format!("cannot listen on `{address}` (expected such as 127.0.0.1:8080)")
        })?;
        listener.set_nonblocking(is_nonblocking)?;
        if address.ends_with(":0") {
            exit::note(&format!("listening on {}", listener.local_addr()?));
        }
        wasi.preopened_listener(listener);
    }
    if let Some(tracer) = tracer {
        wasi.trace(tracer);
    }
    Ok(wasi.build())
}

/// What is given by the options that `run` and `serve` share.
pub fn builder(options: &GuestOptions) -> Result<WasiCtxBuilder> {
    let mut wasi = WasiCtx::builder();
    let asked = &options.wasmtime;
    let streams = [
        WasiCtxBuilder::inherit_stdin,
        WasiCtxBuilder::inherit_stdout,
        WasiCtxBuilder::inherit_stderr,
    ];
    for (inherit, withheld) in streams.into_iter().zip(asked.withheld) {
        if !withheld {
            inherit(&mut wasi);
        }
    }
    if asked.inherit_env {
        wasi.inherit_env();
    }
    for var in &options.vars {
        let mut parts = var
            .as_bytes()
            .splitn(2, |&byte| byte == b'=')
            .map(OsStr::from_bytes);
        let name = parts.next().unwrap_or_default();
        if let Some(value) = parts
            .next()
            .map(OsStr::to_owned)
            .or_else(|| std::env::var_os(name))
        {
            wasi.env(name, value);
        }
    }
    for (flag, dirs, access) in [
        ("--dir", &options.dirs, Access::ReadWrite),
        ("--dir-ro", &options.read_only_dirs, Access::ReadOnly),
    ] {
        for dir in dirs {
            let (host, guest) = split_dir(dir);
            wasi.preopened_dir(host, guest, access)
                .with_context(|| format!("cannot open the folder `{host}` for {flag}"))?;
        }
    }
    for host in &options.resolved_hosts {
        wasi.allow_resolved_host(host.clone());
    }
    // A list of hosts narrows what `-S http` grants.
    wasi.allow_http(asked.http == Some(true) && options.resolved_hosts.is_empty());
    if asked.inherit_network {
        wasi.inherit_network();
    }
    wasi.allow_ip_name_lookup(asked.allow_ip_name_lookup)
        .allow_tcp(!asked.without_tcp)
        .allow_udp(!asked.without_udp);
    if let Some(cwd) = &asked.cwd {
        wasi.initial_cwd(cwd);
    }
    Ok(wasi)
}
