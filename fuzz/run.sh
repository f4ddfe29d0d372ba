#!/usr/bin/env bash
# Builds the fuzzer and its workers, and runs it from the repository's root.
set -euo pipefail
cd "$(dirname "$0")/.."

# Shared with the peers, so that wasmtime is built once.
export CARGO_TARGET_DIR="$PWD/benches/peers/target"

# One package at a time, or cargo would unify their dependencies' features and build wasmtime again.
build() {
    cargo build --manifest-path fuzz/Cargo.toml --profile "$1" --package "$2"
}

build fuzz fuzz
if [[ ${1-} != validate && ${1-} != --help ]]; then
    build fuzz fuzz-breakeven
    build release fuzz-wasmtime
fi
exec "$CARGO_TARGET_DIR/fuzz/fuzz" "$@"
