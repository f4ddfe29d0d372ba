#!/usr/bin/env bash
# Runs an application on another engine, which gives its expected output: reference.sh WORKLOAD ARGS...
# That is the `wasmtime` on PATH or, for pandoc, whose legacy exceptions wasmtime refuses, Node.
set -euo pipefail
. "$(dirname "$0")/../tools/toolchains.sh"

if [[ $1 == pandoc-* ]]; then
    [[ -n ${BREAKEVEN_NODE:-} ]] || install_node
    exec "${BREAKEVEN_NODE:-$cache/node/bin/node}" "$root/benches/peers/js.mjs" run "${@:2}"
fi
# Compiling yosys well takes minutes, and code that is compiled quickly has large frames.
exec wasmtime run -W exceptions,max-wasm-stack=33554432 -O opt-level=0,regalloc-algorithm=single-pass "${@:2}"
