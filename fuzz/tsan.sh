#!/usr/bin/env bash
# Runs the tests of `breakeven` that use threads, or those that match the arguments, under ThreadSanitizer.
set -euo pipefail
cd "$(dirname "$0")/.."
. benches/tools/toolchains.sh

[ $# -gt 0 ] || set -- sequences:: threads:: types:: suspension:: coroutines:: callbacks:: repointed lent_to

use_rust_with_source
export CARGO_TARGET_DIR=target/thread
# Traps skip frames and async calls switch stacks, which the sanitizer's shadow call stack cannot follow.
export RUSTFLAGS="-Zsanitizer=thread -Cllvm-args=-tsan-instrument-func-entry-exit=0"
exec cargo test -Zbuild-std --target x86_64-unknown-linux-gnu --package breakeven --test it -- "$@"
