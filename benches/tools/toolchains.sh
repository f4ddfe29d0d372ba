# shellcheck shell=bash
# The pinned toolchains that build and lint the workloads, each installed into .cache/ on first use.
# Source this from a bash script. It needs micromamba, pip and a native C compiler.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cache=$root/.cache
# Native builds of the workloads, which give the expected outputs and the limit on speed.
native=$cache/native
mkdir -p "$native"

# conda_tool FOLDER PACKAGE...
conda_tool() {
    [ -d "$cache/$1/bin" ] || micromamba create --quiet --yes --prefix "$cache/$1" --channel conda-forge "${@:2}" >&2
}

install_node() {
    conda_tool node nodejs=26
}

install_bun() {
    [ -x "$cache/bun/node_modules/.bin/bun" ] || npm install --silent --prefix "$cache/bun" bun@1.5.0
}

# python_linter ruff|mypy ARGS...
python_linter() {
    local venv=$cache/linters
    [ -x "$venv/bin/mypy" ] || { python3 -m venv "$venv" && "$venv/bin/pip" install --quiet ruff mypy; }
    MYPY_CACHE_DIR=$venv/cache "$venv/bin/$1" "${@:2}"
}

# A Rust that has a standard library for Wasm.
pinned_cargo() {
    conda_tool rust rust=1.96.0 rust-std-wasm32-unknown-unknown=1.96.0
    PATH=$cache/rust/bin:$PATH cargo "$@"
}

# Puts a Rust on PATH that can build its standard library, with -Zbuild-std.
use_rust_with_source() {
    conda_tool rust-with-source rust=1.95.0 rust-src=1.95.0
    export PATH=$cache/rust-with-source/bin:$PATH RUSTC_BOOTSTRAP=1
    export CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER=cc
}

pinned_go() {
    conda_tool go go-nocgo=1.26.3
    CGO_ENABLED=0 GOTOOLCHAIN=local "$cache/go/bin/go" "$@"
}

# wasi_cc ARGS...: C to Wasm 2.0 without SIMD.
wasi_cc() {
    [ -d "$cache/zig" ] || python3 -m pip install --quiet --target "$cache/zig" ziglang==0.17.1
    "$cache/zig/ziglang/zig" cc -target wasm32-wasi -O2 -s -ffp-contract=off \
        -mcpu=mvp+bulk_memory+multivalue+mutable_globals+nontrapping_fptoint+sign_ext \
        -ffile-prefix-map="$root"=. "$@"
}

native_cc() {
    cc -O2 -ffp-contract=off "$@" -lm
}

# rust_programs PACKAGE_FOLDER: the names of the programs under src/bin.
rust_programs() {
    basename -s .rs "$1"/src/bin/*.rs
}

# rust_modules PACKAGE_FOLDER MODULE_FOLDER
rust_modules() {
    local hide_crates=--remap-path-prefix=${CARGO_HOME:-$HOME/.cargo}=cargo hide_root=--remap-path-prefix=$root=.
    CARGO_ENCODED_RUSTFLAGS=$hide_crates$'\x1f'$hide_root pinned_cargo build --release --locked \
        --manifest-path "$1/Cargo.toml" --target-dir "$cache/target" --target wasm32-unknown-unknown
    for name in $(rust_programs "$1"); do
        install -m 644 "$cache/target/wasm32-unknown-unknown/release/$name.wasm" "$2/"
    done
}

# rust_natives PACKAGE_FOLDER
rust_natives() {
    cargo build --release --locked --manifest-path "$1/Cargo.toml" --target-dir "$cache/target"
    for name in $(rust_programs "$1"); do
        cp "$cache/target/release/$name" "$native/"
    done
}

# with_prelude SOURCE: the whole text of a workload that is written in the text format.
with_prelude() {
    cat "$root/benches/tools/prelude.wat" "$1"
}

# assemble SOURCE MODULE
assemble() {
    with_prelude "$1" |
        cargo run --quiet --manifest-path "$root/Cargo.toml" --package assemble >"$2"
}
