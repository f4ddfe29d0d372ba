//! What the command line gives the guest.

use std::ffi::OsStr;
use std::net::TcpListener;
use std::os::unix::ffi::OsStrExt;

use anyhow::{Context, Result};
use breakeven_wasi::trace::Tracer;
use breakeven_wasi::{Access, WasiCtx};

use super::Options;
use crate::exit;

pub fn context(options: &Options, tracer: Option<Tracer>) -> Result<WasiCtx> {
    let mut wasi = WasiCtx::builder();
    wasi.inherit_stdio()
        .arg(options.program_name())
        .args(options.args());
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
    for dir in &options.dirs {
        let (host, guest) = dir.split_once("::").unwrap_or((dir, dir));
        wasi.preopened_dir(host, guest, Access::ReadWrite)
            .with_context(|| format!("cannot open the folder `{host}` for --dir"))?;
    }
    for address in &options.listen {
        let listener = TcpListener::bind(address).with_context(|| {
            format!("cannot listen on `{address}` (expected such as 127.0.0.1:8080)")
        })?;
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
