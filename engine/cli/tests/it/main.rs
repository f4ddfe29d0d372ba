//! Tests of the real binary.

mod commands;
mod corpus;
mod errors;
mod invoke;
mod limits;
mod probe;
mod profile;
mod run;
mod scene;
mod wasi_testsuite;
mod wasmtime;
