# shellcheck shell=bash
# The pinned toolchains that build the workloads, each installed into .cache/ on first use.
# Source this from a bash script. It needs micromamba, pip and a native C compiler.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cache=$root/.cache
# Native builds of the workloads, which give the expected outputs.
native=$cache/native
mkdir -p "$native"

# conda_tool FOLDER PACKAGE...
conda_tool() {
    [ -d "$cache/$1/bin" ] || micromamba create --quiet --yes --prefix "$cache/$1" --channel conda-forge "${@:2}" >&2
}

install_node() {
    conda_tool node nodejs=26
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

# build_rust PACKAGE_FOLDER MODULE_FOLDER: each program under src/bin, as Wasm and natively.
build_rust() {
    conda_tool rust rust=1.96.0 rust-std-wasm32-unknown-unknown=1.96.0
    local target=$cache/target source name
    local build=(build --release --locked --manifest-path "$1/Cargo.toml" --target-dir "$target")
    PATH=$cache/rust/bin:$PATH \
        CARGO_ENCODED_RUSTFLAGS="--remap-path-prefix=${CARGO_HOME:-$HOME/.cargo}=cargo"$'\x1f'"--remap-path-prefix=$root=." \
        cargo "${build[@]}" --target wasm32-unknown-unknown
    cargo "${build[@]}" --config profile.release.lto=false --config profile.release.opt-level=1
    for source in "$1"/src/bin/*; do
        name=$(basename "$source" .rs)
        install -m 644 "$target/wasm32-unknown-unknown/release/$name.wasm" "$2/"
        cp "$target/release/$name" "$native/"
    done
}
