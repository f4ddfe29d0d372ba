//! Tests of the real binary.

mod cache;
mod commands;
#[cfg(feature = "components")]
mod components;
mod corpus;
mod errors;
mod http;
mod invoke;
mod limits;
mod probe;
mod profile;
mod run;
mod scene;
#[cfg(feature = "serve")]
mod serve;
mod wasi_testsuite;
mod wasmtime;
